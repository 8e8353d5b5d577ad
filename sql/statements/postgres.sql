-- PostgreSQL's fixed statements. The four that describe a database give the columns listed in
-- adapters/sql/dialect.h; $1 is one table's name, or empty for all. Their last parameter, and the
-- fingerprint's, is the answer of postgres_scope, or NULL for the whole database.

-- Opens every transaction. With row_security off, a policy raises an error and hides nothing.
-- At the default cost of a page, a long list of keys would make the planner read whole tables.
-- With $6, each value is printed so that it reads back as the same under any settings.
-- name: postgres_limits
SELECT pg_is_in_recovery(), pg_backend_pid(),
       set_config('statement_timeout', $1, true),
       set_config('lock_timeout', $2, true),
       set_config('idle_in_transaction_session_timeout', $3, true),
       set_config('row_security', 'off', true),
       set_config('standard_conforming_strings', 'on', true),
       set_config('bytea_output', 'hex', true),
       set_config('jit', 'off', true),
       set_config('random_page_cost', least(current_setting('random_page_cost')::real, 1.1)::text, true),
       CASE WHEN $4::text IS NOT NULL THEN set_config('search_path', concat_ws(',', quote_ident($4),
           nullif(current_setting('search_path'), '')), true) END,
       CASE WHEN $5::bool THEN concat(set_config('enable_hashjoin', 'off', true),
                                      set_config('enable_hashagg', 'off', true),
                                      set_config('max_parallel_workers_per_gather', '0', true)) END,
       CASE WHEN $6::bool THEN concat(set_config('extra_float_digits', '3', true),
                                      set_config('DateStyle', 'ISO', true),
                                      set_config('IntervalStyle', 'postgres', true)) END;

-- name: postgres_schemas
SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)';

-- The tables of the schema $1, their families, those that a foreign key joins to any of these, and
-- the tables named in $2. pg_depend has an index for each step.
-- name: postgres_scope
WITH RECURSIVE family (oid) AS (
    SELECT objid FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND classid = 'pg_class'::regclass
      AND refobjid = (SELECT oid FROM pg_namespace WHERE nspname = $1)
    UNION
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
), line (oid) AS (
    SELECT oid FROM family
    UNION
    SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = line.oid
)
SELECT ARRAY(
    SELECT oid FROM line
    UNION
    SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint
    WHERE contype = 'f' AND oid = ANY (ARRAY(
        SELECT objid FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND classid = 'pg_constraint'::regclass
          AND refobjid = ANY (ARRAY(SELECT oid FROM line))))
    UNION
    SELECT to_regclass(name) FROM json_array_elements_text($2::json) name
    WHERE to_regclass(name) IS NOT NULL
)::text;

-- Runs with the instance $1 first in the search path. $2 is its template, and $3 the catalog's SQL.
-- name: postgres_stand_in
SELECT found.relname
FROM regexp_matches($3, '(?<![.\w"])("[^"]{1,63}"|[[:alpha:]_]\w*)', 'g') word
JOIN pg_class found ON found.oid = to_regclass(CASE WHEN word[1] LIKE '"%' THEN word[1]
                                                    ELSE quote_ident(lower(word[1])) END)
WHERE found.relnamespace <> to_regnamespace(quote_ident($1)) AND EXISTS (
    SELECT FROM pg_class other JOIN pg_namespace n ON n.oid = other.relnamespace
    WHERE other.relname = found.relname AND other.oid <> found.oid
      AND n.nspname LIKE translate(regexp_replace($2, '[%_\\]', '\\\&', 'g'), '*', '%'))
LIMIT 1;

-- Held by a batch until it ends, so that another process can wait for that. $1 is its intent.
-- name: postgres_mark_batch
SELECT pg_advisory_xact_lock_shared(hashtext('orphan-sweep batch'), ($1::bigint % 2147483647)::int);

-- name: postgres_await_batch
SELECT pg_advisory_xact_lock(hashtext('orphan-sweep batch'), ($1::bigint % 2147483647)::int);

-- What kind of lock the process $1 is waiting for, if any, and whether another is waiting for it.
-- name: postgres_awaited_lock
WITH waiting AS MATERIALIZED (SELECT pid, locktype FROM pg_locks WHERE NOT granted)
SELECT (SELECT min(locktype) FROM waiting WHERE pid = $1),
       EXISTS (SELECT FROM waiting WHERE $1 = ANY (pg_blocking_pids(pid)));

-- The end of the log; the least that a replica has replayed; the longest lag in milliseconds among
-- those that are behind; and whether this role is kept from seeing them.
-- name: postgres_replicas
SELECT pg_current_wal_flush_lsn() - '0/0', min(replay_lsn) - '0/0',
       (1000 * extract(epoch FROM max(replay_lag)
                       FILTER (WHERE replay_lsn < pg_current_wal_flush_lsn())))::bigint,
       NOT pg_has_role('pg_read_all_stats', 'USAGE')
FROM pg_stat_replication;

-- name: postgres_exclusive_lock
SELECT 1 FROM pg_locks
WHERE pid = $1 AND granted AND locktype = 'relation' AND mode = 'AccessExclusiveLock' LIMIT 1;

-- Any table may have gained a foreign key to a target, and any trigger may write to one.
-- name: postgres_fingerprint
WITH listed AS (
    SELECT oid FROM pg_class
    WHERE relname = ANY (ARRAY(SELECT json_array_elements_text($1::json))::name[])
      AND ($2::oid[] IS NULL OR oid = ANY ($2))
)
SELECT ROW('key', oid, conrelid::regclass, conkey, confkey, confdeltype)::text
FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND confrelid IN (
    SELECT oid FROM listed UNION ALL SELECT inhrelid FROM pg_inherits
    UNION ALL SELECT inhparent FROM pg_inherits)
  AND ($2 IS NULL OR oid = ANY (ARRAY(
    SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ($2))))
UNION ALL
SELECT ROW('trigger', oid, tgenabled, tgtype)::text FROM pg_trigger
WHERE NOT tgisinternal AND ($2 IS NULL OR tgrelid = ANY ($2))
UNION ALL
SELECT ROW('rule', oid)::text FROM pg_rewrite
WHERE ev_type IN ('2', '4') AND ($2 IS NULL OR ev_class = ANY ($2))
UNION ALL
SELECT ROW('column', attrelid, attnum, attname, atttypid, attnotnull, attcollation)::text
FROM pg_attribute WHERE attnum > 0 AND attrelid IN (SELECT oid FROM listed)
UNION ALL
SELECT ROW('unique', indexrelid, indisvalid, indisprimary)::text
FROM pg_index WHERE indisunique AND indrelid IN (SELECT oid FROM listed)
UNION ALL
SELECT ROW('heir', inhrelid, inhparent)::text FROM pg_inherits
WHERE inhparent IN (SELECT oid FROM listed) OR inhrelid IN (SELECT oid FROM listed);

-- A trigger's function may call any other. Numbers from 16384 are the users' own objects.
-- name: postgres_deleting_code
WITH RECURSIVE aliases (oid) AS (
    SELECT oid FROM pg_class WHERE relname = $1::text::name
    UNION
    SELECT alias FROM aliases JOIN (
        SELECT inhparent, inhrelid FROM pg_inherits
        UNION ALL
        SELECT inhrelid, inhparent FROM pg_inherits
        UNION ALL
        SELECT d.refobjid, r.ev_class FROM pg_rewrite r
        JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
        WHERE r.oid >= 16384 AND r.ev_type = '1' AND d.refclassid = 'pg_class'::regclass
    ) ways (start, alias) ON start = aliases.oid
)
SELECT 1 FROM (
    SELECT lower(CASE prosrc WHEN '' THEN pg_get_functiondef(oid) ELSE prosrc END)
    FROM pg_proc WHERE oid >= 16384
    UNION ALL
    SELECT lower(pg_get_ruledef(oid)) FROM pg_rewrite WHERE oid >= 16384 AND ev_type IN ('2', '4')
) code (words)
WHERE (words ~ 'delete|truncate' OR ($2 = 'updates' AND words ~ 'update'))
  AND EXISTS (SELECT FROM (SELECT DISTINCT relname FROM pg_class JOIN aliases USING (oid)) names
              WHERE strpos(words, lower(relname)) > 0)
LIMIT 1;

-- name: postgres_readable_columns
SELECT attname FROM pg_attribute
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped
  AND has_column_privilege(attrelid, attnum, 'SELECT')
ORDER BY attnum;

-- name: postgres_undo_privileges
SELECT bool_and(has_column_privilege(attrelid, attnum, 'SELECT'))::int,
       bool_and(has_column_privilege(attrelid, attnum, 'INSERT'))::int
FROM pg_attribute
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '';

-- name: postgres_tables
SELECT n.nspname, c.relname, pg_table_is_visible(c.oid)::int,
       CASE WHEN c.relkind IN ('v', 'm') THEN 'view' WHEN c.relispartition THEN 'derived' END,
       CASE WHEN c.relkind NOT IN ('r', 'p', 'm') THEN NULL
            WHEN c.relkind = 'r' AND c.relhassubclass THEN 'blocks'
            WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary) THEN 'primary'
            ELSE 'blocks' END,
       0, pn.nspname, p.relname
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_inherits i ON i.inhrelid = c.oid AND i.inhseqno = 1
LEFT JOIN pg_class p ON p.oid = i.inhparent
LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^(pg_|information_schema$)'
  AND $1::text IN ('', c.relname::text) AND ($2::oid[] IS NULL OR c.oid = ANY ($2))
ORDER BY 1, 2;

-- Subqueries stand in for joins here and below: each instance plans these anew, and the order of many
-- joins takes far longer to choose than the query takes to run.
-- name: postgres_columns
SELECT c.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod),
       CASE WHEN t.typname = 'uuid' THEN 'uuid'
            WHEN t.typname IN ('int2', 'int4', 'int8', 'numeric') THEN 'integer'
            WHEN t.typname IN ('text', 'varchar', 'bpchar', 'citext') THEN 'text'
            WHEN t.typname = 'bytea' THEN 'blob' END,
       (a.attnotnull OR (SELECT typnotnull FROM pg_type WHERE oid = a.atttypid))::int,
       (SELECT place FROM pg_index, unnest(indkey) WITH ORDINALITY k (number, place)
        WHERE indrelid = c.oid AND indisprimary AND number = a.attnum AND place <= indnkeyatts),
       leads.indexed::int, leads.alone::int, leads.ordered::int,
       (t.typname <> 'citext' AND coalesce(
           (SELECT collisdeterministic FROM pg_collation WHERE oid = a.attcollation), true))::int,
       CASE WHEN t.typname = 'varchar' THEN 'text'
            WHEN t.typname = 'citext' THEN t.typnamespace::regnamespace || '.citext'
            ELSE t.typname::text END,
       CASE WHEN a.attgenerated <> '' THEN 1 WHEN a.attidentity = 'a' THEN 2 ELSE 0 END
FROM (
    SELECT oid, relname, relkind, relhassubclass,
           (SELECT nspname FROM pg_namespace WHERE oid = relnamespace)
    FROM pg_class
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm')
      AND $1::text IN ('', relname::text) AND ($2::oid[] IS NULL OR oid = ANY ($2))
    OFFSET 0
) c
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
CROSS JOIN LATERAL (
    WITH RECURSIVE bases AS (
        SELECT typname, typnamespace, typbasetype FROM pg_type WHERE oid = a.atttypid
        UNION ALL
        SELECT base.* FROM bases domain, LATERAL (
            SELECT typname, typnamespace, typbasetype FROM pg_type
            WHERE oid = domain.typbasetype OFFSET 0) base
    )
    SELECT typname, typnamespace FROM bases WHERE typbasetype = 0
) t
CROSS JOIN LATERAL (
    SELECT count(*) > 0 AS indexed,
           bool_or(x.indisunique AND x.indnkeyatts = 1 AND NOT (c.relkind = 'r' AND c.relhassubclass))
               AS alone,
           bool_or(m.amname = 'btree' AND o.opcdefault) AS ordered
    FROM pg_index x
    JOIN pg_opclass o ON o.oid = x.indclass[0]
    JOIN pg_am m ON m.oid = o.opcmethod AND m.amname IN ('btree', 'hash')
    WHERE x.indrelid = c.oid AND x.indkey[0] = a.attnum AND x.indisvalid
      AND x.indcollation[0] = a.attcollation
      AND (x.indpred IS NULL
           OR pg_get_expr(x.indpred, c.oid) = format('(%I IS NOT NULL)', a.attname))
) leads
WHERE c.nspname !~ '^(pg_|information_schema$)'
ORDER BY 1, 2, a.attnum;

-- name: postgres_foreign_keys
SELECT (SELECT nspname FROM pg_namespace WHERE oid = f.connamespace),
       (SELECT relname FROM pg_class WHERE oid = f.conrelid),
       k.place - 1,
       (SELECT nspname FROM pg_namespace
        WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = f.confrelid)),
       (SELECT relname FROM pg_class WHERE oid = f.confrelid),
       (SELECT attname FROM pg_attribute WHERE attrelid = f.conrelid AND attnum = k.child),
       (SELECT attname FROM pg_attribute WHERE attrelid = f.confrelid AND attnum = k.parent),
       CASE f.confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL'
                          WHEN 'd' THEN 'SET DEFAULT' END
FROM pg_constraint f
CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY k (child, parent, place)
WHERE f.contype = 'f' AND f.conparentid = 0 AND ($1::oid[] IS NULL OR f.conrelid = ANY ($1))
ORDER BY 1, 2, f.conname, k.place;

-- Rules count as triggers. The mask for INSERT is 4, and that for DELETE and UPDATE 24.
-- name: postgres_triggers
SELECT n.nspname, c.relname, fired.name, fired.inserts::int
FROM (SELECT tgrelid, tgname, mask = 4 FROM pg_trigger, (VALUES (4), (24)) events (mask)
      WHERE NOT tgisinternal AND tgenabled <> 'D' AND tgtype & mask <> 0
      UNION ALL
      SELECT ev_class, rulename, ev_type = '3' FROM pg_rewrite WHERE ev_type <> '1') fired (owner, name, inserts)
JOIN pg_class c ON c.oid = fired.owner
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE $1::oid[] IS NULL OR fired.owner = ANY ($1)
ORDER BY 1, 2, 3;

-- The length of the longest among a table and its descendants, and a sum of their files' numbers.
-- No row if one of them is foreign.
-- name: postgres_blocks
WITH RECURSIVE family (oid) AS (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $1 AND c.relname = $2
    UNION
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
)
SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int,
       sum(pg_relation_filenode(oid)::bigint)
FROM family JOIN pg_class USING (oid)
HAVING NOT bool_or(relkind = 'f');

-- Counted in entries of an index: a descent costs about 70, and a visit to a page of the table that
-- has changed since the last vacuum 14. A jump descends every partition.
-- name: postgres_walk_costs
WITH RECURSIVE family (oid) AS (
    SELECT $1::regclass::oid
    UNION
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
), tables AS (
    SELECT c.oid, c.relkind <> 'p' AS stores, greatest(c.reltuples, 0) AS tuples,
           least(1, greatest(0, c.relpages - c.relallvisible + pg_stat_get_dead_tuples(c.oid))
                    / greatest(c.relpages, 1)::real) AS changed,
           (SELECT CASE WHEN n_distinct < 0 THEN -n_distinct * c.reltuples ELSE n_distinct END
            FROM pg_stats WHERE tablename = c.relname AND attname = $2 AND n_distinct <> 0
             AND schemaname = (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace)
            ORDER BY inherited DESC LIMIT 1) AS keys
    FROM family JOIN pg_class c USING (oid)
)
SELECT (70 * partitions * keys < reading)::int, tuples::bigint, keys::bigint
FROM (SELECT count(*) FILTER (WHERE stores) AS partitions, sum(tuples) FILTER (WHERE stores) AS tuples,
             sum(tuples * (1 + 14 * changed)) FILTER (WHERE stores) AS reading,
             coalesce(max(keys) FILTER (WHERE oid = $1::regclass::oid), sum(keys)) AS keys
      FROM tables) sums;

-- Triggers and rules with their code, and each materialized view with the tables under it, a view
-- after those that it reads. The functions that a trigger's own calls count as its code. One that
-- builds its statements may take a table's name as an argument, so those are given as inserts.
-- name: postgres_copying_code
WITH RECURSIVE reads (reader, source) AS (
    SELECT DISTINCT r.ev_class, d.refobjid
    FROM pg_rewrite r
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
                    AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> r.ev_class
    WHERE r.ev_type = '1' AND r.oid >= 16384
), under (reader, source, depth) AS (
    SELECT reader, source, 1 FROM reads JOIN pg_class c ON c.oid = reader AND c.relkind = 'm'
    UNION
    SELECT u.reader, r.source, u.depth + 1 FROM under u JOIN reads r ON r.reader = u.source
    WHERE u.depth < 100
), functions AS MATERIALIZED (
    SELECT p.oid, p.prosrc, l.lanname <> 'plpgsql' AS foreign_code,
           (SELECT string_agg(callee.prosrc, E';\n') FROM pg_proc callee
            WHERE callee.oid >= 16384 AND callee.oid <> p.oid AND callee.proname::text IN (
                SELECT word[1] FROM regexp_matches(lower(p.prosrc), '(\w+)"?\s*\(', 'g') word))
               AS called
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.oid IN (SELECT tgfoid FROM pg_trigger WHERE NOT tgisinternal)
), code (owner, kind, name, source_space, words, flag, depth) AS (
    SELECT tgrelid, 'trigger', tgname, NULL::name,
           concat_ws(E';\n', prosrc, called,
                     CASE WHEN foreign_code OR prosrc ~* '\mexecute\M'
                          THEN replace('\000' || encode(tgargs, 'escape'), '\000', '; INSERT INTO ')
                     END),
           foreign_code OR called IS NOT NULL, 0
    FROM pg_trigger JOIN functions f ON f.oid = tgfoid WHERE NOT tgisinternal AND tgenabled <> 'D'
    UNION ALL
    SELECT ev_class, 'trigger', rulename, NULL, pg_get_ruledef(oid), true, 0
    FROM pg_rewrite WHERE oid >= 16384 AND ev_type <> '1'
    UNION ALL
    SELECT DISTINCT u.reader, 'view', s.relname, n.nspname, NULL, pg_has_role(v.relowner, 'USAGE'),
           max(u.depth) OVER (PARTITION BY u.reader)
    FROM under u
    JOIN pg_class v ON v.oid = u.reader
    JOIN pg_class s ON s.oid = u.source
    JOIN pg_namespace n ON n.oid = s.relnamespace
)
SELECT n.nspname, c.relname, kind, name, source_space, words, flag::int
FROM code JOIN pg_class c ON c.oid = owner JOIN pg_namespace n ON n.oid = c.relnamespace
ORDER BY depth, 1, 2, 4;

-- The table $2.$3 and its descendants that lack a replica identity, if the message $1 is about that.
-- name: postgres_repairs
WITH RECURSIVE family (oid) AS (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $2 AND c.relname = $3
    UNION
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
), tables AS (
    SELECT c.oid, c.relreplident,
           EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
               AS keyed
    FROM family JOIN pg_class c USING (oid)
    WHERE c.relkind = 'r' AND c.relreplident <> 'f'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident)
)
SELECT 'A published table needs a replica identity. As its owner, run:',
       format('ALTER TABLE %s REPLICA IDENTITY %s;', oid::regclass,
              CASE WHEN keyed THEN 'DEFAULT' ELSE 'FULL' END)
FROM tables
WHERE NOT (keyed AND relreplident = 'd') AND $1::text LIKE '%not have a replica identity%'
ORDER BY 2;
