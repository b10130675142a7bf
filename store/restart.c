/* The unfinished jobs, for a restart. Those that wait are read from an index alone, and each shape only once.
 */
#include "store/threads.h"

#include <uthash.h>

enum column {
    SEQ,
    ID,
    CREATED_AT,
    STATE,
    GOAL,
    REVISION,
    ATTEMPT,
    SHAPE_HASH,
    NAMESPACE,
    NAME,
    RESIZE,
    CLUSTER,
    UID,
    HOLDING
};

struct known_shape {
    char hash[SHAPE_HASH_LENGTH + 1];
    char *text;
    void *memo;
    UT_hash_handle hh;
};

struct loading {
    struct database *database;
    void (*visit)(void *context, const struct stored_job *job);
    void *context;
    struct known_shape *shapes;
};

static const char *text_at(sqlite3_stmt *row, enum column column)
{
    return (const char *)sqlite3_column_text(row, (int)column);
}

static struct known_shape *shape_of(struct loading *loading, const char *hash, int64_t seq)
{
    struct known_shape *shape;

    HASH_FIND_STR(loading->shapes, hash, shape);
    if (shape)
        return shape;
    json_auto_t *job = json_pack("{s:I}", "seq", (json_int_t)seq);
    json_auto_t *row = database_row(loading->database, "shape_of_job", job);
    shape = xcalloc(1, sizeof *shape);
    text_copy(shape->hash, sizeof shape->hash, hash);
    shape->text = xstrdup(tree_text(row, "shape"));
    HASH_ADD_STR(loading->shapes, hash, shape);
    return shape;
}

static void visit_row(void *context, sqlite3_stmt *row)
{
    struct loading *loading = context;
    struct stored_job job = {.seq = sqlite3_column_int64(row, SEQ),
                             .id = text_at(row, ID),
                             .created_at = sqlite3_column_int64(row, CREATED_AT),
                             .state = text_at(row, STATE),
                             .goal = text_at(row, GOAL),
                             .revision = sqlite3_column_int(row, REVISION),
                             .attempt = sqlite3_column_int(row, ATTEMPT)};
    struct known_shape *shape = shape_of(loading, text_or(text_at(row, SHAPE_HASH), ""), job.seq);

    job.shape = shape->text;
    job.shape_memo = &shape->memo;
    if (sqlite3_column_count(row) > HOLDING) {
        job.namespace = text_at(row, NAMESPACE);
        job.name = text_at(row, NAME);
        job.resize = sqlite3_column_int(row, RESIZE);
        job.cluster = text_at(row, CLUSTER);
        job.uid = text_at(row, UID);
        job.holding = text_at(row, HOLDING);
    }
    /* Without it the read has failed, and the caller is told so. */
    if (job.shape)
        loading->visit(loading->context, &job);
}

bool store_load_jobs(struct store *store, void (*visit)(void *context, const struct stored_job *job),
                     void *context, struct error *error)
{
    struct loading loading = {store->database, visit, context};

    database_begin(store->database);
    database_each(store->database, "unfinished_jobs", NULL, visit_row, &loading);
    struct known_shape *shape = loading.shapes;
    HASH_CLEAR(hh, loading.shapes);
    while (shape) {
        struct known_shape *next = shape->hh.next;

        free(shape->text);
        free(shape);
        shape = next;
    }
    return database_end(store->database, error);
}
