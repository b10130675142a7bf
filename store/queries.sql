-- Each block is one or more statements, run in order with the same named parameters.
-- A result column whose name ends in "_json" is parsed, and loses that ending.

-- name: identity
SELECT gateway, restored FROM identity;

-- name: probe
UPDATE identity SET probed_at = :now, restored = restored AND NOT :recovered;

-- name: job_by_key
SELECT id, fingerprint FROM jobs WHERE idempotency_key = :key;

-- An unfinished job is always an object.
-- name: namesakes
SELECT id, finished_at, resource FROM jobs INDEXED BY jobs_by_name
WHERE namespace = :namespace AND name = :name AND resource IS NOT NULL;

-- name: bury_job
UPDATE identity SET version = version + 1;
INSERT INTO graves
SELECT (SELECT version FROM identity), resource, namespace, name, id, manifest, created_at, :now
FROM jobs JOIN intents ON job = seq WHERE id = :id AND resource IS NOT NULL;
UPDATE jobs SET resource = NULL WHERE id = :id;

-- Any failure rolls back the whole transaction, so OR FAIL spares SQLite a journal for each statement.
-- name: add_job
UPDATE OR FAIL identity SET version = version + 1 WHERE rowid = 1;
INSERT OR FAIL INTO jobs (id, namespace, name, kind, queue, state, goal, reason, message, sizes, shape, shape_hash,
                          warnings, idempotency_key, fingerprint, created_at, resource, version, born, changed_at)
VALUES (:id, :namespace, :name, :kind, :queue, :state, :goal, :reason, :message, :sizes, :shape, :shapeHash,
        :warnings, :key, :fingerprint, :now, :resource, (SELECT version FROM identity), (SELECT version FROM identity), :now);
SELECT last_insert_rowid() AS seq;
INSERT OR FAIL INTO intents VALUES (last_insert_rowid(), CAST(:manifest AS BLOB), :normal);
INSERT OR FAIL INTO events (job, at, state, reason, message, attempt)
VALUES (last_insert_rowid(), :now, :state, :reason, :message, 0);

-- name: add_event
INSERT INTO events (job, at, state, reason, message, cluster, attempt)
SELECT seq, :now, state, reason, message, cluster, attempt FROM jobs WHERE id = :id;

-- name: edit_job
UPDATE identity SET version = version + 1;
UPDATE jobs
SET version = (SELECT version FROM identity), edited = (SELECT version FROM identity),
    generation = generation + :respecifies, queue = coalesce(:queue, queue), warnings = coalesce(:warnings, warnings)
WHERE id = :id;
UPDATE intents SET manifest = CAST(:manifest AS BLOB), normal = coalesce(:normal, normal)
WHERE job = (SELECT seq FROM jobs WHERE id = :id);

-- name: change_job
UPDATE identity SET version = version + 1;
UPDATE jobs
SET version = (SELECT version FROM identity), changed_at = :now,
    generation = generation + (:resizes AND :manifest IS NULL),
    state = coalesce(:state, state), goal = coalesce(:goal, goal),
    reason = coalesce(:reason, reason), message = coalesce(:message, message),
    cluster = nullif(coalesce(:cluster, cluster), ''), attempt = attempt + :begins,
    status = coalesce(:status, status), sizes = coalesce(:sizes, sizes), shape = coalesce(:shape, shape),
    shape_hash = coalesce(:shapeHash, shape_hash),
    resize = resize + :resizes, revision = revision + 1,
    finished_at = CASE WHEN :finishes THEN :now END
WHERE id = :id AND finished_at IS NULL;

-- name: begin_attempt
INSERT INTO attempts (job_id, number, cluster, verdicts, started_at)
SELECT id, attempt, cluster, :verdicts, :now FROM jobs WHERE id = :id;

-- name: update_attempt
UPDATE attempts
SET uid = coalesce(:uid, uid), holding = coalesce(:holding, holding),
    outcome = :outcome, ended_at = CASE WHEN :outcome IS NOT NULL THEN :now END
WHERE job_id = :id AND outcome IS NULL;

-- name: end_usage
UPDATE usage SET ended_at = max(started_at, min(:now, coalesce(:endedAt, :now)))
WHERE ended_at IS NULL AND job_id = :id;

-- name: begin_usage
INSERT INTO usage
SELECT jobs.id, queue, namespace, key, value ->> 'gpus', value ->> 'cost', :now, NULL
FROM jobs, json_each(:usage) WHERE jobs.id = :id;

-- name: usage
SELECT iif(:byQueue, queue, NULL) AS queue, iif(:byNamespace, namespace, NULL) AS namespace,
    iif(:byModel, model, NULL) AS model,
    total(gpus * hours) AS gpuHours, total(cost * hours) / 1e6 AS cost, count(DISTINCT job_id) AS jobs
FROM (
    SELECT *, (min(coalesce(ended_at, :now), :to) - max(started_at, :from)) / 3.6e6 AS hours
    FROM usage WHERE (ended_at IS NULL OR ended_at > :from) AND started_at < :to
)
WHERE hours > 0 AND (:queue IS NULL OR queue = :queue) AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: remove_job
UPDATE usage SET ended_at = max(started_at, :now) WHERE ended_at IS NULL AND job_id = :id;
UPDATE attempts SET outcome = 'Deleted', verdicts = NULL, holding = NULL, ended_at = :now WHERE job_id = :id;
INSERT INTO events (at, state, reason, message, cluster, attempt, deleted)
SELECT :now, state, 'Deleted', 'its record was removed', cluster, attempt,
    json_object('id', id, 'namespace', namespace, 'name', name, 'kind', kind)
FROM jobs WHERE id = :id;
DELETE FROM jobs WHERE id = :id;

-- name: expired_jobs
SELECT id, namespace, name, cluster FROM jobs WHERE finished_at < :jobsBefore LIMIT :limit;

-- Audit records are in order of time, so the oldest are found with no index.
-- name: purge_records
DELETE FROM events WHERE job IS NULL AND at < :deletionsBefore;
UPDATE identity SET forgotten = (SELECT max(version) FROM graves WHERE at < :deletionsBefore)
WHERE (SELECT at FROM graves ORDER BY version LIMIT 1) < :deletionsBefore;
DELETE FROM graves WHERE version <= (SELECT forgotten FROM identity);
DELETE FROM attempts WHERE outcome = 'Deleted' AND ended_at < :recordsBefore;
DELETE FROM usage WHERE ended_at < :recordsBefore;
DELETE FROM audit WHERE seq IN (SELECT seq FROM audit ORDER BY seq LIMIT 10000) AND at < :recordsBefore;

-- name: last_event
SELECT coalesce(max(seq), 0) AS seq FROM sqlite_sequence WHERE name = 'events';

-- name: events_after
SELECT events.seq, at, events.state, events.reason, events.message, events.cluster, events.attempt,
    coalesce(deleted, json_object('id', id, 'namespace', namespace, 'name', name, 'kind', kind)) AS job_json
FROM events LEFT JOIN jobs ON job = jobs.seq WHERE events.seq > :after ORDER BY events.seq LIMIT :limit;

-- name: attempt_outcome
SELECT outcome FROM attempts WHERE job_id = :id AND number = :number;

-- name: job
SELECT seq, id, name, namespace, kind, queue, state, reason, message, cluster, attempt, revision, resize,
       shape ->> 'priority' AS priority, shape -> 'devices' AS devices_json, goal, version,
    created_at, finished_at, sizes AS sizes_json, status AS status_json, warnings AS warnings_json
FROM jobs WHERE id = :id;

-- name: newest_of_name
SELECT id FROM jobs INDEXED BY jobs_by_name WHERE name = :id AND namespace = :namespace ORDER BY seq DESC LIMIT 1;

-- name: job_details
SELECT normal, verdicts AS verdicts_json
FROM jobs JOIN intents ON job = seq LEFT JOIN attempts ON job_id = id AND number = attempt
WHERE id = :id;

-- name: job_events
SELECT * FROM (
    SELECT events.seq, at, events.state, events.reason, events.message, events.cluster, events.attempt
    FROM events JOIN jobs ON job = jobs.seq WHERE id = :id ORDER BY events.seq DESC LIMIT 1000
) ORDER BY seq;

-- The values that a column has, each found by one step in its index.
-- name: each_namespace
WITH RECURSIVE each(value) AS (
    SELECT min(namespace) FROM jobs UNION SELECT (SELECT min(namespace) FROM jobs WHERE namespace > value) FROM each
) SELECT json_group_array(value) AS list FROM each WHERE value IS NOT NULL;

-- name: each_state
WITH RECURSIVE each(value) AS (
    SELECT min(state) FROM jobs UNION SELECT (SELECT min(state) FROM jobs WHERE state > value) FROM each
) SELECT json_group_array(value) AS list FROM each WHERE value IS NOT NULL;

-- name: each_cluster
WITH RECURSIVE each(value) AS (
    SELECT min(cluster) FROM jobs WHERE cluster IS NOT NULL
    UNION SELECT (SELECT min(cluster) FROM jobs WHERE cluster > value) FROM each
) SELECT json_group_array(value) AS list FROM each WHERE value IS NOT NULL;

-- The lists differ in the index that leads. Each takes a page from every stretch of it, and keeps the newest.
-- name: list_by_state
SELECT id FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_state WHERE state = wanted.value AND seq < :before
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_queue
SELECT id FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_queue WHERE queue = :queue AND state = wanted.value AND seq < :before
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_namespace
SELECT id FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:namespaces) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_namespace
        WHERE namespace = own.value AND state = wanted.value AND seq < :before AND (:queue IS NULL OR queue = :queue)
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_cluster
SELECT id FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:clusters) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_cluster
        WHERE cluster = own.value AND state = wanted.value AND seq < :before AND (:queue IS NULL OR queue = :queue)
            AND namespace IN (SELECT value FROM json_each(:namespaces))
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_name
SELECT id FROM jobs INDEXED BY jobs_by_name
WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND name = :name AND seq < :before
    AND (:state IS NULL OR state = :state) AND (:queue IS NULL OR queue = :queue)
    AND (:cluster IS NULL OR cluster = :cluster) AND (cluster IS NOT NULL OR NOT :placed)
ORDER BY seq DESC LIMIT :limit;

-- Both give the same columns first.
-- name: unfinished_jobs
SELECT seq, id, created_at, state, goal, revision, attempt, shape_hash FROM jobs INDEXED BY jobs_unplaced
WHERE finished_at IS NULL AND cluster IS NULL ORDER BY seq;
SELECT seq, id, created_at, state, goal, revision, attempt, shape_hash,
    namespace, name, resize, attempts.cluster, uid, holding
FROM jobs INDEXED BY jobs_placed LEFT JOIN attempts ON job_id = id AND number = attempt AND outcome IS NULL
WHERE finished_at IS NULL AND jobs.cluster IS NOT NULL ORDER BY seq;

-- name: shape_of_job
SELECT shape FROM jobs WHERE seq = :seq;

-- name: clusters
SELECT name, settings AS settings_json, draining FROM clusters ORDER BY name;

-- name: save_cluster
INSERT INTO clusters VALUES (:name, :settings, coalesce(:draining, 0))
ON CONFLICT DO UPDATE SET settings = coalesce(:settings, settings), draining = coalesce(:draining, draining);

-- name: remove_cluster
DELETE FROM clusters WHERE name = :name;

-- name: queues
SELECT settings AS settings_json FROM queues ORDER BY name;

-- name: save_queue
UPDATE identity SET version = version + 1;
INSERT INTO queues SELECT :name, :settings, :manifest, version, version, :now FROM identity WHERE true
ON CONFLICT DO UPDATE SET settings = :settings, manifest = :manifest, version = excluded.version;

-- name: remove_queue
UPDATE identity SET version = version + 1;
INSERT INTO graves
SELECT (SELECT version FROM identity), 'queues', NULL, name, 'queue-' || born, manifest, created_at, :now
FROM queues WHERE name = :name;
DELETE FROM queues WHERE name = :name;

-- name: tokens
SELECT name, hash, role, namespaces AS namespaces_json, created_at, expires_at FROM tokens;

-- name: save_token
INSERT OR REPLACE INTO tokens VALUES (:name, :hash, :role, :namespaces, :created_at, :expires_at);

-- name: remove_token
DELETE FROM tokens WHERE name = :name;

-- name: privileged_namespaces
SELECT name FROM privileged_namespaces;

-- name: set_privileged
DELETE FROM privileged_namespaces WHERE name = :name;
INSERT INTO privileged_namespaces SELECT :name WHERE :privileged;

-- name: add_audit
INSERT INTO audit (at, actor, address, action, subject, detail) VALUES (:now, :actor, :address, :action, :subject, :detail);

-- name: audit
SELECT * FROM audit WHERE seq < :before AND (:actor IS NULL OR actor = :actor) AND (:subject IS NULL OR subject = :subject)
ORDER BY seq DESC LIMIT :limit;

-- Jobs and queues as Kubernetes objects.
-- name: versions
SELECT version, forgotten FROM identity;

-- name: job_object
SELECT CAST(manifest AS TEXT) AS manifest, normal, born, edited, generation, changed_at
FROM jobs JOIN intents ON job = seq WHERE id = :id;

-- name: jobs_in_order
SELECT jobs.id FROM json_each(:namespaces) AS own CROSS JOIN jobs WHERE own.value >= :afterNamespace AND seq IN (
    SELECT seq FROM jobs INDEXED BY jobs_by_name
    WHERE namespace = own.value AND resource = :resource AND (namespace, name) != (:afterNamespace, :afterName)
        AND name BETWEEN coalesce(:name, iif(own.value = :afterNamespace, :afterName, '')) AND coalesce(:name, char(127))
    ORDER BY name LIMIT :limit)
ORDER BY namespace, name LIMIT :limit;

-- name: jobs_changed
SELECT id FROM jobs INDEXED BY jobs_by_version
WHERE resource = :resource AND version > :after AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version LIMIT :limit;

-- name: queues_in_order
SELECT 'queue-' || born AS id, name, settings AS settings_json, manifest, version, version AS edited, born, created_at
FROM queues WHERE name > :afterName AND (:name IS NULL OR name = :name) ORDER BY name LIMIT :limit;

-- name: queues_changed
SELECT 'queue-' || born AS id, name, settings AS settings_json, manifest, version, version AS edited, born, created_at
FROM queues WHERE version > :after AND (:name IS NULL OR name = :name) ORDER BY version LIMIT :limit;

-- name: graves
SELECT id, namespace, name, CAST(manifest AS TEXT) AS manifest, version, created_at, at AS deleted_at FROM graves
WHERE version > :after AND resource = :resource AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version LIMIT :limit;

-- name: events_of_name
SELECT events.seq, at, events.state, events.reason, events.message, id, namespace, name, resource
FROM jobs INDEXED BY jobs_by_name CROSS JOIN events ON job = jobs.seq
WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND name = :name AND resource IS NOT NULL
ORDER BY events.seq DESC LIMIT :limit;

-- name: recent_events
SELECT events.seq, at, events.state, events.reason, events.message, id, namespace, name, resource
FROM events CROSS JOIN jobs ON job = jobs.seq
WHERE resource IS NOT NULL AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY events.seq DESC LIMIT :limit;
