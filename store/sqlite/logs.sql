-- The queries of store/tables/logs.c. See queries.sql for the form.

-- name: attempt_logs_collected
SELECT coalesce(logs_collected, 0) AS more, seq FROM jobs LEFT JOIN attempts ON job_id = id AND number = :attempt WHERE id = :job;

-- name: set_logs_collected
UPDATE attempts SET logs_collected = 1 WHERE job_id = :job AND number = :attempt;

-- name: namespace_of_logs
SELECT namespace AS value FROM jobs WHERE id = :job;

-- name: logs_of_attempt
SELECT logs.id, key, logs.attempt, round, logs.cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, logs.reason, lossy, complete, last_lines, open_ended, unkept, kept_at, kept_ties
FROM logs WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND attempt = :attempt;

-- name: save_log
INSERT INTO logs (key, job, attempt, round, cluster, node, pod, pod_uid, labels, container, restart, is_main, lines,
                  first_at, last_at, ties, last_lines, ended_at, exit_code, reason, lossy, complete, saved_at,
                  open_ended, unkept, kept_at, kept_ties)
SELECT :key, seq, :attempt, :round, :cluster, :node, :pod, :podUid, :labels, :container, :restart, :isMain, :lines,
    :firstAt, :lastAt, :ties, CAST(:lastLines AS BLOB), :endedAt, :exitCode, :reason, :lossy, :complete, :now,
    :openEnded, :unkept, :keptAt, :keptTies
FROM jobs WHERE id = :job
ON CONFLICT DO UPDATE SET lines = :lines, first_at = :firstAt, last_at = :lastAt, ties = :ties, last_lines = excluded.last_lines,
    ended_at = :endedAt, exit_code = :exitCode, reason = :reason, lossy = :lossy, complete = :complete, saved_at = :now,
    open_ended = :openEnded, unkept = :unkept, kept_at = :keptAt, kept_ties = :keptTies;
SELECT id AS seq FROM logs WHERE key = :key;

-- A pod past its limit loses the chunks that lie deepest in their logs, where a byte from the start counts as three from the end.
-- So its longest logs give way first, and each keeps a head and a tail. Among equals the oldest goes.
-- name: add_log_chunk
UPDATE log_chunks SET middle = first_line > 0
WHERE id = (SELECT id FROM log_chunks WHERE log = :log ORDER BY first_line DESC LIMIT 1);
INSERT OR IGNORE INTO log_chunks (log, pod_uid, first_line, lines, last_at, start, length, size, key, namespace)
VALUES (:log, :podUid, :firstLine, :lines - :firstLine, :lastAt,
    coalesce((SELECT start + length FROM log_chunks WHERE log = :log ORDER BY first_line DESC LIMIT 1), 0), :length, :size, :blob,
    (SELECT namespace FROM jobs WHERE id = :job));
DELETE FROM log_chunks WHERE id IN (
    SELECT id FROM (
        SELECT id, sum(length) OVER (ORDER BY depth DESC, id) - length AS before FROM (
            SELECT id, length, min(3 * start, max(start + length) OVER (PARTITION BY log) - start - length) AS depth
            FROM log_chunks INDEXED BY log_chunks_by_pod
            WHERE pod_uid = :podUid AND (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) > :podLimit)
    ) WHERE before < (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) - :podLimit);

-- name: add_garbage
INSERT OR IGNORE INTO garbage VALUES (:blob);

-- name: logs_of_job
SELECT logs.id, key, logs.attempt, round, logs.cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, logs.reason, lossy, complete
FROM logs INDEXED BY logs_by_job
WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND id > :after AND (:pod IS NULL OR pod = :pod)
    AND (:container IS NULL OR container = :container) AND (:role IS NULL OR labels ->> '$."muster.dev/role"' = :role)
ORDER BY attempt, round, iif(first_at, first_at / 1000000, iif(ended_at, ended_at, saved_at)), restart;

-- The last logs of the newest job's pods of these names.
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

-- name: log_end
SELECT lines, last_lines, last_at, open_ended FROM logs WHERE id = :log;

-- name: log_line_since
SELECT first_line + lines AS seq FROM log_chunks WHERE log = :log AND last_at <= :since ORDER BY first_line DESC LIMIT 1;

-- name: log_chunk_from
SELECT first_line, lines, key FROM log_chunks
WHERE log = :log AND first_line + lines > :line AND last_at > :since
    AND first_line >= coalesce((SELECT max(first_line) FROM log_chunks WHERE log = :log AND first_line <= :line), 0)
ORDER BY first_line LIMIT 1;

-- Of the last gang that had a failure: the container that failed first, and then those of other pods that did not
-- succeed, by who fell silent first. Each is given by its last run that failed, if any did.
-- name: failed_logs
WITH own AS (
    SELECT * FROM logs WHERE (job, attempt) = (SELECT seq, attempt FROM jobs WHERE id = :job)
), last AS (
    SELECT *, row_number() OVER (PARTITION BY pod, container ORDER BY exit_code != 0 DESC, id DESC) AS rank
    FROM own WHERE round = (SELECT max(round) FROM own WHERE exit_code != 0) AND (exit_code != 0 OR (is_main AND NOT ended_at))
), first AS (
    SELECT id AS first_id, pod AS first_pod FROM last WHERE rank = 1 AND exit_code != 0 ORDER BY ended_at, last_at LIMIT 1
)
SELECT logs.id, key, logs.attempt, round, logs.cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, logs.reason, lossy, complete, last_lines
FROM last AS logs, first WHERE rank = 1 AND (id = first_id OR (pod != first_pod AND is_main AND lines))
ORDER BY id != first_id, last_at LIMIT :limit;

-- name: logs_are_due
SELECT log_bytes > :totalLimit OR EXISTS (
        SELECT 1 FROM logs CROSS JOIN jobs ON seq = job WHERE saved_at < :before AND (finished_at < :before OR logs.attempt < jobs.attempt)
    ) AS more, log_bytes AS seq
FROM identity;

-- name: expire_logs
DELETE FROM logs WHERE id IN (
    SELECT logs.id FROM logs CROSS JOIN jobs ON seq = job
    WHERE saved_at < :before AND (finished_at < :before OR logs.attempt < jobs.attempt) LIMIT 100);

-- Past the limit for all, the namespace that has the most loses the middles of its logs, and then its oldest logs but for their last lines.
-- name: trim_log_chunk
DELETE FROM log_chunks WHERE id = (
    SELECT id FROM log_chunks WHERE namespace = (
        SELECT namespace FROM log_space WHERE (SELECT log_bytes FROM identity) > :totalLimit ORDER BY bytes DESC LIMIT 1)
    ORDER BY middle DESC, id LIMIT 1)
RETURNING key AS value;

-- name: was_marked
SELECT blob_place AS value FROM identity WHERE blob_place = :place;

-- name: note_blob_mark
UPDATE identity SET blob_place = :place;

-- name: some_blobs
SELECT key AS value FROM (SELECT key FROM log_chunks ORDER BY id DESC LIMIT 4) AS newest
UNION ALL SELECT key FROM (SELECT key FROM log_chunks ORDER BY id LIMIT 4) AS oldest
UNION ALL SELECT key FROM (SELECT key FROM parts WHERE key IS NOT NULL LIMIT 4) AS code;

-- name: garbage
SELECT key AS value FROM garbage LIMIT :limit;

-- name: forget_garbage
DELETE FROM garbage WHERE key IN (SELECT value FROM json_each(:keys));
