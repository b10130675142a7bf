-- These are the queries of store/backup.c. A backup is an SQLite file whichever store it is of, so PostgreSQL has none like them.

-- name: names_blobs
SELECT EXISTS (SELECT 1 FROM log_chunks) OR EXISTS (SELECT 1 FROM parts WHERE key IS NOT NULL);

-- The admin's token may have been replaced since the backup, so the one in the gateway's folder counts.
-- name: mark_restored
SELECT restored FROM identity;
UPDATE identity SET restored = @marks, version = version + 1000000000000, forgotten = version + 1000000000000;
DELETE FROM tokens WHERE name = 'admin' AND :hash IS NULL;
UPDATE tokens SET hash = :hash WHERE name = 'admin';

-- name: blob_place
SELECT blob_place FROM identity;
