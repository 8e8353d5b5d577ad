-- The ledger's undo log, on SQLite and PostgreSQL alike.

-- name: ledger_add_undo_batch
INSERT INTO undo_batches (seq, job, run, store, instance, saved_at, expires_at, sealed_tables)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: ledger_undo_tables
SELECT sealed_tables FROM undo_batches WHERE seq = $1;

-- In these two, $3 lists each copy as its subject, size, sealed key and sealed rows in one text, with
-- the length of the key. Only a member's name reads the same in both engines.
-- name: ledger_add_undo_copies
INSERT INTO undo_copies (subject, seq, handed_by, size, sealed_key, sealed_rows)
SELECT substr(key, 1, 64), CAST($1 AS BIGINT), CAST($2 AS BIGINT),
       CAST(substr(key, 65, 12) AS BIGINT), substr(key, 77, key_length), substr(key, 77 + key_length)
FROM (SELECT key, CAST(CAST(value AS TEXT) AS INTEGER) AS key_length FROM json_each($3)) AS listed
WHERE EXISTS (SELECT 1 FROM undo_batches WHERE seq = $1);

-- Never an insert: a request may have destroyed the copy meanwhile.
-- name: ledger_correct_undo_copies
UPDATE undo_copies SET sealed_rows = substr(key, 77 + CAST(CAST(value AS TEXT) AS INTEGER))
FROM json_each($3) AS listed
WHERE subject = substr(key, 1, 64) AND seq = $1 AND handed_by = $2;

-- The caller adds the rows or NULL, and then the next with its conditions.
-- name: ledger_undo_columns
SELECT subject, seq, handed_by, size, run, store, instance, saved_at, expires_at, sealed_key,;

-- name: ledger_undo_copies
FROM undo_copies JOIN undo_batches USING (seq) WHERE true;

-- Deleting zeroes a row, but not where it lay before its page was last rearranged.
-- name: ledger_sqlite_rebuild_copies
CREATE TABLE undo_copies_kept AS SELECT * FROM undo_copies;
DELETE FROM undo_copies;
INSERT INTO undo_copies SELECT * FROM undo_copies_kept;
DROP TABLE undo_copies_kept;

-- name: ledger_postgres_rebuild_copies
VACUUM (FULL, SKIP_LOCKED) undo_copies;
