/* A job that turns its pods over would keep its room for as long as it has an index left. Its next pods come
 * after a reservation, as a new job would. So once only such jobs are in a reservation's way, they are
 * paused: their pods finish, none takes their place, and their grants fall to what is left.
 *
 * The whole job pauses, since its operator could put a new pod on any node. */
#include "gateway/schedule/policy/pass.h"

/* A job that has only just been placed first gets its pods, so that it makes progress however often it must
 * make way. */
static bool may_pause(const struct allocation *allocation)
{
    return allocation->shape->turns_over && !allocation->reservation && !allocation->stopping &&
           !allocation->leftover && !allocation->placement.candidate && !allocation->candidate->trouble;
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

static void ask_to_pause(struct allocation *allocation, const struct reservation *reservation)
{
    allocation->in_the_way = true;
    allocation->paused_for = reservation->allocation->workload->seq;
}

static bool ask_those_on_short_nodes(const struct fit *fit, const struct reservation *reservation)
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
                ask_to_pause(holder, reservation);
        }
    }
    return any_is_short;
}

bool pause_foresee(struct fit *fit, struct reservation *reservation)
{
    struct candidate *candidate = reservation->allocation->candidate;
    autofree struct allocation **supposed = NULL;
    size_t count = 0;

    if (reservation->scheduler->turning_over)
        suppose_paused(candidate, reservation, &supposed, &count);
    bool fits =
             count && room_foresee(fit, candidate, reservation->allocation->shape, ONCE_LEFT, COUNT_NOTHING),
         /* With room on every node, what is in its way is a ResourceQuota or a rule among pods. */
        needs_all = fits && !ask_those_on_short_nodes(fit, reservation);
    ARRAY_EACH(each, supposed, count) {
        (*each)->cut = false;
        if (needs_all)
            ask_to_pause(*each, reservation);
    }
    return fits;
}

/* Its charge names its model too, which may have a cap of its own. */
static bool would_have_quota(const struct allocation *reserved)
{
    return queue_room(reserved->shape->queue, &reserved->charge, COUNT_USED_STAYING, NULL);
}

static void set_cut(struct allocation *allocation, bool cut)
{
    allocation->cut = cut;
    allocation_recount(allocation);
}

/* Adds to the array those that must pause for the reservation to come under its caps, if that would do. */
static void find_quota(const struct reservation *reservation, struct allocation ***needed,
                       size_t *needed_count)
{
    const struct scheduler *scheduler = reservation->scheduler;
    autofree struct allocation **supposed = NULL;
    size_t count = 0;

    for (size_t i = 0; i < scheduler->candidate_count; i++)
        suppose_paused(scheduler->candidates[i], reservation, &supposed, &count);
    ARRAY_EACH(each, supposed, count)
        allocation_recount(*each);
    for (size_t i = 0; i < count && would_have_quota(reservation->allocation); i++) {
        set_cut(supposed[i], false);
        if (would_have_quota(reservation->allocation))
            continue;
        set_cut(supposed[i], true);
        supposed[i]->paused_for = reservation->allocation->workload->seq;
        *APPEND(*needed, *needed_count) = supposed[i];
    }
    ARRAY_EACH(each, supposed, count)
        set_cut(*each, false);
}

/* Until its cluster has the job that room was made for, a new pod could still take that room. */
static bool is_about_to_start(const struct candidate *candidate, int64_t seq)
{
    for (const struct reservation *each = candidate->scheduler->reservations; each; each = each->next)
        if (each->allocation->workload->seq == seq)
            return each->preempts || (each->room_is_free && each->has_quota);
    for (const struct assumed_placement *each = candidate->assumed; each; each = each->next)
        if (each->allocation && each->allocation->workload->seq == seq)
            return true;
    return false;
}

bool pauses_update(struct pass *pass)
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
        if (!each->preempts && !would_have_quota(each->allocation))
            find_quota(each, &for_quota, &count);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        for (struct allocation *each = scheduler->candidates[i]->allocations; each; each = each->hh.next) {
            if (!each->shape->turns_over || each->reservation || each->stopping)
                continue;
            if (each->yields_to)
                ask_to_pause(each, each->yields_to);
            bool pauses = (each->in_the_way && scheduler->reservations) ||
                          (each->paused && is_about_to_start(each->candidate, each->paused_for));
            for (size_t j = 0; j < count; j++)
                pauses |= for_quota[j] == each;
            if (pauses == each->paused)
                continue;
            each->paused = pauses;
            each->sought = 0;
            resumed |= !pauses;
            pass->decide(pass->context, &(struct decision){DECIDE_RESIZE, each->workload, each->candidate});
        }
    return resumed;
}

void allocation_drain(struct scheduler *scheduler, struct allocation *allocation, int role, int pods)
{
    if (pods >= allocation->roles[role].pods)
        return;
    allocation_set_pods(allocation, role, pods);
    scheduler_cluster_changed(scheduler, allocation->candidate);
}
