-- Each block is one or more statements, run in order with the same named parameters.
-- Columns have the names of the members that they fill. `:job` is the id of a job that is there already.

-- The bits of `restored` are 1 until every cluster has been heard, 2 until an admin's release, 4 in a file that has blobs after the store,
-- and 8 beside the first if the blobs are known to be somewhere.
-- name: identity
SELECT gateway, restored & 1 AS restored, (restored & 2) / 2 AS awaits_release, (restored & 8) / 8 AS blobs_exist FROM identity;

-- name: release
UPDATE identity SET restored = restored - 2 WHERE restored & 2 > 0;

-- name: probe
UPDATE identity SET probed_at = :now, restored = iif(:recovered, restored & 2, restored);

-- name: job_by_key
SELECT id, fingerprint FROM jobs WHERE idempotency_key = :key;

-- An unfinished job is always an object.
-- name: namesakes
SELECT id, resource, finished_at FROM jobs INDEXED BY jobs_by_name
WHERE namespace = :namespace AND name = :name AND resource IS NOT NULL;

-- name: add_tombstone
UPDATE identity SET version = version + 1;
INSERT INTO tombstones
SELECT (SELECT version FROM identity), resource, namespace, name, id, manifest, created_at, :now
FROM jobs JOIN intents ON job = seq WHERE id = :job AND resource IS NOT NULL;
UPDATE jobs SET resource = NULL WHERE id = :job;

-- Any failure rolls back the whole transaction, so OR FAIL spares SQLite a journal for each statement.
-- name: add_job
UPDATE OR FAIL identity SET version = version + 1 WHERE rowid = 1;
INSERT OR FAIL INTO jobs (id, namespace, name, kind, queue, state, goal, reason, message, cause, sizes, shape, shape_hash,
                          warnings, idempotency_key, fingerprint, created_at, resource, version, born, changed_at, run_time, submitter)
VALUES (:id, :namespace, :name, :kind, :queue, :state, :goal, :reason, :message, :cause, :sizes, :shape, :shapeHash,
        :warnings, :key, :fingerprint, :now, :resource, (SELECT version FROM identity), (SELECT version FROM identity), :now,
        :runTime, :submitter);
SELECT last_insert_rowid() AS seq;
INSERT OR FAIL INTO intents VALUES (last_insert_rowid(), CAST(:manifest AS BLOB), :normal);
INSERT OR FAIL INTO events (job, at, state, reason, message, cause, attempt)
VALUES (last_insert_rowid(), :now, :state, :reason, :message, :cause, 0);

-- Each that `:awaited` names: by its id, or else the newest of that name. Its id is NULL if there is none.
-- name: awaited_jobs
SELECT id AS other_id, key AS other_name, value AS any_end, iif(finished_at IS NULL, NULL, state) AS ending
FROM (SELECT key, value FROM json_each(:awaited)) LEFT JOIN jobs ON seq = coalesce(
    (SELECT seq FROM jobs WHERE id = key AND namespace = :namespace),
    (SELECT max(seq) FROM jobs INDEXED BY jobs_by_name WHERE namespace = :namespace AND name = key));

-- name: add_dependency
INSERT INTO dependencies
SELECT (SELECT seq FROM jobs WHERE id = :id), id, name, :anyEnd, iif(finished_at IS NULL, NULL, state)
FROM jobs WHERE id = :other
ON CONFLICT DO UPDATE SET any_end = min(any_end, :anyEnd);

-- name: dependencies_of_job
SELECT id, other_id, other_name, any_end, ending FROM dependencies JOIN jobs ON seq = job WHERE id = :id;

-- name: unmet_dependencies
SELECT id, other_id, other_name, any_end, ending FROM dependencies CROSS JOIN jobs ON seq = job
WHERE finished_at IS NULL AND attempt = 0 AND (ending IS NULL OR NOT any_end AND ending != 'Succeeded');

-- name: end_dependencies
UPDATE dependencies SET ending = :state WHERE other_id = :job AND ending IS NULL;

-- name: add_event
INSERT INTO events (job, at, state, reason, message, cause, facts, cluster, attempt)
SELECT seq, :now, state, :reason, :message, :cause, :facts, cluster, attempt FROM jobs WHERE id = :job AND :reason IS NOT NULL
UNION ALL
SELECT seq, :now, state, reason, message, cause, facts, cluster, attempt FROM jobs WHERE id = :job AND :reason IS NULL;

-- name: edit_job
UPDATE identity SET version = version + 1;
UPDATE jobs
SET version = (SELECT version FROM identity), edited = (SELECT version FROM identity),
    generation = generation + :respecifies, queue = :queue, warnings = :warnings
WHERE id = :job;
UPDATE intents SET manifest = CAST(:manifest AS BLOB), normal = :normal
WHERE job = (SELECT seq FROM jobs WHERE id = :job);

-- A finished job keeps the reason that it ended with.
-- name: change_job
UPDATE identity SET version = version + 1;
UPDATE jobs
SET version = (SELECT version FROM identity), changed_at = :now,
    generation = generation + (:resizes AND :manifest IS NULL),
    state = :state, goal = :goal,
    reason = iif(:reason IS NULL OR lingers, reason, :reason), message = iif(:reason IS NULL OR lingers, message, :message),
    cause = iif(:reason IS NULL OR lingers, cause, :cause), facts = iif(:reason IS NULL OR lingers, facts, :facts),
    cluster = nullif(coalesce(:cluster, cluster), ''), attempt = coalesce(:begins, attempt),
    status = coalesce(:status, status), sizes = coalesce(:sizes, sizes), shape = coalesce(:shape, shape),
    shape_hash = coalesce(:shapeHash, shape_hash),
    resize = resize + :resizes, run_time = coalesce(:runTime, run_time),
    finished_at = coalesce(finished_at, iif(:finishes, :now, NULL)), lingers = :lingers
WHERE id = :job AND (finished_at IS NULL OR lingers);

-- name: begin_attempt
INSERT INTO attempts (job_id, number, cluster, verdicts, started_at)
SELECT id, attempt, cluster, :verdicts, :now FROM jobs WHERE id = :job;

-- name: update_attempt
UPDATE attempts
SET uid = coalesce(:uid, uid), allocation = coalesce(:allocation, allocation),
    outcome = :outcome, ended_at = CASE WHEN :outcome IS NOT NULL THEN :now END
WHERE job_id = :job AND outcome IS NULL;

-- name: end_usage
UPDATE usage SET ended_at = max(started_at, min(:now, coalesce(:endedAt, :now)))
WHERE ended_at IS NULL AND job_id = :job;

-- name: begin_usage
INSERT INTO usage
SELECT jobs.id, queue, namespace, key, value ->> 'gpus', value ->> 'cost', :now, NULL, submitter, cluster, name,
    value ->> 'unpriced', (SELECT lineage FROM lineages WHERE queue = jobs.queue), value ->> 'unpricedPods'
FROM jobs, json_each(:usage) WHERE jobs.id = :job;

-- The stretches that reach into a period, with only the keys that are asked for. The columns are read by position.
-- Reading on from the first is quicker than looking each up.
-- name: usage
SELECT job_id, milli_gpus, cost, started_at, coalesce(ended_at, :now) AS ended_at, iif(:byJob, job_name, NULL) AS job_name,
    iif(:byQueue, queue, NULL) AS queue, iif(:byNamespace, namespace, NULL) AS namespace, iif(:byModel, model, NULL) AS model,
    iif(:byCluster, cluster, NULL) AS cluster, iif(:bySubmitter, submitter, NULL) AS submitter, unpriced, unpriced_pods
FROM (
    SELECT * FROM usage WHERE ended_at IS NULL
    UNION ALL SELECT * FROM usage
    WHERE rowid >= (SELECT min(+rowid) FROM usage INDEXED BY usage_by_end WHERE ended_at > :from) AND +ended_at > :from
)
WHERE started_at < :to AND (:queue IS NULL OR queue = :queue OR instr(lineage, ' ' || :queue || ' ') > 0)
    AND (:submitter IS NULL OR submitter = :submitter)
    AND (:scope IS NULL OR namespace IN (SELECT value FROM json_each(:scope)));

-- name: remove_job
UPDATE dependencies SET ending = 'Deleted' WHERE other_id = :job AND ending IS NULL;
UPDATE usage SET ended_at = max(started_at, :now) WHERE ended_at IS NULL AND job_id = :job;
UPDATE attempts SET outcome = 'Deleted', verdicts = NULL, allocation = NULL, ended_at = :now WHERE job_id = :job;
INSERT INTO events (at, state, reason, message, cause, cluster, attempt, deleted)
SELECT :now, state, :reason, :message, :cause, cluster, attempt,
    json_object('id', id, 'namespace', namespace, 'name', name, 'kind', kind)
FROM jobs WHERE id = :job;
DELETE FROM jobs WHERE id = :job;

-- A job's own claims go with its record, so only its TTL lets that expire.
-- name: expired_jobs
SELECT id, namespace, name, cluster FROM jobs
WHERE finished_at < :jobsBefore AND NOT lingers
    AND (attempt = 0 OR shape -> '$.objects.persistentvolumeclaims' IS NULL
        OR finished_at + 1000 * (SELECT normal ->> '$.spec.ttlSecondsAfterFinished' FROM intents WHERE job = seq) <= :now)
LIMIT :limit;

-- name: job_expiry
SELECT coalesce(
    (SELECT finished_at + 1000 * (normal ->> '$.spec.ttlSecondsAfterFinished') FROM jobs JOIN intents ON job = seq WHERE id = :job),
    (SELECT min(ended_at) FROM attempts WHERE job_id = :job AND outcome = 'Deleted')) AS at;

-- Audit records are in order of time, so the oldest are found with no index.
-- name: purge_records
DELETE FROM events WHERE job IS NULL AND at < :deletionsBefore;
UPDATE identity SET forgotten = (SELECT max(version) FROM tombstones WHERE at < :deletionsBefore)
WHERE (SELECT at FROM tombstones ORDER BY version LIMIT 1) < :deletionsBefore;
DELETE FROM tombstones WHERE version <= (SELECT forgotten FROM identity);
DELETE FROM attempts WHERE outcome = 'Deleted' AND ended_at < :recordsBefore;
DELETE FROM usage WHERE ended_at < :recordsBefore;
DELETE FROM audit WHERE seq IN (SELECT seq FROM audit ORDER BY seq LIMIT 10000) AND at < :recordsBefore;

-- name: last_event
SELECT coalesce(max(seq), 0) AS seq FROM sqlite_sequence WHERE name = 'events';

-- name: events_after
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt,
    coalesce(id, deleted ->> 'id') AS id, coalesce(namespace, deleted ->> 'namespace') AS namespace,
    coalesce(name, deleted ->> 'name') AS name, coalesce(kind, deleted ->> 'kind') AS kind, resource
FROM events LEFT JOIN jobs ON job = jobs.seq WHERE events.seq > :after ORDER BY events.seq LIMIT :limit;

-- name: attempt_outcome
SELECT outcome AS value FROM attempts WHERE job_id = :job AND number = :number;

-- name: job
SELECT seq, id, namespace, name, kind, queue, state, goal, reason, message, cause, facts, cluster, attempt,
    shape ->> 'priority' AS priority, resize, sizes, shape -> 'roles' AS demands, status, warnings,
    created_at, changed_at, finished_at, lingers, version, born, edited, generation, submitter
FROM jobs WHERE id = :job;

-- name: job_labels
SELECT normal -> '$.metadata.labels' AS labels FROM jobs JOIN intents ON job = seq WHERE id = :job;

-- name: job_version
SELECT version FROM jobs WHERE id = :job;

-- name: newest_of_name
SELECT id AS value FROM jobs INDEXED BY jobs_by_name WHERE namespace = :namespace AND name = :name
ORDER BY seq DESC LIMIT 1;

-- name: object_of_name
SELECT id AS value FROM jobs WHERE namespace = :namespace AND name = :name AND resource = :resource;

-- name: job_intent
SELECT normal, verdicts FROM jobs JOIN intents ON job = seq LEFT JOIN attempts ON job_id = id AND number = attempt
WHERE id = :job;

-- name: job_manifest
SELECT normal, manifest FROM jobs JOIN intents ON job = seq WHERE id = :job;

-- name: job_events
SELECT * FROM (
    SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt
    FROM events JOIN jobs ON job = jobs.seq WHERE id = :job ORDER BY events.seq DESC LIMIT 1000
) ORDER BY seq;

-- The values that a column has, each found by one step in its index.
-- name: each_namespace
WITH RECURSIVE each(value) AS (
    SELECT min(namespace) FROM jobs UNION SELECT (SELECT min(namespace) FROM jobs WHERE namespace > value) FROM each
) SELECT json_group_array(value) AS value FROM each WHERE each.value IS NOT NULL;

-- name: each_state
WITH RECURSIVE each(value) AS (
    SELECT min(state) FROM jobs UNION SELECT (SELECT min(state) FROM jobs WHERE state > value) FROM each
) SELECT json_group_array(value) AS value FROM each WHERE each.value IS NOT NULL;

-- name: each_cluster
WITH RECURSIVE each(value) AS (
    SELECT min(cluster) FROM jobs WHERE cluster IS NOT NULL
    UNION SELECT (SELECT min(cluster) FROM jobs WHERE cluster > value) FROM each
) SELECT json_group_array(value) AS value FROM each WHERE each.value IS NOT NULL;

-- The lists differ in the index that leads. Each takes a page from every stretch of it, and keeps the newest.
-- name: list_by_state
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_state WHERE state = wanted.value AND seq < :before
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_queue
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:queues) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_queue WHERE queue = own.value AND state = wanted.value AND seq < :before
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_namespace
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:namespaces) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_namespace
        WHERE namespace = own.value AND state = wanted.value AND seq < :before AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues)))
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_cluster
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:clusters) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_cluster
        WHERE cluster = own.value AND state = wanted.value AND seq < :before AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues)))
            AND (:scope IS NULL OR namespace IN (SELECT value FROM json_each(:scope)))
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_submitter
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_submitter
        WHERE submitter = :submitter AND state = wanted.value AND seq < :before AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues)))
            AND (:cluster IS NULL OR cluster = :cluster) AND (:scope IS NULL OR namespace IN (SELECT value FROM json_each(:scope)))
        ORDER BY seq DESC LIMIT :limit)
) ORDER BY seq DESC LIMIT :limit;

-- name: list_by_name
SELECT id AS value FROM jobs INDEXED BY jobs_by_name
WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND name = :name AND seq < :before
    AND (:state IS NULL OR state = :state) AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues))) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:cluster IS NULL OR cluster = :cluster) AND (cluster IS NOT NULL OR NOT :placed)
ORDER BY seq DESC LIMIT :limit;

-- name: list_by_search
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM jobs INDEXED BY jobs_by_name
    WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND instr(name, :search)
    UNION ALL SELECT seq FROM jobs WHERE id = :search AND namespace IN (SELECT value FROM json_each(:namespaces))
) AND seq < :before AND (:state IS NULL OR +state = :state) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues))) AND (:cluster IS NULL OR cluster = :cluster)
ORDER BY seq DESC LIMIT :limit;

-- With the finished ones whose pods hold room. All give the same columns first.
-- name: unfinished_jobs
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time FROM jobs INDEXED BY jobs_unplaced
WHERE finished_at IS NULL AND cluster IS NULL ORDER BY seq;
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time,
    namespace, name, resize, attempts.cluster, uid, allocation
FROM jobs INDEXED BY jobs_placed LEFT JOIN attempts ON job_id = id AND number = attempt AND outcome IS NULL
WHERE finished_at IS NULL AND jobs.cluster IS NOT NULL ORDER BY seq;
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time, namespace, name, resize, attempts.cluster, uid, allocation
FROM jobs INDEXED BY jobs_lingering JOIN attempts ON job_id = id AND number = attempt
WHERE lingers ORDER BY seq;

-- name: unfinished_names
SELECT id, namespace, name FROM jobs WHERE finished_at IS NULL ORDER BY seq;

-- name: enter_stray_copy
INSERT INTO copies (cluster, namespace, kind, name, source, edition) VALUES (:cluster, :namespace, :kind, :name, :name, :edition)
ON CONFLICT (cluster, namespace, kind, name) DO UPDATE SET edition = :edition WHERE copies.edition < 0 AND :edition < copies.edition;
INSERT INTO copy_users SELECT :cluster, :namespace, :kind, :name, seq, 0 FROM jobs WHERE id = :job ON CONFLICT DO NOTHING;

-- name: shape_of_job
SELECT shape AS value FROM jobs WHERE seq = :seq;

-- name: clusters
SELECT name, draining AS standing, settings ->> 'kubeconfig' AS kubeconfig, settings -> 'labels' AS labels,
    settings ->> 'preference' AS preference
FROM clusters ORDER BY name;

-- name: save_cluster
INSERT INTO clusters (name, settings)
VALUES (:name, json_object(
    'kubeconfig', coalesce(:kubeconfig, (SELECT settings ->> 'kubeconfig' FROM clusters WHERE name = :name)),
    'labels', json(:labels), 'preference', :preference))
ON CONFLICT DO UPDATE SET settings = excluded.settings;

-- name: set_standing
INSERT INTO clusters (name, draining) VALUES (:name, :standing) ON CONFLICT DO UPDATE SET draining = :standing;

-- name: remove_cluster
DELETE FROM clusters WHERE name = :name;

-- name: queues
SELECT name, settings FROM queues ORDER BY name;

-- If the queue has moved, what runs below it is recorded under its new parents from now on.
-- name: save_queue
UPDATE identity SET version = version + 1;
INSERT INTO queues SELECT :name, :settings, :manifest, version, version, :now FROM identity WHERE true
ON CONFLICT DO UPDATE SET settings = :settings, manifest = :manifest, version = excluded.version;
INSERT INTO usage
SELECT job_id, queue, namespace, model, milli_gpus, cost, :now, NULL, submitter, cluster, job_name, unpriced, lineages.lineage, unpriced_pods
FROM usage JOIN lineages USING (queue) WHERE ended_at IS NULL AND usage.lineage IS NOT lineages.lineage;
UPDATE usage SET ended_at = max(started_at, :now)
WHERE ended_at IS NULL AND lineage IS NOT coalesce((SELECT lineage FROM lineages WHERE queue = usage.queue), lineage);

-- name: remove_queue
UPDATE identity SET version = version + 1;
INSERT INTO tombstones
SELECT (SELECT version FROM identity), 'queues', NULL, name, 'queue-' || born, manifest, created_at, :now
FROM queues WHERE name = :name;
DELETE FROM queues WHERE name = :name;

-- name: tokens
SELECT name, hash, role, namespaces, created_at, expires_at FROM tokens;

-- name: save_token
INSERT OR REPLACE INTO tokens VALUES (:name, :hash, :role, :namespaces, :createdAt, nullif(:expiresAt, 0));

-- name: remove_token
DELETE FROM tokens WHERE name = :name;

-- name: privileged_namespaces
SELECT name AS value FROM privileged_namespaces;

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

-- name: jobs_in_order
SELECT jobs.id, namespace, name FROM json_each(:namespaces) AS own CROSS JOIN jobs WHERE own.value >= :afterNamespace AND seq IN (
    SELECT seq FROM jobs INDEXED BY jobs_by_name
    WHERE namespace = own.value AND resource = :resource AND (namespace, name) != (:afterNamespace, :afterName)
        AND name BETWEEN coalesce(:name, iif(own.value = :afterNamespace, :afterName, '')) AND coalesce(:name, char(127))
    ORDER BY name LIMIT :limit)
ORDER BY namespace, name LIMIT :limit;

-- name: all_jobs_in_order
SELECT id, namespace, name FROM jobs INDEXED BY jobs_by_name
WHERE (namespace, name) > (:afterNamespace, :afterName) AND resource = :resource
ORDER BY namespace, name LIMIT (SELECT iif(EXISTS (SELECT 1 FROM jobs WHERE resource = :resource), :limit, 0));

-- It stops counting at `:size`.
-- name: count_in_scope
SELECT count(*) AS seq FROM (
    SELECT 1 FROM jobs INDEXED BY jobs_by_name WHERE namespace IN (SELECT value FROM json_each(:scope)) LIMIT :size);

-- name: jobs_changed_in_scope
SELECT id, version FROM jobs INDEXED BY jobs_by_name
WHERE namespace IN (SELECT value FROM json_each(:scope)) AND resource = :resource AND version > :after
    AND (:name IS NULL OR name = :name)
ORDER BY version LIMIT :limit;

-- name: events_in_scope
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs INDEXED BY jobs_by_name CROSS JOIN events ON job = jobs.seq
WHERE namespace IN (SELECT value FROM json_each(:scope)) AND resource IS NOT NULL
ORDER BY events.seq DESC LIMIT :limit;

-- name: jobs_changed
SELECT id, version FROM jobs INDEXED BY jobs_by_version
WHERE resource = :resource AND version > :after AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version LIMIT :limit;

-- name: queue
SELECT 'queue-' || born AS id, name, settings, manifest, version, version AS edited, born, created_at
FROM queues WHERE name = :name;

-- name: queues_in_order
SELECT 'queue-' || born AS id, name, settings, manifest, version, version AS edited, born, created_at
FROM queues WHERE name > :afterName AND (:name IS NULL OR name = :name) ORDER BY name LIMIT :limit;

-- name: queues_changed
SELECT 'queue-' || born AS id, name, settings, manifest, version, version AS edited, born, created_at
FROM queues WHERE version > :after AND (:name IS NULL OR name = :name) ORDER BY version LIMIT :limit;

-- name: tombstones
SELECT id, namespace, name, version, created_at, at AS deleted_at FROM tombstones
WHERE version > :after AND resource = :resource AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version LIMIT :limit;

-- name: tombstone_manifest
SELECT manifest FROM tombstones WHERE version = :tombstone;

-- name: events_of_name
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs INDEXED BY jobs_by_name CROSS JOIN events ON job = jobs.seq
WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND name = :name AND resource IS NOT NULL
ORDER BY events.seq DESC LIMIT :limit;

-- name: recent_events
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM events CROSS JOIN jobs ON job = jobs.seq
WHERE resource IS NOT NULL AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY events.seq DESC LIMIT :limit;

-- For store/copy.c. A store that any gateway has started on has a token.
-- name: contents
SELECT (SELECT count(*) FROM tokens) + (SELECT count(*) FROM audit) + (SELECT count(*) FROM jobs) AS seq;

-- name: make_way
DELETE FROM identity;
DELETE FROM queues;

-- The highest numbers that have been given out, by table.
-- name: counters
SELECT name, seq FROM sqlite_sequence;

-- name: set_counter
DELETE FROM sqlite_sequence WHERE name = :name;
INSERT INTO sqlite_sequence VALUES (:name, :seq);
