#include "operator/cache/pace.h"

enum { MOST_ACTING = 16, MOST_UNTRIED = 256 };

/* A scheduler that tries no pod for this long is not busy but gone, and waiting for it would only hold up the
 * jobs of other schedulers. */
#define SCHEDULER_PATIENCE (5 * SECOND)

/* Other schedulers may leave a pod untouched until its whole gang is there, so theirs do not count. */
static bool is_untried(const json_t *pod)
{
    return tree_is(pod, "spec.schedulerName", "default-scheduler") && !tree_get(pod, "spec.nodeName") &&
           !tree_find(tree_get(pod, "status.conditions"), "type", "PodScheduled");
}

void pace_note_pod(struct cache *cache, struct observed_pod *pod, const json_t *object)
{
    bool untried = object && is_untried(object);

    if (untried == pod->untried)
        return;
    if (untried ? !cache->untried : object != NULL)
        cache->scheduler_moved_at = clock_steady();
    cache->untried += untried ? 1 : -1;
    pod->untried = untried;
}

bool pace_scheduler_is_behind(struct cache *cache)
{
    if (cache->untried < MOST_UNTRIED)
        return false;
    int64_t patience = cache->scheduler_moved_at + SCHEDULER_PATIENCE - clock_steady();
    if (patience > 0)
        timer_within(cache->tick, patience);
    return patience > 0;
}

bool pace_admits(struct cache *cache)
{
    return cache->acting < MOST_ACTING && !pace_scheduler_is_behind(cache);
}
