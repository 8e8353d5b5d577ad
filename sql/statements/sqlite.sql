-- The statements that describe a SQLite or D1 database. They give the columns listed in
-- adapters/sql/dialect.h; ?1 is one table's name, or empty for all. D1 forbids looking into its
-- own _cf_ tables.

-- name: sqlite_tables
SELECT NULL AS space, l.name, 1 AS visible,
       CASE l.type WHEN 'shadow' THEN 'derived' ELSE l.type END AS kind,
       CASE WHEN l.type = 'view' THEN NULL WHEN l.wr THEN 'primary' ELSE 'rowid' END AS locator,
       m.sql LIKE '%CONFLICT%REPLACE%' AS replaces, NULL AS ancestor_space, NULL AS ancestor,
       l.type = 'table' AND NOT l.wr AND m.sql NOT LIKE '%AUTOINCREMENT%' AS reuses_ids
FROM pragma_table_list l JOIN sqlite_master m ON m.name = l.name AND m.type IN ('table', 'view')
WHERE l.schema = 'main' AND l.name NOT GLOB 'sqlite_*' AND l.name NOT GLOB '_cf_*'
  AND (?1 = '' OR l.name = ?1 COLLATE NOCASE)
ORDER BY l.name;

-- Views and virtual tables are described only by name: a broken one would fail the whole list.
-- A primary key without an index of its own is the rowid.
-- name: sqlite_columns
WITH chosen AS MATERIALIZED (
    SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_cf_*'
      AND CASE ?1 WHEN '' THEN rootpage > 0 ELSE name = ?1 COLLATE NOCASE END
), leads AS MATERIALIZED (
    SELECT t.name AS owner, x.name, upper(x.coll) AS coll, i.origin,
           i."unique" AND NOT i.partial
               AND (SELECT count(*) FROM pragma_index_xinfo(i.name) WHERE key) = 1 AS alone
    FROM chosen t CROSS JOIN pragma_index_list(t.name) i CROSS JOIN pragma_index_xinfo(i.name) x
    WHERE x.seqno = 0 AND NOT i.partial
), described AS (
    SELECT t.name AS owner, c.cid, c.name, c.type, c."notnull", c.pk, c.hidden,
           c.pk AND t.name NOT IN (SELECT owner FROM leads WHERE origin = 'pk') AS is_rowid,
           min(l.coll) AS coll, max(l.coll = 'BINARY') AS binary_index, max(l.alone) AS alone
    FROM chosen t CROSS JOIN pragma_table_xinfo(t.name) c
    LEFT JOIN leads l ON l.owner = t.name AND l.name = c.name
                     AND l.coll IN ('BINARY', 'NOCASE', 'RTRIM')
    WHERE c.hidden <> 1
    GROUP BY t.name, c.cid
)
SELECT NULL AS space, owner, name, type,
       CASE WHEN type LIKE '%INT%' THEN 'integer'
            WHEN type LIKE '%CHAR%' OR type LIKE '%CLOB%' OR type LIKE '%TEXT%' THEN 'text'
            WHEN type LIKE '%BLOB%' THEN 'blob'
            WHEN type LIKE '%DATE%' OR type LIKE '%TIME%' OR type LIKE 'BOOL%' THEN NULL
            ELSE 'any' END AS class,
       "notnull" OR is_rowid AS not_null, pk, is_rowid OR coll IS NOT NULL AS is_indexed,
       is_rowid OR alone AS is_unique, is_rowid OR binary_index AS ordered, 1 AS bytewise, coll,
       hidden > 1 AS generated
FROM described
ORDER BY owner, cid;

-- name: sqlite_foreign_keys
WITH chosen AS MATERIALIZED (
    SELECT name FROM sqlite_master
    WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_cf_*'
)
SELECT NULL AS space, t.name, f.seq, NULL AS parent_space, f."table", f."from", f."to", f.on_delete
FROM chosen t CROSS JOIN pragma_foreign_key_list(t.name) f
ORDER BY t.name, f.id, f.seq;

-- Any table may have gained a foreign key to a target, and any trigger may write to one.
-- name: sqlite_fingerprint
SELECT type || hex(name) || ':' || hex(sql) AS sweep_1 FROM sqlite_master
WHERE type IN ('trigger', 'view') OR sql LIKE '%REFERENCES%'
   OR tbl_name COLLATE NOCASE IN (SELECT value FROM json_each(?1));

-- A trigger's body is short, so any mention counts.
-- name: sqlite_deleting_code
SELECT 1 FROM sqlite_master WHERE type = 'trigger'
  AND instr(lower(substr(sql, instr(upper(sql), 'BEGIN'))), lower(?1))
  AND ?2 IS NOT NULL LIMIT 1;

-- A trigger's event stands before the first " ON " of its text.
-- name: sqlite_triggers
WITH triggers AS (
    SELECT tbl_name, name,
           upper(replace(replace(replace(sql, char(9), ' '), char(10), ' '), char(13), ' ')) AS words
    FROM sqlite_master WHERE type = 'trigger'
)
SELECT NULL AS space, tbl_name, name, substr(words, 1, instr(words, ' ON ')) LIKE '% INSERT ' AS inserts
FROM triggers ORDER BY tbl_name, name;

-- name: sqlite_copying_code
SELECT NULL AS space, tbl_name, CASE type WHEN 'table' THEN 'virtual' ELSE type END AS kind, name,
       NULL AS source_space, sql, 0 AS flag
FROM sqlite_master WHERE type = 'trigger' OR (type = 'table' AND sql LIKE 'CREATE VIRTUAL%')
ORDER BY tbl_name, name;

-- The foreign keys that the message ?1 is about. One that names no columns means the primary key.
-- name: sqlite_repairs
WITH children AS MATERIALIZED (
    SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0
), keys AS MATERIALIZED (
    SELECT t.name AS child, f."table" AS parent, count(*) AS width, count(f."to") AS named,
           group_concat(printf('"%w"', coalesce(f."to", f."from")), ', ') AS columns,
           group_concat(f."to", '_') AS words,
           sum(f."to" COLLATE NOCASE IN (SELECT name FROM pragma_table_xinfo(f."table"))) AS found,
           (SELECT count(*) FROM pragma_table_xinfo(f."table") WHERE pk) AS primary_width,
           (SELECT type FROM sqlite_master WHERE name = f."table" COLLATE NOCASE) AS type
    FROM children t CROSS JOIN pragma_foreign_key_list(t.name) f
    WHERE ?1 IN ('no such table: main.' || f."table",
                 printf('foreign key mismatch - "%w" referencing "%w"', t.name, f."table"))
    GROUP BY t.name, f.id
)
SELECT printf('A foreign key of "%w" refers to that table. Make "%w" anew without the key, or run:',
              child, child),
       printf('CREATE TABLE IF NOT EXISTS "%w" (%s, PRIMARY KEY (%s));', parent, columns, columns)
FROM keys WHERE type IS NULL
UNION ALL
SELECT printf('A foreign key of "%w" refers to columns that are not unique. Run:', child),
       printf('CREATE UNIQUE INDEX IF NOT EXISTS "%w_%w_key" ON "%w" (%s);',
              parent, words, parent, columns)
FROM keys WHERE type = 'table' AND found = width
UNION ALL
SELECT printf('A foreign key of "%w" refers to a key that "%w" lacks. Make "%w" anew, with a '
              || 'foreign key that names unique columns of a table.', child, parent, child), NULL
FROM keys WHERE type = 'view'
   OR (type = 'table' AND CASE named WHEN 0 THEN primary_width <> width ELSE found < width END)
ORDER BY 2;
