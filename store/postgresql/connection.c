/* This makes one libpq connection. No message has the URL, which may hold a
 * password. */
#include "base/clock.h"
#include "base/text.h"
#include "store/postgresql/database.h"

#define RETRY (SECOND / 10)

static void ignore_notice(void *context, const char *message)
{
}

bool postgresql_connect(struct database *database, struct error *error)
{
    /* The URL overrides the keys that come before `dbname`. */
    const char *const keys[] = {"connect_timeout", "target_session_attrs", "fallback_application_name",
                                "dbname",          "client_encoding",      NULL},
                      *values[] = {"3", "read-write", "muster", database->url, "UTF8", NULL};

    if (database->connection)
        return true;
    if (clock_steady() < database->retry_at)
        return error_set(error, "%s", database->failure.text);
    database->connection = mem_check(PQconnectdbParams(keys, values, true));
    database->session++;
    PQsetNoticeProcessor(database->connection, ignore_notice, NULL);
    if (PQstatus(database->connection) == CONNECTION_OK
            ? postgresql_query(database, "configure", (struct values){0}, NULL, NULL, error)
            : postgresql_fail(error, PQerrorMessage(database->connection)))
        return true;
    postgresql_disconnect(database);
    database->failure = *error;
    database->away_at = clock_steady();
    database->retry_at = database->away_at + RETRY;
    return false;
}
