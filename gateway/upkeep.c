/* What no event brings about: purging, finding out that the disk has room again, and expiry. */
#include "gateway/dispatch/member.h"
#include "gateway/http/stream.h"

#define DAY (MINUTE * 60 * 24)

/* Small enough that submissions do not wait long behind it. */
enum { PURGE_BATCH = 200 };

static void on_purged(void *context, json_t *jobs, const char *failure)
{
    struct gateway *gateway = context;

    TREE_EACH(job, jobs)
        copies_job_deleted(gateway, job);
    if (json_array_size(jobs))
        gateway_announce(gateway);
    if (json_array_size(jobs) < PURGE_BATCH)
        return;
    gateway->purge_at = 0;
    timer_within(gateway->upkeep, SECOND / 20);
}

static void on_probed(void *context, json_t *result, const char *failure)
{
}

void upkeep_run(void *context)
{
    struct gateway *gateway = context;
    int64_t keep = gateway_duration(gateway, "keepFinished", 30 * DAY),
            keep_deletions = gateway_duration(gateway, "keepDeletions", 60 * MINUTE);

    timer_set(gateway->upkeep, SECOND);
    rates_sweep(&gateway->rates, clock_steady());
    streams_check(gateway);
    members_review(gateway);
    if (gateway->recovering)
        recovery_advance(gateway);
    if (store_failure(gateway->store)) {
        if (!store_backlog(gateway->store))
            store_probe(gateway->store, false, on_probed, NULL);
    } else if (clock_steady() >= gateway->purge_at) {
        gateway->purge_at = clock_steady() + min64(min64(keep, keep_deletions), MINUTE);
        store_purge(gateway->store,
                    (struct retention){clock_now() - keep,
                                       clock_now() - gateway_duration(gateway, "keepRecords", 400 * DAY),
                                       clock_now() - keep_deletions},
                    PURGE_BATCH, on_purged, gateway);
    }
}
