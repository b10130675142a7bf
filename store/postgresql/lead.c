/* This takes and keeps the lead. Every write checks the epoch and counts itself in the same row. So a leader
 * that has lost its connection can tell, once it has the lock again, whether another has led meanwhile, and
 * whether the store has just the commits that it knows of. If not, its memory is wrong, and it is deposed. */
#include "base/clock.h"
#include "base/embed.h"
#include "store/engine/call.h"
#include "store/postgresql/database.h"

#include <unistd.h>

EMBED(postgresql_migration_1, "store/postgresql/migrations/001.sql");
EMBED(postgresql_migration_2, "store/postgresql/migrations/002.sql");
EMBED(postgresql_migration_3, "store/postgresql/migrations/003.sql");

/* The schema version is how many of these a database has had. A released one is never edited. */
static const char *const migrations[] = {postgresql_migration_1, postgresql_migration_2,
                                         postgresql_migration_3};

/* A commit that got no answer is asked about for this long, before its callers are told that it failed. */
#define DOUBT (5 * SECOND)
/* Once the server answers again, the last leader has this long to come back. The server's own start is no
 * guide, since it may recover from a crash for minutes. */
#define GRACE (3 * SECOND)
#define NUMBER(name, number)                     \
    {                                            \
        name, VALUE_INTEGER, .integer = (number) \
    }
#define VALUES(...)                                                                                 \
    (struct values)                                                                                 \
    {                                                                                               \
        (struct value[]){__VA_ARGS__}, sizeof((struct value[]){__VA_ARGS__}) / sizeof(struct value) \
    }

struct leader {
    int64_t epoch, commits, generation, schema;
    bool locked;
};

#define LEADER(member) FIELD(struct leader, member)
LAYOUT(leader_layout, struct leader, LEADER(epoch), LEADER(commits), LEADER(generation), LEADER(schema),
       LEADER(locked));

static void fill(void *leader, struct values columns)
{
    layout_fill(&leader_layout, NULL, leader, columns);
}

static bool run(struct database *database, const char *query, struct values parameters, struct error *error)
{
    return postgresql_query(database, query, parameters, NULL, NULL, error);
}

static bool read_leader(struct database *database, struct leader *leader, struct error *error)
{
    return postgresql_query(database, "leader", (struct values){0}, fill, leader, error) &&
           (leader->schema <= (int64_t)ARRAY_LEN(migrations) ||
            error_set(
                error,
                "the store has schema version %d, and this build knows only up to %d; run the newer Muster",
                (int)leader->schema, (int)ARRAY_LEN(migrations)));
}

bool postgresql_check_schema(struct database *database, struct error *error)
{
    return read_leader(database, &(struct leader){0}, error);
}

static void note_row(void *found, struct values columns)
{
    *(bool *)found = true;
}

bool postgresql_is_current(struct database *database, struct error *error)
{
    struct leader leader = {0};
    bool is_set_up = false;

    if (!postgresql_query(database, "is_set_up", (struct values){0}, note_row, &is_set_up, error) ||
        (is_set_up && !read_leader(database, &leader, error)))
        return false;
    if (!leader.schema)
        return error_set(error, "no gateway has used this database; give the gateway's own --store");
    return leader.schema == (int64_t)ARRAY_LEN(migrations) ||
           error_set(error, "the store is of an earlier version; use its gateway's program, or pg_dump");
}

/* The row is read after the lock is tried, since whoever had the lock has then ended, and so has its last
 * commit. */
static bool try_lock(struct database *database, struct leader *leader, struct error *error)
{
    return run(database, "watch", VALUES(NUMBER("timeout", database->lead.timeout)), error) &&
           postgresql_query(database, "lock", (struct values){0}, fill, leader, error) &&
           read_leader(database, leader, error);
}

static bool begin_epoch(struct database *database, struct leader *leader, struct bid bid, struct error *error)
{
    int64_t patience = database->patience;
    bool ok = postgresql_execute(database, "BEGIN", error);

    database->patience = -1;
    for (size_t i = (size_t)leader->schema; ok && i < ARRAY_LEN(migrations); i++)
        ok = postgresql_execute(database, migrations[i], error);
    database->patience = patience;
    return ok &&
           run(database, "begin_epoch",
               VALUES(NUMBER("now", clock_now()), NUMBER("generation", bid.generation),
                      NUMBER("schema", ARRAY_LEN(migrations))),
               error) &&
           read_leader(database, leader, error) && postgresql_prepare_all(database, error) &&
           postgresql_execute(database, "COMMIT", error);
}

int64_t postgresql_seek_lead(struct database *database, struct bid bid, struct error *error)
{
    struct leader leader = {0};

    database->lead.timeout = bid.timeout;
    if (!postgresql_connect(database, error) || !read_leader(database, &leader, error))
        return 0;
    if (leader.epoch && database->away_at && clock_steady() < database->away_at + GRACE)
        return error_set(error, "PostgreSQL answers again, and the last leader may come back");
    struct values generation = VALUES(NUMBER("generation", bid.generation));
    bool ok = (bid.generation <= leader.generation || (run(database, "show_generation", generation, error) &&
                                                       run(database, "unseat_older", generation, error))) &&
              try_lock(database, &leader, error);
    if (ok && !leader.locked)
        return error_set(error, "another gateway leads");
    if (!ok || !begin_epoch(database, &leader, bid, error)) {
        postgresql_disconnect(database);
        return 0;
    }
    database->lead.commits = leader.commits;
    database->lead.pid = PQbackendPID(database->connection);
    return database->lead.epoch = leader.epoch;
}

/* With `in_doubt`, one more commit may have landed, and is then counted. */
static bool regain(struct database *database, bool in_doubt, struct error *error)
{
    struct leader leader = {0};
    bool asked = !database->lead.deposed && postgresql_connect(database, error) &&
                 run(database, "unseat", VALUES(NUMBER("pid", database->lead.pid)), error) &&
                 try_lock(database, &leader, error);
    bool is_known = leader.commits == database->lead.commits ||
                    (in_doubt && leader.commits == database->lead.commits + 1);

    database->lead.deposed |=
        (leader.epoch && leader.epoch != database->lead.epoch) || (asked && leader.locked && !is_known);
    if (asked && leader.locked && !database->lead.deposed) {
        database->lead.commits = leader.commits;
        database->lead.pid = PQbackendPID(database->connection);
        return true;
    }
    postgresql_disconnect(database);
    return (asked || database->lead.deposed) && error_set(error, "this gateway does not lead");
}

static bool try_to_begin(struct database *database, bool writes, struct error *error)
{
    if (!database->connection &&
        !(database->lead.epoch ? regain(database, false, error) : postgresql_connect(database, error)))
        return false;
    return postgresql_execute(database,
                              writes ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                                     : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                              error);
}

bool postgresql_begin(struct database *database, bool writes, struct error *error)
{
    int64_t changes = database->changes;
    /* Only using a connection shows that it has ended. */
    bool was_connected = database->connection,
         begun = try_to_begin(database, writes, error) ||
                 (was_connected && !database->connection && try_to_begin(database, writes, error));

    database->lead.writing = writes;
    if (!begun || !writes)
        return begun;
    if (!run(database, "count_commit", VALUES(NUMBER("epoch", database->lead.epoch)), error))
        return false;
    database->lead.deposed |= database->changes == changes;
    return !database->lead.deposed || error_set(error, "this gateway does not lead");
}

bool postgresql_commit(struct database *database, struct error *error)
{
    int64_t before = database->lead.commits, until = clock_steady() + DOUBT;
    struct error unused;

    if (postgresql_execute(database, "COMMIT", error)) {
        database->lead.commits += database->lead.writing;
        return true;
    }
    while (database->lead.writing && !database->connection && !regain(database, true, &unused) &&
           !database->lead.deposed && clock_steady() < until)
        usleep(50000);
    return database->lead.commits > before;
}
