/* The named queries of the .sql files beside this one, as prepared statements. */
#include "base/embed.h"
#include "base/json/arena.h"
#include "base/json/string_list.h"
#include "store/postgresql/database.h"

#include <ctype.h>
#include <uthash.h>

EMBED(postgresql_lead_sql, "store/postgresql/lead.sql");
EMBED(postgresql_queries_sql, "store/postgresql/queries.sql");
EMBED(postgresql_logs_sql, "store/postgresql/logs.sql");
EMBED(postgresql_companions_sql, "store/postgresql/companions.sql");

enum { BYTEA_OID = 17, INT8_OID = 20, TEXT_OID = 25 };

/* A parameter of any other name is text. Those of a row that is copied have their columns' names. */
static const char numbers[] =
    " after anyEnd attempt before begins byCluster byJob byModel byNamespace "
    "byQueue bySubmitter complete createdAt "
    "deletionsBefore edition endedAt epoch exitCode expiresAt finishes firstAt firstLine "
    "from generation isMain jobsBefore "
    "keptAt keptTies openEnded unkept "
    "lastAt length limit line lines lingers log lossy mostBytes now number pid "
    "placed podLimit preference privileged "
    "recordsBefore recovered resizes respecifies restart round runTime schema seq "
    "since size standing temporary ties "
    "timeout to tombstone totalLimit until version ";
static const char *const bytes[] = {"manifest", "lastLines", "last_lines"};

struct statement {
    char *name, *sql;
    struct string_list parameters;
    Oid types[MOST_COLUMNS];
    uint64_t session; /* that it was prepared in */
};

struct query {
    char *name;
    struct statement *statements;
    size_t count;
    UT_hash_handle hh;
};

static size_t number_parameter(struct statement *statement, const char *name, bool is_typed)
{
    string_list_add(&statement->parameters, name);
    int at = text_index(name, (const char *const *)statement->parameters.items, statement->parameters.count);
    statement->types[at] = text_index(name, bytes, ARRAY_LEN(bytes)) >= 0 ? BYTEA_OID
                           : !is_typed                                    ? InvalidOid
                           : strstr(numbers, FORMAT(" %s ", name))        ? INT8_OID
                                                                          : TEXT_OID;
    return (size_t)at + 1;
}

/* Each :name becomes a $number. */
static void add_statement(struct query *query, const char *sql, bool is_typed)
{
    struct statement *statement = APPEND(query->statements, query->count);
    struct text numbered = {0};

    *statement = (struct statement){xasprintf("%s_%zu", query->name, query->count)};
    while (*sql) {
        int length = text_starts(sql, "::") ? 2 : 1;

        while (*sql == ':' && sql[1] != ':' && (isalpha(sql[length]) || sql[length] == '_'))
            length++;
        if (length > 1 && sql[1] != ':')
            text_printf(&numbered, "$%zu",
                        number_parameter(statement, FORMAT("%.*s", length - 1, sql + 1), is_typed));
        else
            text_add(&numbered, sql, (size_t)length);
        sql += length;
    }
    statement->sql = text_take(&numbered);
}

static struct query *add_query(struct database *database, const char *name)
{
    struct query *query = xcalloc(1, sizeof *query);

    query->name = xstrdup(name);
    HASH_ADD_KEYPTR(hh, database->queries, query->name, strlen(query->name), query);
    return query;
}

static void read_file(struct database *database, const char *file)
{
    static const char marker[] = "-- name: ";
    autofree char *copy = xstrdup(file);
    struct query *query = NULL;
    text_auto sql = {0};

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (text_starts(line, marker))
            query = add_query(database, line + strlen(marker));
        if (!query || text_starts(line, "--"))
            continue;
        text_join(&sql, "\n", "%s", line);
        if (text_ends(line, ";")) {
            add_statement(query, text_get(&sql), true);
            text_clear(&sql);
        }
    }
}

void postgresql_read_queries(struct database *database)
{
    const char *const files[] = {postgresql_lead_sql, postgresql_queries_sql, postgresql_logs_sql,
                                 postgresql_companions_sql};

    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        read_file(database, files[i]);
}

void postgresql_free_queries(struct database *database)
{
    struct query *query = database->queries;

    HASH_CLEAR(hh, database->queries);
    for (struct query *next; query; query = next) {
        next = query->hh.next;
        for (size_t i = 0; i < query->count; i++) {
            free(query->statements[i].name);
            free(query->statements[i].sql);
            string_list_clear(&query->statements[i].parameters);
        }
        free(query->statements);
        free(query->name);
        free(query);
    }
}

static bool prepare(struct database *database, struct statement *statement, struct error *error)
{
    if (statement->session != database->session &&
        !postgresql_collect(database,
                            PQsendPrepare(database->connection, statement->name, statement->sql,
                                          (int)statement->parameters.count, statement->types),
                            NULL, NULL, error))
        return false;
    statement->session = database->session;
    return true;
}

bool postgresql_prepare_all(struct database *database, struct error *error)
{
    for (struct query *query = database->queries; query; query = query->hh.next)
        for (size_t i = 0; i < query->count; i++)
            if (!prepare(database, &query->statements[i], error))
                return error_wrap(error, "query %s", query->name);
    return true;
}

static const struct value *find_value(struct values values, const char *name)
{
    ARRAY_EACH(value, values.items, values.count)
        if (*value->name == *name && strcmp(value->name, name) == 0)
            return value->type == VALUE_NULL ? NULL : value;
    return NULL;
}

/* The server takes no text that is not UTF-8, such as a message that was cut within a letter. */
static const char *as_text(struct arena *arena, const struct value *value)
{
    if (value->type == VALUE_TEXT)
        return json_string_value(arena_keep(arena, tree_string(value->text)));
    return arena_text(arena, value->type == VALUE_REAL ? FORMAT("%.17g", value->real)
                                                       : FORMAT("%lld", (long long)value->integer));
}

static bool send_statement(PGconn *connection, const struct statement *statement, struct values parameters)
{
    const char *texts[MOST_COLUMNS];
    int lengths[MOST_COLUMNS], binary[MOST_COLUMNS], count = (int)statement->parameters.count;
    arena_auto arena = {0};

    for (int i = 0; i < count; i++) {
        const struct value *value = find_value(parameters, statement->parameters.items[i]);

        binary[i] = statement->types[i] == BYTEA_OID;
        lengths[i] = value ? (int)value->length : 0;
        texts[i] = !value ? NULL : binary[i] ? value->text : as_text(&arena, value);
    }
    return PQsendQueryPrepared(connection, statement->name, count, texts, lengths, binary, 0);
}

static struct query *find_query(const struct database *database, const char *name)
{
    struct query *query;

    HASH_FIND_STR(database->queries, name, query);
    return query;
}

bool postgresql_query(struct database *database, const char *name, struct values parameters,
                      row_visitor *visit, void *context, struct error *error)
{
    const struct query *query = find_query(database, name);
    bool ok = query || error_set(error, "there is no query %s", name);

    for (size_t i = 0; query && ok && i < query->count; i++)
        ok = prepare(database, &query->statements[i], error) &&
             postgresql_collect(database,
                                send_statement(database->connection, &query->statements[i], parameters),
                                visit, context, error);
    return ok;
}

bool postgresql_dump(struct database *database, const char *table, row_visitor *visit, void *context,
                     struct error *error)
{
    return postgresql_collect(database,
                              PQsendQuery(database->connection, FORMAT("SELECT * FROM %s", table)) &&
                                  PQsetSingleRowMode(database->connection),
                              visit, context, error);
}

bool postgresql_insert(struct database *database, const char *table, struct values row, struct error *error)
{
    const char *name = FORMAT("insert_%s", table);
    autofree char *sql = find_query(database, name) ? NULL : backend_describe_insert(table, row);

    if (sql)
        add_statement(add_query(database, name), sql, false);
    return postgresql_query(database, name, row, NULL, NULL, error);
}
