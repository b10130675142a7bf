-- An event that is an incident has its details, as JSON. Only an operator's incident has a number.
ALTER TABLE events ADD COLUMN incident text;
ALTER TABLE events ADD COLUMN number bigint;
-- The job ran again then, after an incident of the gateway's own.
ALTER TABLE events ADD COLUMN recovered_at bigint;
CREATE INDEX incidents_by_job ON events (job, number) WHERE incident IS NOT NULL;

-- This is the kubelet's message, or the termination message, of a container that failed.
ALTER TABLE logs ADD COLUMN message text;
