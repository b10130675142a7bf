-- The queries of store/sqlite/queries.sql, which says what they are for. A statement ends at a line that ends in a
-- semicolon. statements.c has the parameters' types.

-- The bits of `restored` are 1 until every cluster has been heard, 2 until an admin's release, 4 in a file that has blobs after the store,
-- and 8 beside the first if the blobs are known to be somewhere.
-- name: identity
SELECT gateway, restored & 1 AS restored, (restored & 2) / 2 AS awaits_release, (restored & 8) / 8 AS blobs_exist FROM identity;

-- name: release
UPDATE identity SET restored = restored - 2 WHERE restored & 2 > 0;

-- name: probe
UPDATE identity SET probed_at = :now, restored = restored - (restored & 13) * :recovered;

-- name: job_by_key
SELECT id, fingerprint FROM jobs WHERE idempotency_key = :key;

-- name: namesakes
SELECT id, resource, finished_at FROM jobs WHERE namespace = :namespace AND name = :name AND resource || '' IS NOT NULL;

-- name: add_tombstone
UPDATE identity SET version = version + 1;
INSERT INTO tombstones
SELECT (SELECT version FROM identity), resource, namespace, name, id, manifest, created_at, :now
FROM jobs JOIN intents ON job = seq WHERE id = :job AND resource IS NOT NULL;
UPDATE jobs SET resource = NULL WHERE id = :job;

-- name: add_job
WITH next AS (
    UPDATE identity SET version = version + 1 RETURNING version
), added AS (
    INSERT INTO jobs (id, namespace, name, kind, queue, state, goal, reason, message, cause, sizes, shape, shape_hash, warnings,
                      idempotency_key, fingerprint, created_at, resource, version, born, changed_at, run_time, submitter)
    SELECT :id, :namespace, :name, :kind, :queue, :state, :goal, :reason, :message, :cause, :sizes, :shape, :shapeHash, :warnings,
        :key, :fingerprint, :now, :resource, version, version, :now, :runTime, :submitter
    FROM next RETURNING seq
), intent AS (
    INSERT INTO intents SELECT seq, :manifest, :normal FROM added
)
INSERT INTO events (job, at, state, reason, message, cause, attempt)
SELECT seq, :now, :state, :reason, :message, :cause, 0 FROM added RETURNING job AS seq;

-- name: awaited_jobs
SELECT id AS other_id, key AS other_name, value::boolean AS any_end, CASE WHEN finished_at IS NOT NULL THEN state END AS ending
FROM json_each_text(:awaited::json) LEFT JOIN jobs ON id = coalesce(
    (SELECT id FROM jobs WHERE id = key AND namespace || '' = :namespace),
    (SELECT id FROM jobs WHERE namespace = :namespace AND name = key ORDER BY seq + 0 DESC LIMIT 1));

-- name: add_dependency
INSERT INTO dependencies
SELECT (SELECT seq FROM jobs WHERE id = :id), id, name, :anyEnd, CASE WHEN finished_at IS NOT NULL THEN state END
FROM jobs WHERE id = :other
ON CONFLICT (job, other_id) DO UPDATE SET any_end = least(dependencies.any_end, :anyEnd);

-- name: dependencies_of_job
SELECT id, other_id, other_name, any_end, ending FROM dependencies JOIN jobs ON seq = job WHERE id = :id;

-- name: unmet_dependencies
SELECT id, other_id, other_name, any_end, ending FROM dependencies JOIN jobs ON seq = job
WHERE finished_at IS NULL AND attempt = 0 AND (ending IS NULL OR any_end = 0 AND ending != 'Succeeded');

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
UPDATE intents SET manifest = :manifest, normal = :normal WHERE job = (SELECT seq FROM jobs WHERE id = :job);

-- name: change_job
UPDATE identity SET version = version + 1;
UPDATE jobs
SET version = (SELECT version FROM identity), changed_at = :now,
    generation = generation + (:resizes = 1 AND :manifest IS NULL)::int,
    state = :state, goal = :goal,
    reason = CASE WHEN :reason IS NULL OR lingers = 1 THEN reason ELSE :reason END,
    message = CASE WHEN :reason IS NULL OR lingers = 1 THEN message ELSE :message END,
    cause = CASE WHEN :reason IS NULL OR lingers = 1 THEN cause ELSE :cause END,
    facts = CASE WHEN :reason IS NULL OR lingers = 1 THEN facts ELSE :facts END,
    cluster = nullif(coalesce(:cluster, cluster), ''), attempt = coalesce(:begins, attempt),
    status = coalesce(:status, status), sizes = coalesce(:sizes, sizes), shape = coalesce(:shape, shape),
    shape_hash = coalesce(:shapeHash, shape_hash),
    resize = resize + :resizes, run_time = coalesce(:runTime, run_time),
    finished_at = coalesce(finished_at, CASE WHEN :finishes = 1 THEN :now END), lingers = :lingers
WHERE id = :job AND (finished_at IS NULL OR lingers = 1);

-- name: begin_attempt
INSERT INTO attempts (job_id, number, cluster, verdicts, started_at)
SELECT id, attempt, cluster, :verdicts, :now FROM jobs WHERE id = :job;

-- name: update_attempt
UPDATE attempts
SET uid = coalesce(:uid, uid), allocation = coalesce(:allocation, allocation),
    outcome = :outcome, ended_at = CASE WHEN :outcome IS NOT NULL THEN :now END
WHERE job_id = :job AND outcome IS NULL;

-- name: end_usage
UPDATE usage SET ended_at = greatest(started_at, least(:now, :endedAt)) WHERE ended_at IS NULL AND job_id = :job;

-- name: begin_usage
INSERT INTO usage
SELECT id, queue, namespace, key, (value ->> 'gpus')::bigint, (value ->> 'cost')::bigint, :now, NULL, submitter, cluster, name,
    (value ->> 'unpriced')::bigint, (SELECT lineage FROM lineages WHERE queue = jobs.queue), (value ->> 'unpricedPods')::bigint
FROM jobs, json_each(:usage::json) WHERE id = :job;

-- name: usage
SELECT job_id, milli_gpus, cost, started_at, coalesce(ended_at, :now) AS ended_at, CASE WHEN :byJob = 1 THEN job_name END AS job_name,
    CASE WHEN :byQueue = 1 THEN queue END AS queue, CASE WHEN :byNamespace = 1 THEN namespace END AS namespace,
    CASE WHEN :byModel = 1 THEN model END AS model, CASE WHEN :byCluster = 1 THEN cluster END AS cluster,
    CASE WHEN :bySubmitter = 1 THEN submitter END AS submitter, unpriced, unpriced_pods
FROM (SELECT * FROM usage WHERE ended_at IS NULL UNION ALL SELECT * FROM usage WHERE ended_at > :from) AS recent
WHERE started_at < :to AND (:queue IS NULL OR queue = :queue OR strpos(lineage, ' ' || :queue || ' ') > 0)
    AND (:submitter IS NULL OR submitter = :submitter)
    AND (:scope IS NULL OR :scope::jsonb ? namespace);

-- name: remove_job
UPDATE dependencies SET ending = 'Deleted' WHERE other_id = :job AND ending IS NULL;
UPDATE usage SET ended_at = greatest(started_at, :now) WHERE ended_at IS NULL AND job_id = :job;
UPDATE attempts SET outcome = 'Deleted', verdicts = NULL, allocation = NULL, ended_at = :now WHERE job_id = :job;
INSERT INTO events (at, state, reason, message, cause, cluster, attempt, deleted)
SELECT :now, state, :reason, :message, :cause, cluster, attempt,
    json_build_object('id', id, 'namespace', namespace, 'name', name, 'kind', kind)
FROM jobs WHERE id = :job;
DELETE FROM jobs WHERE id = :job;

-- name: expired_jobs
SELECT id, namespace, name, cluster FROM jobs
WHERE finished_at < :jobsBefore AND lingers = 0
    AND (attempt = 0 OR shape::json #> '{objects,persistentvolumeclaims}' IS NULL
        OR finished_at + 1000 * (SELECT (normal::json #>> '{spec,ttlSecondsAfterFinished}')::bigint FROM intents WHERE job = seq) <= :now)
LIMIT :limit;

-- name: job_expiry
SELECT coalesce(
    (SELECT finished_at + 1000 * (normal::json #>> '{spec,ttlSecondsAfterFinished}')::bigint FROM jobs JOIN intents ON job = seq WHERE id = :job),
    (SELECT min(ended_at + 0) FROM attempts WHERE job_id = :job AND outcome || '' = 'Deleted')) AS at;

-- The newest event stays, since it is all that tells how many there have been.
-- name: purge_records
DELETE FROM events WHERE job IS NULL AND at < :deletionsBefore AND seq < (SELECT max(seq) FROM events);
UPDATE identity SET forgotten = (SELECT max(version) FROM tombstones WHERE at < :deletionsBefore)
WHERE (SELECT at FROM tombstones ORDER BY version LIMIT 1) < :deletionsBefore;
DELETE FROM tombstones WHERE version <= (SELECT forgotten FROM identity);
DELETE FROM attempts WHERE outcome = 'Deleted' AND ended_at < :recordsBefore;
DELETE FROM usage WHERE ended_at < :recordsBefore;
DELETE FROM audit WHERE seq IN (SELECT seq FROM audit ORDER BY seq LIMIT 10000) AND at < :recordsBefore;

-- name: last_event
SELECT coalesce(max(seq), 0) AS seq FROM events;

-- name: events_after
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt,
    coalesce(id, deleted::json ->> 'id') AS id, coalesce(namespace, deleted::json ->> 'namespace') AS namespace,
    coalesce(name, deleted::json ->> 'name') AS name, coalesce(kind, deleted::json ->> 'kind') AS kind, resource
FROM events LEFT JOIN jobs ON job = jobs.seq WHERE events.seq > :after ORDER BY events.seq LIMIT :limit;

-- name: attempt_outcome
SELECT outcome AS value FROM attempts WHERE job_id = :job AND number = :number;

-- name: job
SELECT seq, id, namespace, name, kind, queue, state, goal, reason, message, cause, facts, cluster, attempt,
    (shape::json ->> 'priority')::bigint AS priority, resize, sizes, shape::json -> 'roles' AS demands, status, warnings,
    created_at, changed_at, finished_at, lingers, version, born, edited, generation, submitter
FROM jobs WHERE id = :job;

-- name: job_labels
SELECT normal::json #> '{metadata,labels}' AS labels FROM jobs JOIN intents ON job = seq WHERE id = :job;

-- name: job_version
SELECT version FROM jobs WHERE id = :job;

-- Here and elsewhere, `+ 0` and `|| ''` keep the planner from a column's index.
-- name: newest_of_name
SELECT id AS value FROM jobs WHERE namespace = :namespace AND name = :name ORDER BY seq + 0 DESC LIMIT 1;

-- name: object_of_name
SELECT id AS value FROM jobs WHERE namespace = :namespace AND name = :name AND resource || '' = :resource;

-- name: job_intent
SELECT normal, verdicts FROM jobs JOIN intents ON job = seq LEFT JOIN attempts ON job_id = id AND number = attempt
WHERE id = :job;

-- name: job_manifest
SELECT normal, manifest FROM jobs JOIN intents ON job = seq WHERE id = :job;

-- name: job_events
SELECT * FROM (
    SELECT seq, at, state, reason, message, cause, facts, cluster, attempt
    FROM events WHERE job = (SELECT seq FROM jobs WHERE id = :job) ORDER BY seq + 0 DESC LIMIT 1000
) AS newest ORDER BY seq;

-- name: each_namespace
WITH RECURSIVE found(value) AS (
    SELECT min(namespace) FROM jobs UNION SELECT (SELECT min(namespace) FROM jobs WHERE namespace > value) FROM found
) SELECT coalesce(json_agg(value), '[]') AS value FROM found WHERE value IS NOT NULL;

-- name: each_state
WITH RECURSIVE found(value) AS (
    SELECT min(state) FROM jobs UNION SELECT (SELECT min(state) FROM jobs WHERE state > value) FROM found
) SELECT coalesce(json_agg(value), '[]') AS value FROM found WHERE value IS NOT NULL;

-- name: each_cluster
WITH RECURSIVE found(value) AS (
    SELECT min(cluster) FROM jobs WHERE cluster IS NOT NULL
    UNION SELECT (SELECT min(cluster) FROM jobs WHERE cluster > value) FROM found
) SELECT coalesce(json_agg(value), '[]') AS value FROM found WHERE value IS NOT NULL;

-- Each spells its filter as the index that is to lead does.
-- name: list_by_state
SELECT id AS value FROM json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs WHERE state = wanted AND -seq > -:before ORDER BY -seq LIMIT :limit
) AS page ORDER BY seq DESC LIMIT :limit;

-- name: list_by_queue
SELECT id AS value FROM json_array_elements_text(:queues::json) AS own, json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs WHERE queue || ' ' || state = own || ' ' || wanted AND -seq > -:before ORDER BY -seq LIMIT :limit
) AS page ORDER BY seq DESC LIMIT :limit;

-- name: list_by_namespace
SELECT id AS value FROM json_array_elements_text(:namespaces::json) AS own, json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs
    WHERE namespace || ' ' || state = own || ' ' || wanted AND -seq > -:before AND (:queues IS NULL OR :queues::jsonb ? queue)
    ORDER BY -seq LIMIT :limit
) AS page ORDER BY seq DESC LIMIT :limit;

-- name: list_by_cluster
SELECT id AS value FROM json_array_elements_text(:clusters::json) AS own, json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs
    WHERE cluster = own AND state || '' = wanted AND -seq > -:before AND (:queues IS NULL OR :queues::jsonb ? queue)
        AND (:scope IS NULL OR :scope::jsonb ? namespace)
    ORDER BY -seq LIMIT :limit
) AS page ORDER BY seq DESC LIMIT :limit;

-- name: list_by_submitter
SELECT id AS value FROM json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs
    WHERE submitter || ' ' || state = :submitter || ' ' || wanted AND -seq > -:before AND (:queues IS NULL OR :queues::jsonb ? queue)
        AND (:cluster IS NULL OR cluster = :cluster) AND (:scope IS NULL OR :scope::jsonb ? namespace)
    ORDER BY -seq LIMIT :limit
) AS page ORDER BY seq DESC LIMIT :limit;

-- name: list_by_name
SELECT id AS value FROM jobs
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:namespaces::json))) AND name = :name AND seq + 0 < :before
    AND (:state IS NULL OR state = :state) AND (:queues IS NULL OR :queues::jsonb ? queue) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:cluster IS NULL OR cluster = :cluster) AND (cluster IS NOT NULL OR :placed = 0)
ORDER BY seq + 0 DESC LIMIT :limit;

-- name: list_by_search
SELECT id AS value FROM jobs
WHERE (strpos(name, :search) > 0 OR id = :search) AND (:scope IS NULL OR :scope::jsonb ? namespace) AND seq < :before
    AND (:state IS NULL OR state = :state) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:queues IS NULL OR :queues::jsonb ? queue) AND (:cluster IS NULL OR cluster = :cluster)
ORDER BY seq DESC LIMIT :limit;

-- name: unfinished_jobs
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time FROM jobs
WHERE finished_at IS NULL AND cluster IS NULL ORDER BY seq;
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time, namespace, name, resize, attempts.cluster, uid, allocation
FROM jobs LEFT JOIN attempts ON job_id = id AND number = attempt AND outcome IS NULL
WHERE finished_at IS NULL AND jobs.cluster IS NOT NULL ORDER BY seq + 0;
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time, namespace, name, resize, attempts.cluster, uid, allocation
FROM jobs JOIN attempts ON job_id = id AND number = attempt WHERE lingers = 1 AND finished_at IS NOT NULL ORDER BY seq + 0;

-- name: unfinished_names
SELECT id, namespace, name FROM jobs WHERE finished_at IS NULL ORDER BY seq;

-- name: enter_stray_copy
INSERT INTO copies (cluster, namespace, kind, name, source, edition) VALUES (:cluster, :namespace, :kind, :name, :name, :edition)
ON CONFLICT (cluster, namespace, kind, name) DO UPDATE SET edition = :edition WHERE copies.edition < 0 AND :edition < copies.edition;
INSERT INTO copy_users SELECT :cluster, :namespace, :kind, :name, seq, 0 FROM jobs WHERE id = :job ON CONFLICT DO NOTHING;

-- name: shape_of_job
SELECT shape AS value FROM jobs WHERE seq = :seq;

-- name: clusters
SELECT name, draining AS standing, settings::json ->> 'kubeconfig' AS kubeconfig, settings::json -> 'labels' AS labels,
    (settings::json ->> 'preference')::bigint AS preference
FROM clusters ORDER BY name;

-- name: save_cluster
INSERT INTO clusters (name, settings)
VALUES (:name, json_build_object(
    'kubeconfig', coalesce(:kubeconfig, (SELECT settings::json ->> 'kubeconfig' FROM clusters WHERE name = :name)),
    'labels', :labels::json, 'preference', :preference))
ON CONFLICT (name) DO UPDATE SET settings = excluded.settings;

-- name: set_standing
INSERT INTO clusters (name, draining) VALUES (:name, :standing) ON CONFLICT (name) DO UPDATE SET draining = :standing;

-- name: remove_cluster
DELETE FROM clusters WHERE name = :name;

-- name: queues
SELECT name, settings FROM queues ORDER BY name;

-- name: save_queue
UPDATE identity SET version = version + 1;
INSERT INTO queues SELECT :name, :settings, :manifest, version, version, :now FROM identity
ON CONFLICT (name) DO UPDATE SET settings = :settings, manifest = :manifest, version = excluded.version;
INSERT INTO usage
SELECT job_id, queue, namespace, model, milli_gpus, cost, :now, NULL, submitter, cluster, job_name, unpriced, lineages.lineage, unpriced_pods
FROM usage JOIN lineages USING (queue) WHERE ended_at IS NULL AND usage.lineage IS DISTINCT FROM lineages.lineage;
UPDATE usage SET ended_at = greatest(started_at, :now)
WHERE ended_at IS NULL AND lineage IS DISTINCT FROM coalesce((SELECT lineage FROM lineages WHERE queue = usage.queue), lineage);

-- name: remove_queue
UPDATE identity SET version = version + 1;
INSERT INTO tombstones
SELECT (SELECT version FROM identity), 'queues', NULL, name, 'queue-' || born, manifest, created_at, :now
FROM queues WHERE name = :name;
DELETE FROM queues WHERE name = :name;

-- name: tokens
SELECT name, hash, role, namespaces, created_at, expires_at FROM tokens ORDER BY created_at;

-- name: save_token
DELETE FROM tokens WHERE name = :name;
INSERT INTO tokens VALUES (:name, :hash, :role, :namespaces, :createdAt, nullif(:expiresAt, 0));

-- name: remove_token
DELETE FROM tokens WHERE name = :name;

-- name: privileged_namespaces
SELECT name AS value FROM privileged_namespaces;

-- name: set_privileged
DELETE FROM privileged_namespaces WHERE name = :name;
INSERT INTO privileged_namespaces SELECT :name WHERE :privileged = 1;

-- name: add_audit
INSERT INTO audit (at, actor, address, action, subject, detail) VALUES (:now, :actor, :address, :action, :subject, :detail);

-- name: audit
SELECT * FROM audit WHERE seq < :before AND (:actor IS NULL OR actor = :actor) AND (:subject IS NULL OR subject = :subject)
ORDER BY seq DESC LIMIT :limit;

-- name: versions
SELECT version, forgotten FROM identity;

-- name: jobs_in_order
SELECT id, namespace, name FROM json_array_elements_text(:namespaces::json) AS own, LATERAL (
    SELECT id, namespace, name FROM jobs
    WHERE namespace = own AND resource || '' = :resource AND (namespace, name) != (:afterNamespace, :afterName)
        AND name BETWEEN coalesce(:name, CASE WHEN own = :afterNamespace THEN :afterName ELSE '' END) AND coalesce(:name, chr(127))
    ORDER BY name LIMIT :limit
) AS page WHERE own COLLATE "C" >= :afterNamespace ORDER BY namespace, name LIMIT :limit;

-- name: all_jobs_in_order
SELECT id, namespace, name FROM jobs
WHERE (namespace, name) > (:afterNamespace, :afterName) AND resource || '' = :resource
    AND EXISTS (SELECT FROM jobs WHERE resource = :resource)
ORDER BY namespace, name LIMIT :limit;

-- name: count_in_scope
SELECT count(*) AS seq FROM (
    SELECT FROM jobs WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:scope::json))) LIMIT :size
) AS found;

-- name: jobs_changed_in_scope
SELECT id, version FROM jobs
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:scope::json))) AND resource || '' = :resource
    AND version + 0 > :after AND (:name IS NULL OR name = :name)
ORDER BY version + 0 LIMIT :limit;

-- name: events_in_scope
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs JOIN events ON job = jobs.seq
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:scope::json))) AND resource || '' IS NOT NULL
ORDER BY events.seq + 0 DESC LIMIT :limit;

-- name: jobs_changed
SELECT id, version FROM jobs
WHERE resource = :resource AND version > :after AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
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
    AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
ORDER BY version LIMIT :limit;

-- name: tombstone_manifest
SELECT manifest FROM tombstones WHERE version = :tombstone;

-- name: events_of_name
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs JOIN events ON job = jobs.seq
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:namespaces::json))) AND name = :name AND resource || '' IS NOT NULL
ORDER BY events.seq + 0 DESC LIMIT :limit;

-- name: recent_events
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM events JOIN jobs ON job = jobs.seq
WHERE resource || '' IS NOT NULL AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
ORDER BY events.seq DESC LIMIT :limit;

-- name: contents
SELECT (SELECT count(*) FROM tokens) + (SELECT count(*) FROM audit) + (SELECT count(*) FROM jobs) AS seq;

-- name: make_way
DELETE FROM identity;
DELETE FROM queues;

-- name: counters
SELECT left(sequencename, -7) AS name, coalesce(last_value, 0) AS seq FROM pg_sequences
WHERE schemaname = current_schema() AND sequencename = 'logs_id_seq'
UNION ALL
SELECT left(sequencename, -8), coalesce(last_value, 0) FROM pg_sequences
WHERE schemaname = current_schema() AND sequencename IN ('jobs_seq_seq', 'events_seq_seq', 'audit_seq_seq');

-- name: set_counter
SELECT setval(pg_get_serial_sequence(:name, CASE :name WHEN 'logs' THEN 'id' ELSE 'seq' END), :seq) WHERE :seq > 0;
SELECT setval('log_chunks_id_seq', max(id)) FROM log_chunks;
