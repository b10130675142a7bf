-- These are the queries that both back ends run as they stand. Any other is in both sqlite.sql and postgresql.sql.
--
-- A query is one or more statements, which run in order with the same parameters. A statement ends at a line that ends in a semicolon.
-- A parameter's first character gives its type: :text, @number or $bytes. `:job` is the id of a job that is stored already.
-- Columns have the names of the members that they fill. CROSS JOIN fixes SQLite's order of tables, and is a plain join to PostgreSQL.

-- # Jobs, queues and settings

-- The bits of `restored` are those of `enum restore_mark`.
-- name: identity
SELECT gateway, restored FROM identity;

-- name: release
UPDATE identity SET restored = restored & ~@cleared WHERE restored & @cleared > 0;

-- name: probe
UPDATE identity SET probed_at = @now, restored = restored & ~@cleared;

-- name: job_by_key
SELECT id, fingerprint FROM jobs WHERE idempotency_key = :key;

-- name: add_tombstone
UPDATE identity SET version = version + 1;
INSERT INTO tombstones
SELECT (SELECT version FROM identity), resource, namespace, name, id, manifest, created_at, @now
FROM jobs JOIN intents ON job = seq WHERE id = :job AND resource IS NOT NULL;
UPDATE jobs SET resource = NULL WHERE id = :job;

-- name: add_dependency
INSERT INTO dependencies
SELECT (SELECT seq FROM jobs WHERE id = :id), id, name, @anyEnd, CASE WHEN finished_at IS NOT NULL THEN state END
FROM jobs WHERE id = :other
ON CONFLICT (job, other_id) DO UPDATE SET any_end = dependencies.any_end & @anyEnd;

-- name: dependencies_of_job
SELECT id, other_id, other_name, any_end, ending FROM dependencies JOIN jobs ON seq = job WHERE id = :id;

-- name: unmet_dependencies
SELECT id, other_id, other_name, any_end, ending FROM dependencies CROSS JOIN jobs
WHERE seq = job AND finished_at IS NULL AND attempt = 0 AND (ending IS NULL OR any_end = 0 AND ending != 'Succeeded');

-- name: end_dependencies
UPDATE dependencies SET ending = :state WHERE other_id = :job AND ending IS NULL;

-- With no `:reason`, the event has the job's own. An event is left out if the last one has just said the same: as an incident, or in the
-- very words that an operator reports again after a gateway's restart. BETWEEN keeps PostgreSQL to the index by job.
-- name: add_event
INSERT INTO events (job, at, state, reason, message, cause, facts, cluster, attempt, incident, recovered_at)
SELECT seq, @now, state, coalesce(:reason, reason), coalesce(:message, message), CASE WHEN :reason IS NULL THEN cause ELSE :cause END,
    CASE WHEN :reason IS NULL THEN facts ELSE :facts END, cluster, attempt, :ownIncident, CASE WHEN @runsOn = 1 THEN @now END
FROM jobs WHERE id = :job AND NOT EXISTS (
    SELECT 1 FROM (SELECT * FROM events WHERE job BETWEEN jobs.seq AND jobs.seq ORDER BY job DESC, seq DESC LIMIT 1) AS last
    WHERE :cause IS NULL AND last.cause IS NULL AND last.state = jobs.state AND last.reason = coalesce(:reason, jobs.reason)
        AND (last.number IS NOT NULL OR last.message = :message));

-- name: reported_incidents
SELECT incident AS value FROM events
WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND incident IS NOT NULL AND number IS NOT NULL ORDER BY number DESC LIMIT @incidentCount;

-- This runs before the job is changed. An incident has the job's new state only if it is the reason for that.
-- name: save_incident
UPDATE events SET reason = :incidentReason, message = :incidentMessage, incident = :incident
WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND incident IS NOT NULL AND attempt = @incidentAttempt AND number = @incidentNumber;
INSERT INTO events (job, at, state, reason, message, cluster, attempt, incident, number)
SELECT seq, @now, CASE WHEN :incidentReason = :reason THEN :state ELSE state END, :incidentReason, :incidentMessage, cluster,
    @incidentAttempt, :incident, @incidentNumber
FROM jobs WHERE id = :job AND NOT EXISTS (
    SELECT 1 FROM events WHERE job = jobs.seq AND incident IS NOT NULL AND attempt = @incidentAttempt AND number = @incidentNumber);

-- name: end_own_incidents
UPDATE events SET recovered_at = @now
WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND incident IS NOT NULL AND number IS NULL AND recovered_at IS NULL;

-- name: job_incidents
SELECT * FROM (
    SELECT seq, at, state, reason, message, cause, facts, cluster, attempt, incident, recovered_at
    FROM events WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND incident IS NOT NULL ORDER BY seq + 0 DESC LIMIT 200
) AS newest ORDER BY seq;

-- name: event_before
SELECT seq, at FROM events WHERE seq < @below ORDER BY seq DESC LIMIT 1;

-- name: edit_job
UPDATE identity SET version = version + 1;
UPDATE jobs
SET version = (SELECT version FROM identity), edited = (SELECT version FROM identity),
    generation = generation + @respecifies, queue = :queue, warnings = :warnings
WHERE id = :job;
UPDATE intents SET manifest = $manifest, normal = :normal WHERE job = (SELECT seq FROM jobs WHERE id = :job);

-- A finished job keeps the reason that it ended with.
-- name: change_job
UPDATE identity SET version = version + 1;
UPDATE jobs
SET version = (SELECT version FROM identity), changed_at = @now,
    generation = generation + CASE WHEN $manifest IS NULL THEN @resizes ELSE 0 END,
    state = :state, goal = :goal,
    reason = CASE WHEN :reason IS NULL OR lingers = 1 THEN reason ELSE :reason END,
    message = CASE WHEN :reason IS NULL OR lingers = 1 THEN message ELSE :message END,
    cause = CASE WHEN :reason IS NULL OR lingers = 1 THEN cause ELSE :cause END,
    facts = CASE WHEN :reason IS NULL OR lingers = 1 THEN facts ELSE :facts END,
    cluster = nullif(coalesce(:cluster, cluster), ''), attempt = coalesce(@begins, attempt),
    status = coalesce(:status, status), sizes = coalesce(:sizes, sizes), shape = coalesce(:shape, shape),
    shape_hash = coalesce(:shapeHash, shape_hash),
    resize = resize + @resizes, run_time = coalesce(@runTime, run_time),
    finished_at = coalesce(finished_at, CASE WHEN @finishes = 1 THEN @now END), lingers = @lingers
WHERE id = :job AND (finished_at IS NULL OR lingers = 1);

-- name: begin_attempt
INSERT INTO attempts (job_id, number, cluster, verdicts, started_at)
SELECT id, attempt, cluster, :verdicts, @now FROM jobs WHERE id = :job;

-- name: update_attempt
UPDATE attempts
SET uid = coalesce(:uid, uid), allocation = coalesce(:allocation, allocation),
    outcome = :outcome, ended_at = CASE WHEN :outcome IS NOT NULL THEN @now END
WHERE job_id = :job AND outcome IS NULL;

-- Audit records are in order of time, so the oldest are found with no index.
-- name: purge_records
UPDATE identity SET forgotten = (SELECT max(version) FROM tombstones WHERE at < @deletionsBefore)
WHERE (SELECT at FROM tombstones ORDER BY version LIMIT 1) < @deletionsBefore;
DELETE FROM tombstones WHERE version <= (SELECT forgotten FROM identity);
DELETE FROM attempts WHERE outcome = 'Deleted' AND ended_at < @recordsBefore;
DELETE FROM usage WHERE ended_at < @recordsBefore;
DELETE FROM audit WHERE seq IN (SELECT seq FROM audit ORDER BY seq LIMIT 10000) AND at < @recordsBefore;

-- name: attempt_outcome
SELECT outcome AS value FROM attempts WHERE job_id = :job AND number = @number;

-- name: job_version
SELECT version FROM jobs WHERE id = :job;

-- name: job_intent
SELECT normal, verdicts FROM jobs JOIN intents ON job = seq LEFT JOIN attempts ON job_id = id AND number = attempt
WHERE id = :job;

-- name: job_manifest
SELECT normal, manifest FROM jobs JOIN intents ON job = seq WHERE id = :job;

-- name: unfinished_names
SELECT id, namespace, name FROM jobs WHERE finished_at IS NULL ORDER BY seq;

-- name: enter_stray_copy
INSERT INTO copies (cluster, namespace, kind, name, source, edition) VALUES (:cluster, :namespace, :kind, :name, :name, @edition)
ON CONFLICT (cluster, namespace, kind, name) DO UPDATE SET edition = @edition WHERE copies.edition < 0 AND @edition < copies.edition;
INSERT INTO copy_users SELECT :cluster, :namespace, :kind, :name, seq, 0 FROM jobs WHERE id = :job ON CONFLICT DO NOTHING;

-- name: shape_of_job
SELECT shape AS value FROM jobs WHERE seq = @seq;

-- name: set_standing
INSERT INTO clusters (name, draining) VALUES (:name, @standing) ON CONFLICT (name) DO UPDATE SET draining = @standing;

-- name: remove_cluster
DELETE FROM clusters WHERE name = :name;

-- name: queues
SELECT name, settings FROM queues ORDER BY name;

-- If the queue has moved, what runs below it is recorded under its new parents from now on.
-- On SQLite its manifest is bytes, like a job's, though a row that a release wrote has text.
-- name: save_queue
UPDATE identity SET version = version + 1;
INSERT INTO queues SELECT :name, :settings, $manifest, version, version, @now FROM identity WHERE true
ON CONFLICT (name) DO UPDATE SET settings = :settings, manifest = $manifest, version = excluded.version;
INSERT INTO usage
SELECT job_id, queue, namespace, model, milli_gpus, cost, @now, NULL, submitter, cluster, job_name, unpriced, lineages.lineage, unpriced_pods
FROM usage JOIN lineages USING (queue) WHERE ended_at IS NULL AND usage.lineage IS DISTINCT FROM lineages.lineage;
UPDATE usage SET ended_at = CASE WHEN started_at > @now THEN started_at ELSE @now END
WHERE ended_at IS NULL AND lineage IS DISTINCT FROM coalesce((SELECT lineage FROM lineages WHERE queue = usage.queue), lineage);

-- name: remove_queue
UPDATE identity SET version = version + 1;
INSERT INTO tombstones
SELECT (SELECT version FROM identity), 'queues', NULL, name, 'queue-' || born, manifest, created_at, @now
FROM queues WHERE name = :name;
DELETE FROM queues WHERE name = :name;

-- name: tokens
SELECT name, hash, role, namespaces, created_at, expires_at FROM tokens ORDER BY created_at;

-- name: save_token
DELETE FROM tokens WHERE name = :name;
INSERT INTO tokens VALUES (:name, :hash, :role, :namespaces, @createdAt, nullif(@expiresAt, 0));

-- name: remove_token
DELETE FROM tokens WHERE name = :name;

-- A row has the name of a namespace that may do anything, or that name, a space and one grant.
-- name: grants
SELECT name AS value FROM privileged_namespaces ORDER BY name;

-- name: remove_grants
DELETE FROM privileged_namespaces WHERE name = :name OR substr(name, 1, length(:name) + 1) = :name || ' ';

-- name: add_grant
INSERT INTO privileged_namespaces VALUES (:row);

-- name: add_audit
INSERT INTO audit (at, actor, address, action, subject, detail) VALUES (@now, :actor, :address, :action, :subject, :detail);

-- name: audit
SELECT * FROM audit WHERE seq < @before AND (:actor IS NULL OR actor = :actor) AND (:subject IS NULL OR subject = :subject)
ORDER BY seq DESC LIMIT @limit;

-- name: versions
SELECT version, forgotten FROM identity;

-- name: queue
SELECT 'queue-' || born AS id, name, settings, manifest, version, version AS edited, born, created_at
FROM queues WHERE name = :name;

-- name: queues_in_order
SELECT 'queue-' || born AS id, name, settings, manifest, version, version AS edited, born, created_at
FROM queues WHERE name > :afterName AND (:name IS NULL OR name = :name) ORDER BY name LIMIT @limit;

-- name: queues_changed
SELECT 'queue-' || born AS id, name, settings, manifest, version, version AS edited, born, created_at
FROM queues WHERE version > @after AND (:name IS NULL OR name = :name) ORDER BY version LIMIT @limit;

-- name: tombstone_manifest
SELECT manifest FROM tombstones WHERE version = @tombstone;

-- This is 0 only in an unused store, since any store that a gateway has started on has a token.
-- name: contents
SELECT (SELECT count(*) FROM tokens) + (SELECT count(*) FROM audit) + (SELECT count(*) FROM jobs) AS seq;

-- name: make_way
DELETE FROM identity;
DELETE FROM queues;

-- # Logs and blobs

-- name: attempt_logs_collected
SELECT coalesce(logs_collected, 0) AS more, seq FROM jobs LEFT JOIN attempts ON job_id = id AND number = @attempt WHERE id = :job;

-- name: set_logs_collected
UPDATE attempts SET logs_collected = 1 WHERE job_id = :job AND number = @attempt;

-- name: namespace_of_logs
SELECT namespace AS value FROM jobs WHERE id = :job;

-- name: save_log
INSERT INTO logs (key, job, attempt, round, cluster, node, pod, pod_uid, labels, container, restart, is_main, lines,
                  first_at, last_at, ties, last_lines, ended_at, exit_code, reason, lossy, complete, saved_at,
                  open_ended, unkept, kept_at, kept_ties, message)
SELECT :key, seq, @attempt, @round, :cluster, :node, :pod, :podUid, :labels, :container, @restart, @isMain, @lines,
    @firstAt, @lastAt, @ties, $lastLines, @endedAt, @exitCode, :reason, @lossy, @complete, @now,
    @openEnded, @unkept, @keptAt, @keptTies, :message
FROM jobs WHERE id = :job
ON CONFLICT (key) DO UPDATE SET lines = @lines, first_at = @firstAt, last_at = @lastAt, ties = @ties, last_lines = $lastLines,
    ended_at = @endedAt, exit_code = @exitCode, reason = :reason, lossy = @lossy, complete = @complete, saved_at = @now,
    open_ended = @openEnded, unkept = @unkept, kept_at = @keptAt, kept_ties = @keptTies, message = :message
RETURNING id AS seq;

-- name: add_garbage
INSERT INTO garbage VALUES (:blob) ON CONFLICT DO NOTHING;

-- name: log_end
SELECT lines, last_lines, last_at, open_ended FROM logs WHERE id = @log;

-- name: log_line_since
SELECT first_line + lines AS seq FROM log_chunks WHERE log = @log AND last_at <= @since ORDER BY first_line DESC LIMIT 1;

-- name: log_chunk_from
SELECT first_line, lines, key FROM log_chunks
WHERE log = @log AND first_line + lines > @line AND last_at > @since
    AND first_line >= coalesce((SELECT max(first_line) FROM log_chunks WHERE log = @log AND first_line <= @line), 0)
ORDER BY first_line LIMIT 1;

-- Past the limit for all, the namespace that has the most loses the middles of its logs, and then its oldest logs but for their last lines.
-- name: trim_log_chunk
DELETE FROM log_chunks WHERE id = (
    SELECT id FROM log_chunks WHERE namespace = (
        SELECT namespace FROM log_space WHERE (SELECT log_bytes FROM identity) > @totalLimit ORDER BY bytes DESC LIMIT 1)
    ORDER BY middle DESC, id LIMIT 1)
RETURNING key AS value;

-- name: was_marked
SELECT blob_place AS value FROM identity WHERE blob_place = :place;

-- name: some_blobs
SELECT key AS value FROM (SELECT key FROM log_chunks ORDER BY id DESC LIMIT 4) AS newest
UNION ALL SELECT key FROM (SELECT key FROM log_chunks ORDER BY id LIMIT 4) AS oldest
UNION ALL SELECT key FROM (SELECT key FROM parts WHERE key IS NOT NULL LIMIT 4) AS code;

-- name: garbage
SELECT key AS value FROM garbage LIMIT @limit;

-- # Companions and code

-- name: companion_body
SELECT facts, body FROM companions WHERE (namespace, kind, name) = (:ownNamespace, :kind, :ownName);

-- name: save_companion
UPDATE identity SET version = version + 1;
INSERT INTO companions SELECT :namespace, :kind, :name, :facts, @temporary, version, version, @now, :body FROM identity WHERE true
ON CONFLICT (namespace, kind, name) DO UPDATE SET facts = :facts, temporary = @temporary, body = :body, version = excluded.version
RETURNING namespace, kind, name, version, born, created_at;

-- Before a companion is replaced, all its jobs are given what it holds. Before it is edited or removed, that goes to the jobs that brought it
-- and are not the editor's own. Before it is removed, it also goes to the editor's own unfinished jobs.
-- name: point_holds_at_edition
UPDATE holds SET edition = own.version FROM companions AS own
WHERE (own.namespace, kind, name) = (:namespace, :kind, :name) AND (holds.namespace, held, edition) = (:namespace, :kind || '/' || :name, 0)
    AND (:change = 'replace' OR (brought + temporary > 0 AND (
        SELECT submitter != :editor OR (:change = 'remove' AND (finished_at IS NULL OR lingers = 1)) FROM jobs WHERE seq = job)));

-- name: point_copies_at_edition
UPDATE copies SET edition = own.version FROM companions AS own JOIN editions USING (version)
WHERE (own.namespace, own.kind, own.name) = (:namespace, :kind, :name) AND (copies.namespace, copies.kind, source, edition) = (:namespace, :kind, :name, 0)
    AND EXISTS (SELECT 1 FROM copy_users AS users JOIN holds USING (job)
        WHERE (users.cluster, users.namespace, users.kind, users.name) = (copies.cluster, :namespace, :kind, copies.name)
            AND (held, holds.edition) = (:kind || '/' || :name, own.version));

-- name: unheld_companions
SELECT namespace, kind, name FROM companions AS own
WHERE temporary = 1 AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = own.namespace AND held = own.kind || '/' || own.name)
UNION ALL SELECT namespace, kind, name FROM editions AS own WHERE NOT EXISTS (SELECT 1 FROM companions WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name))
GROUP BY namespace, kind, name
HAVING NOT EXISTS (SELECT 1 FROM live_holds WHERE namespace = own.namespace AND held = own.kind || '/' || own.name AND edition > 0)
LIMIT 100;

-- name: purge_editions
DELETE FROM editions AS own WHERE EXISTS (SELECT 1 FROM companions WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name))
    AND NOT EXISTS (SELECT 1 FROM holds WHERE (namespace, held, edition) = (own.namespace, own.kind || '/' || own.name, own.version));

-- name: edition_of_job
SELECT (SELECT edition FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND held = :kind || '/' || :source) AS edition,
    (SELECT version FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :source)) AS wanted_version;

-- name: use_copy
DELETE FROM copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)
    AND ((SELECT finished_at IS NOT NULL AND lingers = 0 FROM jobs WHERE seq = job)
        OR (SELECT (source, edition) != (:source, @edition) FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)));
INSERT INTO copies (cluster, namespace, kind, name, source, edition, version)
VALUES (:cluster, :namespace, :kind, :name, :source, @edition, CASE WHEN :kind IN ('PersistentVolumeClaim', 'ComputeDomain') THEN nullif(@version, 0) END)
ON CONFLICT (cluster, namespace, kind, name) DO UPDATE SET source = :source, edition = @edition;
INSERT INTO copy_users SELECT :cluster, :namespace, :kind, :name, seq, @until FROM jobs WHERE id = :job
ON CONFLICT (cluster, namespace, kind, name, job) DO UPDATE SET until = @until;

-- name: save_copy
UPDATE copies SET uid = :uid, version = @version, checked_at = @now WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: remove_copy
DELETE FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: inherit_holds
UPDATE holds SET brought = earlier.brought, edition = earlier.edition FROM holds AS earlier
WHERE holds.job = (SELECT seq FROM jobs WHERE id = :job) AND earlier.job = (SELECT seq FROM jobs WHERE id = :original)
    AND (holds.namespace, holds.held, holds.brought) = (earlier.namespace, earlier.held, 0);

-- This gives the code that the job was the last to have. Code that has just been offered again is about to be used.
-- name: code_of_job_alone
SELECT namespace, digest FROM archives WHERE offered_at < @now - 3600000 AND (namespace, digest) IN (
    SELECT namespace, substr(held, 6) FROM holds AS own WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND held LIKE 'code/%'
        AND NOT EXISTS (SELECT 1 FROM holds WHERE (namespace, held) = (own.namespace, own.held) AND job != own.job));

-- name: remove_archive
DELETE FROM parts WHERE namespace = :ownNamespace
    AND digest IN (SELECT part FROM archive_parts WHERE (namespace, archive) = (:ownNamespace, :ownName))
    AND NOT EXISTS (SELECT 1 FROM archive_parts WHERE (namespace, part) = (:ownNamespace, parts.digest) AND archive != :ownName);
DELETE FROM archives WHERE (namespace, digest) = (:ownNamespace, :ownName);

-- name: archive
SELECT digest, size, key FROM archive_parts CROSS JOIN parts
WHERE (parts.namespace, digest) = (:namespace, part) AND archive_parts.namespace = :namespace AND archive = :archive ORDER BY position;

-- name: archive_is_whole
SELECT 'yes' AS value FROM archives WHERE namespace = :namespace AND digest = :archive AND NOT EXISTS (
    SELECT 1 FROM archive_parts CROSS JOIN parts
    WHERE (parts.namespace, parts.digest) = (:namespace, part) AND archive_parts.namespace = :namespace AND archive = :archive AND key IS NULL);

-- name: part
SELECT digest, size, key FROM parts WHERE namespace = :namespace AND digest = :digest;

-- Of two uploads of one part, the second is garbage.
-- name: save_part
UPDATE parts SET key = :blob WHERE namespace = :namespace AND digest = :digest AND key IS NULL;
INSERT INTO garbage SELECT :blob WHERE NOT EXISTS (SELECT 1 FROM parts WHERE namespace = :namespace AND digest = :digest AND key = :blob)
ON CONFLICT DO NOTHING;

-- name: lose_part
UPDATE parts SET key = NULL WHERE namespace = :namespace AND digest = :digest AND key = :blob;

-- An offer whose upload has been given up for an hour goes too.
-- name: unheld_archives
SELECT namespace, digest FROM archives AS own
WHERE offered_at < @now - 3600000 AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = own.namespace AND held = 'code/' || own.digest)
    AND (offered_at < @before OR EXISTS (
        SELECT 1 FROM archive_parts JOIN parts ON (parts.namespace, parts.digest) = (own.namespace, part)
        WHERE (archive_parts.namespace, archive) = (own.namespace, own.digest) AND key IS NULL))
ORDER BY random() LIMIT 100;

-- name: archive_is_unheld
SELECT digest AS value FROM archives WHERE (namespace, digest) = (:ownNamespace, :ownName) AND offered_at < @now - 3600000
    AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = :ownNamespace AND held = 'code/' || :ownName);
