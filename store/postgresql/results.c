/* This takes the rows that come over a connection. */
#include "base/clock.h"
#include "base/text.h"
#include "store/postgresql/database.h"

#include <poll.h>

bool postgresql_fail(struct error *error, const char *message)
{
    return error_set(error, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

void postgresql_disconnect(struct database *database)
{
    PQfinish(database->connection);
    database->connection = NULL;
}

static struct value read_column(const PGresult *result, int row, int column)
{
    const char *name = PQfname(result, column), *text = PQgetvalue(result, row, column);
    struct value value = {name, VALUE_TEXT, .text = text, .length = (size_t)PQgetlength(result, row, column)};

    switch (PQgetisnull(result, row, column) ? InvalidOid : PQftype(result, column)) {
    case InvalidOid:
        return (struct value){name, VALUE_NULL};
    case BOOL_OID:
        return (struct value){name, VALUE_INTEGER, .integer = *text == 't'};
    case INT8_OID:
    case INT4_OID:
        return (struct value){name, VALUE_INTEGER, .integer = strtoll(text, NULL, 10)};
    case FLOAT8_OID:
        return (struct value){name, VALUE_REAL, .real = strtod(text, NULL)};
    case BYTEA_OID: {
        /* PQfreemem is free, and so the bytes can be given an end. */
        char *bytes = mem_check(PQunescapeBytea((const unsigned char *)text, &value.length));

        value.text = bytes = xrealloc(bytes, value.length + 1);
        bytes[value.length] = '\0';
        return value;
    }
    default:
        return value;
    }
}

static void visit_rows(const PGresult *result, row_visitor *visit, void *context)
{
    struct value columns[MOST_COLUMNS];
    int count = min_int(PQnfields(result), MOST_COLUMNS);

    for (int row = 0; visit && row < PQntuples(result); row++) {
        for (int i = 0; i < count; i++)
            columns[i] = read_column(result, row, i);
        visit(context, (struct values){columns, (size_t)count});
        for (int i = 0; i < count; i++)
            if (PQftype(result, i) == BYTEA_OID)
                free((char *)columns[i].text);
    }
}

static bool await_result(const struct database *database, struct error *error)
{
    struct pollfd socket = {PQsocket(database->connection), POLLIN};

    while (PQisBusy(database->connection)) {
        if (!poll(&socket, 1, (int)database->patience))
            return postgresql_fail(error, "the server does not answer");
        if (!PQconsumeInput(database->connection))
            return postgresql_fail(error, PQerrorMessage(database->connection));
    }
    return true;
}

/* A whole result is visited once the connection is free again, since a visitor may run other queries. */
bool postgresql_collect(struct database *database, bool sent, row_visitor *visit, void *context,
                        struct error *error)
{
    bool connected =
             sent || postgresql_fail(error, database->connection ? PQerrorMessage(database->connection)
                                                                 : "the connection is lost"),
         ok = true;
    PGresult *last = NULL, *result;

    while (connected && (connected = await_result(database, error)) &&
           (result = PQgetResult(database->connection))) {
        PQclear(last);
        last = result;
        if (PQresultStatus(result) == PGRES_FATAL_ERROR && ok)
            ok = postgresql_fail(error, text_or(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
                                                PQresultErrorMessage(result)));
        if (PQresultStatus(result) == PGRES_SINGLE_TUPLE)
            visit_rows(result, visit, context);
        /* The server closes the connection after a fatal error. */
        connected = !text_equal(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "FATAL");
    }
    if (!connected || PQstatus(database->connection) != CONNECTION_OK) {
        postgresql_disconnect(database);
        database->away_at = clock_steady();
    }
    if (ok && connected && last) {
        database->changes +=
            text_starts(PQcmdStatus(last), "SELECT") ? 0 : strtoll(PQcmdTuples(last), NULL, 10);
        visit_rows(last, visit, context);
    }
    PQclear(last);
    return ok && connected;
}

bool postgresql_execute(struct database *database, const char *sql, struct error *error)
{
    return postgresql_collect(database, PQsendQuery(database->connection, sql), NULL, NULL, error);
}
