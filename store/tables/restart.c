/* This reads the unfinished jobs, for a restart. Those that wait are read from an index alone, and each shape
 * only once. */
#include "store/engine/worker.h"
#include "store/tables/job_rows.h"

#include <uthash.h>

#define STORED(member) FIELD(struct stored_job, member)
LAYOUT(stored_layout, struct stored_job, STORED(seq), STORED(id), STORED(created_at),
       FIELD_BY(field_state, "state", struct stored_job, state),
       FIELD_BY(field_goal, "goal", struct stored_job, goal), STORED(attempt), STORED(shape_hash),
       STORED(run_time), STORED(namespace), STORED(name), STORED(resize), STORED(cluster), STORED(uid),
       STORED(allocation));

struct known_shape {
    char hash[SHAPE_HASH_LENGTH + 1];
    const char *text;
    void *memo;
    UT_hash_handle hh;
};

struct loading {
    void (*visit)(void *context, const struct stored_job *job);
    void *context;
    struct known_shape *shapes;
};

static struct known_shape *shape_of(struct store_call *call, const struct stored_job *job)
{
    struct loading *loading = call->context;
    const char *hash = text_or(job->shape_hash, "");
    struct known_shape *shape;

    HASH_FIND_STR(loading->shapes, hash, shape);
    if (shape)
        return shape;
    shape = arena_alloc(&call->arena, sizeof *shape);
    text_copy(shape->hash, sizeof shape->hash, hash);
    call_set_number(call, "seq", job->seq);
    shape->text = call_value(call, "shape_of_job");
    HASH_ADD_STR(loading->shapes, hash, shape);
    return shape;
}

static void visit_row(void *context, struct values columns)
{
    struct store_call *call = context;
    const struct loading *loading = call->context;
    struct stored_job job = {0};

    layout_fill(&stored_layout, NULL, &job, columns);
    struct known_shape *shape = shape_of(call, &job);
    job.shape = shape->text;
    job.shape_memo = &shape->memo;
    /* Without a shape the read has failed, and the caller is told so. */
    if (job.shape)
        loading->visit(loading->context, &job);
}

static void load(struct store_call *call)
{
    call_each(call, "unfinished_jobs", visit_row, call);
}

bool store_load_jobs(struct store *store, void (*visit)(void *context, const struct stored_job *job),
                     void *context, struct error *error)
{
    struct loading loading = {visit, context};
    struct store_call *call = call_read(load, NULL, &loading);
    bool loaded = worker_run_here(&store->writer, call, error);

    HASH_CLEAR(hh, loading.shapes);
    call_destroy(call);
    return loaded;
}

LAYOUT(names_layout, struct job_row, FIELD(struct job_row, id), FIELD(struct job_row, namespace),
       FIELD(struct job_row, name));

static void list_unfinished(struct store_call *call)
{
    call->result.jobs = call_rows(call, "unfinished_names", &names_layout, &call->result.count);
}

void store_list_unfinished(struct store *store, store_done *done, void *context)
{
    worker_submit(&store->scanner, call_read(list_unfinished, done, context));
}
