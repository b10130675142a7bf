-- Who sent a job. For those that are here already, the audit log knows.
ALTER TABLE jobs ADD COLUMN submitter TEXT;
UPDATE jobs SET submitter = actor FROM audit WHERE action = 'job.submit' AND subject = id;
CREATE INDEX jobs_by_submitter ON jobs (submitter, state);

ALTER TABLE usage ADD COLUMN submitter TEXT;
ALTER TABLE usage ADD COLUMN cluster TEXT;
ALTER TABLE usage ADD COLUMN job_name TEXT;
UPDATE usage SET submitter = actor, job_name = substr(detail, instr(detail, '/') + 1)
FROM audit WHERE action = 'job.submit' AND subject = job_id;
UPDATE usage SET cluster = (
    SELECT cluster FROM attempts WHERE job_id = usage.job_id AND started_at <= usage.started_at ORDER BY number DESC LIMIT 1);
