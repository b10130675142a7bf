#include "store/blobs.h"

#include "base/compress.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "store/blob_backend.h"

#include <stdlib.h>

/* After a failure, writes fail at once for this long, so that a silent bucket does not pile them up in
 * memory. */
#define REST (2 * SECOND)
enum { THREADS = 4 };

struct blobs {
    struct blob_settings settings;
    struct event_base *loop;
    struct thread_pool *threads; /* NULL until they are needed */
    char *failure;
    int64_t rests_until;
};

struct blob_task {
    struct task task;
    struct blob_operation operation;
    bool compressed, skipped, ok;
    blob_done *done;
    void *context;
};

static void work(void *context, struct task *first)
{
    const struct blob_settings *settings = &((const struct blobs *)context)->settings;
    struct blob_task *task = (struct blob_task *)first;
    struct blob_operation *operation = &task->operation;
    text_auto before = {0};

    if (task->skipped)
        return;
    if (task->compressed && operation->verb == BLOB_PUT) {
        before = operation->bytes;
        operation->bytes = (struct text){0};
        compress_bytes(before.data, before.length, &operation->bytes);
    }
    task->ok = (settings->folder ? blob_folder_run : blob_bucket_run)(settings, operation);
    if (task->ok && task->compressed && operation->verb == BLOB_GET) {
        before = operation->bytes;
        operation->bytes = (struct text){0};
        operation->absent = !decompress_bytes(before.data, before.length, LARGEST_BLOB, &operation->bytes);
        task->ok =
            !operation->absent || error_set(&operation->error, "the blob %s is damaged", operation->key);
    }
}

static void answer(void *context, struct task *first)
{
    struct blobs *blobs = context;
    autofree struct blob_task *task = (struct blob_task *)first;
    struct blob_operation *operation = &task->operation;
    const char *failure = task->ok ? NULL : operation->error.text;

    if (operation->verb == BLOB_PUT && !task->skipped) {
        if (!failure != !blobs->failure)
            log_line(failure ? "warn" : "info", "the blob store: %s", text_or(failure, "takes writes again"));
        text_replace(&blobs->failure, failure);
        blobs->rests_until = failure ? clock_steady() + REST : 0;
    }
    task->done(task->context, &(struct blob_result){failure, operation->absent, text_get(&operation->bytes),
                                                    operation->bytes.length});
    text_clear(&operation->bytes);
    free(operation->key);
}

struct blobs *blobs_open(struct event_base *loop, const struct blob_settings *settings)
{
    struct blobs *blobs = xcalloc(1, sizeof *blobs);

    *blobs = (struct blobs){*settings, loop};
    return blobs;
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

static void submit(struct blobs *blobs, struct blob_task wanted)
{
    struct blob_task *task = xcalloc(1, sizeof *task);

    *task = wanted;
    if (!blobs->threads)
        blobs->threads =
            thread_pool_start(blobs->loop, &(struct thread_pool_options){THREADS, 1, work, answer, blobs});
    thread_pool_submit(blobs->threads, &task->task);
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
