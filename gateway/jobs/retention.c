/* Purges what has been kept for long enough, and finds out when a store that failed can be written again. */
#include "gateway/jobs/service.h"

/* A batch is small enough that submissions do not wait long behind it. */
enum { PURGE_BATCH = 200 };

static void on_purged(void *context, const struct store_result *result)
{
    struct jobs *jobs = context;

    for (size_t i = 0; i < result->count; i++)
        members_discard_job(jobs->uses.members, result->jobs[i].cluster, result->jobs[i].namespace,
                            result->jobs[i].name, result->jobs[i].id);
    if (!result->more)
        return;
    jobs->purge_at = 0;
    timer_within(jobs->retention, SECOND / 20);
}

static void run(void *context)
{
    struct jobs *jobs = context;
    struct store *store = jobs->uses.store;
    struct retention keep = jobs->keep;
    int64_t now = clock_now();

    timer_set(jobs->retention, SECOND);
    if (store_failure(store)) {
        if (!store_backlog(store))
            store_probe(store, false, NULL, NULL);
    } else if (clock_steady() >= jobs->purge_at) {
        jobs->purge_at = clock_steady() + min64(min64(keep.jobs, keep.deletions), MINUTE);
        store_purge(store, (struct retention){now - keep.jobs, now - keep.records, now - keep.deletions},
                    PURGE_BATCH, on_purged, jobs);
    }
}

void retention_start(struct jobs *jobs)
{
    jobs->retention = timer_new(jobs->uses.loop, run, jobs);
    timer_set(jobs->retention, SECOND / 4);
}
