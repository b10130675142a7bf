-- The queries of store/tables/companions.c and store/tables/code.c. See queries.sql for the form.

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
        ORDER BY namespace, name LIMIT :limit
    ) WHERE before < :mostBytes)
ORDER BY namespace, name;

-- name: companion_versions
SELECT namespace, kind, name, version, born, created_at FROM companions
WHERE namespace BETWEEN coalesce(:namespace, '') AND coalesce(:namespace, char(127)) AND kind = :kind AND (:name IS NULL OR name = :name)
    AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
ORDER BY version;

-- name: companion_body
SELECT facts, body FROM companions WHERE (namespace, kind, name) = (:ownNamespace, :kind, :ownName);

-- name: save_companion
UPDATE identity SET version = version + 1;
INSERT INTO companions SELECT :namespace, :kind, :name, :facts, :temporary, version, version, :now, :body FROM identity WHERE true
ON CONFLICT DO UPDATE SET facts = :facts, temporary = :temporary, body = :body, version = excluded.version;
SELECT namespace, kind, name, version, born, created_at FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :name);

-- Before a companion is replaced, all its jobs are given what it holds. Before it is edited or removed, those are that brought it
-- and are not the editor's own. Before it is removed, so are the editor's own, if they are unfinished.
-- name: keep_edition
UPDATE holds SET edition = own.version FROM companions AS own
WHERE (own.namespace, kind, name) = (:namespace, :kind, :name) AND (holds.namespace, held, edition) = (:namespace, :kind || '/' || :name, 0)
    AND (:change = 'replace' OR (brought + temporary > 0 AND (
        SELECT submitter != :editor OR (:change = 'remove' AND (finished_at IS NULL OR lingers = 1)) FROM jobs WHERE seq = job)));
INSERT INTO editions SELECT version, namespace, kind, name, facts ->> 'owner', body FROM companions AS own
WHERE (namespace, kind, name) = (:namespace, :kind, :name)
    AND EXISTS (SELECT 1 FROM holds WHERE (namespace, held, edition) = (:namespace, :kind || '/' || :name, own.version));
UPDATE copies SET edition = own.version FROM companions AS own JOIN editions USING (version)
WHERE (own.namespace, own.kind, own.name) = (:namespace, :kind, :name) AND (copies.namespace, copies.kind, source, edition) = (:namespace, :kind, :name, 0)
    AND EXISTS (SELECT 1 FROM copy_users AS users JOIN holds USING (job)
        WHERE (users.cluster, users.namespace, users.kind, users.name) = (copies.cluster, :namespace, :kind, copies.name)
            AND (held, holds.edition) = (:kind || '/' || :name, own.version));

-- It gives the facts that stand for the companion while unfinished jobs have editions of it.
-- name: remove_companion
DELETE FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :name);
DELETE FROM editions WHERE (namespace, kind, name) = (:namespace, :kind, :name)
    AND NOT EXISTS (SELECT 1 FROM live_holds WHERE (namespace, held, edition) = (:namespace, :kind || '/' || :name, editions.version));
SELECT json_object('kept', 1, 'owner', max(owner)) AS facts FROM editions WHERE (namespace, kind, name) = (:namespace, :kind, :name) GROUP BY name;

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

-- A copy of other content can be written over only if no job uses it, and if there is something to write. A personal Secret
-- does not take a name that another person's job is waiting for.
-- name: copy_is_taken
SELECT 'yes' AS value FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)
    AND (source, edition) != (:source, :edition)
    AND (:version = 0 OR EXISTS (SELECT 1 FROM present_copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)))
UNION SELECT 'yes' FROM companions JOIN live_holds ON (live_holds.namespace, held) = (:namespace, :kind || '/' || :name)
WHERE (companions.namespace, kind, name) = (:namespace, :kind, :name) AND facts ->> 'owner' IS NOT NULL AND facts ->> 'owner' != coalesce(submitter, '');

-- name: use_copy
DELETE FROM copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)
    AND ((SELECT finished_at IS NOT NULL AND lingers = 0 FROM jobs WHERE seq = job)
        OR (SELECT (source, edition) != (:source, :edition) FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)));
INSERT INTO copies (cluster, namespace, kind, name, source, edition, version)
VALUES (:cluster, :namespace, :kind, :name, :source, :edition, CASE WHEN :kind IN ('PersistentVolumeClaim', 'ComputeDomain') THEN nullif(:version, 0) END)
ON CONFLICT (cluster, namespace, kind, name) DO UPDATE SET source = :source, edition = :edition;
INSERT INTO copy_users SELECT :cluster, :namespace, :kind, :name, seq, :until FROM jobs WHERE id = :job
ON CONFLICT (cluster, namespace, kind, name, job) DO UPDATE SET until = :until;

-- name: copy
SELECT source, uid, version, checked_at, wanted_version, body,
    kind IN ('PersistentVolumeClaim', 'ComputeDomain')
        AND EXISTS (SELECT 1 FROM companions AS own WHERE (own.namespace, own.kind, own.name) = (copies.namespace, copies.kind, copies.name) AND born > copies.version) AS is_outlived,
    EXISTS (SELECT 1 FROM present_copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)) AS used
FROM wanted_copies AS copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: save_copy
UPDATE copies SET uid = :uid, version = :version, checked_at = :now WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: remove_copy
DELETE FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- Those that no job uses, and those whose companions have changed. A claim stays for as long as its companion does.
-- name: stale_copies
SELECT cluster, namespace, kind, name, wanted_version FROM wanted_copies AS copies
WHERE cluster IN (SELECT value FROM json_each(:clusters)) AND (CASE
    WHEN kind IN ('PersistentVolumeClaim', 'ComputeDomain')
        AND EXISTS (SELECT 1 FROM companions AS own WHERE (own.namespace, own.kind, own.name) = (copies.namespace, copies.kind, copies.name) AND born > copies.version)
    THEN true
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

-- It gives a companion that the original had an edition of, which is gone or is another person's.
-- name: lost_edition
SELECT held AS value FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :original) AND namespace = :namespace AND edition > 0
    AND held IN (SELECT key FROM json_each(:holds) WHERE NOT value)
    AND NOT EXISTS (SELECT 1 FROM editions WHERE version = edition AND coalesce(owner, :submitter) = :submitter) LIMIT 1;

-- name: inherit_holds
UPDATE holds SET brought = earlier.brought, edition = earlier.edition FROM holds AS earlier
WHERE holds.job = (SELECT seq FROM jobs WHERE id = :job) AND earlier.job = (SELECT seq FROM jobs WHERE id = :original)
    AND (holds.namespace, holds.held, holds.brought) = (earlier.namespace, earlier.held, 0);

-- It gives the code that the job was the last to have. Code that has just been offered again is about to be used.
-- name: code_of_job_alone
SELECT namespace, digest FROM archives WHERE offered_at < :now - 3600000 AND (namespace, digest) IN (
    SELECT namespace, substr(held, 6) FROM holds AS own WHERE job = (SELECT seq FROM jobs WHERE id = :job) AND held LIKE 'code/%'
        AND NOT EXISTS (SELECT 1 FROM holds WHERE (namespace, held) = (own.namespace, own.held) AND job != own.job));

-- name: remove_archive
DELETE FROM parts WHERE namespace = :ownNamespace
    AND digest IN (SELECT part FROM archive_parts WHERE (namespace, archive) = (:ownNamespace, :ownName))
    AND NOT EXISTS (SELECT 1 FROM archive_parts WHERE (namespace, part) = (:ownNamespace, parts.digest) AND archive != :ownName);
DELETE FROM archives WHERE (namespace, digest) = (:ownNamespace, :ownName);

-- It gives what the namespace would have with this archive: bytes, parts, entries in archives' lists, and parts that are not uploaded.
-- name: code_with_offer
SELECT CAST(coalesce(sum(size), 0) AS bigint) AS bytes, count(*) AS parts, count(*) - count(key) AS missing,
    (SELECT count(*) FROM archive_parts WHERE namespace = :namespace AND archive != :archive) + (SELECT count(*) FROM json_each(:parts)) AS entries
FROM (SELECT size, key FROM parts WHERE namespace = :namespace
    UNION ALL SELECT value ->> 'size', NULL FROM json_each(:parts)
    WHERE NOT EXISTS (SELECT 1 FROM parts WHERE namespace = :namespace AND digest = value ->> 'digest')) AS all_parts;

-- name: offer_archive
INSERT INTO archives VALUES (:namespace, :archive, :now) ON CONFLICT DO UPDATE SET offered_at = :now;
INSERT OR IGNORE INTO archive_parts SELECT :namespace, :archive, key, value ->> 'digest' FROM json_each(:parts);
INSERT INTO parts SELECT :namespace, value ->> 'digest', value ->> 'size', NULL FROM json_each(:parts) WHERE true
ON CONFLICT DO UPDATE SET size = excluded.size WHERE parts.key IS NULL;

-- name: archive
SELECT digest, size, key FROM archive_parts CROSS JOIN parts ON (parts.namespace, digest) = (:namespace, part)
WHERE archive_parts.namespace = :namespace AND archive = :archive ORDER BY position;

-- name: archive_is_whole
SELECT 'yes' AS value FROM archives WHERE namespace = :namespace AND digest = :archive AND NOT EXISTS (
    SELECT 1 FROM archive_parts CROSS JOIN parts ON (parts.namespace, parts.digest) = (:namespace, part)
    WHERE archive_parts.namespace = :namespace AND archive = :archive AND key IS NULL);

-- name: part
SELECT digest, size, key FROM parts WHERE namespace = :namespace AND digest = :digest;

-- Of two uploads of one part, the second is garbage.
-- name: save_part
UPDATE parts SET key = :blob WHERE namespace = :namespace AND digest = :digest AND key IS NULL;
INSERT OR IGNORE INTO garbage SELECT :blob WHERE changes() = 0;

-- name: lose_part
UPDATE parts SET key = NULL WHERE namespace = :namespace AND digest = :digest AND key = :blob;

-- An offer whose upload has been given up for an hour goes too.
-- name: unheld_archives
SELECT namespace, digest FROM archives AS own
WHERE offered_at < :now - 3600000 AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = own.namespace AND held = 'code/' || own.digest)
    AND (offered_at < :before OR EXISTS (
        SELECT 1 FROM archive_parts JOIN parts ON (parts.namespace, parts.digest) = (own.namespace, part)
        WHERE (archive_parts.namespace, archive) = (own.namespace, own.digest) AND key IS NULL))
ORDER BY random() LIMIT 100;

-- name: archive_is_unheld
SELECT digest AS value FROM archives WHERE (namespace, digest) = (:ownNamespace, :ownName) AND offered_at < :now - 3600000
    AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = :ownNamespace AND held = 'code/' || :ownName);
