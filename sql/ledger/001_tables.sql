-- The ledger's first version, for SQLite and PostgreSQL alike. Times are seconds since 1970, UTC,
-- by the clock of the host that ran the sweep. A subject is its keyed hash, in hex.

-- name: ledger_version_1
CREATE TABLE cron_idempotency_claims (
    job TEXT NOT NULL,
    day TEXT NOT NULL,
    run TEXT NOT NULL,
    -- Only 'verified' finishes the day.
    state TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (job, day)
);

CREATE TABLE leases (
    name TEXT NOT NULL PRIMARY KEY,
    holder TEXT NOT NULL,
    expires BIGINT NOT NULL
);

-- core/evidence/evidence.h describes the kinds and bodies.
CREATE TABLE evidence (
    seq BIGINT NOT NULL PRIMARY KEY,
    at BIGINT NOT NULL,
    job TEXT NOT NULL,
    run TEXT NOT NULL,
    kind TEXT NOT NULL,
    store TEXT NOT NULL,
    state TEXT NOT NULL,
    -- The intent that an outcome closes. Being unique, it keeps a batch from counting twice.
    closes BIGINT UNIQUE,
    hash TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX evidence_by_kind ON evidence (job, kind, seq);
CREATE INDEX evidence_by_run ON evidence (run, seq);

-- The subjects of an intent, and those of them that its outcome found still there.
CREATE TABLE tombstones (
    subject TEXT NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (subject, seq)
);
CREATE INDEX tombstones_by_entry ON tombstones (seq);

CREATE TABLE survivors (
    seq BIGINT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (seq, subject)
);

-- Working state that is no evidence: the pause, trusted targets, approvals, grace periods.
CREATE TABLE facts (
    name TEXT NOT NULL PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE marks (
    scope TEXT NOT NULL,
    subject TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (scope, subject)
);

CREATE TABLE requests (
    id TEXT NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL,
    job TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- The only key that the ledger ever holds, and only while the request is open.
    subject_key TEXT,
    state TEXT NOT NULL,
    catalog TEXT NOT NULL,
    living BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    accepted_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    receipt TEXT,
    CHECK (ended_at = 0 OR subject_key IS NULL)
);
CREATE INDEX requests_by_end ON requests (job, ended_at);
