/* This is one SQLite connection, which runs the named queries as prepared statements. */
#include "store/sqlite/database.h"

#include "base/embed.h"
#include "base/text.h"
#include "store/sql/sql.h"

#include <unistd.h>
#include <uthash.h>

EMBED(restore_sql, "store/sqlite/restore.sql");

struct sqlite_query {
    char *name;
    sqlite3_stmt **statements;
    size_t count;
    UT_hash_handle hh;
};

struct database {
    int lock; /* A reader has no lock, and this is -1. */
    sqlite3 *connection;
    struct sqlite_query *queries;
};

static void free_query(struct sqlite_query *query)
{
    for (size_t i = 0; i < query->count; i++)
        sqlite3_finalize(query->statements[i]);
    free(query->statements);
    free(query->name);
    free(query);
}

struct preparation {
    sqlite3 *connection;
    struct sqlite_query *query;
    bool failed;
    struct error *error;
};

static void prepare_if_named(void *context, const char *name, const char *sql)
{
    struct preparation *preparation = context;
    struct sqlite_query *query = preparation->query;

    if (preparation->failed || strcmp(name, query->name) != 0)
        return;
    int result = sqlite3_prepare_v3(preparation->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                    APPEND(query->statements, query->count), NULL);
    preparation->failed = !sqlite_check(preparation->connection, result, preparation->error);
}

/* A query is prepared at its first use, since all of them would take nearly 1 MB on each connection. With no
 * `sql`, it is looked for in the files. */
static const struct sqlite_query *find_query(struct database *database, const char *name, const char *sql,
                                             struct error *error)
{
    const char *const files[] = {sql_shared, sql_sqlite, restore_sql};
    struct sqlite_query *query;

    HASH_FIND_STR(database->queries, name, query);
    if (query)
        return query;
    query = xcalloc(1, sizeof *query);
    query->name = xstrdup(name);
    struct preparation preparation = {.connection = database->connection, .query = query, .error = error};
    if (sql)
        prepare_if_named(&preparation, name, sql);
    for (size_t i = 0; !query->count && i < ARRAY_LEN(files); i++)
        sql_each_statement(files[i], prepare_if_named, &preparation);
    if (preparation.failed || !(query->count || error_set(error, "there is no query %s", name))) {
        free_query(query);
        return NULL;
    }
    HASH_ADD_KEYPTR(hh, database->queries, query->name, strlen(query->name), query);
    return query;
}

static void close_database(struct database *database)
{
    struct sqlite_query *query = database->queries;

    HASH_CLEAR(hh, database->queries);
    for (struct sqlite_query *next; query; query = next) {
        next = query->hh.next;
        free_query(query);
    }
    sqlite3_close(database->connection);
    if (database->lock >= 0)
        close(database->lock);
    free(database);
}

static struct database *open_database(const char *folder, bool writer, struct error *error)
{
    struct database *database = xcalloc(1, sizeof *database);

    database->lock = writer ? sqlite_lock(folder, error) : -1;
    if (!writer || database->lock >= 0)
        database->connection = sqlite_connect(folder, writer, error);
    if (database->connection)
        return database;
    close_database(database);
    return NULL;
}

static bool begin(struct database *database, bool writes, struct error *error)
{
    return sqlite_execute(database->connection, writes ? "BEGIN IMMEDIATE" : "BEGIN", error);
}

static bool commit(struct database *database, struct error *error)
{
    return sqlite_execute(database->connection, "COMMIT", error);
}

static void roll_back(struct database *database)
{
    sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
}

static int64_t changes(const struct database *database)
{
    return sqlite3_total_changes64(database->connection);
}

static void bind(sqlite3_stmt *statement, struct values parameters)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const char *name = sqlite3_bind_parameter_name(statement, i);
        bool is_bytes = *name++ == SQL_BYTES;
        const struct value *value = parameters.items, *end = value + parameters.count;

        while (value < end && (*value->name != *name || strcmp(value->name, name) != 0))
            value++;
        if (value == end || value->type == VALUE_NULL)
            sqlite3_bind_null(statement, i);
        else if (is_bytes)
            sqlite3_bind_blob(statement, i, value->text, (int)value->length, SQLITE_STATIC);
        else if (value->type == VALUE_TEXT)
            sqlite3_bind_text(statement, i, value->text, (int)value->length, SQLITE_STATIC);
        else if (value->type == VALUE_REAL)
            sqlite3_bind_double(statement, i, value->real);
        else
            sqlite3_bind_int64(statement, i, value->integer);
    }
}

/* With no mutex on the connection, a column's value may be read directly. */
static struct value read_column(const char *name, sqlite3_value *value)
{
    switch (sqlite3_value_type(value)) {
    case SQLITE_NULL:
        return (struct value){name, VALUE_NULL};
    case SQLITE_INTEGER:
        return (struct value){name, VALUE_INTEGER, .integer = sqlite3_value_int64(value)};
    case SQLITE_FLOAT:
        return (struct value){name, VALUE_REAL, .real = sqlite3_value_double(value)};
    default: {
        const char *text = (const char *)sqlite3_value_text(value);

        return (struct value){name, VALUE_TEXT, .text = text, .length = (size_t)sqlite3_value_bytes(value)};
    }
    }
}

static int step_through(sqlite3_stmt *statement, row_visitor *visit, void *context)
{
    struct value columns[MOST_COLUMNS];
    int result, count = min_int(sqlite3_column_count(statement), MOST_COLUMNS);

    for (bool first = true; (result = sqlite3_step(statement)) == SQLITE_ROW && visit; first = false) {
        for (int i = 0; i < count; i++)
            columns[i] = read_column(first ? sqlite3_column_name(statement, i) : columns[i].name,
                                     sqlite3_column_value(statement, i));
        visit(context, (struct values){columns, (size_t)count});
    }
    return result;
}

static bool run_made(struct database *database, const char *name, const char *sql, struct values parameters,
                     row_visitor *visit, void *context, struct error *error)
{
    const struct sqlite_query *query = find_query(database, name, sql, error);
    bool ok = query != NULL;

    for (size_t i = 0; ok && i < query->count; i++) {
        bind(query->statements[i], parameters);
        ok = sqlite_check(database->connection, step_through(query->statements[i], visit, context), error);
        sqlite3_reset(query->statements[i]);
    }
    return ok;
}

static bool run_query(struct database *database, const char *name, struct values parameters,
                      row_visitor *visit, void *context, struct error *error)
{
    return run_made(database, name, NULL, parameters, visit, context, error);
}

static bool dump(struct database *database, const char *table, row_visitor *visit, void *context,
                 struct error *error)
{
    return run_made(database, FORMAT("dump_%s", table), FORMAT("SELECT * FROM %s", table), (struct values){0},
                    visit, context, error);
}

static bool insert(struct database *database, const char *table, struct values row, struct error *error)
{
    autofree char *sql = backend_describe_insert(table, row);

    return run_made(database, FORMAT("insert_%s", table), sql, row, NULL, NULL, error);
}

const struct backend backend_sqlite = {
    .open = open_database,
    .close = close_database,
    .begin = begin,
    .commit = commit,
    .roll_back = roll_back,
    .query = run_query,
    .changes = changes,
    .dump = dump,
    .insert = insert,
};
