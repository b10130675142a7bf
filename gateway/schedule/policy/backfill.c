/* A job may use what is reserved for another if, by its run time, it ends before that one could start. One
 * that outstays its time is preempted when the holder is ready. */
#include "gateway/schedule/policy/policy.h"
#include "gateway/schedule/search/mix.h"

/* Only this many of one shape's jobs are looked at, from the first in line. */
enum { MOST_LOOKED_AT = 1000 };

/* Returns the latest end, before `moment`, until which any reservation is lent, or 0 if there is none. */
static int64_t horizon_before(const struct scheduler *scheduler, int64_t moment)
{
    int64_t horizon = 0;

    for (const struct reservation *each = scheduler->reservations; each; each = each->next)
        if (reservation_ready_at(each) < moment)
            horizon = max64(horizon, reservation_ready_at(each));
    return horizon;
}

static struct candidate *find_room(struct scheduling_pass *pass, struct shape *shape, int64_t end,
                                   struct fit *best)
{
    struct scheduler *scheduler = pass->scheduler;
    struct candidate *chosen = NULL;
    bool lends_quota = reservations_lend(scheduler, end);

    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        fit_auto fit = {0};

        if (!(lends_quota || candidate->detailed) || !scheduler_may_use(candidate, shape, pass->now, NULL))
            continue;
        room_prepare(candidate, shape);
        if (!room_borrow(&fit, candidate, shape,
                         &(struct fit_options){.price = mix_price, .context = candidate}) ||
            fit.unproven || (chosen && !choose_is_better(candidate, &fit, chosen, best)))
            continue;
        fit_swap(best, &fit);
        chosen = candidate;
    }
    reservations_lend(scheduler, NEVER);
    return chosen;
}

struct workload *backfill_choose(struct scheduling_pass *pass, struct shape *shape,
                                 struct candidate **candidate, struct fit *fit)
{
    struct scheduler *scheduler = pass->scheduler;
    uint64_t version = state_of_things(scheduler);
    int looked = 0;

    if (!scheduler->reservations || !scheduler->timed)
        return NULL;
    scheduler_refresh(scheduler);
    if (shape->tried.backfill_as_of != version)
        shape->tried.backfill_horizon = horizon_before(scheduler, NEVER);
    shape->tried.backfill_as_of = version;
    for (struct workload *each = shape->line.waiting;
         each && shape->tried.backfill_horizon > pass->now && looked++ < MOST_LOOKED_AT; each = each->next) {
        int64_t time = workload_run_time(each);

        if (each->reservation || each->frozen || !time || pass->now + time > shape->tried.backfill_horizon)
            continue;
        if ((*candidate = find_room(pass, shape, pass->now + time, fit)))
            return each;
        /* Only a job that ends sooner has more to borrow. */
        shape->tried.backfill_horizon = horizon_before(scheduler, pass->now + time);
    }
    return NULL;
}

struct allocation **backfill_find_overdue(struct scheduling_pass *pass, size_t *count)
{
    const struct scheduler *scheduler = pass->scheduler;
    struct allocation **overdue = NULL;

    *count = 0;
    for (size_t i = 0; scheduler->reservations && scheduler->timed && i < scheduler->candidate_count; i++)
        for (struct allocation *each = scheduler->candidates[i]->allocations; each; each = each->hh.next) {
            int64_t end = each->backfilled && allocation_is_staying(each) ? allocation_ends_at(each) : NEVER;

            if (end <= pass->now)
                *APPEND(overdue, *count) = each;
            else if (end != NEVER)
                schedule_wake_at(pass, end);
        }
    return overdue;
}
