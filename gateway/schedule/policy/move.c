/* A job that waits for a pool to grow moves to another cluster, if that has its room free. */
#include "gateway/schedule/policy/policy.h"

const char *allocation_seek_free_room(struct allocation *allocation, int64_t now)
{
    struct shape *shape = allocation->workload->shape;
    fit_auto fit = {0};

    if (allocation_is_stopping(allocation) || allocation->placement.candidate)
        return NULL;
    struct candidate *other = scheduler_choose(&(struct wish){.shape = shape,
                                                              .now = now,
                                                              .only_free = true,
                                                              .except = allocation->candidate,
                                                              .since = allocation->sought_elsewhere,
                                                              .counting = COUNT_NOTHING},
                                               &fit);
    allocation->sought_elsewhere = shape->scheduler->version;
    if (!other || fit.unproven)
        return NULL;
    allocation_call_off_move(allocation);
    placement_assume(&allocation->move, other, shape, NULL, &fit);
    return other->facts.name;
}

void allocation_call_off_move(struct allocation *allocation)
{
    placement_forget(&allocation->move);
}
