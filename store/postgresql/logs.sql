-- The queries of store/sqlite/logs.sql.

-- name: attempt_logs_collected
SELECT coalesce(logs_collected, 0) AS more, seq FROM jobs LEFT JOIN attempts ON job_id = id AND number = :attempt WHERE id = :job;

-- name: set_logs_collected
UPDATE attempts SET logs_collected = 1 WHERE job_id = :job AND number = :attempt;

-- name: namespace_of_logs
SELECT namespace AS value FROM jobs WHERE id = :job;

-- name: logs_of_attempt
SELECT id, key, attempt, round, cluster, node, pod, pod_uid, container, restart, is_main,
    lines, first_at, last_at, ties, ended_at, exit_code, reason, lossy, complete, last_lines, open_ended, unkept, kept_at, kept_ties
FROM logs WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND attempt = :attempt ORDER BY id + 0;

-- name: save_log
INSERT INTO logs (key, job, attempt, round, cluster, node, pod, pod_uid, labels, container, restart, is_main, lines,
                  first_at, last_at, ties, last_lines, ended_at, exit_code, reason, lossy, complete, saved_at,
                  open_ended, unkept, kept_at, kept_ties)
SELECT :key, seq, :attempt, :round, :cluster, :node, :pod, :podUid, :labels, :container, :restart, :isMain, :lines,
    :firstAt, :lastAt, :ties, :lastLines, :endedAt, :exitCode, :reason, :lossy, :complete, :now,
    :openEnded, :unkept, :keptAt, :keptTies
FROM jobs WHERE id = :job
ON CONFLICT (key) DO UPDATE SET lines = :lines, first_at = :firstAt, last_at = :lastAt, ties = :ties, last_lines = :lastLines,
    ended_at = :endedAt, exit_code = :exitCode, reason = :reason, lossy = :lossy, complete = :complete, saved_at = :now,
    open_ended = :openEnded, unkept = :unkept, kept_at = :keptAt, kept_ties = :keptTies
RETURNING id AS seq;

-- name: add_log_chunk
UPDATE log_chunks SET middle = (first_line > 0)::int
WHERE id = (SELECT id FROM log_chunks WHERE log = :log ORDER BY first_line DESC LIMIT 1);
INSERT INTO log_chunks (log, pod_uid, first_line, lines, last_at, start, length, size, key, namespace)
VALUES (:log, :podUid, :firstLine, :lines - :firstLine, :lastAt,
    coalesce((SELECT start + length FROM log_chunks WHERE log = :log ORDER BY first_line DESC LIMIT 1), 0), :length, :size, :blob,
    (SELECT namespace FROM jobs WHERE id = :job))
ON CONFLICT DO NOTHING;
DELETE FROM log_chunks WHERE id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, sum(length) OVER (ORDER BY depth DESC, id) - length AS before FROM (
            SELECT id, length, least(3 * start, max(start + length) OVER (PARTITION BY log + 0) - start - length) AS depth FROM log_chunks
            WHERE pod_uid = :podUid AND (SELECT sum(length) FROM log_chunks WHERE pod_uid = :podUid) > :podLimit) AS depths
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
SELECT lines, last_lines, last_at, open_ended FROM logs WHERE id = :log;

-- name: log_line_since
SELECT first_line + lines AS seq FROM log_chunks WHERE log = :log AND last_at <= :since ORDER BY first_line DESC LIMIT 1;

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

-- name: expire_logs
DELETE FROM logs WHERE id = ANY (ARRAY(
    SELECT id FROM logs WHERE saved_at < :before
        AND (SELECT finished_at < :before OR logs.attempt < jobs.attempt FROM jobs WHERE seq = job) LIMIT 100));

-- name: trim_log_chunk
DELETE FROM log_chunks WHERE id = (
    SELECT id FROM log_chunks WHERE namespace = (
        SELECT namespace FROM log_space WHERE (SELECT log_bytes FROM identity) > :totalLimit ORDER BY bytes DESC LIMIT 1)
    ORDER BY middle DESC, id LIMIT 1)
RETURNING key AS value;

-- name: was_marked
SELECT blob_place AS value FROM identity WHERE blob_place = :place;

-- A standby may come before the schema does, so it looks in another table.
-- name: note_blob_mark
UPDATE identity SET blob_place = :place;
INSERT INTO shared SELECT 'blobs', gateway FROM identity ON CONFLICT (name) DO UPDATE SET value = excluded.value;

-- name: some_blobs
SELECT key AS value FROM (SELECT key FROM log_chunks ORDER BY id DESC LIMIT 4) AS newest
UNION ALL SELECT key FROM (SELECT key FROM log_chunks ORDER BY id LIMIT 4) AS oldest
UNION ALL SELECT key FROM (SELECT key FROM parts WHERE key IS NOT NULL LIMIT 4) AS code;

-- name: garbage
SELECT key AS value FROM garbage LIMIT :limit;

-- name: forget_garbage
DELETE FROM garbage WHERE key = ANY (ARRAY(SELECT json_array_elements_text(:keys::json)));
