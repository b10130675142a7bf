/* Keeps the cost of large manifests and long reports off the loop, and off the threads that read small ones.
 */
#include "api/kinds/kinds.h"
#include "api/manifest/manifest.h"
#include "base/json/document.h"
#include "base/loop/payer.h"
#include "base/loop/thread_pool.h"
#include "gateway/jobs/service.h"

/* Editing a job of this size takes a few milliseconds. */
enum { HEAVY = 32 << 10 };

struct work {
    struct task task;
    void (*work)(void *context);
    void (*done)(void *context);
    void *context;
};

static void run(void *context, struct task *task)
{
    int64_t began_at = clock_steady_nanos();

    ((struct work *)task)->work(((struct work *)task)->context);
    task->nanos = clock_steady_nanos() - began_at;
}

static void answer(void *context, struct task *task)
{
    autofree struct work *work = (struct work *)task;

    work->done(work->context);
}

struct thread_pool *work_start(struct event_base *loop)
{
    return thread_pool_start(loop, &(struct thread_pool_options){1, 1, run, answer});
}

bool jobs_is_heavy(size_t bytes)
{
    return bytes > HEAVY;
}

size_t jobs_size_text(const char *text, size_t length)
{
    return length + (document_may_expand(text, length) ? HEAVY : 0);
}

void jobs_work(struct jobs *jobs, size_t bytes, void (*work)(void *context), void (*done)(void *context),
               void *context)
{
    if (!jobs_is_heavy(bytes) || !jobs->heavy) {
        work(context);
        done(context);
        return;
    }
    struct work *task = xcalloc(1, sizeof *task);
    *task = (struct work){.work = work, done, context};
    thread_pool_submit(jobs->heavy, &task->task);
}

void jobs_ask_turn(struct jobs *jobs, enum turn_kind kind, struct charge *turn, void (*start)(void *context),
                   void *context)
{
    struct share_holder holder = {payer_name(payer_current()), kind == TURN_TO_READ ? "read" : "change"};

    turn->start = start;
    turn->context = context;
    if (turn->is_held || shares_ask(jobs->turns, holder, 1, turn))
        start(context);
}

size_t job_row_size(const struct job_row *row)
{
    return row ? strlen(text_or(row->manifest, text_or(row->normal, ""))) + (size_t)row->sizes.count * 100
               : 0;
}

struct opening {
    struct jobs *jobs;
    struct store_result result;
    struct arena arena;
    size_t bytes;
    struct job **loaded;
    size_t loaded_count;
    struct charge turn;
    store_done *done;
    void *context;
};

static size_t object_count(const struct store_result *result)
{
    return result->objects ? result->count : 0;
}

static void open_job(struct opening *opening, struct job_row *row)
{
    if (!row || !row->manifest)
        return;
    row->loaded = *APPEND(opening->loaded, opening->loaded_count) = job_load(row->normal);
    row->document = arena_keep(&opening->arena, job_row_manifest(row));
}

static void open_rows(void *context)
{
    struct opening *opening = context;

    open_job(opening, (struct job_row *)opening->result.job);
    for (size_t i = 0; i < object_count(&opening->result); i++) {
        struct object_row *object = (struct object_row *)&opening->result.objects[i];

        open_job(opening, (struct job_row *)object->job);
        if (object->deleted_at)
            object->document = arena_keep(&opening->arena, stored_manifest(object->manifest));
    }
}

static void close_rows(void *context)
{
    struct opening *opening = context;

    for (size_t i = 0; i < opening->loaded_count; i++)
        job_destroy(opening->loaded[i]);
    free(opening->loaded);
    arena_clear(&opening->arena);
}

static void on_closed(void *context)
{
    autofree struct opening *opening = context;

    charge_end(&opening->turn);
}

static void on_opened(void *context)
{
    struct opening *opening = context;

    opening->done(opening->context, &opening->result);
    jobs_work(opening->jobs, opening->bytes, close_rows, on_closed, opening);
}

static void start_opening(void *context)
{
    struct opening *opening = context;

    jobs_work(opening->jobs, opening->bytes, open_rows, on_opened, opening);
}

/* Returns NULL if the result was light, and has been passed on as it is. */
static struct opening *take_if_heavy(struct jobs *jobs, const struct store_result *result, store_done *done,
                                     void *context)
{
    size_t bytes = result->job && result->job->manifest ? job_row_size(result->job) : 0;

    for (size_t i = 0; i < object_count(result); i++)
        bytes += result->objects[i].job ? job_row_size(result->objects[i].job)
                                        : strlen(text_or(result->objects[i].manifest, ""));
    if (!jobs_is_heavy(bytes) || !result->memory) {
        done(context, result);
        return NULL;
    }
    struct opening *opening = xcalloc(1, sizeof *opening);
    *opening = (struct opening){jobs, *result, arena_take(result->memory), bytes, .done = done, context};
    opening->result.memory = NULL;
    return opening;
}

void jobs_open(struct jobs *jobs, const struct store_result *result, store_done *done, void *context)
{
    struct opening *opening = take_if_heavy(jobs, result, done, context);

    if (opening)
        jobs_ask_turn(jobs, TURN_TO_READ, &opening->turn, start_opening, opening);
}

void jobs_open_now(struct jobs *jobs, const struct store_result *result, store_done *done, void *context)
{
    struct opening *opening = take_if_heavy(jobs, result, done, context);

    if (opening)
        start_opening(opening);
}
