-- In seconds: its deadline or its owner's estimate; 0 if it has neither.
ALTER TABLE jobs ADD COLUMN run_time INTEGER NOT NULL DEFAULT 0;
DROP INDEX jobs_unplaced;
-- All that a restart reads of a job that is in no cluster.
CREATE INDEX jobs_unplaced ON jobs (seq, id, created_at, state, goal, attempt, shape_hash, run_time)
WHERE finished_at IS NULL AND cluster IS NULL;

-- The jobs that a job waits for. How the other has ended is written here with that end, and so outlasts its record.
CREATE TABLE dependencies (
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    other_id TEXT NOT NULL,
    other_name TEXT NOT NULL,
    any_end INTEGER NOT NULL,
    ending TEXT, -- its final state, or Deleted
    PRIMARY KEY (job, other_id)
);
CREATE INDEX dependencies_open ON dependencies (other_id) WHERE ending IS NULL;
