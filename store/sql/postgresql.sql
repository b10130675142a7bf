-- These are PostgreSQL's forms of the queries in sqlite.sql, which says what they are for.
-- In them, `+ 0` and `|| ''` keep the planner from a column's index.

-- # Jobs, queues and settings

-- name: namesakes
SELECT id, resource, finished_at FROM jobs WHERE namespace = :namespace AND name = :name AND resource || '' IS NOT NULL;

-- name: add_job
WITH next AS (
    UPDATE identity SET version = version + 1 RETURNING version
), added AS (
    INSERT INTO jobs (id, namespace, name, kind, queue, state, goal, reason, message, cause, sizes, shape, shape_hash, warnings,
                      idempotency_key, fingerprint, created_at, resource, version, born, changed_at, run_time, submitter)
    SELECT :id, :namespace, :name, :kind, :queue, :state, :goal, :reason, :message, :cause, :sizes, :shape, :shapeHash, :warnings,
        :key, :fingerprint, @now, :resource, version, version, @now, @runTime, :submitter
    FROM next RETURNING seq
), intent AS (
    INSERT INTO intents SELECT seq, $manifest, :normal FROM added
)
INSERT INTO events (job, at, state, reason, message, cause, attempt)
SELECT seq, @now, :state, :reason, :message, :cause, 0 FROM added RETURNING job AS seq;

-- name: awaited_jobs
SELECT id AS other_id, key AS other_name, value::boolean AS any_end, CASE WHEN finished_at IS NOT NULL THEN state END AS ending
FROM json_each_text(:awaited::json) LEFT JOIN jobs ON id = coalesce(
    (SELECT id FROM jobs WHERE id = key AND namespace || '' = :namespace),
    (SELECT id FROM jobs WHERE namespace = :namespace AND name = key ORDER BY seq + 0 DESC LIMIT 1));

-- name: end_usage
UPDATE usage SET ended_at = greatest(started_at, least(@now, @endedAt)) WHERE ended_at IS NULL AND job_id = :job;

-- name: begin_usage
INSERT INTO usage
SELECT id, queue, namespace, key, (value ->> 'gpus')::bigint, (value ->> 'cost')::bigint, @now, NULL, submitter, cluster, name,
    (value ->> 'unpriced')::bigint, (SELECT lineage FROM lineages WHERE queue = jobs.queue), (value ->> 'unpricedPods')::bigint
FROM jobs, json_each(:usage::json) WHERE id = :job;

-- name: usage
SELECT job_id, milli_gpus, cost, started_at, coalesce(ended_at, @now) AS ended_at, CASE WHEN @byJob = 1 THEN job_name END AS job_name,
    CASE WHEN @byQueue = 1 THEN queue END AS queue, CASE WHEN @byNamespace = 1 THEN namespace END AS namespace,
    CASE WHEN @byModel = 1 THEN model END AS model, CASE WHEN @byCluster = 1 THEN cluster END AS cluster,
    CASE WHEN @bySubmitter = 1 THEN submitter END AS submitter, unpriced, unpriced_pods
FROM (SELECT * FROM usage WHERE ended_at IS NULL UNION ALL SELECT * FROM usage WHERE ended_at > @from) AS recent
WHERE started_at < @to AND (:queue IS NULL OR queue = :queue OR strpos(lineage, ' ' || :queue || ' ') > 0)
    AND (:submitter IS NULL OR submitter = :submitter)
    AND (:scope IS NULL OR :scope::jsonb ? namespace);

-- name: remove_job
UPDATE dependencies SET ending = 'Deleted' WHERE other_id = :job AND ending IS NULL;
UPDATE usage SET ended_at = greatest(started_at, @now) WHERE ended_at IS NULL AND job_id = :job;
UPDATE attempts SET outcome = 'Deleted', verdicts = NULL, allocation = NULL, ended_at = @now WHERE job_id = :job;
INSERT INTO events (at, state, reason, message, cause, cluster, attempt, deleted)
SELECT @now, state, :reason, :message, :cause, cluster, attempt,
    json_build_object('id', id, 'namespace', namespace, 'name', name, 'kind', kind)
FROM jobs WHERE id = :job;
DELETE FROM jobs WHERE id = :job;

-- name: expired_jobs
SELECT id, namespace, name, cluster FROM jobs
WHERE finished_at < @jobsBefore AND lingers = 0
    AND (attempt = 0 OR shape::json #> '{objects,persistentvolumeclaims}' IS NULL
        OR finished_at + 1000 * (SELECT (normal::json #>> '{spec,ttlSecondsAfterFinished}')::bigint FROM intents WHERE job = seq) <= @now)
LIMIT @limit;

-- name: job_expiry
SELECT coalesce(
    (SELECT finished_at + 1000 * (normal::json #>> '{spec,ttlSecondsAfterFinished}')::bigint FROM jobs JOIN intents ON job = seq WHERE id = :job),
    (SELECT min(ended_at + 0) FROM attempts WHERE job_id = :job AND outcome || '' = 'Deleted')) AS at;

-- The newest event stays, since it is all that tells how many there have been.
-- name: purge_deletions
DELETE FROM events WHERE job IS NULL AND at < @deletionsBefore AND seq < (SELECT max(seq) FROM events);

-- name: last_event
SELECT coalesce(max(seq), 0) AS seq FROM events;

-- name: events_after
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt,
    coalesce(id, deleted::json ->> 'id') AS id, coalesce(namespace, deleted::json ->> 'namespace') AS namespace,
    coalesce(name, deleted::json ->> 'name') AS name, coalesce(kind, deleted::json ->> 'kind') AS kind, resource
FROM events LEFT JOIN jobs ON job = jobs.seq WHERE events.seq > @after ORDER BY events.seq LIMIT @limit;

-- name: job
SELECT seq, id, namespace, name, kind, queue, state, goal, reason, message, cause, facts, cluster, attempt,
    (shape::json ->> 'priority')::bigint AS priority, resize, sizes, shape::json -> 'roles' AS demands, status, warnings,
    created_at, changed_at, finished_at, lingers, version, born, edited, generation, submitter
FROM jobs WHERE id = :job;

-- name: job_labels
SELECT normal::json #> '{metadata,labels}' AS labels FROM jobs JOIN intents ON job = seq WHERE id = :job;

-- name: newest_of_name
SELECT id AS value FROM jobs WHERE namespace = :namespace AND name = :name ORDER BY seq + 0 DESC LIMIT 1;

-- name: object_of_name
SELECT id AS value FROM jobs WHERE namespace = :namespace AND name = :name AND resource || '' = :resource;

-- A search by reason leaves out an event that only carries the last one's reason into another state.
-- name: history
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt, id, namespace, name, kind
FROM events CROSS JOIN jobs
WHERE job = jobs.seq AND events.seq >= @below AND events.seq < @before AND at >= @since
    AND (:scope IS NULL OR namespace IN (SELECT json_array_elements_text(:scope::json)))
    AND (:reason IS NULL OR lower(events.reason) = lower(:reason) AND (incident IS NOT NULL OR NOT EXISTS (
        SELECT 1 FROM (
            SELECT * FROM events AS own WHERE (own.job, own.seq) < (events.job, events.seq) ORDER BY own.job DESC, own.seq DESC LIMIT 1
        ) AS last WHERE last.job = events.job AND last.reason = events.reason AND last.state != events.state)))
ORDER BY events.seq DESC LIMIT @limit;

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

-- Each list spells its filter as the index that is to lead does.
-- name: list_by_state
SELECT id AS value FROM json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs WHERE state = wanted AND -seq > -@before ORDER BY -seq LIMIT @limit
) AS page ORDER BY seq DESC LIMIT @limit;

-- name: list_by_queue
SELECT id AS value FROM json_array_elements_text(:queues::json) AS own, json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs WHERE queue || ' ' || state = own || ' ' || wanted AND -seq > -@before ORDER BY -seq LIMIT @limit
) AS page ORDER BY seq DESC LIMIT @limit;

-- name: list_by_namespace
SELECT id AS value FROM json_array_elements_text(:namespaces::json) AS own, json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs
    WHERE namespace || ' ' || state = own || ' ' || wanted AND -seq > -@before AND (:queues IS NULL OR :queues::jsonb ? queue)
    ORDER BY -seq LIMIT @limit
) AS page ORDER BY seq DESC LIMIT @limit;

-- name: list_by_cluster
SELECT id AS value FROM json_array_elements_text(:clusters::json) AS own, json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs
    WHERE cluster = own AND state || '' = wanted AND -seq > -@before AND (:queues IS NULL OR :queues::jsonb ? queue)
        AND (:scope IS NULL OR :scope::jsonb ? namespace)
    ORDER BY -seq LIMIT @limit
) AS page ORDER BY seq DESC LIMIT @limit;

-- name: list_by_submitter
SELECT id AS value FROM json_array_elements_text(:states::json) AS wanted, LATERAL (
    SELECT id, seq FROM jobs
    WHERE submitter || ' ' || state = :submitter || ' ' || wanted AND -seq > -@before AND (:queues IS NULL OR :queues::jsonb ? queue)
        AND (:cluster IS NULL OR cluster = :cluster) AND (:scope IS NULL OR :scope::jsonb ? namespace)
    ORDER BY -seq LIMIT @limit
) AS page ORDER BY seq DESC LIMIT @limit;

-- name: list_by_name
SELECT id AS value FROM jobs
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:namespaces::json))) AND name = :name AND seq + 0 < @before
    AND (:state IS NULL OR state = :state) AND (:queues IS NULL OR :queues::jsonb ? queue) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:cluster IS NULL OR cluster = :cluster) AND (cluster IS NOT NULL OR @placed = 0)
ORDER BY seq + 0 DESC LIMIT @limit;

-- name: list_by_search
SELECT id AS value FROM jobs
WHERE (strpos(name, :search) > 0 OR id = :search) AND (:scope IS NULL OR :scope::jsonb ? namespace) AND seq < @before
    AND (:state IS NULL OR state = :state) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:queues IS NULL OR :queues::jsonb ? queue) AND (:cluster IS NULL OR cluster = :cluster)
ORDER BY seq DESC LIMIT @limit;

-- name: unfinished_jobs
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time FROM jobs
WHERE finished_at IS NULL AND cluster IS NULL ORDER BY seq;
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time, namespace, name, resize, attempts.cluster, uid, allocation
FROM jobs LEFT JOIN attempts ON job_id = id AND number = attempt AND outcome IS NULL
WHERE finished_at IS NULL AND jobs.cluster IS NOT NULL ORDER BY seq + 0;
SELECT seq, id, created_at, state, goal, attempt, shape_hash, run_time, namespace, name, resize, attempts.cluster, uid, allocation
FROM jobs JOIN attempts ON job_id = id AND number = attempt WHERE lingers = 1 AND finished_at IS NOT NULL ORDER BY seq + 0;

-- name: clusters
SELECT name, draining AS standing, settings::json ->> 'kubeconfig' AS kubeconfig, settings::json -> 'labels' AS labels,
    (settings::json ->> 'preference')::bigint AS preference
FROM clusters ORDER BY name;

-- name: save_cluster
INSERT INTO clusters (name, settings)
VALUES (:name, json_build_object(
    'kubeconfig', coalesce(:kubeconfig, (SELECT settings::json ->> 'kubeconfig' FROM clusters WHERE name = :name)),
    'labels', :labels::json, 'preference', @preference))
ON CONFLICT (name) DO UPDATE SET settings = excluded.settings;

-- name: jobs_in_order
SELECT id, namespace, name FROM json_array_elements_text(:namespaces::json) AS own, LATERAL (
    SELECT id, namespace, name FROM jobs
    WHERE namespace = own AND resource || '' = :resource AND (namespace, name) != (:afterNamespace, :afterName)
        AND name BETWEEN coalesce(:name, CASE WHEN own = :afterNamespace THEN :afterName ELSE '' END) AND coalesce(:name, chr(127))
    ORDER BY name LIMIT @limit
) AS page WHERE own COLLATE "C" >= :afterNamespace ORDER BY namespace, name LIMIT @limit;

-- name: all_jobs_in_order
SELECT id, namespace, name FROM jobs
WHERE (namespace, name) > (:afterNamespace, :afterName) AND resource || '' = :resource
    AND EXISTS (SELECT FROM jobs WHERE resource = :resource)
ORDER BY namespace, name LIMIT @limit;

-- name: count_in_scope
SELECT count(*) AS seq FROM (
    SELECT FROM jobs WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:scope::json))) LIMIT @size
) AS found;

-- name: jobs_changed_in_scope
SELECT id, version FROM jobs
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:scope::json))) AND resource || '' = :resource
    AND version + 0 > @after AND (:name IS NULL OR name = :name)
ORDER BY version + 0 LIMIT @limit;

-- name: events_in_scope
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs JOIN events ON job = jobs.seq
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:scope::json))) AND resource || '' IS NOT NULL
ORDER BY events.seq + 0 DESC LIMIT @limit;

-- name: jobs_changed
SELECT id, version FROM jobs
WHERE resource = :resource AND version > @after AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
ORDER BY version LIMIT @limit;

-- name: tombstones
SELECT id, namespace, name, version, created_at, at AS deleted_at FROM tombstones
WHERE version > @after AND resource = :resource AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
ORDER BY version LIMIT @limit;

-- name: events_of_name
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs JOIN events ON job = jobs.seq
WHERE namespace = ANY (ARRAY(SELECT json_array_elements_text(:namespaces::json))) AND name = :name AND resource || '' IS NOT NULL
ORDER BY events.seq + 0 DESC LIMIT @limit;

-- name: recent_events
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM events JOIN jobs ON job = jobs.seq
WHERE resource || '' IS NOT NULL AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
ORDER BY events.seq DESC LIMIT @limit;

-- name: counters
SELECT left(sequencename, -7) AS name, coalesce(last_value, 0) AS seq FROM pg_sequences
WHERE schemaname = current_schema() AND sequencename = 'logs_id_seq'
UNION ALL
SELECT left(sequencename, -8), coalesce(last_value, 0) FROM pg_sequences
WHERE schemaname = current_schema() AND sequencename IN ('jobs_seq_seq', 'events_seq_seq', 'audit_seq_seq');

-- name: set_counter
SELECT setval(pg_get_serial_sequence(:name, CASE :name WHEN 'logs' THEN 'id' ELSE 'seq' END), @seq) WHERE @seq > 0;
SELECT setval('log_chunks_id_seq', max(id)) FROM log_chunks;

-- # Logs and blobs

-- name: logs_of_attempt
SELECT id, key, attempt, round, cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, reason, lossy, complete, last_lines, open_ended, unkept, kept_at, kept_ties,
    message
FROM logs WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND attempt = @attempt ORDER BY id + 0;

-- name: add_log_chunk
UPDATE log_chunks SET middle = (first_line > 0)::int
WHERE id = (SELECT id FROM log_chunks WHERE log = @log ORDER BY first_line DESC LIMIT 1);
INSERT INTO log_chunks (log, pod_uid, first_line, lines, last_at, start, length, size, key, namespace)
VALUES (@log, :podUid, @firstLine, @lines - @firstLine, @lastAt,
    coalesce((SELECT start + length FROM log_chunks WHERE log = @log ORDER BY first_line DESC LIMIT 1), 0), @length, @size, :blob,
    (SELECT namespace FROM jobs WHERE id = :job))
ON CONFLICT DO NOTHING;
DELETE FROM log_chunks WHERE id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, sum(length) OVER (ORDER BY depth DESC, id) - length AS before FROM (
            SELECT id, length, least(3 * start, max(start + length) OVER (PARTITION BY log + 0) - start - length) AS depth FROM log_chunks
            WHERE pod_uid = :podUid AND (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) > @podLimit) AS depths
    ) AS middles WHERE before < (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) - @podLimit));

-- name: logs_of_job
SELECT id, key, attempt, round, cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, reason, lossy, complete,
    labels::json ->> 'muster.dev/role' AS role, labels::json ->> 'muster.dev/index' AS pod_index
FROM logs
WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND id + 0 > @after AND (:pod IS NULL OR pod = :pod)
    AND (:container IS NULL OR container = :container) AND (:role IS NULL OR labels::json ->> 'muster.dev/role' = :role)
ORDER BY attempt, round, coalesce(nullif(first_at, 0) / 1000000, nullif(ended_at, 0), saved_at), restart, id;

-- Of the `:counted` logs, this gives the container that failed first, and then those of other pods that did not succeed, in the order in
-- which they fell silent. Each is given by its last run that failed, if any did. A helper that did not end before its pod's main
-- container comes last, since a kubelet stops a sidecar then, and gives times only in whole seconds. Runs are in order of time and not
-- of id, since a tail can bring an earlier run later.
-- name: failed_logs
WITH own AS (
    SELECT *, min(CASE WHEN is_main = 1 AND ended_at > 0 THEN ended_at END) OVER (PARTITION BY pod_uid) AS main_ended_at
    FROM logs WHERE id = ANY (ARRAY(SELECT json_array_elements_text(:counted::json)::bigint))
), runs AS (
    SELECT *, row_number() OVER (
        PARTITION BY pod, container ORDER BY exit_code != 0 DESC, coalesce(nullif(first_at, 0) / 1000000, ended_at) DESC, restart DESC, id DESC
    ) AS rank
    FROM own WHERE exit_code != 0 OR (is_main = 1 AND ended_at = 0)
), earliest AS (
    SELECT id AS first_id, pod AS first_pod FROM runs WHERE rank = 1 AND exit_code != 0
    ORDER BY CASE WHEN is_main = 0 AND ended_at >= main_ended_at THEN 1 ELSE 0 END, ended_at, last_at LIMIT 1
)
SELECT node, pod, container, ended_at, exit_code, reason, message, last_lines
FROM runs, earliest WHERE rank = 1 AND (id = first_id OR (pod != first_pod AND is_main = 1 AND lines > 0))
ORDER BY id != first_id, last_at LIMIT @limit;

-- name: logs_of_pods
SELECT id, key, attempt, round, cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, reason, lossy, complete, labels,
    (SELECT id FROM jobs WHERE seq = job) AS job_id
FROM logs WHERE id = ANY (ARRAY(
    SELECT max(id) FROM logs WHERE (:pod IS NULL OR pod = :pod) AND job = CASE
        WHEN :pod IS NULL THEN (SELECT max(seq + 0) FROM jobs WHERE namespace = :namespace AND name = :name)
        ELSE (SELECT max(job) FROM logs JOIN jobs ON seq = job WHERE pod = :pod AND namespace || '' = :namespace) END
    GROUP BY pod || '', container))
ORDER BY pod || '', is_main DESC, id LIMIT 5000;

-- name: logs_are_due
SELECT log_bytes > @totalLimit OR EXISTS (
        SELECT FROM logs WHERE saved_at < @before
            AND (SELECT finished_at < @before OR logs.attempt < jobs.attempt FROM jobs WHERE seq = job)
    ) AS more, log_bytes AS seq
FROM identity;

-- name: expire_logs
DELETE FROM logs WHERE id = ANY (ARRAY(
    SELECT id FROM logs WHERE saved_at < @before
        AND (SELECT finished_at < @before OR logs.attempt < jobs.attempt FROM jobs WHERE seq = job) LIMIT 100));

-- A standby may come before the schema does, so it looks in another table.
-- name: note_blob_mark
UPDATE identity SET blob_place = :place;
INSERT INTO shared SELECT 'blobs', gateway FROM identity ON CONFLICT (name) DO UPDATE SET value = excluded.value;

-- name: forget_garbage
DELETE FROM garbage WHERE key = ANY (ARRAY(SELECT json_array_elements_text(:keys::json)));

-- # Companions and code

-- name: all_companions
SELECT namespace, kind, name, facts, CASE kind WHEN 'PersistentVolumeClaim' THEN (
        SELECT cluster FROM copies WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name)
            AND coalesce(copies.version, born) >= born
        ORDER BY checked_at LIMIT 1) END AS home,
    CASE WHEN kind IN ('TrainingRuntime', 'ClusterTrainingRuntime', 'LocalQueue', 'WorkloadPriorityClass') THEN body END AS body
FROM companions AS own
UNION ALL SELECT namespace, kind, name, json_build_object('kept', 1, 'owner', max(owner))::text, NULL, NULL FROM editions AS own
WHERE NOT EXISTS (SELECT 1 FROM companions WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name)) GROUP BY namespace, kind, name
UNION ALL SELECT own.namespace, own.kind, own.name, json_build_object('kept', 1, 'stray', 1, 'owner', max(submitter))::text, NULL, NULL
FROM copies AS own JOIN copy_users USING (cluster, namespace, kind, name) JOIN jobs ON seq = job
WHERE edition = -2 AND NOT EXISTS (SELECT 1 FROM companions WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name))
GROUP BY own.namespace, own.kind, own.name;

-- name: companions
SELECT namespace, kind, name, version, born, created_at, facts, body,
    CASE WHEN name = :name AND kind IN ('PersistentVolumeClaim', 'Service', 'ServiceAccount') THEN coalesce(
        (SELECT job_name FROM live_holds WHERE (namespace, held) = (:namespace, :kind || '/' || :name) AND goal NOT IN ('cancel', 'delete') LIMIT 1),
        (SELECT jobs.name FROM present_copy_users(@now) AS users JOIN jobs ON seq = job
        WHERE (users.namespace, users.kind, users.name) = (:namespace, :kind, :name) AND goal NOT IN ('cancel', 'delete') LIMIT 1))
    END AS used_by,
    CASE WHEN name = :name AND kind = 'PersistentVolumeClaim' THEN (
        SELECT job_name FROM live_holds JOIN intents USING (job)
        WHERE (namespace, held) = (:namespace, :kind || '/' || :name) AND goal NOT IN ('cancel', 'delete') AND coalesce(
            normal::json #>> '{metadata,annotations,meta.helm.sh/release-name}' != body::json #>> '{metadata,annotations,meta.helm.sh/release-name}', true)
        LIMIT 1)
    END AS used_outside_release,
    CASE WHEN name = :name THEN (
        SELECT job_name FROM live_holds WHERE (namespace, held) = (:namespace, :kind || '/' || :name) AND edition > 0 LIMIT 1)
    END AS kept_by
FROM (
    SELECT *, sum(size) OVER (ORDER BY namespace, name) - size AS before FROM (
        SELECT *, (facts::json ->> 'size')::bigint AS size FROM companions
        WHERE namespace BETWEEN coalesce(:namespace, '') AND coalesce(:namespace, chr(127)) AND kind = :kind
            AND (:name IS NULL OR name = :name) AND (namespace, name) > (:afterNamespace, :afterName)
            AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
        ORDER BY namespace, name LIMIT @limit
    ) AS page
) AS summed WHERE before < @mostBytes ORDER BY namespace, name;

-- name: companion_versions
SELECT namespace, kind, name, version, born, created_at FROM companions
WHERE namespace BETWEEN coalesce(:namespace, '') AND coalesce(:namespace, chr(127)) AND kind = :kind AND (:name IS NULL OR name = :name)
    AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
ORDER BY version;

-- name: save_edition
INSERT INTO editions SELECT version, namespace, kind, name, facts::json ->> 'owner', body FROM companions AS own
WHERE (namespace, kind, name) = (:namespace, :kind, :name)
    AND EXISTS (SELECT 1 FROM holds WHERE (namespace, held, edition) = (:namespace, :kind || '/' || :name, own.version));

-- name: remove_companion
DELETE FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :name);
DELETE FROM editions WHERE (namespace, kind, name) = (:namespace, :kind, :name)
    AND NOT EXISTS (SELECT 1 FROM live_holds WHERE (namespace, held, edition) = (:namespace, :kind || '/' || :name, editions.version));
SELECT json_build_object('kept', 1, 'owner', max(owner))::text AS facts FROM editions WHERE (namespace, kind, name) = (:namespace, :kind, :name) GROUP BY name;

-- name: copy_is_taken
SELECT 'yes' AS value FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)
    AND (source, edition) != (:source, @edition)
    AND (@version = 0 OR EXISTS (SELECT 1 FROM present_copy_users(@now) WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)))
UNION SELECT 'yes' FROM companions JOIN live_holds ON (live_holds.namespace, held) = (:namespace, :kind || '/' || :name)
WHERE (companions.namespace, kind, name) = (:namespace, :kind, :name) AND facts::json ->> 'owner' IS NOT NULL AND facts::json ->> 'owner' != coalesce(submitter, '');

-- name: copy
SELECT source, uid, version, checked_at, wanted_version, body, is_outlived,
    EXISTS (SELECT 1 FROM present_copy_users(@now) WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)) AS used
FROM wanted_copies AS copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: stale_copies
SELECT cluster, namespace, kind, name, wanted_version FROM wanted_copies AS copies
WHERE cluster = ANY (ARRAY(SELECT json_array_elements_text(:clusters::json))) AND (CASE
    WHEN is_outlived THEN true
    WHEN EXISTS (SELECT 1 FROM present_copy_users(@now) AS users
        WHERE (users.cluster, users.namespace, users.kind, users.name) = (copies.cluster, copies.namespace, copies.kind, copies.name))
    THEN version != wanted_version AND kind != 'PersistentVolumeClaim'
    ELSE kind != 'PersistentVolumeClaim' OR wanted_version IS NULL END);

-- name: jobs_of_copy
SELECT id AS value FROM present_copy_users(@now) AS users JOIN jobs ON seq = job
WHERE (users.cluster, users.namespace, users.kind, users.name) = (:cluster, :namespace, :kind, :name);

-- name: hold
DELETE FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND held NOT LIKE 'Service/%'
    AND held NOT IN (SELECT key FROM json_each_text(:holds::json));
INSERT INTO holds (job, namespace, held, brought) SELECT seq, namespace, key, value::boolean::int FROM jobs, json_each_text(:holds::json) WHERE jobs.id = :job
ON CONFLICT DO NOTHING;
UPDATE archives SET offered_at = 0 WHERE (namespace, digest) = (:namespace, :archive);

-- name: lost_edition
SELECT held AS value FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :original) AND namespace = :namespace AND edition > 0
    AND held IN (SELECT key FROM json_each_text(:holds::json) WHERE value = 'false')
    AND NOT EXISTS (SELECT 1 FROM editions WHERE version = edition AND coalesce(owner, :submitter) = :submitter) LIMIT 1;

-- name: code_with_offer
SELECT CAST(coalesce(sum(size), 0) AS bigint) AS bytes, count(*) AS parts, count(*) - count(key) AS missing,
    (SELECT count(*) FROM archive_parts WHERE namespace = :namespace AND archive != :archive) + (SELECT count(*) FROM json_array_elements(:parts::json)) AS entries
FROM (SELECT size, key FROM parts WHERE namespace = :namespace
    UNION ALL SELECT (value ->> 'size')::bigint, NULL FROM json_array_elements(:parts::json)
    WHERE NOT EXISTS (SELECT 1 FROM parts WHERE namespace = :namespace AND digest = value ->> 'digest')) AS all_parts;

-- name: offer_archive
INSERT INTO archives VALUES (:namespace, :archive, @now) ON CONFLICT (namespace, digest) DO UPDATE SET offered_at = @now;
INSERT INTO archive_parts SELECT :namespace, :archive, ordinality - 1, value ->> 'digest' FROM json_array_elements(:parts::json) WITH ORDINALITY
ON CONFLICT DO NOTHING;
INSERT INTO parts SELECT :namespace, value ->> 'digest', max((value ->> 'size')::bigint) FROM json_array_elements(:parts::json) GROUP BY 2
ON CONFLICT (namespace, digest) DO UPDATE SET size = excluded.size WHERE parts.key IS NULL;
