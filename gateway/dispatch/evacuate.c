/* Sends the jobs of a drained cluster back in line, if another cluster could ever hold them. */
#include "gateway/dispatch/attempt.h"

void dispatch_evacuate(struct dispatch *dispatch, const struct member *member, evacuee_visitor *visit,
                       void *context)
{
    for (struct attempt *attempt = dispatch->attempts; attempt; attempt = attempt->next) {
        refusal_auto refusal = {0};

        if (attempt->member != member || attempt->progress.displaced >= PREEMPTED ||
            position_after(intent_position(attempt->intent), EVENT_EVACUATED).verdict != VERDICT_MADE)
            continue;
        if (workload_could_move(intent_workload(attempt->intent), attempt->report.had_nodes, clock_now(),
                                &refusal)) {
            attempt->progress.displaced = EVACUATED;
            attempt_touch(attempt);
        }
        visit(context,
              &(struct evacuee){intent_id(attempt->intent), allocation_view(attempt->allocation).namespace,
                                attempt->name, refusal.message});
    }
}
