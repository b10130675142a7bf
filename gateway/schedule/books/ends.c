/* When jobs will have ended, by their run times, and so when quota will be free. */
#include "gateway/schedule/books/books.h"

int64_t workload_run_time(const struct workload *workload)
{
    int64_t own = workload->run_time * SECOND, most = queue_max_run_time(workload->shape->queue);

    return own && most ? min64(own, most) : max64(own, most);
}

int64_t allocation_ends_at(const struct allocation *allocation)
{
    if (allocation->candidate->facts.trouble || allocation->reservation)
        return NEVER;
    if (allocation_is_stopping(allocation))
        return 0;
    return allocation->run_time && !allocation_is_leftover(allocation)
               ? allocation->since + allocation->run_time
               : NEVER;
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

    for (; taken < count && !queue_room(shape->queue, &shape->demand.total, COUNT_USED_STAYING, NULL);
         taken++) {
        moment = allocation_ends_at(ending[taken]);
        allocation_suppose_gone(ending[taken], true);
    }
    if (!queue_room(shape->queue, &shape->demand.total, COUNT_USED_STAYING, NULL))
        moment = NEVER;
    while (taken--)
        allocation_suppose_gone(ending[taken], false);
    return moment;
}

void allocation_note_end(const struct allocation *allocation)
{
    struct candidate *candidate = allocation->candidate;
    int64_t end = allocation->since + allocation->run_time;

    if (allocation->run_time && (!candidate->first_end || end < candidate->first_end))
        candidate->first_end = end;
}
