-- These are the queries that only PostgreSQL has. The tables `leader` and `shared` are outside the migrations, since a gateway needs them before it leads.
-- The lead is the advisory lock 1297306706 ("MSTR"), which ends with its holder's session.

-- name: set_up
BEGIN;
SELECT pg_advisory_xact_lock(1297306707);
CREATE TABLE IF NOT EXISTS leader (epoch bigint NOT NULL, commits bigint NOT NULL, generation bigint NOT NULL, schema bigint NOT NULL);
INSERT INTO leader SELECT 0, 0, 0, 0 WHERE NOT EXISTS (SELECT FROM leader);
CREATE TABLE IF NOT EXISTS shared (name text PRIMARY KEY, value text NOT NULL);
COMMIT;

-- Plans are made once, often while the tables are empty, so they are told to take the indexes.
-- name: configure
SELECT set_config('jit', 'off', false), set_config('plan_cache_mode', 'force_generic_plan', false),
    set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false),
    set_config('enable_hashjoin', 'off', false), set_config('enable_mergejoin', 'off', false),
    set_config('max_parallel_workers_per_gather', '0', false);
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';

-- name: column_types
SELECT attname, atttypid::bigint FROM pg_attribute WHERE attrelid = :table::regclass;

-- name: share
INSERT INTO shared VALUES (:name, :value) ON CONFLICT DO NOTHING;
SELECT value FROM shared WHERE name = :name;

-- A gateway that finds no leader starts as one on its own would, even if its blobs are away.
-- name: blob_mark
SELECT value FROM shared WHERE name = 'blobs' AND EXISTS (
    SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 1297306706 AND objsubid = 1 AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));

-- name: some_cluster
SELECT name AS value FROM clusters LIMIT 1;

-- name: is_backup
SELECT gateway AS value FROM identity WHERE restored != 0;

-- name: is_set_up
SELECT 1 AS value WHERE to_regclass('leader') IS NOT NULL;

-- name: leader
SELECT epoch, commits, generation, schema FROM leader;

-- The server ends a session that is silent for too long, which is how a leader that hangs loses the lead.
-- name: watch
SELECT set_config('idle_session_timeout', @timeout::text, false), set_config('idle_in_transaction_session_timeout', @timeout::text, false),
    set_config('tcp_user_timeout', @timeout::text, false);

-- name: lock
SELECT pg_try_advisory_lock(1297306706) AS locked;

-- name: unseat
SELECT pg_terminate_backend(pid, 1000) FROM pg_locks
WHERE locktype = 'advisory' AND objid = 1297306706 AND objsubid = 1 AND granted AND pid = @pid
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- The table shows a new leader's generation only once it has migrated the store. This shared lock shows it meanwhile.
-- name: show_generation
SELECT pg_advisory_lock_shared(1297306706, @generation::int);

-- name: unseat_older
SELECT pg_terminate_backend(pid, 1000) FROM pg_locks
WHERE locktype = 'advisory' AND granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
GROUP BY pid HAVING bool_or(objid = 1297306706 AND objsubid = 1)
    AND NOT bool_or(classid = 1297306706 AND objsubid = 2 AND objid::bigint >= @generation);

-- An epoch is also a time, so that it rises even from a backup or a copy.
-- name: begin_epoch
UPDATE leader SET epoch = greatest(epoch + 1, @now), generation = @generation, schema = @schema;

-- name: count_commit
UPDATE leader SET commits = commits + 1 WHERE epoch = @epoch;
