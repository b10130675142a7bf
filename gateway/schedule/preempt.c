/* Who may be displaced for a job, to restore a guarantee or for a higher priority, and at what cost. */
#include "gateway/schedule/victims.h"

/* After a search that found nothing, the next waits this long however much changes. */
#define SEARCH_SPACING SECOND

struct cuts {
    struct cut *all;
    size_t count;
};

static double size_of(const struct resources *requests)
{
    const double per_pod = 1e-3;

    return (double)resources_accelerators(requests) / QUANTITY_ONE + per_pod;
}

static bool may_displace(const struct shape *shape, const struct run *run)
{
    if (run->claim || run->stopping || run->candidate->trouble)
        return false;
    return run->shape->queue == shape->queue
               ? run->shape->priority < shape->priority
               : queue_may_reclaim(shape->queue, &shape->demand, run->shape->queue, &run->charge);
}

/* Any number of shrunk pods costs less than a gang. Of equal gangs, the younger loses less work. */
static void add_cuts(struct pass *pass, struct shape *shape, struct run *run, struct cuts *cuts)
{
    const double per_gang = 1e7, by_age = 1e-4;
    int64_t safe_until = run->since + pass->scheduler->min_run_time;
    double size = 0, age = (double)max64(pass->now - run->since, 0);

    for (int role = 0; role < run->shape->gang.role_count; role++) {
        const struct seat *seat = &run->seats[role];

        size += size_of(&seat->requests) * seat->pods;
        for (int rank = run->shape->gang.roles[role].count; run->shape->shrinks && rank < seat->pods; rank++)
            *APPEND(cuts->all, cuts->count) = (struct cut){run, role, rank, size_of(&seat->requests)};
    }
    if (pass->now >= safe_until)
        *APPEND(cuts->all, cuts->count) =
            (struct cut){run, CUT_WHOLE, 0, per_gang * size * (1 + by_age * age / (age + 60 * MINUTE))};
    else
        shape->seek_at = shape->seek_at ? min64(shape->seek_at, safe_until) : safe_until;
}

static int compare_priorities(const void *left, const void *right)
{
    const struct shape *a = ((const struct cut *)left)->run->shape,
                       *b = ((const struct cut *)right)->run->shape;

    return a->queue != b->queue ? strcmp(a->queue->name, b->queue->name)
                                : compare64(a->priority, b->priority);
}

static int compare_costs(const void *left, const void *right)
{
    const struct cut *a = left, *b = right;

    if ((a->role == CUT_WHOLE) != (b->role == CUT_WHOLE))
        return a->role == CUT_WHOLE ? 1 : -1;
    if (a->cost != b->cost)
        return a->cost > b->cost ? 1 : -1;
    if (a->rank != b->rank)
        return b->rank - a->rank;
    return a->run != b->run ? compare64(b->run->ticket->seq, a->run->ticket->seq) : a->role - b->role;
}

/* Priorities mean nothing between queues, so each counts only by its place among its own queue's. */
static void order_cuts(struct cuts *cuts)
{
    const double per_level = 100;
    int level = 0;

    mem_sort(cuts->all, cuts->count, sizeof *cuts->all, compare_priorities);
    for (size_t i = 0; i < cuts->count; i++) {
        struct cut *cut = &cuts->all[i];

        level = !i || cut[-1].run->shape->queue != cut->run->shape->queue
                    ? 0
                    : level + (compare_priorities(cut - 1, cut) != 0);
        cut->cost *= 1 + per_level * level;
    }
    mem_sort(cuts->all, cuts->count, sizeof *cuts->all, compare_costs);
}

static void displace(struct pass *pass, struct claim *claim, const struct cut *cut)
{
    struct run *run = cut->run;

    if (run->stopping)
        return;
    if (cut->role == CUT_WHOLE)
        run_set_stopping(pass->scheduler, run, true);
    else
        run_set_pods(run, cut->role, min_int(cut->rank, run->seats[cut->role].pods));
    run_yield_to(run, claim);
    pass->decide(pass->context,
                 &(struct decision){cut->role == CUT_WHOLE ? DECIDE_STOP : DECIDE_RESIZE, run->ticket,
                                    run->candidate, .beneficiary = claim->run->ticket});
}

/* A pod that was granted and then found no room would be the first to take what the victims leave. */
static void withdraw_unplaced(struct pass *pass, struct candidate *candidate)
{
    for (struct run *run = candidate->runs; run; run = run->hh.next)
        for (int role = 0; !run->stopping && role < run->shape->gang.role_count; role++) {
            const struct seat *seat = &run->seats[role];

            if (!seat->unplaced)
                continue;
            run_set_pods(run, role, max_int(seat->pods - seat->unplaced, run->shape->gang.roles[role].count));
            pass->decide(pass->context, &(struct decision){DECIDE_RESIZE, run->ticket, candidate});
        }
}

static bool search(struct pass *pass, struct shape *shape, struct cuts *cuts)
{
    struct scheduler *scheduler = pass->scheduler;
    struct victims victims = {0};
    fit_auto fit = {0};

    order_cuts(cuts);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler_may_use(scheduler->candidates[i], shape, pass->now, NULL))
            victims_improve(&victims, pass, shape, scheduler->candidates[i], cuts->all, cuts->count);
    if (!victims.candidate)
        return false;
    victims_fit(&fit, &victims, shape);
    struct claim *claim = claim_make(scheduler, shape_first(shape), victims.candidate, &fit, true);
    withdraw_unplaced(pass, victims.candidate);
    for (size_t i = 0; i < victims.count; i++)
        displace(pass, claim, &victims.cuts[i]);
    free(victims.cuts);
    return true;
}

static bool is_due(struct pass *pass, const struct shape *shape)
{
    bool changed = shape->sought < pass->scheduler->version;

    if ((changed && pass->now >= shape->seek_after) || (shape->seek_at && pass->now >= shape->seek_at))
        return true;
    if (changed)
        schedule_wake_at(pass, shape->seek_after);
    if (shape->seek_at)
        schedule_wake_at(pass, shape->seek_at);
    return false;
}

bool preempt(struct pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;
    const struct queue *queue = shape->queue;
    struct cuts cuts = {0};

    if (!((queue->running && queue->lowest_priority < shape->priority) ||
          queue_is_owed(queue, &shape->demand)) ||
        !is_due(pass, shape))
        return false;
    pass->effort++;
    shape->seek_at = 0;
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        for (struct run *run = scheduler->candidates[i]->runs; run; run = run->hh.next)
            if (may_displace(shape, run))
                add_cuts(pass, shape, run, &cuts);
    bool found = cuts.count && search(pass, shape, &cuts);
    free(cuts.all);
    if (found)
        return true;
    shape->sought = scheduler->version;
    shape->seek_after = cuts.count ? pass->now + SEARCH_SPACING : 0;
    if (shape->seek_at)
        schedule_wake_at(pass, shape->seek_at);
    return false;
}
