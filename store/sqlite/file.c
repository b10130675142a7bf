/* This locks, opens, migrates and copies the store's file. */
#include "base/file.h"
#include "base/embed.h"
#include "store/sqlite/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

EMBED(migration_1, "store/sqlite/migrations/001.sql");
EMBED(migration_2, "store/sqlite/migrations/002.sql");
EMBED(migration_3, "store/sqlite/migrations/003.sql");
EMBED(migration_4, "store/sqlite/migrations/004.sql");
EMBED(migration_5, "store/sqlite/migrations/005.sql");
EMBED(migration_6, "store/sqlite/migrations/006.sql");
EMBED(migration_7, "store/sqlite/migrations/007.sql");

/* The schema version is how many of these a file has had. A released one is never edited. */
static const char *const migrations[] = {migration_1, migration_2, migration_3, migration_4,
                                         migration_5, migration_6, migration_7};

enum { APPLICATION_ID = 0x4d535452 /* "MSTR" */, BUSY_WAIT = 5000 };

#define DAMAGED "the store is damaged (%.200s); put a backup in its place with `muster restore`"

const char *const sqlite_files[] = {"muster.db", "muster.db-shm", "muster.db-wal"};

static char *path_in(const char *folder)
{
    return xasprintf("%s/%s", folder, sqlite_files[0]);
}

bool sqlite_check(sqlite3 *connection, int result, struct error *error)
{
    bool damaged = (result & 0xff) == SQLITE_CORRUPT || result == SQLITE_NOTADB;

    return result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE ||
           error_set(error, damaged ? DAMAGED : "%s", sqlite3_errmsg(connection));
}

bool sqlite_execute(sqlite3 *connection, const char *sql, struct error *error)
{
    return sqlite_check(connection, sqlite3_exec(connection, sql, NULL, NULL, NULL), error);
}

/* The kernel drops the lock when its holder dies, so a crash leaves nothing to clean up. */
int sqlite_lock_folder(const char *folder, struct error *error)
{
    if (!file_make_folder(folder, error))
        return -1;
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        return lock;
    if (errno == EWOULDBLOCK)
        error_set(error, "another gateway is using %s; stop it, or give this one a folder of its own",
                  folder);
    else
        error_set(error, "cannot open %s: %s", folder, strerror(errno));
    if (lock >= 0)
        close(lock);
    return -1;
}

int sqlite_lock(const char *folder, struct error *error)
{
    autofree char *path = path_in(folder);
    int lock = sqlite_lock_folder(folder, error);
    /* The file will hold credentials. SQLite gives its other files this one's mode. */
    int made = lock >= 0 ? open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600) : -1;

    if (made >= 0)
        close(made);
    return lock;
}

static bool read_number(sqlite3 *connection, const char *sql, int *number, struct error *error)
{
    sqlite3_stmt *statement = NULL;
    bool read = sqlite_check(connection, sqlite3_prepare_v2(connection, sql, -1, &statement, NULL), error) &&
                sqlite_check(connection, sqlite3_step(statement), error);

    *number = read ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_finalize(statement);
    return read;
}

/* Reading every page of a larger store would hold up a restart. Its damage shows where it is met. */
static bool is_sound(sqlite3 *connection, struct error *error)
{
    enum { MOST_PAGES_CHECKED = 1 << 16 };
    int pages, sound = 1;

    return read_number(connection, "PRAGMA page_count", &pages, error) &&
           (pages > MOST_PAGES_CHECKED ||
            read_number(connection, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound, error)) &&
           (sound || error_set(error, DAMAGED, "it fails SQLite's check"));
}

static bool migrate(sqlite3 *connection, struct error *error)
{
    int version, application, tables, latest = (int)ARRAY_LEN(migrations);

    if (!read_number(connection, "PRAGMA user_version", &version, error) ||
        !read_number(connection, "PRAGMA application_id", &application, error) ||
        !read_number(connection, "SELECT count(*) FROM sqlite_schema", &tables, error))
        return false;
    if (tables && application != APPLICATION_ID)
        return error_set(error, "it is not a Muster store");
    if (version > latest)
        return error_set(error,
                         "it has schema version %d, and this build knows only up to %d; run the newer Muster",
                         version, latest);
    bool ok = is_sound(connection, error) && sqlite_execute(connection, DATABASE_WRITER_SETTINGS, error) &&
              sqlite_execute(connection, "BEGIN IMMEDIATE", error);
    for (; ok && version < latest; version++)
        ok = sqlite_execute(connection, migrations[version], error) &&
             sqlite_execute(
                 connection,
                 FORMAT("PRAGMA user_version = %d; PRAGMA application_id = %d", version + 1, APPLICATION_ID),
                 error);
    return ok && sqlite_execute(connection, "COMMIT", error);
}

static bool open_file(const char *path, int flags, sqlite3 **connection, struct error *error)
{
    int result = sqlite3_open_v2(path, connection, SQLITE_OPEN_NOMUTEX | flags, NULL);

    return sqlite_check(*connection, result, error) &&
           sqlite_check(*connection, sqlite3_busy_timeout(*connection, BUSY_WAIT), error);
}

sqlite3 *sqlite_connect(const char *folder, bool writer, struct error *error)
{
    autofree char *path = path_in(folder);
    sqlite3 *connection = NULL;

    /* SQLite's statistics cost every allocation a lock. Turning them off works only before the first
     * connection. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    if (open_file(path, writer ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, &connection, error) &&
        (!writer || migrate(connection, error)))
        return connection;
    error_wrap(error, "cannot open %s", path);
    sqlite3_close(connection);
    return NULL;
}

bool sqlite_copy(const char *folder, const char *target, struct error *error)
{
    /* Versions that came after the backup must never be given out again, nor watched from. */
    const char *mark =
        FORMAT("UPDATE identity SET restored = restored | %d, version = version + 1000000000000, "
               "forgotten = version + 1000000000000",
               RESTORE_CLUSTERS_UNHEARD | RESTORE_BLOBS_FOLLOW);
    autofree char *path = path_in(folder);
    char *vacuum = mem_check(sqlite3_mprintf("VACUUM INTO %Q", target));
    sqlite3 *source = NULL, *copy = NULL;
    bool ok = open_file(path, SQLITE_OPEN_READONLY, &source, error) &&
              sqlite_execute(source, vacuum, error) &&
              open_file(target, SQLITE_OPEN_READWRITE, &copy, error) && sqlite_execute(copy, mark, error);

    sqlite3_free(vacuum);
    sqlite3_close(source);
    sqlite3_close(copy);
    return ok || error_wrap(error, "cannot copy %s", path);
}

bool sqlite_verify(const char *folder, struct error *error)
{
    sqlite3 *connection = sqlite_connect(folder, false, error);
    int sound = 0;
    bool ok = connection &&
              read_number(connection, "SELECT integrity_check = 'ok' FROM pragma_integrity_check(1)", &sound,
                          error) &&
              (sound || error_set(error, DAMAGED, "it fails SQLite's check"));

    sqlite3_close(connection);
    return ok;
}
