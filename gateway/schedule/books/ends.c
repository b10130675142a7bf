/* When jobs will have ended, by their run times, and so when room and quota will be free. */
#include "gateway/schedule/policy/pass.h"

/* Past this, each spot of a gang is taken to have a node to itself. */
enum { MOST_SPOTS_MERGED = 512 };

int64_t workload_run_time(const struct workload *workload)
{
    int64_t own = workload->run_time * SECOND, most = queue_max_run_time(workload->shape->queue);

    return own && most ? min64(own, most) : max64(own, most);
}

int64_t allocation_ends_at(const struct allocation *allocation)
{
    if (allocation->candidate->trouble || allocation->reservation)
        return NEVER;
    if (allocation->stopping)
        return 0;
    return allocation->run_time && !allocation->leftover ? allocation->since + allocation->run_time : NEVER;
}

static bool lacks_any(const struct resources *lacking)
{
    for (size_t i = 0; i < lacking->count; i++)
        if (lacking->items[i].value > 0)
            return true;
    return false;
}

static int64_t leaves_at(const struct occupant *occupant, enum outlook outlook)
{
    const struct allocation *allocation = occupant->holder;

    return allocation->reservation && outlook == ONCE_BARE ? 0 : allocation_ends_at(allocation);
}

int64_t ends_vacate(const struct node_group *group, struct resources *lacking, enum outlook outlook)
{
    int64_t moment = -1;

    while (moment != NEVER && lacks_any(lacking)) {
        int64_t next = NEVER;

        for (size_t i = 0; i < group->occupant_count; i++)
            if (leaves_at(&group->occupants[i], outlook) > moment)
                next = min64(next, leaves_at(&group->occupants[i], outlook));
        moment = next;
        ARRAY_EACH(each, group->occupants, group->occupant_count)
            if (leaves_at(each, outlook) == moment)
                resources_add(lacking, &((const struct allocation *)each->holder)->roles[each->role].requests,
                              -each->pods);
    }
    return max64(moment, 0);
}

bool spot_is_short(const struct fit *fit, const struct spot *spot, struct resources *lacking)
{
    bool merges = fit->role_count > 1 && fit->spot_count <= MOST_SPOTS_MERGED;

    for (const struct spot *each = merges ? fit->spots : spot; each <= spot; each++)
        if (each->group == spot->group && each->node == spot->node)
            resources_add(lacking, &fit->pods[each->role].requests, each->pods);
    resources_add(lacking, &spot->group->free, -1);
    return lacks_any(lacking);
}

int64_t ends_ready_at(const struct fit *fit, enum outlook outlook)
{
    int64_t ready_at = 0;

    for (size_t i = 0; i < fit->spot_count && ready_at != NEVER; i++) {
        resources_auto lacking = {0};

        if (spot_is_short(fit, &fit->spots[i], &lacking))
            ready_at = max64(ready_at, ends_vacate(fit->spots[i].group, &lacking, outlook));
    }
    return ready_at;
}

static int compare_ends(const void *left, const void *right)
{
    return compare64(allocation_ends_at(*(struct allocation *const *)left),
                     allocation_ends_at(*(struct allocation *const *)right));
}

struct allocation **ends_in_order(const struct scheduler *scheduler, size_t *count)
{
    struct allocation **ending = NULL;

    *count = 0;
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        for (struct allocation *each = scheduler->candidates[i]->allocations; each; each = each->hh.next)
            if (each->workload && allocation_ends_at(each) != NEVER)
                *APPEND(ending, *count) = each;
    mem_sort(ending, *count, sizeof *ending, compare_ends);
    return ending;
}

int64_t ends_quota_at(const struct scheduler *scheduler, const struct shape *shape)
{
    size_t count, taken = 0;
    autofree struct allocation **ending = ends_in_order(scheduler, &count);
    int64_t moment = 0;

    for (; taken < count && !queue_room(shape->queue, &shape->demand, COUNT_USED_STAYING, NULL); taken++) {
        moment = allocation_ends_at(ending[taken]);
        ending[taken]->cut = true;
        allocation_recount(ending[taken]);
    }
    if (!queue_room(shape->queue, &shape->demand, COUNT_USED_STAYING, NULL))
        moment = NEVER;
    while (taken--) {
        ending[taken]->cut = false;
        allocation_recount(ending[taken]);
    }
    return moment;
}
