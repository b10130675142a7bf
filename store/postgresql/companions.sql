-- The queries of store/sqlite/companions.sql.

-- name: all_companions
SELECT namespace, kind, name, facts, CASE kind WHEN 'PersistentVolumeClaim' THEN (
        SELECT cluster FROM copies WHERE (namespace, kind, name) = (own.namespace, own.kind, own.name)
        ORDER BY checked_at LIMIT 1) END AS home
FROM companions AS own;

-- name: companions
SELECT namespace, kind, name, version, born, created_at, body FROM (
    SELECT *, sum(size) OVER (ORDER BY namespace, name) - size AS before FROM (
        SELECT *, (facts::json ->> 'size')::bigint AS size FROM companions
        WHERE namespace BETWEEN coalesce(:namespace, '') AND coalesce(:namespace, chr(127)) AND kind = :kind
            AND (:name IS NULL OR name = :name) AND (namespace, name) > (:afterNamespace, :afterName)
            AND (:visible IS NULL OR namespace IN (SELECT json_array_elements_text(:visible::json)))
        ORDER BY namespace, name LIMIT :limit
    ) AS page
) AS summed WHERE before < :mostBytes ORDER BY namespace, name;

-- name: save_companion
UPDATE identity SET version = version + 1;
INSERT INTO companions SELECT :namespace, :kind, :name, :facts, :temporary, version, version, :now, :body FROM identity
ON CONFLICT (namespace, kind, name) DO UPDATE SET facts = :facts, temporary = :temporary, body = :body, version = excluded.version
RETURNING namespace, kind, name, version, born, created_at;

-- name: remove_companion
DELETE FROM companions WHERE (namespace, kind, name) = (:namespace, :kind, :name);

-- name: unheld_companions
SELECT namespace, kind, name FROM companions AS own
WHERE temporary = 1 AND NOT EXISTS (SELECT FROM holds WHERE namespace = own.namespace AND held = own.kind || '/' || own.name)
LIMIT 100;

-- name: use_copy
INSERT INTO copies (cluster, namespace, kind, name) VALUES (:cluster, :namespace, :kind, :name) ON CONFLICT DO NOTHING;
DELETE FROM copy_users WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)
    AND (SELECT finished_at IS NOT NULL AND lingers = 0 FROM jobs WHERE seq = job);
INSERT INTO copy_users SELECT :cluster, :namespace, :kind, :name, seq, :until FROM jobs WHERE id = :job
ON CONFLICT (cluster, namespace, kind, name, job) DO UPDATE SET until = :until;

-- name: copy
SELECT uid, copies.version, checked_at, companions.version AS wanted_version, body,
    EXISTS (SELECT FROM present_copy_users(:now) WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name)) AS used
FROM copies LEFT JOIN companions USING (namespace, kind, name) WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: save_copy
UPDATE copies SET uid = :uid, version = :version, checked_at = :now WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: remove_copy
DELETE FROM copies WHERE (cluster, namespace, kind, name) = (:cluster, :namespace, :kind, :name);

-- name: stale_copies
SELECT cluster, namespace, kind, name FROM copies LEFT JOIN companions USING (namespace, kind, name)
WHERE cluster = ANY (ARRAY(SELECT json_array_elements_text(:clusters::json))) AND CASE
    WHEN EXISTS (SELECT FROM present_copy_users(:now) AS users
        WHERE (users.cluster, users.namespace, users.kind, users.name) = (copies.cluster, copies.namespace, copies.kind, copies.name))
    THEN copies.version != companions.version AND kind != 'PersistentVolumeClaim'
    ELSE kind != 'PersistentVolumeClaim' OR companions.version IS NULL END
ORDER BY random() LIMIT 100;

-- name: hold
DELETE FROM holds WHERE job = (SELECT seq FROM jobs WHERE id = :job);
INSERT INTO holds SELECT seq, namespace, held FROM jobs, json_array_elements_text(:holds::json) AS held WHERE id = :job
ON CONFLICT DO NOTHING;

-- name: code_size
SELECT ((SELECT coalesce(sum(size), 0) FROM parts WHERE namespace = :namespace) + coalesce(sum((value ->> 'size')::bigint), 0))::bigint AS seq
FROM json_array_elements(:parts::json) WHERE NOT EXISTS (SELECT FROM parts WHERE namespace = :namespace AND digest = value ->> 'digest');

-- name: offer_archive
INSERT INTO archives VALUES (:namespace, :archive, :now) ON CONFLICT (namespace, digest) DO UPDATE SET offered_at = :now;
INSERT INTO archive_parts SELECT :namespace, :archive, ordinality - 1, value ->> 'digest' FROM json_array_elements(:parts::json) WITH ORDINALITY
ON CONFLICT DO NOTHING;
INSERT INTO parts SELECT :namespace, value ->> 'digest', max((value ->> 'size')::bigint) FROM json_array_elements(:parts::json) GROUP BY 2
ON CONFLICT (namespace, digest) DO UPDATE SET size = excluded.size WHERE parts.key IS NULL;

-- name: archive
SELECT digest, size, key FROM archive_parts JOIN parts ON (parts.namespace, digest) = (:namespace, part)
WHERE archive_parts.namespace = :namespace AND archive = :archive ORDER BY position;

-- name: archive_is_whole
SELECT 'yes' AS value FROM archives WHERE namespace = :namespace AND digest = :archive AND NOT EXISTS (
    SELECT FROM archive_parts JOIN parts ON (parts.namespace, parts.digest) = (:namespace, part)
    WHERE archive_parts.namespace = :namespace AND archive = :archive AND key IS NULL);

-- name: part
SELECT digest, size, key FROM parts WHERE namespace = :namespace AND digest = :digest;

-- name: save_part
UPDATE parts SET key = :blob WHERE namespace = :namespace AND digest = :digest AND key IS NULL;
INSERT INTO garbage SELECT :blob WHERE NOT EXISTS (SELECT FROM parts WHERE namespace = :namespace AND digest = :digest AND key = :blob)
ON CONFLICT DO NOTHING;

-- name: lose_part
UPDATE parts SET key = NULL WHERE namespace = :namespace AND digest = :digest AND key = :blob;

-- name: unheld_archive
SELECT digest AS value FROM archives AS own
WHERE offered_at < :before AND NOT EXISTS (SELECT FROM holds WHERE namespace = own.namespace AND held = 'code/' || own.digest) LIMIT 1;

-- name: purge_archives
DELETE FROM archives
WHERE offered_at < :before AND NOT EXISTS (SELECT FROM holds WHERE namespace = archives.namespace AND held = 'code/' || archives.digest);
DELETE FROM parts WHERE NOT EXISTS (SELECT FROM archive_parts WHERE namespace = parts.namespace AND part = parts.digest);
