-- The queries of store/companions.c and store/code.c. See queries.sql for the form.

-- name: all_companions
SELECT namespace, kind, name, facts, (
        SELECT cluster FROM copies WHERE kind = 'PersistentVolumeClaim' AND (namespace, kind, name) = (own.namespace, own.kind, own.name)
        ORDER BY rowid LIMIT 1) AS home
FROM companions AS own;

-- name: companions
SELECT namespace, kind, name, version, born, created_at, body FROM companions WHERE rowid IN (
    SELECT id FROM (
        SELECT rowid AS id, sum(facts ->> 'size') OVER (ORDER BY namespace, name) - (facts ->> 'size') AS before FROM companions
        WHERE namespace BETWEEN coalesce(:namespace, '') AND coalesce(:namespace, char(127)) AND kind = :kind
            AND (:name IS NULL OR name = :name) AND (namespace, name) > (:afterNamespace, :afterName)
            AND (:visible IS NULL OR namespace IN (SELECT value FROM json_each(:visible)))
        ORDER BY namespace, name LIMIT :limit
    ) WHERE before < :mostBytes)
ORDER BY namespace, name;

-- name: save_companion
UPDATE identity SET version = version + 1;
INSERT INTO companions SELECT :namespace, :kind, :name, :facts, :temporary, version, version, :now, :body FROM identity WHERE true
ON CONFLICT DO UPDATE SET facts = :facts, temporary = :temporary, body = :body, version = excluded.version;
SELECT namespace, kind, name, version, born, created_at FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :name);

-- name: remove_companion
DELETE FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :name);

-- name: unheld_companions
SELECT namespace, kind, name FROM companions AS own
WHERE temporary AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = own.namespace AND held = own.kind || '/' || own.name)
LIMIT 100;

-- name: use_copy
INSERT OR IGNORE INTO copies (cluster, namespace, kind, name) VALUES (:cluster, :namespace, :kind, :name);
DELETE FROM copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name) AND job IN (
    SELECT seq FROM copy_users CROSS JOIN jobs ON seq = job
    WHERE (copy_users.cluster, copy_users.namespace, copy_users.kind, copy_users.name) = (:cluster, :namespace, :kind, :name)
        AND finished_at IS NOT NULL AND NOT lingers);
INSERT OR REPLACE INTO copy_users SELECT :cluster, :namespace, :kind, :name, seq, :until FROM jobs WHERE id = :job;

-- name: copy
SELECT uid, copies.version, checked_at, companions.version AS wanted_version, body,
    EXISTS (SELECT 1 FROM present_copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)) AS used
FROM copies LEFT JOIN companions USING (namespace, kind, name) WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: save_copy
UPDATE copies SET uid = :uid, version = :version, checked_at = :now WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: remove_copy
DELETE FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- Those that no job uses, and those whose companions have changed. A claim stays for as long as its companion does.
-- name: stale_copies
SELECT cluster, namespace, kind, name FROM copies LEFT JOIN companions USING (namespace, kind, name)
WHERE cluster IN (SELECT value FROM json_each(:clusters)) AND iif(
    EXISTS (SELECT 1 FROM present_copy_users AS users
        WHERE (users.cluster, users.namespace, users.kind, users.name) = (copies.cluster, copies.namespace, copies.kind, copies.name)),
    copies.version != companions.version AND kind != 'PersistentVolumeClaim',
    kind != 'PersistentVolumeClaim' OR companions.version IS NULL)
ORDER BY random() LIMIT 100;

-- name: hold
DELETE FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :job);
INSERT OR IGNORE INTO holds SELECT seq, namespace, value FROM jobs, json_each(:holds) WHERE jobs.id = :job;

-- What the namespace's code would come to with these parts.
-- name: code_size
SELECT (SELECT coalesce(sum(size), 0) FROM parts WHERE namespace = :namespace) + coalesce(sum(value ->> 'size'), 0) AS seq
FROM json_each(:parts) WHERE NOT EXISTS (SELECT 1 FROM parts WHERE namespace = :namespace AND digest = value ->> 'digest');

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

-- name: unheld_archive
SELECT digest AS value FROM archives AS own
WHERE offered_at < :before AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = own.namespace AND held = 'code/' || own.digest) LIMIT 1;

-- name: purge_archives
DELETE FROM archives
WHERE offered_at < :before AND NOT EXISTS (SELECT 1 FROM holds WHERE namespace = archives.namespace AND held = 'code/' || archives.digest);
DELETE FROM parts WHERE NOT EXISTS (SELECT 1 FROM archive_parts WHERE namespace = parts.namespace AND part = parts.digest);
