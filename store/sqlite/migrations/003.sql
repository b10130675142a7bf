-- Blobs that nothing refers to any more, until they have been removed.
CREATE TABLE garbage (key TEXT PRIMARY KEY);

-- One run of one container. The times of lines are in nanoseconds, by their node's clock.
CREATE TABLE logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE, -- a hash of the pod's UID, the container and the restart
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    round INTEGER NOT NULL,
    cluster TEXT NOT NULL,
    node TEXT,
    pod TEXT NOT NULL,
    pod_uid TEXT NOT NULL,
    labels TEXT,              -- JSON: the pod's
    container TEXT NOT NULL,
    restart INTEGER NOT NULL,
    is_main INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    ties INTEGER NOT NULL,    -- how many lines have the last one's time
    last_lines BLOB,          -- these are kept even if no blob can be
    ended_at INTEGER NOT NULL,
    exit_code INTEGER NOT NULL,
    reason TEXT,
    lossy INTEGER NOT NULL,   -- the blob store refused some of it
    complete INTEGER NOT NULL,
    saved_at INTEGER NOT NULL
);
CREATE INDEX logs_by_job ON logs (job);
CREATE INDEX logs_by_pod ON logs (pod);
CREATE INDEX logs_by_age ON logs (saved_at);

CREATE TABLE log_chunks (
    id INTEGER PRIMARY KEY,
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
    pod_uid TEXT NOT NULL,
    first_line INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    start INTEGER NOT NULL,  -- the bytes of its log before it
    length INTEGER NOT NULL,
    size INTEGER NOT NULL,   -- compressed
    key TEXT NOT NULL,
    middle INTEGER NOT NULL DEFAULT 0 -- it is neither its log's first nor its last
);
CREATE UNIQUE INDEX log_chunks_in_order ON log_chunks (log, first_line);
CREATE INDEX log_chunks_by_pod ON log_chunks (pod_uid, length);
CREATE INDEX log_chunks_in_middle ON log_chunks (id) WHERE middle;

ALTER TABLE identity ADD COLUMN log_bytes INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER log_chunk_added AFTER INSERT ON log_chunks BEGIN
    UPDATE identity SET log_bytes = log_bytes + new.size;
END;
CREATE TRIGGER log_chunk_removed AFTER DELETE ON log_chunks BEGIN
    UPDATE identity SET log_bytes = log_bytes - old.size;
    INSERT OR IGNORE INTO garbage VALUES (old.key);
END;
-- Set once nothing is left to collect of the attempt's pods.
ALTER TABLE attempts ADD COLUMN logs_collected INTEGER NOT NULL DEFAULT 0;

CREATE TABLE companions (
    namespace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    facts TEXT NOT NULL, -- JSON: what tells which jobs use it
    temporary INTEGER NOT NULL,
    version INTEGER NOT NULL,
    born INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    body TEXT NOT NULL,  -- JSON; a Secret's is sealed
    PRIMARY KEY (namespace, kind, name)
);

-- A row is written before its object is made in the cluster, and removed after that is gone.
CREATE TABLE copies (
    cluster TEXT NOT NULL,
    namespace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT,        -- once it is known to exist
    version INTEGER, -- of the companion that it was made from
    checked_at INTEGER,
    PRIMARY KEY (cluster, namespace, kind, name)
);
CREATE TABLE copy_users (
    cluster TEXT NOT NULL,
    namespace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    until INTEGER NOT NULL, -- it counts until then even if it is not placed there
    PRIMARY KEY (cluster, namespace, kind, name, job),
    FOREIGN KEY (cluster, namespace, kind, name) REFERENCES copies ON DELETE CASCADE
);
CREATE INDEX copy_users_by_job ON copy_users (job);
CREATE VIEW present_copy_users AS
SELECT copy_users.* FROM copy_users CROSS JOIN jobs ON seq = job
WHERE until > unixepoch() * 1000 OR (jobs.cluster = copy_users.cluster AND (finished_at IS NULL OR lingers));

-- Code is known by its digest, within one namespace.
CREATE TABLE archives (namespace TEXT NOT NULL, digest TEXT NOT NULL, offered_at INTEGER NOT NULL, PRIMARY KEY (namespace, digest));
CREATE TABLE archive_parts (
    namespace TEXT NOT NULL,
    archive TEXT NOT NULL,
    position INTEGER NOT NULL,
    part TEXT NOT NULL,
    PRIMARY KEY (namespace, archive, position),
    FOREIGN KEY (namespace, archive) REFERENCES archives ON DELETE CASCADE
);
CREATE INDEX archive_parts_by_part ON archive_parts (namespace, part);
CREATE TABLE parts (
    namespace TEXT NOT NULL,
    digest TEXT NOT NULL,
    size INTEGER NOT NULL,
    key TEXT, -- once it is uploaded
    PRIMARY KEY (namespace, digest)
);
CREATE TRIGGER part_removed AFTER DELETE ON parts WHEN old.key IS NOT NULL BEGIN
    INSERT OR IGNORE INTO garbage VALUES (old.key);
END;

-- What must stay for as long as a job does, so that it can be run again: "code/DIGEST" or "Secret/NAME".
CREATE TABLE holds (
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    namespace TEXT NOT NULL,
    held TEXT NOT NULL,
    PRIMARY KEY (job, held)
);
CREATE INDEX holds_by_held ON holds (namespace, held);
