CREATE TABLE identity (
    gateway TEXT NOT NULL,
    restored INTEGER NOT NULL DEFAULT 0, -- set in a backup, until every cluster has been heard
    probed_at INTEGER
);
INSERT INTO identity (gateway) VALUES (lower(hex(randomblob(8))));

-- Times are milliseconds since the Unix epoch. AUTOINCREMENT keeps list cursors valid across deletions.
CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    goal TEXT NOT NULL,
    reason TEXT NOT NULL,
    message TEXT NOT NULL,
    cluster TEXT,
    attempt INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
    resize INTEGER NOT NULL DEFAULT 0, -- how many resizes have been asked for
    sizes TEXT NOT NULL,               -- JSON: replicas by role
    shape TEXT NOT NULL,               -- JSON: what placement needs
    status TEXT,                       -- JSON: the operator's last word
    warnings TEXT NOT NULL,            -- JSON
    idempotency_key TEXT,              -- a hash of the caller and their key
    fingerprint TEXT,                  -- a hash of the request that used the key
    created_at INTEGER NOT NULL,
    finished_at INTEGER
);
CREATE UNIQUE INDEX jobs_unfinished ON jobs (namespace, name) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX jobs_by_key ON jobs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_name ON jobs (name);
CREATE INDEX jobs_by_state ON jobs (state);
CREATE INDEX jobs_by_end ON jobs (finished_at) WHERE finished_at IS NOT NULL;

-- Apart from jobs, so that lists and restarts do not read through the large texts.
CREATE TABLE intents (
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    manifest BLOB NOT NULL, -- as sent
    normal TEXT NOT NULL    -- JSON: the MusterJob
);

-- These outlive a deleted job, so that a copy left in a cluster that was out of reach is known for what it is.
CREATE TABLE attempts (
    job_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    cluster TEXT NOT NULL,
    uid TEXT,      -- of the MusterJob, once it is known to exist
    verdicts TEXT, -- JSON: why each cluster was or was not chosen
    holding TEXT,  -- JSON: the pods that it may have, and what each is charged
    outcome TEXT,  -- NULL while it may be running
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    PRIMARY KEY (job_id, number)
);

CREATE INDEX attempts_deleted ON attempts (ended_at) WHERE outcome = 'Deleted';

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    job INTEGER REFERENCES jobs ON DELETE CASCADE, -- NULL in the event of a deletion
    at INTEGER NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    message TEXT NOT NULL,
    cluster TEXT,
    attempt INTEGER NOT NULL,
    deleted TEXT -- JSON: the job that was
);
CREATE INDEX events_by_job ON events (job);

CREATE TABLE clusters (
    name TEXT PRIMARY KEY,
    settings TEXT,                      -- JSON, with the kubeconfig sealed; NULL for a cluster of the config file
    draining INTEGER NOT NULL DEFAULT 0 -- 1 if drained, 2 if declared lost
);

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    namespaces TEXT NOT NULL, -- JSON; empty for all
    created_at INTEGER NOT NULL,
    expires_at INTEGER
);

-- Namespaces whose jobs may go beyond the baseline Pod Security Standard.
CREATE TABLE privileged_namespaces (name TEXT PRIMARY KEY);

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE queues (
    name TEXT PRIMARY KEY,
    settings TEXT NOT NULL, -- JSON
    manifest TEXT NOT NULL  -- JSON, as sent
);

-- A row is a stretch of time in which a job held the same. Rows outlive their jobs.
CREATE TABLE usage (
    job_id TEXT NOT NULL,
    queue TEXT NOT NULL,
    namespace TEXT NOT NULL,
    model TEXT NOT NULL,
    gpus INTEGER NOT NULL,
    cost INTEGER NOT NULL, -- of an hour, in millionths
    started_at INTEGER NOT NULL,
    ended_at INTEGER
);
CREATE INDEX usage_by_end ON usage (ended_at, job_id);
