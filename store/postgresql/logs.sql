-- The queries of store/sqlite/logs.sql.

-- name: attempt_logs_collected
SELECT coalesce(logs_collected, 0) AS more, seq FROM jobs LEFT JOIN attempts ON job_id = id AND number = :attempt WHERE id = :job;

-- name: set_logs_collected
UPDATE attempts SET logs_collected = 1 WHERE job_id = :job AND number = :attempt;

-- name: logs_of_attempt
SELECT id, key, attempt, round, cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, reason, lossy, complete, last_lines
FROM logs WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND attempt = :attempt ORDER BY id + 0;

-- name: save_log
INSERT INTO logs (key, job, attempt, round, cluster, node, pod, pod_uid, labels, container, restart, is_main, lines,
                  first_at, last_at, ties, last_lines, ended_at, exit_code, reason, lossy, complete, saved_at)
SELECT :key, seq, :attempt, :round, :cluster, :node, :pod, :podUid, :labels, :container, :restart, :isMain, :lines,
    :firstAt, :lastAt, :ties, :lastLines, :endedAt, :exitCode, :reason, :lossy, :complete, :now
FROM jobs WHERE id = :job
ON CONFLICT (key) DO UPDATE SET lines = :lines, first_at = :firstAt, last_at = :lastAt, ties = :ties, last_lines = :lastLines,
    ended_at = :endedAt, exit_code = :exitCode, reason = :reason, lossy = :lossy, complete = :complete, saved_at = :now
RETURNING id AS seq;

-- name: add_log_chunk
UPDATE log_chunks SET middle = (first_line > 0)::int
WHERE id = (SELECT id FROM log_chunks WHERE log = :log ORDER BY first_line DESC LIMIT 1);
INSERT INTO log_chunks (log, pod_uid, first_line, lines, last_at, start, length, size, key)
VALUES (:log, :podUid, :firstLine, :lines - :firstLine, :lastAt,
    coalesce((SELECT start + length FROM log_chunks WHERE log = :log ORDER BY first_line DESC LIMIT 1), 0), :length, :size, :blob)
ON CONFLICT DO NOTHING;
DELETE FROM log_chunks WHERE id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, sum(length) OVER (ORDER BY id + 0) - length AS before FROM log_chunks
        WHERE pod_uid = :podUid AND middle > 0 AND start >= :podLimit / 4
            AND (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) > :podLimit
    ) AS middles WHERE before < (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) - :podLimit));

-- name: add_garbage
INSERT INTO garbage VALUES (:blob) ON CONFLICT DO NOTHING;

-- name: logs_of_job
SELECT id, key, attempt, round, cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, reason, lossy, complete
FROM logs
WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND id + 0 > :after AND (:pod IS NULL OR pod = :pod)
    AND (:container IS NULL OR container = :container) AND (:role IS NULL OR labels::json ->> 'muster.dev/role' = :role)
ORDER BY attempt, round, coalesce(nullif(first_at, 0) / 1000000, nullif(ended_at, 0), saved_at), restart, id;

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

-- name: log_end
SELECT lines, last_lines FROM logs WHERE id = :log;

-- name: log_chunk_from
SELECT first_line, lines, key FROM log_chunks
WHERE log = :log AND first_line + lines > :line AND last_at > :since
    AND first_line >= coalesce((SELECT max(first_line) FROM log_chunks WHERE log = :log AND first_line <= :line), 0)
ORDER BY first_line LIMIT 1;

-- name: failed_logs
WITH own AS (
    SELECT * FROM logs WHERE (job, attempt) = (SELECT seq, attempt FROM jobs WHERE id = :job)
), runs AS (
    SELECT *, row_number() OVER (PARTITION BY pod, container ORDER BY exit_code != 0 DESC, id DESC) AS rank
    FROM own WHERE round = (SELECT max(round) FROM own WHERE exit_code != 0) AND (exit_code != 0 OR (is_main = 1 AND ended_at = 0))
), earliest AS (
    SELECT id AS first_id, pod AS first_pod FROM runs WHERE rank = 1 AND exit_code != 0 ORDER BY ended_at, last_at LIMIT 1
)
SELECT id, key, attempt, round, cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, reason, lossy, complete, last_lines
FROM runs, earliest WHERE rank = 1 AND (id = first_id OR (pod != first_pod AND is_main = 1 AND lines > 0))
ORDER BY id != first_id, last_at LIMIT :limit;

-- name: logs_are_due
SELECT log_bytes > :totalLimit OR EXISTS (
        SELECT FROM logs WHERE saved_at < :before
            AND (SELECT finished_at < :before OR logs.attempt < jobs.attempt FROM jobs WHERE seq = job)
    ) AS more, log_bytes AS seq
FROM identity;

-- name: trim_logs
DELETE FROM logs WHERE id = ANY (ARRAY(
    SELECT id FROM logs WHERE saved_at < :before
        AND (SELECT finished_at < :before OR logs.attempt < jobs.attempt FROM jobs WHERE seq = job) LIMIT 100));
DELETE FROM log_chunks WHERE id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, sum(size) OVER (ORDER BY id) - size AS before
        FROM (SELECT id, size FROM log_chunks WHERE middle = 1 ORDER BY id LIMIT 500) AS oldest
    ) AS middles WHERE before < (SELECT log_bytes FROM identity) - :totalLimit));
DELETE FROM log_chunks WHERE NOT EXISTS (SELECT FROM log_chunks WHERE middle = 1) AND id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM (SELECT id, size FROM log_chunks ORDER BY id LIMIT 500) AS oldest
    ) AS ends WHERE before < (SELECT log_bytes FROM identity) - :totalLimit));

-- name: some_blobs
SELECT key AS value FROM (SELECT key FROM log_chunks ORDER BY id DESC LIMIT 4) AS newest
UNION ALL SELECT key FROM (SELECT key FROM log_chunks ORDER BY id LIMIT 4) AS oldest
UNION ALL SELECT key FROM (SELECT key FROM parts WHERE key IS NOT NULL LIMIT 4) AS code;

-- name: garbage
SELECT key AS value FROM garbage LIMIT :limit;

-- name: forget_garbage
DELETE FROM garbage WHERE key = ANY (ARRAY(SELECT json_array_elements_text(:keys::json)));
