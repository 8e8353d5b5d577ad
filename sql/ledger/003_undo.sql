-- The third version: the undo log. A program that knows only the second would never destroy a copy,
-- and would obey a tombstone that is revoked, and so must refuse this one.

-- name: ledger_version_3
-- A batch whose rows were saved. seq is its intent's.
CREATE TABLE undo_batches (
    seq BIGINT NOT NULL PRIMARY KEY,
    job TEXT NOT NULL,
    run TEXT NOT NULL,
    store TEXT NOT NULL,
    instance TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed_tables TEXT NOT NULL
);

-- One subject's rows of it, encrypted.
CREATE TABLE undo_copies (
    subject TEXT NOT NULL,
    seq BIGINT NOT NULL,
    -- 0, or the undo entry that found these rows in another's copy and left them for this subject.
    handed_by BIGINT NOT NULL,
    size BIGINT NOT NULL,
    sealed_key TEXT NOT NULL,
    sealed_rows TEXT NOT NULL,
    PRIMARY KEY (subject, seq, handed_by)
);
CREATE INDEX undo_copies_by_batch ON undo_copies (seq);

-- The subjects of an undo entry are filed as its survivors.
CREATE INDEX survivors_by_subject ON survivors (subject);
