-- What the ledger runs, on SQLite and PostgreSQL alike. A list travels as one JSON object, from
-- each member to its position, because json_each() reads an object the same way in both.

-- name: ledger_sqlite_exists
SELECT 1 FROM sqlite_master WHERE name = 'ledger_versions';

-- name: ledger_postgres_exists
SELECT 1 WHERE to_regclass('ledger_versions') IS NOT NULL;

-- name: ledger_postgres_lock
SELECT pg_advisory_xact_lock(hashtext('orphan-sweep ledger'));

-- Supabase grants new tables to the roles of its public API. Any other role that had the use of
-- the ledger before a migration has it afterwards.
-- name: ledger_postgres_grants
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('REVOKE ALL ON %I FROM %I', name, rolname)
        FROM pg_roles, unnest(ARRAY['ledger_versions', 'cron_idempotency_claims', 'leases',
                                    'evidence', 'tombstones', 'survivors', 'facts', 'marks',
                                    'requests', 'legal_holds', 'undo_batches',
                                    'undo_copies']) AS name
        WHERE rolname IN ('anon', 'authenticated') AND to_regclass(name) IS NOT NULL
        UNION ALL
        SELECT format('GRANT %s ON %I TO %I', privilege_type, name, rolname)
        FROM pg_class, aclexplode(relacl), pg_roles,
             unnest(ARRAY['legal_holds', 'undo_batches', 'undo_copies']) AS name
        WHERE pg_class.oid = 'facts'::regclass AND pg_roles.oid = grantee
          AND rolname NOT IN ('anon', 'authenticated') AND to_regclass(name) IS NOT NULL
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;

-- name: ledger_create_versions
CREATE TABLE IF NOT EXISTS ledger_versions (version BIGINT NOT NULL PRIMARY KEY);

-- name: ledger_version
SELECT max(version) FROM ledger_versions;

-- name: ledger_add_version
INSERT INTO ledger_versions (version) VALUES ($1) ON CONFLICT DO NOTHING RETURNING 1;

-- name: ledger_lease
SELECT holder, expires FROM leases WHERE name = $1;

-- Replaces only the holder and term that the caller saw.
-- name: ledger_take_lease
INSERT INTO leases (name, holder, expires) VALUES ($1, $2, $3)
ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
WHERE leases.holder = excluded.holder OR (leases.holder = $4 AND leases.expires = $5)
RETURNING 1;

-- name: ledger_renew_lease
UPDATE leases SET expires = $3 WHERE name = $1 AND holder = $2 RETURNING 1;

-- name: ledger_release_lease
DELETE FROM leases WHERE name = $1 AND holder = $2;

-- name: ledger_claim
SELECT state FROM cron_idempotency_claims WHERE job = $1 AND day = $2;

-- name: ledger_set_claim
INSERT INTO cron_idempotency_claims (job, day, run, state, at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (job, day) DO UPDATE SET run = excluded.run, state = excluded.state, at = excluded.at;

-- name: ledger_fact
SELECT value FROM facts WHERE name = $1;

-- name: ledger_facts
SELECT name, value FROM facts WHERE substr(name, 1, length(CAST($1 AS TEXT))) = $1 ORDER BY name;

-- name: ledger_set_fact
INSERT INTO facts (name, value) VALUES ($1, $2)
ON CONFLICT (name) DO UPDATE SET value = excluded.value;

-- name: ledger_drop_fact
DELETE FROM facts WHERE name = $1;

-- The caller adds its conditions and order.
-- name: ledger_entries
SELECT seq, at, job, run, kind, store, state, closes, body, hash FROM evidence WHERE true;

-- name: ledger_entries_without_bodies
SELECT seq, at, job, run, kind, store, state, closes, '{}', hash FROM evidence WHERE true;

-- name: ledger_open_intents
AND kind = 'intent'
AND NOT EXISTS (SELECT 1 FROM evidence AS outcome WHERE outcome.closes = evidence.seq);

-- name: ledger_entry_written
SELECT 1 FROM evidence WHERE seq = $1 AND hash = $2;

-- name: ledger_add_entry
INSERT INTO evidence (seq, at, job, run, kind, store, state, closes, body, hash)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT DO NOTHING RETURNING 1;

-- name: ledger_add_tombstones
INSERT INTO tombstones (seq, subject) SELECT CAST($1 AS BIGINT), key FROM json_each($2) WHERE true
ON CONFLICT DO NOTHING;

-- name: ledger_add_survivors
INSERT INTO survivors (seq, subject) SELECT CAST($1 AS BIGINT), key FROM json_each($2) WHERE true
ON CONFLICT DO NOTHING;

-- Survivors count only under an outcome or an undo, and tombstones never under an outcome, here as in
-- ledger_tombstone_states, so an audit sees every row that has an effect.
-- name: ledger_attached
SELECT subject FROM evidence JOIN tombstones USING (seq) WHERE seq = $1 AND closes IS NULL
UNION ALL
SELECT subject FROM evidence JOIN survivors USING (seq)
WHERE seq = $1 AND (closes IS NOT NULL OR kind = 'undo');

-- The numbers are those of enum tombstone_state. Each search ends at its first find, since a subject
-- may have a tombstone for each of thousands of instances. An undo revokes the earlier tombstones of
-- its subjects, but for a request's.
-- name: ledger_tombstone_states
WITH filed AS NOT MATERIALIZED (
    SELECT tombstones.subject, intent.store, intent.kind = 'intent' AND outcome.seq IS NULL AS open
    FROM tombstones
    JOIN evidence AS intent ON intent.seq = tombstones.seq
    LEFT JOIN evidence AS outcome ON outcome.closes = intent.seq
    WHERE intent.closes IS NULL
      AND NOT EXISTS (SELECT 1 FROM survivors
                      WHERE survivors.seq = outcome.seq AND survivors.subject = tombstones.subject)
      AND NOT EXISTS (SELECT 1 FROM survivors CROSS JOIN evidence AS undo
                      WHERE survivors.subject = tombstones.subject AND survivors.seq > intent.seq
                        AND undo.seq = survivors.seq AND undo.kind = 'undo'
                        AND intent.body NOT LIKE '%"origin":"request"%')
)
SELECT asked.value, coalesce(
    CASE WHEN CAST($2 AS TEXT) IS NOT NULL THEN
        (SELECT 3 FROM filed WHERE subject = asked.key AND NOT open AND store = $2 LIMIT 1) END,
    (SELECT 2 FROM filed WHERE subject = asked.key AND NOT open LIMIT 1),
    (SELECT 1 FROM filed WHERE subject = asked.key LIMIT 1),
    0)
FROM json_each($1) AS asked
WHERE (SELECT 1 FROM tombstones WHERE subject = asked.key LIMIT 1) IS NOT NULL;

-- The batches that took each subject, with their outcomes and the time of the next undo.
-- name: ledger_erasures
SELECT asked.value, intent.job, intent.run, intent.store, outcome.seq, outcome.at,
       CASE WHEN intent.body LIKE '%"origin":"request"%' THEN 1 ELSE 0 END,
       (SELECT min(undo.at) FROM survivors CROSS JOIN evidence AS undo
        WHERE survivors.subject = tombstones.subject AND survivors.seq > intent.seq
          AND undo.seq = survivors.seq AND undo.kind = 'undo')
FROM json_each($1) AS asked CROSS JOIN tombstones
JOIN evidence AS intent ON intent.seq = tombstones.seq
JOIN evidence AS outcome ON outcome.closes = intent.seq
WHERE tombstones.subject = asked.key
  AND NOT EXISTS (SELECT 1 FROM survivors
                  WHERE survivors.seq = outcome.seq AND survivors.subject = tombstones.subject)
ORDER BY outcome.seq;

-- name: ledger_marked
SELECT asked.value, marks.at FROM json_each($1) AS asked CROSS JOIN marks
WHERE marks.scope = $2 AND marks.subject = asked.key;

-- name: ledger_mark_count
SELECT count(*) FROM marks WHERE scope = $1;

-- name: ledger_add_marks
INSERT INTO marks (scope, subject, at)
SELECT CAST($1 AS TEXT), key, CAST($3 AS BIGINT) FROM json_each($2) WHERE true
ON CONFLICT DO NOTHING;

-- name: ledger_remove_marks
DELETE FROM marks WHERE scope = $1 AND subject IN (SELECT key FROM json_each($2));

-- name: ledger_narrow_marks
DELETE FROM marks WHERE scope = $1
  AND NOT EXISTS (SELECT 1 FROM marks AS kept WHERE kept.scope = $2 AND kept.subject = marks.subject);

-- name: ledger_drop_marks
DELETE FROM marks WHERE substr(scope, 1, length(CAST($1 AS TEXT))) = $1 AND at < $2;

-- The caller adds its conditions and order.
-- name: ledger_requests
SELECT id, version, job, kind, subject_key, state, catalog, living, attempts, accepted_at, due_at,
       ended_at, receipt, sealed_key, reference, received_at
FROM requests WHERE true;

-- For a reader, who cannot migrate.
-- name: ledger_requests_of_version_1
SELECT id, version, job, kind, subject_key, state, catalog, living, attempts, accepted_at, due_at,
       ended_at, receipt, NULL AS sealed_key, NULL AS reference, accepted_at AS received_at
FROM requests WHERE true;

-- name: ledger_request_written
SELECT 1 FROM requests WHERE id = $1 AND version = $2 AND state = $3;

-- name: ledger_add_request
INSERT INTO requests (id, version, job, kind, sealed_key, state, catalog, living, attempts,
                      accepted_at, due_at, ended_at, receipt, reference, received_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
ON CONFLICT DO NOTHING RETURNING 1;

-- name: ledger_replace_request
UPDATE requests
SET version = $2, job = $3, kind = $4, sealed_key = $5, state = $6, catalog = $7, living = $8,
    attempts = $9, accepted_at = $10, due_at = $11, ended_at = $12, receipt = $13, reference = $14,
    received_at = $15, subject_key = NULL
WHERE id = $1 AND version + 1 = $2
RETURNING 1;

-- name: ledger_holds
SELECT id, subject, job, kind, sealed_key, reason, actor, placed_at, ends_at
FROM legal_holds ORDER BY placed_at, id;

-- A hold that is placed again never ends sooner.
-- name: ledger_place_hold
INSERT INTO legal_holds (id, subject, job, kind, sealed_key, reason, actor, placed_at, ends_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (id) DO UPDATE
SET sealed_key = excluded.sealed_key,
    ends_at = CASE WHEN legal_holds.ends_at = 0 OR excluded.ends_at = 0 THEN 0
                   WHEN legal_holds.ends_at > excluded.ends_at THEN legal_holds.ends_at
                   ELSE excluded.ends_at END;

-- Only as the caller saw it: it may have been extended since.
-- name: ledger_end_hold
DELETE FROM legal_holds WHERE id = $1 AND ends_at = $2 RETURNING 1;
