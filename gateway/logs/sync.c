/* Waiting, for a bounded time, until the gateway has all that an attempt's pods have written so far. */
#include "gateway/logs/collection.h"

/* The pods of a job that is being stopped hold GPUs meanwhile. Those of a finished one do not. */
#define PATIENCE_TO_STOP (2 * SECOND)
#define PATIENCE_ONCE_FINISHED (10 * SECOND)
#define PATIENCE_TO_READ (5 * SECOND)
#define POLL (SECOND / 100)
/* Earlier attempts than these are long collected. */
enum { RECENT_ATTEMPTS = 4 };

struct log_sync {
    struct logs *logs;
    char job_id[JOB_ID_LENGTH + 1];
    int attempt;
    uint64_t from;
    int64_t deadline;
    struct timer *timer;
    void (*done)(void *context);
    void *context;
};

static void hurry(struct collection *collection)
{
    pod_listing_hurry(collection->pods.listing);
    pod_listing_ask_within(collection->pods.listing, 0);
    for (struct log *log = collection->first; log && collection_is_ending(collection); log = log->next)
        log_write(log, true);
}

/* A reader need not wait for a blob store that takes nothing, since it finds those lines in memory. */
static bool is_awaited(const struct log *log, bool to_read)
{
    const struct collection *collection = log->collection;

    if (to_read && log->row.id && log->writing && !log->row.unkept &&
        blobs_failure(collection->logs->uses.blobs))
        return false;
    return (log->call ? !log->following : log->overfull && log_is_live(log)) || log->changed || log->urgent ||
           (log->writing && (!log->call || !log->row.lines || collection_is_ending(collection)));
}

static bool is_settled(const struct collection *collection, uint64_t from, bool to_read)
{
    if (!collection || collection->state == CLOSED || !collection_kube(collection))
        return true;
    if (collection->state != OPEN || (collection->pods.listing->uid && collection->pods.last_pass <= from &&
                                      !(collection->pods.listing->failures && !collection->pods.pass)))
        return false;
    for (const struct log *log = collection->first; log; log = log->next)
        if (is_awaited(log, to_read))
            return false;
    return tails_are_taken(collection);
}

enum log_safety logs_secure(struct logs *logs, const struct remote_job *remote)
{
    struct collection *collection = collection_find(logs, remote->job_id, remote->attempt);

    if (!collection || collection->state == CLOSED)
        return LOGS_STORED;
    if (!collection->safe_by) {
        collection->safe_after_pass = pods_last_pass(logs->uses.pods);
        collection->safe_by =
            clock_steady() + (collection->pods.listing->finished ? PATIENCE_ONCE_FINISHED : PATIENCE_TO_STOP);
        hurry(collection);
    }
    if (!is_settled(collection, collection->safe_after_pass, false))
        return clock_steady() < collection->safe_by ? LOGS_AWAITED : LOGS_AT_RISK;
    for (const struct log *log = collection->first; log; log = log->next)
        if (log_is_present(log) && (log->row.unkept || log->failures))
            return LOGS_AT_RISK;
    return collection->pods.listing->failures ? LOGS_AT_RISK : LOGS_STORED;
}

static void look(void *context)
{
    struct log_sync *sync = context;
    struct log_sync copy = *sync;

    for (int i = 0; i < RECENT_ATTEMPTS && clock_steady() < sync->deadline; i++)
        if (!is_settled(collection_find(sync->logs, sync->job_id, sync->attempt - i), sync->from, true)) {
            timer_set(sync->timer, POLL);
            return;
        }
    log_sync_cancel(sync);
    copy.done(copy.context);
}

struct log_sync *logs_sync(struct logs *logs, const char *job_id, int attempt, void (*done)(void *context),
                           void *context)
{
    struct log_sync *sync = xcalloc(1, sizeof *sync);

    *sync = (struct log_sync){logs,
                              "",
                              attempt,
                              pods_last_pass(logs->uses.pods),
                              clock_steady() + PATIENCE_TO_READ,
                              timer_new(logs->uses.loop, look, sync),
                              done,
                              context};
    text_copy(sync->job_id, sizeof sync->job_id, job_id);
    for (int i = 0; i < RECENT_ATTEMPTS; i++)
        if (collection_find(logs, job_id, attempt - i))
            hurry(collection_find(logs, job_id, attempt - i));
    timer_set(sync->timer, 0);
    return sync;
}

void log_sync_cancel(struct log_sync *sync)
{
    timer_free(sync->timer);
    free(sync);
}
