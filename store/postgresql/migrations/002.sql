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
CREATE INDEX copy_users_by_name ON copy_users (namespace, kind, name);

CREATE VIEW live_holds AS
SELECT holds.*, jobs.name AS job_name, goal, submitter FROM holds JOIN jobs ON seq = job WHERE finished_at IS NULL OR lingers = 1;
CREATE VIEW wanted_copies AS
SELECT copies.*, coalesce(companions.version, editions.version) AS wanted_version, coalesce(companions.body, editions.body) AS body,
    copies.kind IN ('PersistentVolumeClaim', 'ComputeDomain') AND EXISTS (
        SELECT 1 FROM companions AS own
        WHERE (own.namespace, own.kind, own.name) = (copies.namespace, copies.kind, copies.name) AND own.born > copies.version) AS is_outlived
FROM copies LEFT JOIN editions ON editions.version = edition
    LEFT JOIN companions ON edition = 0 AND (companions.namespace, companions.kind, companions.name) = (copies.namespace, copies.kind, source);

UPDATE companions SET facts = (facts::jsonb - 'definition')::text WHERE facts::json -> 'definition' IS NOT NULL;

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

ALTER TABLE usage RENAME COLUMN gpus TO milli_gpus;
ALTER TABLE usage ADD COLUMN unpriced bigint NOT NULL DEFAULT 0;

CREATE VIEW lineages AS SELECT name AS queue, (
    WITH RECURSIVE above (name) AS (
        SELECT own.name UNION SELECT (settings::json ->> 'parent')::word FROM queues JOIN above USING (name))
    SELECT ' ' || string_agg(name, ' ') || ' ' FROM above) AS lineage
FROM queues AS own;
ALTER TABLE usage ADD COLUMN lineage word, ADD COLUMN unpriced_pods bigint NOT NULL DEFAULT 0;

UPDATE usage SET milli_gpus = milli_gpus * 1000, unpriced = CASE WHEN cost = 0 THEN milli_gpus * 1000 ELSE 0 END,
    lineage = (SELECT lineage FROM lineages WHERE queue = usage.queue);

ALTER TABLE logs ADD COLUMN open_ended bigint NOT NULL DEFAULT 0, ADD COLUMN unkept bigint NOT NULL DEFAULT 0,
    ADD COLUMN kept_at bigint NOT NULL DEFAULT 0, ADD COLUMN kept_ties bigint NOT NULL DEFAULT 0;

ALTER TABLE log_chunks ADD COLUMN namespace word;
UPDATE log_chunks SET namespace = (SELECT jobs.namespace FROM logs JOIN jobs ON seq = job WHERE logs.id = log);
DROP INDEX log_chunks_in_middle;
CREATE INDEX log_chunks_to_trim ON log_chunks (namespace, middle DESC, id);
CREATE TABLE log_space (namespace word PRIMARY KEY, bytes bigint NOT NULL);
INSERT INTO log_space SELECT namespace, sum(size) FROM log_chunks GROUP BY namespace;
CREATE OR REPLACE FUNCTION count_log_bytes() RETURNS trigger LANGUAGE plpgsql AS
'BEGIN
    UPDATE identity SET log_bytes = log_bytes + coalesce(new.size, -old.size);
    INSERT INTO log_space VALUES (coalesce(new.namespace, old.namespace), coalesce(new.size, -old.size))
    ON CONFLICT (namespace) DO UPDATE SET bytes = log_space.bytes + excluded.bytes;
    DELETE FROM log_space WHERE namespace = old.namespace AND bytes = 0;
    RETURN NULL;
END';

ALTER TABLE identity ADD COLUMN blob_place text;
