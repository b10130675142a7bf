/* This runs the named queries as prepared statements. */
#include "base/embed.h"
#include "base/json/arena.h"
#include "base/json/string_list.h"
#include "store/postgresql/database.h"
#include "store/sql/sql.h"

#include <ctype.h>
#include <uthash.h>

EMBED(postgresql_lead_sql, "store/postgresql/lead.sql");

struct statement {
    char *name, *sql;
    struct string_list parameters;
    Oid types[MOST_COLUMNS];
    uint64_t prepared_in_session;
};

struct postgresql_query {
    char *name;
    struct statement *statements;
    size_t count;
    UT_hash_handle hh;
};

static struct postgresql_query *find_query(const struct database *database, const char *name)
{
    struct postgresql_query *query;

    HASH_FIND_STR(database->queries, name, query);
    return query;
}

static struct postgresql_query *add_query(struct database *database, const char *name)
{
    struct postgresql_query *query = xcalloc(1, sizeof *query);

    query->name = xstrdup(name);
    HASH_ADD_KEYPTR(hh, database->queries, query->name, strlen(query->name), query);
    return query;
}

/* Returns InvalidOid for a character that begins no parameter. */
static Oid type_of_prefix(char prefix)
{
    switch (prefix) {
    case SQL_TEXT:
        return TEXT_OID;
    case SQL_NUMBER:
        return INT8_OID;
    case SQL_BYTES:
        return BYTEA_OID;
    default:
        return InvalidOid;
    }
}

static int find_parameter(const struct statement *statement, const char *name)
{
    return text_index(name, (const char *const *)statement->parameters.items, statement->parameters.count);
}

static int number_parameter(struct statement *statement, const char *name, Oid type)
{
    string_list_add(&statement->parameters, name);
    int at = find_parameter(statement, name);
    statement->types[at] = type;
    return at + 1;
}

/* Each named parameter becomes a $number. */
static void add_statement(void *database, const char *name, const char *sql)
{
    struct postgresql_query *query = find_query(database, name);

    if (!query)
        query = add_query(database, name);
    struct statement *statement = APPEND(query->statements, query->count);
    struct text numbered = {0};

    *statement = (struct statement){.name = xasprintf("%s_%zu", query->name, query->count)};
    while (*sql) {
        bool is_cast = text_starts(sql, "::");
        Oid type = is_cast ? InvalidOid : type_of_prefix(*sql);
        int length = is_cast ? 2 : 1;

        while (type && (isalpha(sql[length]) || sql[length] == '_'))
            length++;
        if (type && length > 1)
            text_printf(&numbered, "$%d",
                        number_parameter(statement, FORMAT("%.*s", length - 1, sql + 1), type));
        else
            text_add(&numbered, sql, (size_t)length);
        sql += length;
    }
    statement->sql = text_take(&numbered);
}

void postgresql_read_queries(struct database *database)
{
    const char *const files[] = {postgresql_lead_sql, sql_shared, sql_postgresql};

    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        sql_each_statement(files[i], add_statement, database);
}

void postgresql_free_queries(struct database *database)
{
    struct postgresql_query *query = database->queries;

    HASH_CLEAR(hh, database->queries);
    for (struct postgresql_query *next; query; query = next) {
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
    if (statement->prepared_in_session != database->session &&
        !postgresql_collect(database,
                            PQsendPrepare(database->connection, statement->name, statement->sql,
                                          (int)statement->parameters.count, statement->types),
                            NULL, NULL, error))
        return false;
    statement->prepared_in_session = database->session;
    return true;
}

bool postgresql_prepare_all(struct database *database, struct error *error)
{
    for (struct postgresql_query *query = database->queries; query; query = query->hh.next)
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

/* The server refuses text that is not UTF-8. A caller's filter may be such, and so may a row that is copied
 * from SQLite. */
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
        texts[i] = NULL;
        if (value)
            texts[i] = binary[i] ? value->text : as_text(&arena, value);
    }
    return PQsendQueryPrepared(connection, statement->name, count, texts, lengths, binary, 0);
}

bool postgresql_query(struct database *database, const char *name, struct values parameters,
                      row_visitor *visit, void *context, struct error *error)
{
    const struct postgresql_query *query = find_query(database, name);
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

static void take_column_type(void *context, struct values column)
{
    struct statement *insert = context;
    int at = find_parameter(insert, column.items[0].text);

    if (at >= 0)
        insert->types[at] = (Oid)column.items[1].integer;
}

/* The parameters of a row that is copied take the types of its table's columns. */
static bool add_insert(struct database *database, const char *name, const char *table, struct values row,
                       struct error *error)
{
    autofree char *sql = backend_describe_insert(table, row);
    struct value parameter = {"table", VALUE_TEXT, .text = table, .length = strlen(table)};

    add_statement(database, name, sql);
    return postgresql_query(database, "column_types", (struct values){&parameter, 1}, take_column_type,
                            find_query(database, name)->statements, error);
}

bool postgresql_insert(struct database *database, const char *table, struct values row, struct error *error)
{
    const char *name = FORMAT("insert_%s", table);

    return (find_query(database, name) || add_insert(database, name, table, row, error)) &&
           postgresql_query(database, name, row, NULL, NULL, error);
}
