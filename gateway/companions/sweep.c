/* Brings copies up to date, and removes what no job needs any more. */
#include "gateway/companions/state.h"

#define INTERVAL SECOND
#define AFTER_FAILURE (15 * SECOND)
#define PURGE_INTERVAL (10 * SECOND)
/* So that tomorrow's upload of the same folder sends only what has changed. */
#define KEEP_UNUSED_CODE (MINUTE * 60 * 24)

static void on_settled(void *context, const struct delivery_result *result)
{
    struct companions *companions = context;

    companions->sweep_failed |= result->outcome != DELIVERED;
    if (--companions->sweeping)
        return;
    timer_set(companions->sweep, companions->sweep_failed ? AFTER_FAILURE : INTERVAL);
    companions->sweep_failed = false;
}

static void on_stale(void *context, const struct store_result *result)
{
    struct companions *companions = context;

    companions->sweeping = 1 + (int)result->count;
    ARRAY_EACH(row, result->copies, result->count)
        copy_settle(companions, &(struct copy_order){{row->cluster, row->namespace, row->kind, row->name},
                                                     .done = on_settled,
                                                     .context = companions});
    on_settled(companions, &(struct delivery_result){DELIVERED});
}

static void on_purged(void *companions, const struct store_result *result)
{
    for (size_t i = 0; i < result->count; i++)
        catalog_forget(companions, &result->companions[i]);
}

static void sweep(void *context)
{
    struct companions *companions = context;
    struct store *store = companions->uses.store;
    string_list_auto clusters = {0};

    if (!store_failure(store) && clock_steady() >= companions->purge_at) {
        companions->purge_at = clock_steady() + PURGE_INTERVAL;
        store_purge_companions(store, on_purged, companions);
        store_purge_archives(store, clock_now() - KEEP_UNUSED_CODE);
    }
    for (const struct member *member = NULL; (member = members_next(companions->uses.members, member));) {
        /* A job there that the store does not know may be using any copy. */
        if (!member_is_heard(member))
            continue;
        receipts_read(companions, member);
        *APPEND(clusters.items, clusters.count) = xstrdup(member_name(member));
    }
    store_list_stale_copies(store, &clusters, on_stale, companions);
}

void sweep_start(struct companions *companions)
{
    companions->sweep = timer_new(companions->uses.loop, sweep, companions);
    companions->purge_at = clock_steady() + PURGE_INTERVAL;
    timer_set(companions->sweep, INTERVAL);
}
