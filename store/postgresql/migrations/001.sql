-- The tables and columns are those of store/sqlite/migrations/, which says what they mean. JSON is kept as the text
-- that was given, and a flag as 0 or 1. Names sort by their bytes, whatever the database's locale.
CREATE DOMAIN word AS text COLLATE "C";

CREATE TABLE identity (
    gateway word NOT NULL,
    restored bigint NOT NULL DEFAULT 0,
    probed_at bigint,
    version bigint NOT NULL DEFAULT 1,
    forgotten bigint NOT NULL DEFAULT 0,
    log_bytes bigint NOT NULL DEFAULT 0
);
INSERT INTO identity (gateway) VALUES (left(md5(gen_random_uuid()::text), 16));

-- For an admin, after a backup has been restored: see sqlite_copy.
CREATE FUNCTION mark_restored() RETURNS void LANGUAGE sql AS
'UPDATE identity SET restored = 1, version = version + 1000000000000, forgotten = version + 1000000000000';

CREATE TABLE jobs (
    seq bigserial PRIMARY KEY,
    id word NOT NULL UNIQUE,
    namespace word NOT NULL,
    name word NOT NULL,
    kind word NOT NULL,
    queue word NOT NULL,
    state word NOT NULL,
    goal word NOT NULL,
    reason text NOT NULL,
    message text NOT NULL,
    cluster word,
    attempt bigint NOT NULL DEFAULT 0,
    revision bigint NOT NULL DEFAULT 0,
    resize bigint NOT NULL DEFAULT 0,
    sizes text NOT NULL,
    shape text NOT NULL,
    shape_hash word NOT NULL,
    status text,
    warnings text NOT NULL,
    idempotency_key word,
    fingerprint word,
    created_at bigint NOT NULL,
    finished_at bigint,
    resource word,
    version bigint NOT NULL,
    born bigint NOT NULL,
    edited bigint NOT NULL DEFAULT 0,
    generation bigint NOT NULL DEFAULT 1,
    changed_at bigint NOT NULL,
    cause text,
    facts text,
    lingers bigint NOT NULL DEFAULT 0,
    run_time bigint NOT NULL DEFAULT 0,
    submitter word
) WITH (toast_tuple_target = 8000);
CREATE UNIQUE INDEX jobs_by_name ON jobs (namespace, name, resource);
CREATE UNIQUE INDEX jobs_by_key ON jobs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_version ON jobs (resource, version);
-- These are on expressions, so that each list has one index that can serve it, whatever the statistics say.
CREATE INDEX jobs_by_state ON jobs (state, (-seq));
CREATE INDEX jobs_by_namespace ON jobs ((namespace || ' ' || state), (-seq));
CREATE INDEX jobs_by_queue ON jobs ((queue || ' ' || state), (-seq));
CREATE INDEX jobs_by_submitter ON jobs ((submitter || ' ' || state), (-seq));
CREATE INDEX jobs_by_cluster ON jobs (cluster, (state || ''), (-seq)) WHERE cluster IS NOT NULL;
CREATE INDEX jobs_by_end ON jobs (finished_at) WHERE finished_at IS NOT NULL;

CREATE TABLE intents (
    job bigint PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    manifest bytea NOT NULL,
    normal text NOT NULL
) WITH (toast_tuple_target = 8000);

CREATE TABLE dependencies (
    job bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    other_id word NOT NULL,
    other_name word NOT NULL,
    any_end bigint NOT NULL,
    ending word,
    PRIMARY KEY (job, other_id)
);
CREATE INDEX dependencies_open ON dependencies (other_id) WHERE ending IS NULL;

CREATE TABLE attempts (
    job_id word NOT NULL,
    number bigint NOT NULL,
    cluster word NOT NULL,
    uid text,
    verdicts text,
    allocation text,
    outcome word,
    started_at bigint NOT NULL,
    ended_at bigint,
    logs_collected bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id, number)
);
CREATE INDEX attempts_deleted ON attempts (ended_at) WHERE outcome = 'Deleted';

CREATE TABLE events (
    seq bigserial PRIMARY KEY,
    job bigint REFERENCES jobs ON DELETE CASCADE,
    at bigint NOT NULL,
    state word NOT NULL,
    reason text NOT NULL,
    message text NOT NULL,
    cluster word,
    attempt bigint NOT NULL,
    deleted text,
    cause text,
    facts text
);
CREATE INDEX events_by_job ON events (job, seq);

CREATE TABLE clusters (name word PRIMARY KEY, settings text, draining bigint NOT NULL DEFAULT 0);

CREATE TABLE tokens (
    name word PRIMARY KEY,
    hash word NOT NULL UNIQUE,
    role word NOT NULL,
    namespaces text NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint
);

CREATE TABLE privileged_namespaces (name word PRIMARY KEY);

CREATE TABLE audit (
    seq bigserial PRIMARY KEY,
    at bigint NOT NULL,
    actor word NOT NULL,
    address text NOT NULL,
    action word NOT NULL,
    subject word NOT NULL,
    detail text NOT NULL
);

CREATE TABLE queues (
    name word PRIMARY KEY,
    settings text NOT NULL,
    manifest bytea NOT NULL,
    version bigint NOT NULL,
    born bigint NOT NULL,
    created_at bigint NOT NULL
);
INSERT INTO queues VALUES ('default', '{"name":"default","cap":{},"modelCaps":{},"guarantee":{},"weight":1,'
    || '"reclaimable":true,"state":"Open","namespaces":[]}', '{}', 1, 1, extract(epoch FROM now()) * 1000);

CREATE TABLE tombstones (
    version bigint PRIMARY KEY,
    resource word NOT NULL,
    namespace word,
    name word NOT NULL,
    id word NOT NULL,
    manifest bytea NOT NULL,
    created_at bigint NOT NULL,
    at bigint NOT NULL
);

CREATE TABLE usage (
    job_id word NOT NULL,
    queue word NOT NULL,
    namespace word NOT NULL,
    model word NOT NULL,
    gpus bigint NOT NULL,
    cost bigint NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint,
    submitter word,
    cluster word,
    job_name word
);
CREATE INDEX usage_by_end ON usage (ended_at, job_id);

CREATE TABLE garbage (key word PRIMARY KEY);

CREATE TABLE logs (
    id bigserial PRIMARY KEY,
    key word NOT NULL UNIQUE,
    job bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    attempt bigint NOT NULL,
    round bigint NOT NULL,
    cluster word NOT NULL,
    node word,
    pod word NOT NULL,
    pod_uid word NOT NULL,
    labels text,
    container word NOT NULL,
    restart bigint NOT NULL,
    is_main bigint NOT NULL,
    lines bigint NOT NULL,
    first_at bigint NOT NULL,
    last_at bigint NOT NULL,
    ties bigint NOT NULL,
    last_lines bytea,
    ended_at bigint NOT NULL,
    exit_code bigint NOT NULL,
    reason text,
    lossy bigint NOT NULL,
    complete bigint NOT NULL,
    saved_at bigint NOT NULL
);
CREATE INDEX logs_by_job ON logs (job);
CREATE INDEX logs_by_pod ON logs (pod);
CREATE INDEX logs_by_age ON logs (saved_at);

CREATE TABLE log_chunks (
    id bigserial PRIMARY KEY,
    log bigint NOT NULL REFERENCES logs ON DELETE CASCADE,
    pod_uid word NOT NULL,
    first_line bigint NOT NULL,
    lines bigint NOT NULL,
    last_at bigint NOT NULL,
    start bigint NOT NULL,
    length bigint NOT NULL,
    size bigint NOT NULL,
    key word NOT NULL,
    middle bigint NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX log_chunks_in_order ON log_chunks (log, first_line);
CREATE INDEX log_chunks_by_pod ON log_chunks (pod_uid, length);
CREATE INDEX log_chunks_in_middle ON log_chunks (id) WHERE middle = 1;

CREATE FUNCTION count_log_bytes() RETURNS trigger LANGUAGE plpgsql AS
'BEGIN UPDATE identity SET log_bytes = log_bytes + coalesce(new.size, -old.size); RETURN NULL; END';
CREATE FUNCTION discard_blob() RETURNS trigger LANGUAGE plpgsql AS
'BEGIN INSERT INTO garbage VALUES (old.key) ON CONFLICT DO NOTHING; RETURN NULL; END';
CREATE TRIGGER log_chunk_counted AFTER INSERT OR DELETE ON log_chunks FOR EACH ROW EXECUTE FUNCTION count_log_bytes();
CREATE TRIGGER log_chunk_removed AFTER DELETE ON log_chunks FOR EACH ROW EXECUTE FUNCTION discard_blob();

CREATE TABLE companions (
    namespace word NOT NULL,
    kind word NOT NULL,
    name word NOT NULL,
    facts text NOT NULL,
    temporary bigint NOT NULL,
    version bigint NOT NULL,
    born bigint NOT NULL,
    created_at bigint NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (namespace, kind, name)
);

CREATE TABLE copies (
    cluster word NOT NULL,
    namespace word NOT NULL,
    kind word NOT NULL,
    name word NOT NULL,
    uid text,
    version bigint,
    checked_at bigint,
    PRIMARY KEY (cluster, namespace, kind, name)
);
CREATE TABLE copy_users (
    cluster word NOT NULL,
    namespace word NOT NULL,
    kind word NOT NULL,
    name word NOT NULL,
    job bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    until bigint NOT NULL,
    PRIMARY KEY (cluster, namespace, kind, name, job),
    FOREIGN KEY (cluster, namespace, kind, name) REFERENCES copies ON DELETE CASCADE
);
CREATE INDEX copy_users_by_job ON copy_users (job);
-- By the gateway's clock, which the server's need not agree with.
CREATE FUNCTION present_copy_users(moment bigint) RETURNS SETOF copy_users LANGUAGE sql STABLE AS
'SELECT copy_users.* FROM copy_users JOIN jobs ON seq = job
WHERE until > moment OR (jobs.cluster = copy_users.cluster AND (finished_at IS NULL OR lingers = 1))';

CREATE TABLE archives (namespace word NOT NULL, digest word NOT NULL, offered_at bigint NOT NULL, PRIMARY KEY (namespace, digest));
CREATE TABLE archive_parts (
    namespace word NOT NULL,
    archive word NOT NULL,
    position bigint NOT NULL,
    part word NOT NULL,
    PRIMARY KEY (namespace, archive, position),
    FOREIGN KEY (namespace, archive) REFERENCES archives ON DELETE CASCADE
);
CREATE INDEX archive_parts_by_part ON archive_parts (namespace, part);
CREATE TABLE parts (namespace word NOT NULL, digest word NOT NULL, size bigint NOT NULL, key word, PRIMARY KEY (namespace, digest));
CREATE TRIGGER part_removed AFTER DELETE ON parts FOR EACH ROW WHEN (old.key IS NOT NULL) EXECUTE FUNCTION discard_blob();

CREATE TABLE holds (
    job bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    namespace word NOT NULL,
    held word NOT NULL,
    PRIMARY KEY (job, held)
);
CREATE INDEX holds_by_held ON holds (namespace, held);
