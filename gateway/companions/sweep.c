/* Brings copies up to date, and removes what no job needs any more. Each stale copy has a review of its own,
 * so one that a cluster refuses is tried again at its own pace, and holds up no other. */
#include "gateway/companions/state.h"

#include <uthash.h>

#define INTERVAL SECOND
#define FIRST_RETRY (2 * SECOND)
#define LONGEST_RETRY MINUTE
#define PURGE_INTERVAL (10 * SECOND)
/* Unused code is kept so that tomorrow's upload of the same folder sends only what has changed. */
#define KEEP_UNUSED_CODE (MINUTE * 60 * 24)

struct copy_review {
    struct companions *companions;
    char *key, *namespace;
    int64_t version; /* This is its companion's, when it was last tried. */
    int64_t retry_at;
    int failures;
    bool under_way, is_stale;
    UT_hash_handle hh;
};

static void set_refusal(const struct copy_review *review, json_t *refusal)
{
    json_t *all = review->companions->refusals;

    /* A namespace's name has no dot, so it can stand as a path. */
    if (refusal)
        json_object_set_new(tree_object(all, review->namespace), review->key, refusal);
    else
        json_object_del(json_object_get(all, review->namespace), review->key);
}

const json_t *companions_refusals(const struct companions *companions, const char *namespace)
{
    return json_object_get(companions->refusals, namespace);
}

static void on_settled(void *context, const struct delivery_result *result)
{
    struct copy_review *review = context;

    review->under_way = false;
    review->failures = result->outcome == DELIVERED ? 0 : review->failures + 1;
    review->retry_at =
        review->failures ? clock_steady() + clock_backoff(review->failures, FIRST_RETRY, LONGEST_RETRY) : 0;
    /* A request that merely failed says nothing new of the copy. */
    if (result->outcome != DELIVERY_FAILED)
        set_refusal(review, json_incref(result->refusal));
}

static void take_up(struct companions *companions, const struct copy_row *row)
{
    autofree char *key = xasprintf("%s/%s/%s/%s", row->cluster, row->namespace, row->kind, row->name);
    struct copy_review *review;

    HASH_FIND_STR(companions->reviews, key, review);
    if (!review) {
        review = xcalloc(1, sizeof *review);
        *review = (struct copy_review){companions, xstrdup(key), xstrdup(row->namespace)};
        HASH_ADD_KEYPTR(hh, companions->reviews, review->key, strlen(key), review);
    }
    review->is_stale = true;
    if (review->under_way || (review->version == row->wanted_version && clock_steady() < review->retry_at))
        return;
    review->under_way = true;
    review->version = row->wanted_version;
    copy_settle(companions, &(struct copy_order){.key = {row->cluster, row->namespace, row->kind, row->name},
                                                 .done = on_settled,
                                                 .context = review});
}

static void on_stale(void *context, const struct store_result *result)
{
    struct companions *companions = context;
    struct copy_review *review, *next;

    ARRAY_EACH(row, result->copies, result->count)
        take_up(companions, row);
    HASH_ITER(hh, companions->reviews, review, next) {
        bool stays = review->is_stale || review->under_way || result->failure;

        review->is_stale = false;
        if (stays)
            continue;
        set_refusal(review, NULL);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): uthash allows deleting while iterating */
        HASH_DEL(companions->reviews, review);
        free(review->key);
        free(review->namespace);
        free(review);
    }
    timer_set(companions->sweep, INTERVAL);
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
