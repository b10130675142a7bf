-- A reason of the gateway's own is data: a cause, and its facts as JSON (see api/job/reason.h). `message` then is empty.
-- With no cause, `reason` and `message` are shown as they are.
ALTER TABLE jobs ADD COLUMN cause TEXT;
ALTER TABLE jobs ADD COLUMN facts TEXT;
ALTER TABLE events ADD COLUMN cause TEXT;
ALTER TABLE events ADD COLUMN facts TEXT;

-- Version 1 named the job that another was displaced for only in a message, which not every caller may read whole:
-- "stopped for job NAMESPACE/NAME (ID), WHY" or "shrunk to N pods for job NAMESPACE/NAME (ID), WHY".
CREATE TEMPORARY TABLE displacements AS
WITH messages AS (
    SELECT message FROM events WHERE reason IN ('Preempted', 'Shrunk')
    UNION SELECT message FROM jobs WHERE reason IN ('Preempted', 'Shrunk')
), parts AS (
    SELECT message, substr(message, instr(message, ' for job ') + 9) AS who, substr(message, instr(message, ', ') + 2) AS why
    FROM messages WHERE message GLOB 'stopped for job *, *' OR message GLOB 'shrunk to * for job *, *'
)
SELECT message, json_patch(
    iif(who GLOB '*/* (*), *', json_object(
        'otherNamespace', substr(who, 1, instr(who, '/') - 1),
        'otherName', substr(who, instr(who, '/') + 1, instr(who, ' (') - instr(who, '/') - 1),
        'otherId', substr(who, instr(who, '(') + 1, instr(who, ')') - instr(who, '(') - 1)), '{}'),
    json_object(
        'to', iif(message GLOB 'shrunk *', CAST(substr(message, 11) AS INTEGER), NULL),
        'otherQueue', iif(why GLOB 'to restore the guarantee of queue *', substr(why, 35), NULL))) AS facts
FROM parts;
UPDATE jobs SET cause = lower(reason), facts = displacements.facts, message = ''
FROM displacements WHERE reason IN ('Preempted', 'Shrunk') AND jobs.message = displacements.message;
UPDATE events SET cause = lower(reason), facts = displacements.facts, message = ''
FROM displacements WHERE reason IN ('Preempted', 'Shrunk') AND events.message = displacements.message;
DROP TABLE displacements;

-- `jobs.revision` is no longer read or written. Dropping it would rewrite every row.
ALTER TABLE graves RENAME TO tombstones;
ALTER TABLE attempts RENAME COLUMN holding TO allocation;

-- Set in a finished job while pods of it hold room. Its last attempt then has no outcome yet.
ALTER TABLE jobs ADD COLUMN lingers INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_lingering ON jobs (seq) WHERE lingers;

-- A job that has run with a claim stays with the cluster that it last ran on, which its shape names as `home`.
WITH homes AS (
    SELECT job_id, attempts.cluster AS home, max(number)
    FROM jobs JOIN attempts ON job_id = id
    WHERE finished_at IS NULL AND uid IS NOT NULL AND outcome IS NOT NULL AND EXISTS (
            SELECT 1 FROM events WHERE job = jobs.seq AND events.attempt = number AND events.state = 'Running')
        AND (shape -> '$.objects.persistentvolumeclaims' IS NOT NULL OR shape -> '$.needs.PersistentVolumeClaim' != '{}')
    GROUP BY job_id
)
UPDATE jobs SET shape = json_set(shape, '$.home', json_object('cluster', home)), shape_hash = lower(hex(randomblob(16)))
FROM homes WHERE job_id = id;
