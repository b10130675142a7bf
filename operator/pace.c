/* How fast jobs are admitted. All at once, a burst of jobs would share the API server and queue up at
 * kube-scheduler, and every gang would run out its time to be bound. */
#include "operator/cluster.h"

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

void pace_note_pod(struct cluster *cluster, struct observed_pod *pod, const json_t *object)
{
    bool untried = object && is_untried(object);

    if (untried == pod->untried)
        return;
    if (untried ? !cluster->untried : object != NULL)
        cluster->scheduler_moved_at = clock_steady();
    cluster->untried += untried ? 1 : -1;
    pod->untried = untried;
}

bool pace_scheduler_is_behind(struct cluster *cluster)
{
    if (cluster->untried < MOST_UNTRIED)
        return false;
    int64_t patience = cluster->scheduler_moved_at + SCHEDULER_PATIENCE - clock_steady();
    if (patience > 0)
        timer_within(cluster->tick, patience);
    return patience > 0;
}

bool pace_admits(struct cluster *cluster)
{
    return cluster->acting < MOST_ACTING && !pace_scheduler_is_behind(cluster);
}
