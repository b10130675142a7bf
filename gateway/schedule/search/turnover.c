/* Which of the jobs that turn their pods over are in a reservation's way, for its room or for its quota. */
#include "gateway/schedule/search/search.h"

/* A job that has only just been placed first gets its pods, so that it makes progress however often it must
 * make way. */
static bool may_pause(const struct allocation *allocation)
{
    return allocation->shape->terms.turns_over && allocation->state == ALLOCATION_RUNNING &&
           !allocation->placement.candidate && !allocation->candidate->facts.trouble;
}

/* Adds to the array the cluster's jobs that would pause for the reservation, and supposes them gone. */
static void suppose_paused(const struct candidate *candidate, const struct reservation *reservation,
                           struct allocation ***all, size_t *count)
{
    for (struct allocation *each = candidate->allocations; each; each = each->hh.next)
        if (may_pause(each) && !each->cut && !reservation_is_outranked_by(reservation, each->shape)) {
            each->cut = true;
            *APPEND(*all, *count) = each;
        }
}

void turnover_mark_in_the_way(struct allocation *allocation, const struct reservation *reservation)
{
    allocation->turnover.in_the_way = true;
    allocation->turnover.paused_for = reservation->allocation->workload->seq;
}

static bool mark_those_on_short_nodes(const struct fit *fit, const struct reservation *reservation)
{
    bool any_is_short = false;

    ARRAY_EACH(spot, fit->spots, fit->spot_count) {
        resources_auto lacking = {0};

        if (!spot_is_short(fit, spot, &lacking))
            continue;
        any_is_short = true;
        ARRAY_EACH(occupant, spot->group->occupants, spot->group->occupant_count) {
            struct allocation *holder = occupant->holder;

            if (holder->cut && may_pause(holder))
                turnover_mark_in_the_way(holder, reservation);
        }
    }
    return any_is_short;
}

bool turnover_foresee(struct fit *fit, struct reservation *reservation)
{
    struct candidate *candidate = reservation->allocation->candidate;
    autofree struct allocation **supposed = NULL;
    size_t count = 0;

    if (reservation->scheduler->turning_over)
        suppose_paused(candidate, reservation, &supposed, &count);
    bool fits =
        count && room_foresee(fit, candidate, reservation->allocation->shape, ONCE_LEFT, COUNT_NOTHING);
    /* With room on every node, what is in the way is a ResourceQuota or a rule among pods. */
    bool needs_all = fits && !mark_those_on_short_nodes(fit, reservation);
    ARRAY_EACH(each, supposed, count) {
        (*each)->cut = false;
        if (needs_all)
            turnover_mark_in_the_way(*each, reservation);
    }
    return fits;
}

/* A reservation's charge names its model too, which may have a cap of its own. */
static bool would_have_quota(const struct allocation *reserved)
{
    return queue_room(reserved->shape->queue, &reserved->charge, COUNT_USED_STAYING, NULL);
}

void turnover_find_quota(const struct reservation *reservation, struct allocation ***needed,
                         size_t *needed_count)
{
    const struct scheduler *scheduler = reservation->scheduler;
    autofree struct allocation **supposed = NULL;
    size_t count = 0;

    if (would_have_quota(reservation->allocation))
        return;
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        suppose_paused(scheduler->candidates[i], reservation, &supposed, &count);
    ARRAY_EACH(each, supposed, count)
        allocation_recount(*each);
    for (size_t i = 0; i < count && would_have_quota(reservation->allocation); i++) {
        allocation_suppose_gone(supposed[i], false);
        if (would_have_quota(reservation->allocation))
            continue;
        allocation_suppose_gone(supposed[i], true);
        supposed[i]->turnover.paused_for = reservation->allocation->workload->seq;
        *APPEND(*needed, *needed_count) = supposed[i];
    }
    ARRAY_EACH(each, supposed, count)
        allocation_suppose_gone(*each, false);
}
