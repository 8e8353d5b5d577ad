-- Trino's fixed statements. It takes no bound values, so $1 is replaced by a quoted name or by a
-- condition on table_schema. The two that describe a catalog give the columns listed in
-- adapters/sql/dialect.h.

-- name: trino_connector
SELECT connector_name FROM system.metadata.catalogs WHERE catalog_name = current_catalog;

-- name: trino_tables
SELECT table_schema, table_name, if(table_schema = current_schema, 1, 0),
       if(table_type = 'VIEW', 'view'), NULL, 0, NULL, NULL
FROM information_schema.tables
WHERE $1
ORDER BY 1, 2;

-- Every column passes for indexed: there are no indexes to recommend.
-- name: trino_columns
SELECT table_schema, table_name, column_name, data_type,
       CASE WHEN data_type = 'uuid' THEN 'uuid'
            WHEN data_type IN ('integer', 'bigint') OR data_type LIKE 'decimal(%,0)' THEN 'integer'
            WHEN data_type LIKE 'varchar%' THEN 'text'
            WHEN data_type = 'varbinary' THEN 'blob' END,
       if(is_nullable = 'NO', 1, 0), 0, 1, 0, 0, 1, data_type, 0
FROM information_schema.columns
WHERE $1
ORDER BY 1, 2, ordinal_position;

-- How long a table itself asks to keep its snapshots, and how many. $1 is its "$properties" table.
-- name: trino_table_retention
SELECT max(try_cast(value AS bigint)) FILTER (WHERE key = 'history.expire.max-snapshot-age-ms'),
       max(try_cast(value AS bigint)) FILTER (WHERE key = 'history.expire.min-snapshots-to-keep')
FROM $1;

-- The ages of the snapshots that lead to the current one, newest first. $1 is the "$snapshots" table
-- and $2 the "$history" table.
-- name: trino_snapshot_ages
SELECT date_diff('millisecond', committed_at, current_timestamp) FROM $1
WHERE snapshot_id IN (SELECT snapshot_id FROM $2 WHERE is_current_ancestor)
ORDER BY 1;

-- Current data files that hold more rows than can be read from them, which is to say deleted ones.
-- $1 is the "$files" table and $2 the table.
-- name: trino_files_with_deleted_rows
SELECT files.file_path
FROM $1 AS files
LEFT JOIN (SELECT "$path" AS path, count(*) AS live FROM $2 GROUP BY 1) AS counted
  ON counted.path = files.file_path
WHERE files.content = 0 AND files.record_count > coalesce(counted.live, 0);

-- $1 is the table and $2 a list of paths. Without the threshold, large files would be passed over.
-- name: trino_rewrite_files
ALTER TABLE $1 EXECUTE optimize(file_size_threshold => '1TB') WHERE "$path" IN ($2);

-- $1 is the table and $2 its retention.
-- name: trino_expire_snapshots
ALTER TABLE $1 EXECUTE expire_snapshots(retention_threshold => $2);

-- Deletes every old file under the table's location that this table does not name.
-- name: trino_remove_orphan_files
ALTER TABLE $1 EXECUTE remove_orphan_files(retention_threshold => $2);

-- Tags and branches keep their snapshots from expiring. $1 is the "$refs" table.
-- name: trino_other_references
SELECT name FROM $1 WHERE name <> 'main' LIMIT 1;
