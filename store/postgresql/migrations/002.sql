-- This has the same changes as store/sqlite/migrations/006.sql, which says what they are for.
CREATE TABLE editions (
    version bigint PRIMARY KEY,
    namespace word NOT NULL,
    kind word NOT NULL,
    name word NOT NULL,
    owner text,
    body text NOT NULL
);
CREATE INDEX editions_by_name ON editions (namespace, kind, name);

ALTER TABLE holds ADD COLUMN edition bigint NOT NULL DEFAULT 0, ADD COLUMN brought bigint NOT NULL DEFAULT 0;
DROP INDEX holds_by_held;
CREATE INDEX holds_by_held ON holds (namespace, held, edition);
ALTER TABLE copies ADD COLUMN edition bigint NOT NULL DEFAULT 0, ADD COLUMN source word;
UPDATE copies SET source = name;

CREATE VIEW live_holds AS
SELECT holds.*, jobs.name AS job_name, goal FROM holds JOIN jobs ON seq = job WHERE finished_at IS NULL OR lingers = 1;
CREATE VIEW wanted_copies AS
SELECT copies.*, coalesce(companions.version, editions.version) AS wanted_version, coalesce(companions.body, editions.body) AS body
FROM copies LEFT JOIN editions ON editions.version = edition
    LEFT JOIN companions ON edition = 0 AND (companions.namespace, companions.kind, companions.name) = (copies.namespace, copies.kind, source);

INSERT INTO holds (job, namespace, held)
SELECT seq, namespace, sites.kind || '/' || (found #>> '{}')
FROM jobs JOIN intents ON job = seq, (VALUES
        ('ConfigMap', 'configMap.name'), ('ConfigMap', 'configMapRef.name'), ('ConfigMap', 'configMapKeyRef.name'),
        ('PersistentVolumeClaim', 'claimName'), ('PersistentVolumeClaim', 'volumeClaimName'),
        ('ResourceClaimTemplate', 'resourceClaimTemplateName')) AS sites (kind, path),
    jsonb_path_query(normal::jsonb, ('$.spec.**.' || path)::jsonpath) AS found
WHERE namespace IN (SELECT namespace FROM companions WHERE kind != 'Secret') AND jsonb_typeof(found) = 'string'
ON CONFLICT DO NOTHING;

UPDATE companions SET facts = (facts::jsonb || jsonb_build_object('owner', (
    SELECT submitter FROM holds JOIN jobs ON seq = job
    WHERE holds.namespace = companions.namespace AND held = 'Secret/' || companions.name ORDER BY seq LIMIT 1)))::text
WHERE temporary = 1;
