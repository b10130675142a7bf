#include "store/blobs/blobs.h"

#include "base/compress.h"
#include "base/loop/thread_pool.h"
#include "base/telemetry/log.h"
#include "store/blobs/backend.h"

#include <stdlib.h>

/* After a failure, writes fail at once for this long, so that a silent bucket does not pile them up in
 * memory. */
#define REST (2 * SECOND)
#define PROBE_INTERVAL SECOND
enum { THREADS = 4 };

struct blobs {
    struct blob_place place;
    struct string_list witnesses; /* A place that has one of these blobs may be given the mark. */
    bool afresh;
    atomic_bool marked;
    struct event_base *loop;
    struct thread_pool *threads; /* The threads are started when they are first needed. */
    struct timer *probe;
    bool probing;
    char *failure;
    int64_t failing_since, rests_until;
};

struct blob_task {
    struct task task;
    struct blob_operation operation;
    bool compressed, skipped, ok, is_probe;
    blob_done *done;
    void *context;
};

static bool run(const struct blob_place *place, struct blob_operation *operation)
{
    const struct blob_settings *settings = &place->settings;

    if ((settings->folder ? blob_folder_run : blob_bucket_run)(place, operation))
        return true;
    if (operation->unmarked && settings->folder)
        error_set(
            &operation->error,
            "the folder %s lacks the file %s, which marks this store's blobs; mount or copy them there, "
            "or set `blobs` to where they are; if they are lost, make an empty file of that name",
            settings->folder, place->mark);
    else if (operation->unmarked)
        error_set(
            &operation->error,
            "there is no bucket %s with the object %s/%s, which marks this store's blobs; copy them "
            "there, or set `blobs` to where they are; if they are lost, put an empty object of that name",
            settings->bucket, settings->prefix, place->mark);
    return false;
}

static bool has_witness(const struct blobs *blobs)
{
    for (size_t i = 0; i < blobs->witnesses.count; i++) {
        struct blob_operation look = {BLOB_GET, blobs->witnesses.items[i]};
        bool found = run(&blobs->place, &look);

        text_clear(&look.bytes);
        /* A place that does not answer is not asked again for each witness. */
        if (found || look.unreachable)
            return found;
    }
    return false;
}

/* A bucket that may not be listed refuses to say that a key is absent, so any answer leads on to the claim.
 */
static bool find_or_make_mark(struct blobs *blobs, struct blob_operation *operation)
{
    struct blob_operation mark = {BLOB_GET, blobs->place.mark};
    bool found = run(&blobs->place, &mark);

    text_clear(&mark.bytes);
    if (!found && !mark.unreachable && (blobs->afresh || has_witness(blobs))) {
        mark = (struct blob_operation){BLOB_PUT, blobs->place.mark};
        found = run(&blobs->place, &mark);
    }
    if (found)
        blobs->marked = true;
    operation->fenced = mark.fenced;
    operation->error = mark.error;
    return found;
}

static void work(void *context, struct task *first)
{
    struct blobs *blobs = context;
    struct blob_task *task = (struct blob_task *)first;
    struct blob_operation *operation = &task->operation;
    text_auto before = {0};

    if (task->skipped || !blob_may_write(&blobs->place, operation) ||
        (operation->verb != BLOB_GET && !blobs->marked && !find_or_make_mark(blobs, operation)))
        return;
    if (task->compressed && operation->verb == BLOB_PUT) {
        before = operation->bytes;
        operation->bytes = (struct text){0};
        compress_bytes(before.data, before.length, &operation->bytes);
    }
    task->ok = run(&blobs->place, operation);
    if (task->ok && task->is_probe)
        run(&blobs->place, &(struct blob_operation){BLOB_REMOVE, operation->key});
    if (text_equal(operation->key, blobs->place.mark))
        operation->absent = operation->unmarked;
    if (task->ok && task->compressed && operation->verb == BLOB_GET) {
        before = operation->bytes;
        operation->bytes = (struct text){0};
        operation->absent = !decompress_bytes(before.data, before.length, LARGEST_BLOB, &operation->bytes);
        task->ok =
            !operation->absent || error_set(&operation->error, "the blob %s is damaged", operation->key);
    }
}

static void plan_probe(struct blobs *blobs, int64_t delay)
{
    if (!blobs->probing && (blobs->failure || !blobs->marked))
        timer_within(blobs->probe, delay);
}

static void answer(void *context, struct task *first)
{
    struct blobs *blobs = context;
    autofree struct blob_task *task = (struct blob_task *)first;
    struct blob_operation *operation = &task->operation;
    const char *failure = task->ok ? NULL : operation->error.text;

    if (operation->verb == BLOB_PUT && !task->skipped && !operation->fenced) {
        if (!blobs->failure)
            blobs->failing_since = clock_steady();
        if (!failure != !blobs->failure)
            log_line(failure ? "warn" : "info", "the blob store: %s", text_or(failure, "takes writes again"));
        text_replace(&blobs->failure, failure);
        blobs->rests_until = failure ? clock_steady() + REST : 0;
        plan_probe(blobs, PROBE_INTERVAL);
    }
    task->done(task->context, &(struct blob_result){.failure = failure,
                                                    .absent = operation->absent,
                                                    .bytes = text_get(&operation->bytes),
                                                    .length = operation->bytes.length});
    text_clear(&operation->bytes);
    free(operation->key);
}

bool blobs_drain(struct blobs *blobs)
{
    if (!blobs->threads || !thread_pool_backlog(blobs->threads))
        return false;
    thread_pool_drain(blobs->threads);
    return true;
}

const char *blobs_failure(const struct blobs *blobs)
{
    return blobs->failure;
}

int64_t blobs_outage(const struct blobs *blobs)
{
    return blobs->failure ? clock_steady() - blobs->failing_since : 0;
}

static void submit(struct blobs *blobs, struct blob_task wanted)
{
    struct blob_task *task = xcalloc(1, sizeof *task);

    *task = wanted;
    if (!blobs->threads)
        blobs->threads = thread_pool_start(
            blobs->loop,
            &(struct thread_pool_options){
                .threads = THREADS, .most_at_once = 1, .work = work, .answer = answer, .context = blobs});
    thread_pool_submit(blobs->threads, &task->task);
}

static void on_probed(void *context, const struct blob_result *result)
{
    struct blobs *blobs = context;

    blobs->probing = false;
    plan_probe(blobs, PROBE_INTERVAL);
}

static void probe(void *context)
{
    struct blobs *blobs = context;

    blobs->probing = true;
    submit(blobs, (struct blob_task){.operation = {BLOB_PUT, xstrdup("probe")},
                                     .is_probe = true,
                                     .done = on_probed,
                                     .context = blobs});
}

struct blobs *blobs_open(struct event_base *loop, const struct blob_settings *settings, const char *store_id)
{
    struct blobs *blobs = xcalloc(1, sizeof *blobs);

    blobs->place.settings = *settings;
    blobs->place.mark = xasprintf(BLOB_MARK_PREFIX "%s", store_id);
    blobs->loop = loop;
    blobs->probe = timer_new(loop, probe, blobs);
    return blobs;
}

void blobs_claim(struct blobs *blobs, const struct string_list *keys, bool afresh)
{
    blobs->afresh = afresh;
    for (size_t i = 0; i < keys->count; i++)
        string_list_add(&blobs->witnesses, keys->items[i]);
}

void blobs_fence(struct blobs *blobs, int64_t moment)
{
    blobs->place.fence = moment;
    plan_probe(blobs, 0);
}

void blobs_find_mark(struct blobs *blobs, blob_done *done, void *context)
{
    blobs_get(blobs, blobs->place.mark, false, done, context);
}

bool blobs_are_marked(const struct blobs *blobs)
{
    return blobs->marked;
}

void blobs_put(struct blobs *blobs, const char *key, const char *bytes, size_t length, bool compressed,
               blob_done *done, void *context)
{
    struct blob_task task = {.operation = {BLOB_PUT, xstrdup(key)},
                             compressed,
                             clock_steady() < blobs->rests_until,
                             .done = done,
                             context};

    if (task.skipped)
        error_set(&task.operation.error, "%s", blobs->failure);
    else
        text_add(&task.operation.bytes, bytes, length);
    submit(blobs, task);
}

void blobs_get(struct blobs *blobs, const char *key, bool compressed, blob_done *done, void *context)
{
    submit(blobs,
           (struct blob_task){.operation = {BLOB_GET, xstrdup(key)}, compressed, .done = done, context});
}

void blobs_remove(struct blobs *blobs, const char *key, blob_done *done, void *context)
{
    submit(blobs, (struct blob_task){.operation = {BLOB_REMOVE, xstrdup(key)}, .done = done, context});
}
