CREATE TABLE identity (
    gateway TEXT NOT NULL,
    restored INTEGER NOT NULL DEFAULT 0, -- set in a backup, until every cluster has been heard
    probed_at INTEGER,
    version INTEGER NOT NULL DEFAULT 1,  -- counts changes to jobs and queues
    forgotten INTEGER NOT NULL DEFAULT 0 -- deletions up to this version have no grave any more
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
    shape_hash TEXT NOT NULL,          -- equal for equal shapes
    status TEXT,                       -- JSON: the operator's last word
    warnings TEXT NOT NULL,            -- JSON
    idempotency_key TEXT,              -- a hash of the caller and their key
    fingerprint TEXT,                  -- a hash of the request that used the key
    created_at INTEGER NOT NULL,
    finished_at INTEGER,
    -- As a Kubernetes object. Of the jobs of one resource and name, only the newest is one.
    resource TEXT,                     -- such as pytorchjobs.kubeflow.org; NULL once it is not
    version INTEGER NOT NULL,
    born INTEGER NOT NULL,             -- the version that it was made at
    edited INTEGER NOT NULL DEFAULT 0, -- and that its manifest last changed at
    generation INTEGER NOT NULL DEFAULT 1,
    changed_at INTEGER NOT NULL
);
-- Names come in no order, so an index of them costs each submission a page of its own. There is only this one.
CREATE UNIQUE INDEX jobs_by_name ON jobs (namespace, name, resource);
CREATE UNIQUE INDEX jobs_by_key ON jobs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_version ON jobs (resource, version);
CREATE INDEX jobs_by_state ON jobs (state);
CREATE INDEX jobs_by_namespace ON jobs (namespace, state);
CREATE INDEX jobs_by_queue ON jobs (queue, state);
CREATE INDEX jobs_by_cluster ON jobs (cluster, state) WHERE cluster IS NOT NULL;
-- All that a restart reads of a job that is in no cluster.
CREATE INDEX jobs_unplaced ON jobs (seq, id, created_at, state, goal, revision, attempt, shape_hash)
WHERE finished_at IS NULL AND cluster IS NULL;
CREATE INDEX jobs_placed ON jobs (seq) WHERE finished_at IS NULL AND cluster IS NOT NULL;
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
    manifest TEXT NOT NULL, -- JSON, as sent
    version INTEGER NOT NULL,
    born INTEGER NOT NULL,
    created_at INTEGER NOT NULL
);
INSERT INTO queues VALUES ('default', '{"name":"default","cap":{},"modelCaps":{},"guarantee":{},"weight":1,'
    || '"reclaimable":true,"state":"Open","namespaces":[]}', '{}', 1, 1, unixepoch() * 1000);

-- What a watch is told of a job or a queue that has been deleted.
CREATE TABLE graves (
    version INTEGER PRIMARY KEY,
    resource TEXT NOT NULL,
    namespace TEXT,
    name TEXT NOT NULL,
    id TEXT NOT NULL,
    manifest BLOB NOT NULL,
    created_at INTEGER NOT NULL,
    at INTEGER NOT NULL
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
