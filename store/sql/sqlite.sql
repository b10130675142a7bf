-- These are SQLite's forms of the queries that differ between the back ends. See shared.sql for the rules.

-- # Jobs, queues and settings

-- An unfinished job is always an object.
-- name: namesakes
SELECT id, resource, finished_at FROM jobs INDEXED BY jobs_by_name
WHERE namespace = :namespace AND name = :name AND resource IS NOT NULL;

-- Any failure rolls back the whole transaction, so OR FAIL spares SQLite a journal for each statement.
-- name: add_job
UPDATE OR FAIL identity SET version = version + 1 WHERE rowid = 1;
INSERT OR FAIL INTO jobs (id, namespace, name, kind, queue, state, goal, reason, message, cause, sizes, shape, shape_hash,
                          warnings, idempotency_key, fingerprint, created_at, resource, version, born, changed_at, run_time, submitter)
VALUES (:id, :namespace, :name, :kind, :queue, :state, :goal, :reason, :message, :cause, :sizes, :shape, :shapeHash,
        :warnings, :key, :fingerprint, @now, :resource, (SELECT version FROM identity), (SELECT version FROM identity), @now,
        @runTime, :submitter);
SELECT last_insert_rowid() AS seq;
INSERT OR FAIL INTO intents VALUES (last_insert_rowid(), $manifest, :normal);
INSERT OR FAIL INTO events (job, at, state, reason, message, cause, attempt)
VALUES (last_insert_rowid(), @now, :state, :reason, :message, :cause, 0);

-- This gives each job that `:awaited` names: by its id, or else the newest of that name. The id is NULL if there is none.
-- name: awaited_jobs
SELECT id AS other_id, key AS other_name, value AS any_end, iif(finished_at IS NULL, NULL, state) AS ending
FROM (SELECT key, value FROM json_each(:awaited)) LEFT JOIN jobs ON seq = coalesce(
    (SELECT seq FROM jobs WHERE id = key AND namespace = :namespace),
    (SELECT max(seq) FROM jobs INDEXED BY jobs_by_name WHERE namespace = :namespace AND name = key));

-- name: end_usage
UPDATE usage SET ended_at = max(started_at, min(@now, coalesce(@endedAt, @now)))
WHERE ended_at IS NULL AND job_id = :job;

-- name: begin_usage
INSERT INTO usage
SELECT jobs.id, queue, namespace, key, value ->> 'gpus', value ->> 'cost', @now, NULL, submitter, cluster, name,
    value ->> 'unpriced', (SELECT lineage FROM lineages WHERE queue = jobs.queue), value ->> 'unpricedPods'
FROM jobs, json_each(:usage) WHERE jobs.id = :job;

-- This gives the stretches of use that reach into a period, with only the keys that are asked for. The columns are read by position.
-- Reading on from the first stretch is quicker than looking each up.
-- name: usage
SELECT job_id, milli_gpus, cost, started_at, coalesce(ended_at, @now) AS ended_at, iif(@byJob, job_name, NULL) AS job_name,
    iif(@byQueue, queue, NULL) AS queue, iif(@byNamespace, namespace, NULL) AS namespace, iif(@byModel, model, NULL) AS model,
    iif(@byCluster, cluster, NULL) AS cluster, iif(@bySubmitter, submitter, NULL) AS submitter, unpriced, unpriced_pods
FROM (
    SELECT * FROM usage WHERE ended_at IS NULL
    UNION ALL SELECT * FROM usage
    WHERE rowid >= (SELECT min(+rowid) FROM usage INDEXED BY usage_by_end WHERE ended_at > @from) AND +ended_at > @from
)
WHERE started_at < @to AND (:queue IS NULL OR queue = :queue OR instr(lineage, ' ' || :queue || ' ') > 0)
    AND (:submitter IS NULL OR submitter = :submitter)
    AND (:scope IS NULL OR namespace IN (SELECT value FROM json_each(:scope)));

-- name: remove_job
UPDATE dependencies SET ending = 'Deleted' WHERE other_id = :job AND ending IS NULL;
UPDATE usage SET ended_at = max(started_at, @now) WHERE ended_at IS NULL AND job_id = :job;
UPDATE attempts SET outcome = 'Deleted', verdicts = NULL, allocation = NULL, ended_at = @now WHERE job_id = :job;
INSERT INTO events (at, state, reason, message, cause, cluster, attempt, deleted)
SELECT @now, state, :reason, :message, :cause, cluster, attempt,
    json_object('id', id, 'namespace', namespace, 'name', name, 'kind', kind)
FROM jobs WHERE id = :job;
DELETE FROM jobs WHERE id = :job;

-- A job's own claims go with its record, so only its TTL lets that expire.
-- name: expired_jobs
SELECT id, namespace, name, cluster FROM jobs
WHERE finished_at < @jobsBefore AND NOT lingers
    AND (attempt = 0 OR shape -> '$.objects.persistentvolumeclaims' IS NULL
        OR finished_at + 1000 * (SELECT normal ->> '$.spec.ttlSecondsAfterFinished' FROM intents WHERE job = seq) <= @now)
LIMIT @limit;

-- name: job_expiry
SELECT coalesce(
    (SELECT finished_at + 1000 * (normal ->> '$.spec.ttlSecondsAfterFinished') FROM jobs JOIN intents ON job = seq WHERE id = :job),
    (SELECT min(ended_at) FROM attempts WHERE job_id = :job AND outcome = 'Deleted')) AS at;

-- name: purge_deletions
DELETE FROM events WHERE job IS NULL AND at < @deletionsBefore;

-- name: last_event
SELECT coalesce(max(seq), 0) AS seq FROM sqlite_sequence WHERE name = 'events';

-- name: events_after
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt,
    coalesce(id, deleted ->> 'id') AS id, coalesce(namespace, deleted ->> 'namespace') AS namespace,
    coalesce(name, deleted ->> 'name') AS name, coalesce(kind, deleted ->> 'kind') AS kind, resource
FROM events LEFT JOIN jobs ON job = jobs.seq WHERE events.seq > @after ORDER BY events.seq LIMIT @limit;

-- name: job
SELECT seq, id, namespace, name, kind, queue, state, goal, reason, message, cause, facts, cluster, attempt,
    shape ->> 'priority' AS priority, resize, sizes, shape -> 'roles' AS demands, status, warnings,
    created_at, changed_at, finished_at, lingers, version, born, edited, generation, submitter
FROM jobs WHERE id = :job;

-- name: job_labels
SELECT normal -> '$.metadata.labels' AS labels FROM jobs JOIN intents ON job = seq WHERE id = :job;

-- name: newest_of_name
SELECT id AS value FROM jobs INDEXED BY jobs_by_name WHERE namespace = :namespace AND name = :name
ORDER BY seq DESC LIMIT 1;

-- name: object_of_name
SELECT id AS value FROM jobs WHERE namespace = :namespace AND name = :name AND resource = :resource;

-- A search by reason leaves out an event that only carries the last one's reason into another state.
-- name: history
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt, id, namespace, name, kind
FROM events CROSS JOIN jobs
WHERE job = jobs.seq AND events.seq >= @below AND events.seq < @before AND at >= @since
    AND (:scope IS NULL OR namespace IN (SELECT value FROM json_each(:scope)))
    AND (:reason IS NULL OR lower(events.reason) = lower(:reason) AND (incident IS NOT NULL OR NOT EXISTS (
        SELECT 1 FROM (SELECT * FROM events AS own WHERE own.job = events.job AND own.seq < events.seq ORDER BY own.seq DESC LIMIT 1) AS last
        WHERE last.reason = events.reason AND last.state != events.state)))
ORDER BY events.seq DESC LIMIT @limit;

-- name: job_events
SELECT * FROM (
    SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    events.cluster, events.attempt
    FROM events JOIN jobs ON job = jobs.seq WHERE id = :job ORDER BY events.seq DESC LIMIT 1000
) ORDER BY seq;

-- These three give the values that a column has, and find each by one step in its index.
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
        SELECT seq FROM jobs INDEXED BY jobs_by_state WHERE state = wanted.value AND seq < @before
        ORDER BY seq DESC LIMIT @limit)
) ORDER BY seq DESC LIMIT @limit;

-- name: list_by_queue
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:queues) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_queue WHERE queue = own.value AND state = wanted.value AND seq < @before
        ORDER BY seq DESC LIMIT @limit)
) ORDER BY seq DESC LIMIT @limit;

-- name: list_by_namespace
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:namespaces) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_namespace
        WHERE namespace = own.value AND state = wanted.value AND seq < @before AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues)))
        ORDER BY seq DESC LIMIT @limit)
) ORDER BY seq DESC LIMIT @limit;

-- name: list_by_cluster
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:clusters) AS own CROSS JOIN json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_cluster
        WHERE cluster = own.value AND state = wanted.value AND seq < @before AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues)))
            AND (:scope IS NULL OR namespace IN (SELECT value FROM json_each(:scope)))
        ORDER BY seq DESC LIMIT @limit)
) ORDER BY seq DESC LIMIT @limit;

-- name: list_by_submitter
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM json_each(:states) AS wanted CROSS JOIN jobs WHERE seq IN (
        SELECT seq FROM jobs INDEXED BY jobs_by_submitter
        WHERE submitter = :submitter AND state = wanted.value AND seq < @before AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues)))
            AND (:cluster IS NULL OR cluster = :cluster) AND (:scope IS NULL OR namespace IN (SELECT value FROM json_each(:scope)))
        ORDER BY seq DESC LIMIT @limit)
) ORDER BY seq DESC LIMIT @limit;

-- name: list_by_name
SELECT id AS value FROM jobs INDEXED BY jobs_by_name
WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND name = :name AND seq < @before
    AND (:state IS NULL OR state = :state) AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues))) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:cluster IS NULL OR cluster = :cluster) AND (cluster IS NOT NULL OR NOT @placed)
ORDER BY seq DESC LIMIT @limit;

-- name: list_by_search
SELECT id AS value FROM jobs WHERE seq IN (
    SELECT seq FROM jobs INDEXED BY jobs_by_name
    WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND instr(name, :search)
    UNION ALL SELECT seq FROM jobs WHERE id = :search AND namespace IN (SELECT value FROM json_each(:namespaces))
) AND seq < @before AND (:state IS NULL OR +state = :state) AND (:submitter IS NULL OR submitter = :submitter)
    AND (:queues IS NULL OR queue IN (SELECT value FROM json_each(:queues))) AND (:cluster IS NULL OR cluster = :cluster)
ORDER BY seq DESC LIMIT @limit;

-- This also gives the finished jobs whose pods hold room. The three statements begin with the same columns.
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

-- name: clusters
SELECT name, draining AS standing, settings ->> 'kubeconfig' AS kubeconfig, settings -> 'labels' AS labels,
    settings ->> 'preference' AS preference
FROM clusters ORDER BY name;

-- name: save_cluster
INSERT INTO clusters (name, settings)
VALUES (:name, json_object(
    'kubeconfig', coalesce(:kubeconfig, (SELECT settings ->> 'kubeconfig' FROM clusters WHERE name = :name)),
    'labels', json(:labels), 'preference', @preference))
ON CONFLICT DO UPDATE SET settings = excluded.settings;

-- name: jobs_in_order
SELECT jobs.id, namespace, name FROM json_each(:namespaces) AS own CROSS JOIN jobs WHERE own.value >= :afterNamespace AND seq IN (
    SELECT seq FROM jobs INDEXED BY jobs_by_name
    WHERE namespace = own.value AND resource = :resource AND (namespace, name) != (:afterNamespace, :afterName)
        AND name BETWEEN coalesce(:name, iif(own.value = :afterNamespace, :afterName, '')) AND coalesce(:name, char(127))
    ORDER BY name LIMIT @limit)
ORDER BY namespace, name LIMIT @limit;

-- name: all_jobs_in_order
SELECT id, namespace, name FROM jobs INDEXED BY jobs_by_name
WHERE (namespace, name) > (:afterNamespace, :afterName) AND resource = :resource
ORDER BY namespace, name LIMIT (SELECT iif(EXISTS (SELECT 1 FROM jobs WHERE resource = :resource), @limit, 0));

-- The count stops at `@size`.
-- name: count_in_scope
SELECT count(*) AS seq FROM (
    SELECT 1 FROM jobs INDEXED BY jobs_by_name WHERE namespace IN (SELECT value FROM json_each(:scope)) LIMIT @size);

-- name: jobs_changed_in_scope
SELECT id, version FROM jobs INDEXED BY jobs_by_name
WHERE namespace IN (SELECT value FROM json_each(:scope)) AND resource = :resource AND version > @after
    AND (:name IS NULL OR name = :name)
ORDER BY version LIMIT @limit;

-- name: events_in_scope
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs INDEXED BY jobs_by_name CROSS JOIN events ON job = jobs.seq
WHERE namespace IN (SELECT value FROM json_each(:scope)) AND resource IS NOT NULL
ORDER BY events.seq DESC LIMIT @limit;

-- name: jobs_changed
SELECT id, version FROM jobs INDEXED BY jobs_by_version
WHERE resource = :resource AND version > @after AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version LIMIT @limit;

-- name: tombstones
SELECT id, namespace, name, version, created_at, at AS deleted_at FROM tombstones
WHERE version > @after AND resource = :resource AND (:name IS NULL OR name = :name)
    AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version LIMIT @limit;

-- name: events_of_name
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM jobs INDEXED BY jobs_by_name CROSS JOIN events ON job = jobs.seq
WHERE namespace IN (SELECT value FROM json_each(:namespaces)) AND name = :name AND resource IS NOT NULL
ORDER BY events.seq DESC LIMIT @limit;

-- name: recent_events
SELECT events.seq, at, events.state, events.reason, events.message, events.cause, events.facts,
    id, namespace, name, resource
FROM events CROSS JOIN jobs ON job = jobs.seq
WHERE resource IS NOT NULL AND (:namespace IS NULL OR namespace = :namespace)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY events.seq DESC LIMIT @limit;

-- This gives the highest number that each table has given out.
-- name: counters
SELECT name, seq FROM sqlite_sequence;

-- name: set_counter
DELETE FROM sqlite_sequence WHERE name = :name;
INSERT INTO sqlite_sequence VALUES (:name, @seq);

-- # Logs and blobs

-- name: logs_of_attempt
SELECT logs.id, key, logs.attempt, round, logs.cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, logs.reason, lossy, complete, last_lines, open_ended, unkept, kept_at, kept_ties,
    message
FROM logs WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND attempt = @attempt;

-- A pod past its limit loses the chunks that lie deepest in their logs, where a byte from the start counts as three from the end.
-- So its longest logs give way first, and each keeps a head and a tail. Among equals the oldest goes.
-- name: add_log_chunk
UPDATE log_chunks SET middle = first_line > 0
WHERE id = (SELECT id FROM log_chunks WHERE log = @log ORDER BY first_line DESC LIMIT 1);
INSERT OR IGNORE INTO log_chunks (log, pod_uid, first_line, lines, last_at, start, length, size, key, namespace)
VALUES (@log, :podUid, @firstLine, @lines - @firstLine, @lastAt,
    coalesce((SELECT start + length FROM log_chunks WHERE log = @log ORDER BY first_line DESC LIMIT 1), 0), @length, @size, :blob,
    (SELECT namespace FROM jobs WHERE id = :job));
DELETE FROM log_chunks WHERE id IN (
    SELECT id FROM (
        SELECT id, sum(length) OVER (ORDER BY depth DESC, id) - length AS before FROM (
            SELECT id, length, min(3 * start, max(start + length) OVER (PARTITION BY log) - start - length) AS depth
            FROM log_chunks INDEXED BY log_chunks_by_pod
            WHERE pod_uid = :podUid AND (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) > @podLimit)
    ) WHERE before < (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) - @podLimit);

-- name: logs_of_job
SELECT logs.id, key, logs.attempt, round, logs.cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, logs.reason, lossy, complete,
    labels ->> '$."muster.dev/role"' AS role, labels ->> '$."muster.dev/index"' AS pod_index
FROM logs INDEXED BY logs_by_job
WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND id > @after AND (:pod IS NULL OR pod = :pod)
    AND (:container IS NULL OR container = :container) AND (:role IS NULL OR labels ->> '$."muster.dev/role"' = :role)
ORDER BY attempt, round, iif(first_at, first_at / 1000000, iif(ended_at, ended_at, saved_at)), restart;

-- Of the `:counted` logs, this gives the container that failed first, and then those of other pods that did not succeed, in the order in
-- which they fell silent. Each is given by its last run that failed, if any did. A helper that did not end before its pod's main
-- container comes last, since a kubelet stops a sidecar then, and gives times only in whole seconds. Runs are in order of time and not
-- of id, since a tail can bring an earlier run later.
-- name: failed_logs
WITH own AS (
    SELECT *, min(CASE WHEN is_main = 1 AND ended_at > 0 THEN ended_at END) OVER (PARTITION BY pod_uid) AS main_ended_at
    FROM logs WHERE id IN (SELECT value FROM json_each(:counted))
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

-- This gives the last log of each container of the newest job that has this name, or this pod.
-- name: logs_of_pods
SELECT logs.id, key, logs.attempt, round, logs.cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, logs.reason, lossy, complete, labels,
    (SELECT id FROM jobs WHERE seq = job) AS job_id
FROM logs WHERE id IN (
    SELECT max(id) FROM logs WHERE (:pod IS NULL OR pod = :pod) AND job = iif(:pod IS NULL,
        (SELECT max(seq) FROM jobs INDEXED BY jobs_by_name WHERE namespace = :namespace AND name = :name),
        (SELECT max(job) FROM logs CROSS JOIN jobs ON seq = job WHERE pod = :pod AND namespace = :namespace))
    GROUP BY pod, container)
ORDER BY pod, is_main DESC, id LIMIT 5000;

-- name: logs_are_due
SELECT log_bytes > @totalLimit OR EXISTS (
        SELECT 1 FROM logs CROSS JOIN jobs ON seq = job WHERE saved_at < @before AND (finished_at < @before OR logs.attempt < jobs.attempt)
    ) AS more, log_bytes AS seq
FROM identity;

-- name: expire_logs
DELETE FROM logs WHERE id IN (
    SELECT logs.id FROM logs CROSS JOIN jobs ON seq = job
    WHERE saved_at < @before AND (finished_at < @before OR logs.attempt < jobs.attempt) LIMIT 100);

-- name: note_blob_mark
UPDATE identity SET blob_place = :place;

-- name: forget_garbage
DELETE FROM garbage WHERE key IN (SELECT value FROM json_each(:keys));

-- # Companions and code

-- name: all_companions
SELECT namespace, kind, name, facts, (
        SELECT cluster FROM copies WHERE kind = 'PersistentVolumeClaim' AND (namespace, kind, name) = (own.namespace, own.kind, own.name)
            AND coalesce(copies.version, born) >= born
        ORDER BY rowid LIMIT 1) AS home,
    CASE WHEN kind IN ('TrainingRuntime', 'ClusterTrainingRuntime', 'LocalQueue', 'WorkloadPriorityClass') THEN body END AS body
FROM companions AS own
UNION ALL SELECT namespace, kind, name, json_object('kept', 1, 'owner', max(owner)), NULL, NULL FROM editions AS own
WHERE NOT EXISTS (SELECT 1 FROM companions WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name)) GROUP BY namespace, kind, name
UNION ALL SELECT own.namespace, own.kind, own.name, json_object('kept', 1, 'stray', 1, 'owner', max(submitter)), NULL, NULL
FROM copies AS own JOIN copy_users USING (cluster, namespace, kind, name) JOIN jobs ON seq = job
WHERE edition = -2 AND NOT EXISTS (SELECT 1 FROM companions WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name))
GROUP BY own.namespace, own.kind, own.name;

-- name: companions
SELECT namespace, kind, name, version, born, created_at, facts, body,
    CASE WHEN name = :name AND kind IN ('PersistentVolumeClaim', 'Service', 'ServiceAccount') THEN coalesce(
        (SELECT job_name FROM live_holds WHERE (namespace, held) = (:namespace, :kind || '/' || :name) AND goal NOT IN ('cancel', 'delete') LIMIT 1),
        (SELECT jobs.name FROM present_copy_users AS users JOIN jobs ON seq = job
        WHERE (users.namespace, users.kind, users.name) = (:namespace, :kind, :name) AND goal NOT IN ('cancel', 'delete') LIMIT 1))
    END AS used_by,
    CASE WHEN name = :name AND kind = 'PersistentVolumeClaim' THEN (
        SELECT job_name FROM live_holds JOIN intents USING (job)
        WHERE (namespace, held) = (:namespace, :kind || '/' || :name) AND goal NOT IN ('cancel', 'delete') AND coalesce(
            normal ->> '$.metadata.annotations."meta.helm.sh/release-name"' != body ->> '$.metadata.annotations."meta.helm.sh/release-name"', true)
        LIMIT 1)
    END AS used_outside_release,
    CASE WHEN name = :name THEN (
        SELECT job_name FROM live_holds WHERE (namespace, held) = (:namespace, :kind || '/' || :name) AND edition > 0 LIMIT 1)
    END AS kept_by
FROM companions WHERE rowid IN (
    SELECT id FROM (
        SELECT rowid AS id, sum(facts ->> 'size') OVER (ORDER BY namespace, name) - (facts ->> 'size') AS before FROM companions
        WHERE namespace BETWEEN coalesce(:namespace, '') AND coalesce(:namespace, char(127)) AND kind = :kind
            AND (:name IS NULL OR name = :name) AND (namespace, name) > (:afterNamespace, :afterName)
            AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
        ORDER BY namespace, name LIMIT @limit
    ) WHERE before < @mostBytes)
ORDER BY namespace, name;

-- name: companion_versions
SELECT namespace, kind, name, version, born, created_at FROM companions
WHERE namespace BETWEEN coalesce(:namespace, '') AND coalesce(:namespace, char(127)) AND kind = :kind AND (:name IS NULL OR name = :name)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version;

-- name: save_edition
INSERT INTO editions SELECT version, namespace, kind, name, facts ->> 'owner', body FROM companions AS own
WHERE (namespace, kind, name) = (:namespace, :kind, :name)
    AND EXISTS (SELECT 1 FROM holds WHERE (namespace, held, edition) = (:namespace, :kind || '/' || :name, own.version));

-- This gives the facts that stand for the companion while unfinished jobs have editions of it.
-- name: remove_companion
DELETE FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :name);
DELETE FROM editions WHERE (namespace, kind, name) = (:namespace, :kind, :name)
    AND NOT EXISTS (SELECT 1 FROM live_holds WHERE (namespace, held, edition) = (:namespace, :kind || '/' || :name, editions.version));
SELECT json_object('kept', 1, 'owner', max(owner)) AS facts FROM editions WHERE (namespace, kind, name) = (:namespace, :kind, :name) GROUP BY name;

-- A copy of other content can be written over only if no job uses it, and if there is something to write. A personal Secret
-- does not take a name that another person's job is waiting for.
-- name: copy_is_taken
SELECT 'yes' AS value FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)
    AND (source, edition) != (:source, @edition)
    AND (@version = 0 OR EXISTS (SELECT 1 FROM present_copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)))
UNION SELECT 'yes' FROM companions JOIN live_holds ON (live_holds.namespace, held) = (:namespace, :kind || '/' || :name)
WHERE (companions.namespace, kind, name) = (:namespace, :kind, :name) AND facts ->> 'owner' IS NOT NULL AND facts ->> 'owner' != coalesce(submitter, '');

-- name: copy
SELECT source, uid, version, checked_at, wanted_version, body, is_outlived,
    EXISTS (SELECT 1 FROM present_copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)) AS used
FROM wanted_copies AS copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- A copy is stale if no job uses it, or if its companion has changed. A claim stays for as long as its companion does.
-- name: stale_copies
SELECT cluster, namespace, kind, name, wanted_version FROM wanted_copies AS copies
WHERE cluster IN (SELECT value FROM json_each(:clusters)) AND (CASE
    WHEN is_outlived THEN true
    WHEN EXISTS (SELECT 1 FROM present_copy_users AS users
        WHERE (users.cluster, users.namespace, users.kind, users.name) = (copies.cluster, copies.namespace, copies.kind, copies.name))
    THEN version != wanted_version AND kind != 'PersistentVolumeClaim'
    ELSE kind != 'PersistentVolumeClaim' OR wanted_version IS NULL END);

-- name: jobs_of_copy
SELECT id AS value FROM present_copy_users AS users JOIN jobs ON seq = job
WHERE (users.cluster, users.namespace, users.kind, users.name) = (:cluster, :namespace, :kind, :name);

-- A job that is edited keeps its editions, and its Services, which its manifest need not name.
-- An archive that a job has taken is no longer on offer.
-- name: hold
DELETE FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND held NOT LIKE 'Service/%'
    AND held NOT IN (SELECT key FROM json_each(:holds));
INSERT INTO holds (job, namespace, held, brought) SELECT seq, namespace, key, value FROM jobs, json_each(:holds) WHERE jobs.id = :job
ON CONFLICT DO NOTHING;
UPDATE archives SET offered_at = 0 WHERE (namespace, digest) = (:namespace, :archive);

-- This gives a companion that the original had an edition of, which is gone or is another person's.
-- name: lost_edition
SELECT held AS value FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :original) AND namespace = :namespace AND edition > 0
    AND held IN (SELECT key FROM json_each(:holds) WHERE NOT value)
    AND NOT EXISTS (SELECT 1 FROM editions WHERE version = edition AND coalesce(owner, :submitter) = :submitter) LIMIT 1;

-- This gives what the namespace would have with this archive: bytes, parts, entries in archives' lists, and parts that are not uploaded.
-- name: code_with_offer
SELECT CAST(coalesce(sum(size), 0) AS bigint) AS bytes, count(*) AS parts, count(*) - count(key) AS missing,
    (SELECT count(*) FROM archive_parts WHERE namespace = :namespace AND archive != :archive) + (SELECT count(*) FROM json_each(:parts)) AS entries
FROM (SELECT size, key FROM parts WHERE namespace = :namespace
    UNION ALL SELECT value ->> 'size', NULL FROM json_each(:parts)
    WHERE NOT EXISTS (SELECT 1 FROM parts WHERE namespace = :namespace AND digest = value ->> 'digest')) AS all_parts;

-- name: offer_archive
INSERT INTO archives VALUES (:namespace, :archive, @now) ON CONFLICT DO UPDATE SET offered_at = @now;
INSERT OR IGNORE INTO archive_parts SELECT :namespace, :archive, key, value ->> 'digest' FROM json_each(:parts);
INSERT INTO parts SELECT :namespace, value ->> 'digest', value ->> 'size', NULL FROM json_each(:parts) WHERE true
ON CONFLICT DO UPDATE SET size = excluded.size WHERE parts.key IS NULL;
