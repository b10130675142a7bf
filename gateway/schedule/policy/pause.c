/* A job that turns its pods over would keep its room for as long as it has an index left. Its next pods come
 * after a reservation, as a new job would. So once only such jobs are in a reservation's way, they are
 * paused: their pods finish, none takes their place, and their grants fall to what is left.
 *
 * The whole job pauses, since its operator could put a new pod on any node. */
#include "gateway/schedule/policy/policy.h"

/* Until the cluster has the job that room was made for, a new pod could still take that room. */
static bool is_about_to_start(const struct candidate *candidate, int64_t seq)
{
    for (const struct reservation *each = candidate->scheduler->reservations; each; each = each->next)
        if (each->allocation->workload->seq == seq)
            return reservation_preempts(each) || (each->room == ROOM_FREE && reservation_has_quota(each));
    for (const struct assumed_placement *each = candidate->assumed; each; each = each->next)
        if (each->allocation && each->allocation->workload->seq == seq)
            return true;
    return false;
}

bool pauses_update(struct scheduling_pass *pass)
{
    struct scheduler *scheduler = pass->scheduler;
    autofree struct allocation **for_quota = NULL;
    size_t count = 0;
    bool resumed = false;

    if (!scheduler->turning_over)
        return false;
    if (scheduler->reservations)
        scheduler_refresh(scheduler);
    for (const struct reservation *each = scheduler->reservations; each; each = each->next)
        if (!reservation_preempts(each))
            turnover_find_quota(each, &for_quota, &count);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        for (struct allocation *each = scheduler->candidates[i]->allocations; each; each = each->hh.next) {
            if (!each->shape->terms.turns_over || !allocation_is_staying(each))
                continue;
            if (each->yields_to)
                turnover_mark_in_the_way(each, each->yields_to);
            bool pauses =
                (each->turnover.in_the_way && scheduler->reservations) ||
                (each->turnover.paused && is_about_to_start(each->candidate, each->turnover.paused_for));
            for (size_t j = 0; j < count; j++)
                pauses |= for_quota[j] == each;
            if (pauses == each->turnover.paused)
                continue;
            each->turnover.paused = pauses;
            each->sought = 0;
            resumed |= !pauses;
            schedule_tell(pass, DECIDE_RESIZE, each);
        }
    return resumed;
}
