/* Where the jobs of a dry run would go, each after those before it. */
#include "gateway/schedule/explain/explain.h"

struct candidate *workload_foresee(struct workload *workload, int64_t now)
{
    fit_auto fit = {0};

    workload_heed_needs(workload);
    return scheduler_choose(&(struct wish){.shape = workload->shape, .now = now}, &fit);
}

struct allocation *workload_suppose_placed(struct workload *workload, struct candidate *candidate,
                                           const char *key, int64_t now)
{
    fit_auto fit = {0};

    if (!scheduler_choose(&(struct wish){.shape = workload->shape, .now = now, .only = candidate}, &fit))
        return NULL;
    return allocation_begin(
        &(struct decision){.verb = DECIDE_PLACE, .workload = workload, .candidate = candidate, .fit = &fit},
        key, now);
}
