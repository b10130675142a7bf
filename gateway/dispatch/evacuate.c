/* Sends the jobs of a drained cluster back in line, if another cluster could ever hold them. */
#include "api/kube/names.h"
#include "gateway/dispatch/attempt.h"

static bool could_move(struct attempt *attempt, struct refusal *refusal)
{
    struct shape *shape = intent_workload(attempt->intent)->shape;

    if (attempt->report.had_nodes && shape_stays_with_volumes(shape)) {
        refusal_set(refusal, "WaitingForVolumes",
                    "its volumes are here; if they hold the same data in every cluster, annotate it "
                    "with " ANNOTATION_VOLUMES "=any-cluster");
        return false;
    }
    return scheduler_could_hold(attempt->dispatch->uses.scheduler, shape, clock_now(), refusal);
}

void dispatch_evacuate(struct dispatch *dispatch, const struct member *member, evacuee_visitor *visit,
                       void *context)
{
    for (struct attempt *attempt = dispatch->attempts; attempt; attempt = attempt->next) {
        refusal_auto refusal = {0};

        if (attempt->member != member || attempt->progress.displaced >= PREEMPTED ||
            position_after(intent_position(attempt->intent), EVENT_EVACUATED).verdict != VERDICT_MADE)
            continue;
        if (could_move(attempt, &refusal)) {
            attempt->progress.displaced = EVACUATED;
            attempt_touch(attempt);
        }
        visit(context,
              &(struct evacuee){intent_id(attempt->intent), attempt->allocation->shape->gang.namespace,
                                attempt->name, refusal.message});
    }
}
