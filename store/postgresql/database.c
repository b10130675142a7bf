/* This puts the PostgreSQL back end together. */
#include "store/postgresql/database.h"

#include "base/clock.h"
#include "base/text.h"

#define PATIENCE (30 * SECOND)

static void close_database(struct database *database)
{
    postgresql_disconnect(database);
    postgresql_free_queries(database);
    free(database->url);
    free(database);
}

static struct database *open_database(const char *url, bool writer, struct error *error)
{
    /* libpq's own complaint would quote the URL, which may hold a password. */
    PQconninfoOption *options = PQconninfoParse(url, NULL);

    if (!options) {
        error_set(error, "the store's URL must be such as postgresql://USER@HOST:PORT/DATABASE, with any odd "
                         "character percent-encoded");
        return NULL;
    }
    PQconninfoFree(options);
    struct database *database = xcalloc(1, sizeof *database);
    *database = (struct database){xstrdup(url), .patience = PATIENCE};
    postgresql_read_queries(database);
    if (!writer || (postgresql_connect(database, error) &&
                    postgresql_query(database, "set_up", (struct values){0}, NULL, NULL, error) &&
                    postgresql_check_schema(database, error)))
        return database;
    close_database(database);
    return NULL;
}

static void roll_back(struct database *database)
{
    if (database->connection && !postgresql_execute(database, "ROLLBACK", &(struct error){0}))
        postgresql_disconnect(database);
}

static int64_t changes(const struct database *database)
{
    return database->changes;
}

static bool is_deposed(const struct database *database)
{
    return database->lead.deposed;
}

const struct backend backend_postgresql = {
    .open = open_database,
    .close = close_database,
    .begin = postgresql_begin,
    .commit = postgresql_commit,
    .roll_back = roll_back,
    .query = postgresql_query,
    .changes = changes,
    .dump = postgresql_dump,
    .insert = postgresql_insert,
    .seek_lead = postgresql_seek_lead,
    .is_deposed = is_deposed,
};
