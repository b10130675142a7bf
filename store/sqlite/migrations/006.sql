-- An edition is what a companion held before it was replaced or deleted, kept for the jobs that were sent with that.
CREATE TABLE editions (
    version INTEGER PRIMARY KEY, -- This was the companion's version, and names the edition.
    namespace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    owner TEXT,
    body TEXT NOT NULL
);
CREATE INDEX editions_by_name ON editions (namespace, kind, name);

-- A hold or a copy whose edition is 0 follows its companion.
ALTER TABLE holds ADD COLUMN edition INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holds ADD COLUMN brought INTEGER NOT NULL DEFAULT 0;
DROP INDEX holds_by_held;
CREATE INDEX holds_by_held ON holds (namespace, held, edition);
ALTER TABLE copies ADD COLUMN edition INTEGER NOT NULL DEFAULT 0;
-- This is its companion's name. The copy has another while that one is in use for another edition.
ALTER TABLE copies ADD COLUMN source TEXT;
UPDATE copies SET source = name;
CREATE INDEX copy_users_by_name ON copy_users (namespace, kind, name);

CREATE VIEW live_holds AS
SELECT holds.*, jobs.name AS job_name, goal, submitter FROM holds CROSS JOIN jobs ON seq = job WHERE finished_at IS NULL OR lingers = 1;
-- A copy is outlived if it cannot be updated in place, and was made for an earlier companion of its name.
CREATE VIEW wanted_copies AS
SELECT copies.*, coalesce(companions.version, editions.version) AS wanted_version, coalesce(companions.body, editions.body) AS body,
    copies.kind IN ('PersistentVolumeClaim', 'ComputeDomain') AND EXISTS (
        SELECT 1 FROM companions AS own
        WHERE (own.namespace, own.kind, own.name) = (copies.namespace, copies.kind, copies.name) AND own.born > copies.version) AS is_outlived
FROM copies LEFT JOIN editions ON editions.version = edition
    LEFT JOIN companions ON edition = 0 AND (companions.namespace, companions.kind, companions.name) = (copies.namespace, copies.kind, source);

-- A definition is read from its body.
UPDATE companions SET facts = json_remove(facts, '$.definition') WHERE facts -> 'definition' IS NOT NULL;

-- Jobs now also hold the ConfigMaps, claims and claim templates that their pods name.
INSERT OR IGNORE INTO holds (job, namespace, held)
SELECT seq, namespace, CASE
    WHEN key IN ('claimName', 'volumeClaimName') THEN 'PersistentVolumeClaim/'
    WHEN key = 'name' THEN 'ConfigMap/' ELSE 'ResourceClaimTemplate/' END || atom
FROM jobs CROSS JOIN intents ON job = seq CROSS JOIN json_tree(normal, '$.spec')
WHERE namespace IN (SELECT namespace FROM companions WHERE kind != 'Secret') AND type = 'text'
    AND (key IN ('claimName', 'volumeClaimName', 'resourceClaimTemplateName')
        OR (key = 'name' AND (path GLOB '*.configMap' OR path GLOB '*.configMapRef' OR path GLOB '*.configMapKeyRef')));

-- A temporary Secret belongs to whoever sent its first job.
UPDATE companions SET facts = json_set(facts, '$.owner', (
    SELECT submitter FROM holds CROSS JOIN jobs ON seq = job
    WHERE holds.namespace = companions.namespace AND held = 'Secret/' || companions.name ORDER BY seq LIMIT 1))
WHERE temporary;

-- A slice is a part of a GPU, so usage is kept in thousandths, with how many of those have no price.
ALTER TABLE usage RENAME COLUMN gpus TO milli_gpus;
ALTER TABLE usage ADD COLUMN unpriced INTEGER NOT NULL DEFAULT 0;

-- A record names its queue and those that were above it at the time, with a space around each name.
CREATE VIEW lineages AS SELECT name AS queue, (
    WITH RECURSIVE above (name) AS (
        SELECT own.name UNION SELECT settings ->> 'parent' FROM queues JOIN above USING (name))
    SELECT ' ' || group_concat(name, ' ') || ' ' FROM above) AS lineage
FROM queues AS own;
ALTER TABLE usage ADD COLUMN lineage TEXT;
-- These are the pods that have neither a GPU nor a price, in thousandths.
ALTER TABLE usage ADD COLUMN unpriced_pods INTEGER NOT NULL DEFAULT 0;

UPDATE usage SET milli_gpus = milli_gpus * 1000, unpriced = iif(cost = 0, milli_gpus * 1000, 0),
    lineage = (SELECT lineage FROM lineages WHERE queue = usage.queue);

-- The container may have written more than the log has.
ALTER TABLE logs ADD COLUMN open_ended INTEGER NOT NULL DEFAULT 0;
-- The blob store has refused this many lines at the log's end. The other two are last_at and ties before those.
ALTER TABLE logs ADD COLUMN unkept INTEGER NOT NULL DEFAULT 0;
ALTER TABLE logs ADD COLUMN kept_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE logs ADD COLUMN kept_ties INTEGER NOT NULL DEFAULT 0;

-- Each namespace pays for its own logs. The triggers alone fill log_space, so a copy of the store leaves it out.
ALTER TABLE log_chunks ADD COLUMN namespace TEXT;
UPDATE log_chunks SET namespace = (SELECT jobs.namespace FROM logs CROSS JOIN jobs ON seq = job WHERE logs.id = log);
DROP INDEX log_chunks_in_middle;
CREATE INDEX log_chunks_to_trim ON log_chunks (namespace, middle DESC, id);
CREATE TABLE log_space (namespace TEXT PRIMARY KEY, bytes INTEGER NOT NULL);
INSERT INTO log_space SELECT namespace, sum(size) FROM log_chunks GROUP BY namespace;
CREATE TRIGGER log_space_taken AFTER INSERT ON log_chunks BEGIN
    INSERT INTO log_space VALUES (new.namespace, new.size) ON CONFLICT DO UPDATE SET bytes = bytes + new.size;
END;
CREATE TRIGGER log_space_freed AFTER DELETE ON log_chunks BEGIN
    UPDATE log_space SET bytes = bytes - old.size WHERE namespace = old.namespace;
    DELETE FROM log_space WHERE namespace = old.namespace AND bytes = 0;
END;

-- This is the folder or the prefix in which a gateway last found the blobs' mark.
ALTER TABLE identity ADD COLUMN blob_place TEXT;
