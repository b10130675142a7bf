#include "store/database.h"

#include "base/embed.h"

EMBED(queries_sql, "store/queries.sql");
EMBED(migration_1, "store/migrations/001.sql");

/* The schema version is how many of these a file has had. A released one is never edited. */
static const char *const migrations[] = {migration_1};

enum { APPLICATION_ID = 0x4d535452 /* "MSTR" */, BUSY_WAIT = 5000 };

#define DAMAGED "the store is damaged (%.200s); move it aside, and put a backup in its place"

struct query {
    char *name;
    sqlite3_stmt **statements;
    size_t count;
};

struct database {
    sqlite3 *connection;
    struct query *queries;
    size_t query_count;
    bool writer, failed;
    struct error failure;
};

static bool check(struct database *database, int result)
{
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE && !database->failed) {
        database->failed = true;
        bool damaged = (result & 0xff) == SQLITE_CORRUPT || result == SQLITE_NOTADB;
        error_set(&database->failure, damaged ? DAMAGED : "%s", sqlite3_errmsg(database->connection));
    }
    return !database->failed;
}

static bool execute(struct database *database, const char *sql)
{
    return !database->failed && check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

static int read_number(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    int number = 0;

    if (check(database, sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL)) &&
        check(database, sqlite3_step(statement)))
        number = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    return number;
}

void database_begin(struct database *database)
{
    execute(database, database->writer ? "BEGIN IMMEDIATE" : "BEGIN");
}

bool database_end(struct database *database, struct error *error)
{
    if (execute(database, "COMMIT"))
        return true;
    sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    database->failed = false;
    *error = database->failure;
    return false;
}

int64_t database_changes(const struct database *database)
{
    return sqlite3_total_changes64(database->connection);
}

/* Reading every page of a larger store would hold up a restart. Its damage shows where it is met. */
static bool is_sound(struct database *database, struct error *error)
{
    enum { MOST_PAGES_CHECKED = 1 << 16 };

    return read_number(database, "PRAGMA page_count") > MOST_PAGES_CHECKED ||
           read_number(database, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)") ||
           error_set(error, DAMAGED, "it fails SQLite's check");
}

static bool migrate(struct database *database, struct error *error)
{
    int version = read_number(database, "PRAGMA user_version"), latest = (int)ARRAY_LEN(migrations);
    bool ours = read_number(database, "PRAGMA application_id") == APPLICATION_ID ||
                !read_number(database, "SELECT count(*) FROM sqlite_schema");

    if (!database->failed && !ours)
        return error_set(error, "it is not a Muster store");
    if (version > latest)
        return error_set(error,
                         "it has schema version %d, and this build knows only up to %d; run the newer Muster",
                         version, latest);
    if (!is_sound(database, error))
        return false;
    execute(database, DATABASE_WRITER_SETTINGS);
    database_begin(database);
    for (; version < latest; version++) {
        autofree char *stamp =
            xasprintf("PRAGMA user_version = %d; PRAGMA application_id = %d", version + 1, APPLICATION_ID);
        execute(database, migrations[version]);
        execute(database, stamp);
    }
    return database_end(database, error);
}

static void prepare_queries(struct database *database)
{
    static const char marker[] = "\n-- name: ";

    for (const char *block = strstr(queries_sql, marker); block && !database->failed;) {
        const char *name = block + strlen(marker), *sql = name + strcspn(name, "\n");
        struct query *query = APPEND(database->queries, database->query_count);

        query->name = xstrndup(name, (size_t)(sql - name));
        block = strstr(sql, marker);
        for (const char *end = block ? block : sql + strlen(sql); sql < end && !database->failed;) {
            sqlite3_stmt *statement = NULL;

            check(database, sqlite3_prepare_v3(database->connection, sql, (int)(end - sql),
                                               SQLITE_PREPARE_PERSISTENT, &statement, &sql));
            if (statement)
                *APPEND(query->statements, query->count) = statement;
        }
    }
}

struct database *database_open(const char *path, bool writer, struct error *error)
{
    struct database *database = xcalloc(1, sizeof *database);

    database->writer = writer;
    /* The statistics cost every allocation a lock. This takes effect only before the first connection. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    int result =
        sqlite3_open_v2(path, &database->connection,
                        SQLITE_OPEN_NOMUTEX | (writer ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY), NULL);
    bool ok = check(database, result) &&
              check(database, sqlite3_busy_timeout(database->connection, BUSY_WAIT)) &&
              (!writer || migrate(database, error));
    if (ok)
        prepare_queries(database);
    if (ok && !database->failed)
        return database;
    if (database->failed)
        *error = database->failure;
    error_wrap(error, "cannot open %s", path);
    database_close(database);
    return NULL;
}

void database_close(struct database *database)
{
    for (size_t i = 0; i < database->query_count; i++) {
        for (size_t j = 0; j < database->queries[i].count; j++)
            sqlite3_finalize(database->queries[i].statements[j]);
        free(database->queries[i].statements);
        free(database->queries[i].name);
    }
    sqlite3_close(database->connection);
    free(database->queries);
    free(database);
}

bool database_copy(const char *path, const char *target, struct error *error)
{
    struct database source = {0}, copy = {.writer = true};
    char *vacuum = mem_check(sqlite3_mprintf("VACUUM INTO %Q", target));
    bool ok =
        check(&source, sqlite3_open_v2(path, &source.connection, SQLITE_OPEN_READONLY, NULL)) &&
        check(&source, sqlite3_busy_timeout(source.connection, BUSY_WAIT)) && execute(&source, vacuum) &&
        check(&copy, sqlite3_open_v2(target, &copy.connection, SQLITE_OPEN_READWRITE, NULL)) &&
        execute(
            &copy, /* Versions that came after the backup must never be given out again, nor watched from. */
            "UPDATE identity SET restored = 1, version = version + 1000000000000, forgotten = version + "
            "1000000000000");

    sqlite3_free(vacuum);
    sqlite3_close(source.connection);
    sqlite3_close(copy.connection);
    return ok || error_set(error, "cannot copy %s: %s", path, (source.failed ? source : copy).failure.text);
}

static void bind(sqlite3_stmt *statement, const json_t *parameters)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const json_t *value = json_object_get(parameters, sqlite3_bind_parameter_name(statement, i) + 1);

        if (json_is_string(value))
            sqlite3_bind_text(statement, i, json_string_value(value), (int)json_string_length(value),
                              SQLITE_STATIC);
        else if (json_is_integer(value) || json_is_boolean(value))
            sqlite3_bind_int64(statement, i, json_is_true(value) ? 1 : json_integer_value(value));
        else
            sqlite3_bind_null(statement, i);
    }
}

void database_each(struct database *database, const char *name, const json_t *parameters,
                   void (*visit)(void *context, sqlite3_stmt *row), void *context)
{
    const struct query *query = database->queries;

    while (!text_equal(query->name, name))
        if (++query == database->queries + database->query_count)
            abort();
    for (size_t i = 0; i < query->count && !database->failed; i++) {
        int result;

        bind(query->statements[i], parameters);
        while ((result = sqlite3_step(query->statements[i])) == SQLITE_ROW)
            if (visit)
                visit(context, query->statements[i]);
        check(database, result);
        sqlite3_reset(query->statements[i]);
    }
}

void database_run(struct database *database, const char *query, const json_t *parameters)
{
    database_each(database, query, parameters, NULL, NULL);
}

static void collect(void *rows, sqlite3_stmt *statement)
{
    json_t *row = json_object();

    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);
        int type = sqlite3_column_type(statement, i);

        if (type == SQLITE_INTEGER)
            json_object_set_new(row, name, json_integer(sqlite3_column_int64(statement, i)));
        else if (type == SQLITE_FLOAT)
            json_object_set_new(row, name, json_real(sqlite3_column_double(statement, i)));
        else if (type != SQLITE_NULL && text_ends(name, "_json"))
            json_object_setn_new(row, name, strlen(name) - strlen("_json"),
                                 tree_parse((const char *)sqlite3_column_text(statement, i)));
        else if (type != SQLITE_NULL)
            json_object_set_new(row, name, tree_string((const char *)sqlite3_column_text(statement, i)));
    }
    json_array_append_new(rows, row);
}

json_t *database_rows(struct database *database, const char *query, const json_t *parameters)
{
    json_t *rows = json_array();

    database_each(database, query, parameters, collect, rows);
    return rows;
}

json_t *database_row(struct database *database, const char *query, const json_t *parameters)
{
    json_auto_t *rows = database_rows(database, query, parameters);

    return json_incref(json_array_get(rows, 0));
}
