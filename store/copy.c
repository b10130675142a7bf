/* This copies a whole store into an empty one, of either back end, in one transaction. */
#include "base/crypto/crypto.h"
#include "store/engine/call.h"

/* Each table comes after those that it refers to. `identity` is last, since adding log chunks changes its
 * sum. */
static const char *const tables[] = {"jobs",    "intents",    "dependencies", "attempts",
                                     "events",  "clusters",   "tokens",       "privileged_namespaces",
                                     "audit",   "queues",     "tombstones",   "usage",
                                     "garbage", "logs",       "log_chunks",   "companions",
                                     "copies",  "copy_users", "archives",     "archive_parts",
                                     "parts",   "holds",      "editions",     "identity"};

struct side {
    const struct backend *backend;
    struct database *database;
};

/* A checksum does not depend on the order of a table's rows. */
struct checksum {
    int64_t rows;
    uint64_t sum;
};

struct copying {
    struct side to;
    const char *table;
    struct checksum checksum;
    struct error *error;
    bool failed;
};

static void add_row(void *context, struct values row)
{
    struct checksum *checksum = context;
    text_auto all = {0};

    ARRAY_EACH(value, row.items, row.count) {
        /* Text that is not UTF-8 is mended on its way into PostgreSQL. */
        json_auto_t *text = tree_string(value->text);

        text_printf(&all, "%s %d %lld %zu %s\n", value->name, value->type, (long long)value->integer,
                    value->length, text_or(json_string_value(text), ""));
    }
    checksum->rows++;
    checksum->sum += strtoull(FORMAT("%.16s", crypto_sha256_text(text_get(&all)).hex), NULL, 16);
}

static void copy_row(void *context, struct values row)
{
    struct copying *copying = context;

    add_row(&copying->checksum, row);
    copying->failed = copying->failed ||
                      !copying->to.backend->insert(copying->to.database, copying->table, row, copying->error);
}

static bool copy_table(struct side from, struct side to, const char *table, int64_t *rows,
                       struct error *error)
{
    struct copying copying = {to, table, .error = error};
    struct checksum copied = {0};

    if (!from.backend->dump(from.database, table, copy_row, &copying, error) || copying.failed ||
        !to.backend->dump(to.database, table, add_row, &copied, error))
        return error_wrap(error, "table %s", table);
    *rows += copied.rows;
    return (copied.rows == copying.checksum.rows && copied.sum == copying.checksum.sum) ||
           error_set(error, "table %s reads back otherwise than it was written", table);
}

static void copy_counter(void *context, struct values counter)
{
    struct copying *copying = context;

    copying->failed = copying->failed || !copying->to.backend->query(copying->to.database, "set_counter",
                                                                     counter, NULL, NULL, copying->error);
}

static void note_contents(void *rows, struct values columns)
{
    *(int64_t *)rows = columns.items->integer;
}

static bool open_side(struct side *side, const char *location, const char *which, int64_t *contents,
                      struct error *error)
{
    side->backend = backend_at(location);
    side->database = side->backend->open(location, true, error);
    return (side->database &&
            (!side->backend->seek_lead || side->backend->seek_lead(side->database, (struct bid){0}, error)) &&
            side->backend->begin(side->database, true, error) &&
            side->backend->query(side->database, "contents", (struct values){0}, note_contents, contents,
                                 error)) ||
           error_wrap(error, "the store to copy %s", which);
}

static bool copy_all(struct side from, struct side to, int64_t *rows, struct error *error)
{
    struct copying counters = {to, .error = error};
    bool ok = to.backend->query(to.database, "make_way", (struct values){0}, NULL, NULL, error);

    for (size_t i = 0; ok && i < ARRAY_LEN(tables); i++)
        ok = copy_table(from, to, tables[i], rows, error);
    return ok &&
           from.backend->query(from.database, "counters", (struct values){0}, copy_counter, &counters,
                               error) &&
           !counters.failed && to.backend->commit(to.database, error);
}

static void close_side(struct side *side)
{
    if (side->database)
        side->backend->close(side->database);
}
#define side_auto CLEANUP(close_side) struct side

static bool open_unused(struct side *side, const char *location, struct error *error)
{
    int64_t contents = 0;

    if (open_side(side, location, "to", &contents, error))
        return !contents ||
               error_set(error, "the store to copy to has been used; name a new folder or database");
    autofree char *cause = xstrdup(error->text);
    return error_set(error, "%s; name a new folder or database, which no gateway uses", cause);
}

bool store_is_unused(const char *location, struct error *error)
{
    side_auto side = {0};

    return open_unused(&side, location, error);
}

bool store_copy(const char *source, const char *target, int64_t *rows, struct error *error)
{
    side_auto from = {0};
    side_auto to = {0};
    int64_t contents = 0;

    return open_side(&from, source, "from", &contents, error) &&
           (contents || error_set(error, "the store to copy from is empty")) &&
           open_unused(&to, target, error) && copy_all(from, to, rows, error);
}

bool store_copy_live(const char *source, const char *target, struct error *error)
{
    side_auto from = {backend_at(source), backend_at(source)->open(source, false, error)};
    side_auto to = {0};

    return from.database && from.backend->begin(from.database, false, error) &&
           (!store_is_url(source) || postgresql_is_current(from.database, error)) &&
           open_unused(&to, target, error) && copy_all(from, to, &(int64_t){0}, error);
}
