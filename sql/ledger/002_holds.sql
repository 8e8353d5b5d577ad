-- The second version: legal holds, and what a register of requests needs. A program that knows
-- only the first would erase what a hold protects, and so must refuse this one.

-- name: ledger_version_2
-- A row goes when its hold is lifted or has run out; the evidence keeps the record.
CREATE TABLE legal_holds (
    id TEXT NOT NULL PRIMARY KEY,
    subject TEXT NOT NULL,
    job TEXT NOT NULL,
    kind TEXT NOT NULL,
    sealed_key TEXT NOT NULL,
    reason TEXT NOT NULL,
    actor TEXT NOT NULL,
    placed_at BIGINT NOT NULL,
    -- 0 if it lasts until it is lifted.
    ends_at BIGINT NOT NULL
);

-- The key, encrypted, until the request is verified or cancelled.
ALTER TABLE requests ADD COLUMN sealed_key TEXT;
ALTER TABLE requests ADD COLUMN reference TEXT;
ALTER TABLE requests ADD COLUMN received_at BIGINT NOT NULL DEFAULT 0;
UPDATE requests SET received_at = accepted_at;
CREATE INDEX requests_by_state ON requests (job, state);

-- Only the program has the secret. It moves each subject_key to sealed_key, and then drops this.
INSERT INTO facts (name, value)
SELECT 'plain-keys', '' WHERE EXISTS (SELECT 1 FROM requests WHERE subject_key IS NOT NULL);
