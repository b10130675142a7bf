#include "operator/pools/rests.h"

#include "operator/cache/nodes.h"

enum { LONGEST_REST_FACTOR = 12 };

int64_t rests_begin(const struct cache *cache, json_t *history, const char *zone, int64_t asked_at,
                    int64_t now)
{
    json_t *own = zone ? tree_object(history, FORMAT("zones.%s", zone)) : history;
    int64_t first = cache->config->pool_rest, failures = tree_int(own, "failures", 0) + 1,
            rest = clock_backoff((int)failures, first, first * LONGEST_REST_FACTOR);

    /* Several gangs can meet one stock-out. */
    if (tree_time(own, "restingUntil") > now)
        return 0;
    tree_set(own, "failures", json_integer(failures));
    tree_set(own, "restingUntil", tree_moment(now + rest));
    if (!tree_get(history, "askedAt"))
        tree_set(history, "askedAt", tree_moment(asked_at));
    tree_set(history, "failedAt", tree_moment(now));
    return rest;
}

void rests_forgive(json_t *history)
{
    json_object_del(history, "failures");
    json_object_del(history, "askedAt");
    TREE_EACH_FIELD(zone, tree_get(history, "zones"))
        json_object_del(zone.value, "failures");
}

static bool is_idle(const struct node *node)
{
    for (size_t i = 0; i < node->group.resident_count; i++) {
        const struct observed_pod *pod = node->group.residents[i]->holder;

        if (pod && !pod->placeholder)
            return false;
    }
    return true;
}

/* An autoscaler removes a node only after it has been idle for a while, and each new try would use it. */
static bool has_leftovers(const struct cache *cache, const struct node_class *class, int64_t asked_at)
{
    for (const struct node *node = cache->nodes; node && asked_at; node = node->hh.next)
        if (node->objects && (class->invented || text_equal(node->class.pool, class->pool)) &&
            node->created_at + SECOND >= asked_at && is_idle(node))
            return true;
    return false;
}

int64_t rests_until(const struct cache *cache, const json_t *histories, const struct node_class *class,
                    int64_t now)
{
    const json_t *history = json_object_get(histories, class->pool),
                 *zone = json_object_get(tree_get(history, "zones"),
                                         text_or(labels_get(&class->labels, LABEL_ZONE), ""));
    int64_t until = max64(tree_time(history, "restingUntil"), tree_time(zone, "restingUntil")),
            latest = tree_time(history, "failedAt") + cache->config->pool_rest * LONGEST_REST_FACTOR;
    bool failed = tree_get(history, "failures") || tree_get(zone, "failures");

    return failed && until <= now && now < latest &&
                   has_leftovers(cache, class, tree_time(history, "askedAt"))
               ? latest
               : until;
}
