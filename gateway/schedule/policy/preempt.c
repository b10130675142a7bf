/* Who may be displaced for a job, to restore a guarantee or for a higher priority, and at what cost. */
#include "gateway/schedule/search/victims.h"

/* After a search that found nothing, the next waits this long however much changes. */
#define SEARCH_SPACING SECOND
/* How long a check that has passed is relied on. */
#define CHECK_LIFE (2 * SECOND)

struct cuts {
    struct cut *all;
    size_t count;
};

static double size_of(const struct resources *requests)
{
    const double per_pod = 1e-3;

    return (double)resources_accelerators(requests) / QUANTITY_ONE + per_pod;
}

static bool may_displace(const struct shape *shape, const struct allocation *allocation)
{
    if (allocation->reservation || allocation->stopping || allocation->candidate->trouble)
        return false;
    return allocation->shape->queue == shape->queue
               ? allocation->shape->priority < shape->priority
               : queue_may_reclaim(shape->queue, &shape->demand, allocation->shape->queue,
                                   &allocation->charge);
}

/* What a finished job has left costs least, and any number of shrunk pods less than a gang. Of equal gangs,
 * the younger loses less work. */
static void add_cuts(struct pass *pass, struct shape *shape, struct allocation *allocation, struct cuts *cuts)
{
    const double per_gang = 1e7, per_leftover = 1e-9, by_age = 1e-4;
    int64_t safe_until = allocation->since + pass->scheduler->min_run_time;
    double size = 0, age = (double)max64(pass->now - allocation->since, 0);

    for (int role = 0; role < allocation->shape->gang.role_count; role++) {
        const struct role_allocation *own = &allocation->roles[role];

        size += size_of(&own->requests) * own->pods;
        for (int rank = allocation->shape->gang.roles[role].count;
             allocation->shape->shrinks && !allocation->leftover && rank < own->pods; rank++)
            *APPEND(cuts->all, cuts->count) = (struct cut){allocation, role, rank, size_of(&own->requests)};
    }
    if (allocation->leftover)
        *APPEND(cuts->all, cuts->count) = (struct cut){allocation, CUT_WHOLE, 0, per_leftover * size};
    else if (pass->now >= safe_until)
        *APPEND(cuts->all, cuts->count) = (struct cut){
            allocation, CUT_WHOLE, 0, per_gang * size * (1 + by_age * age / (age + 60 * MINUTE))};
    else
        shape->seek_at = shape->seek_at ? min64(shape->seek_at, safe_until) : safe_until;
}

static int compare_priorities(const void *left, const void *right)
{
    const struct shape *a = ((const struct cut *)left)->allocation->shape,
                       *b = ((const struct cut *)right)->allocation->shape;

    return a->queue != b->queue ? strcmp(a->queue->name, b->queue->name)
                                : compare64(a->priority, b->priority);
}

static int compare_costs(const void *left, const void *right)
{
    const struct cut *a = left, *b = right;

    if (a->allocation->leftover != b->allocation->leftover)
        return a->allocation->leftover ? -1 : 1;
    if ((a->role == CUT_WHOLE) != (b->role == CUT_WHOLE))
        return a->role == CUT_WHOLE ? 1 : -1;
    if (a->cost != b->cost)
        return a->cost > b->cost ? 1 : -1;
    if (a->rank != b->rank)
        return b->rank - a->rank;
    return a->allocation != b->allocation
               ? compare64(b->allocation->workload->seq, a->allocation->workload->seq)
               : a->role - b->role;
}

/* Priorities mean nothing between queues, so each counts only by its place among its own queue's. */
static void order_cuts(struct cuts *cuts)
{
    const double per_level = 100;
    int level = 0;

    mem_sort(cuts->all, cuts->count, sizeof *cuts->all, compare_priorities);
    for (size_t i = 0; i < cuts->count; i++) {
        struct cut *cut = &cuts->all[i];

        level = !i || cut[-1].allocation->shape->queue != cut->allocation->shape->queue
                    ? 0
                    : level + (compare_priorities(cut - 1, cut) != 0);
        cut->cost *= 1 + per_level * level;
    }
    mem_sort(cuts->all, cuts->count, sizeof *cuts->all, compare_costs);
}

static void displace(struct pass *pass, struct reservation *reservation, const struct cut *cut)
{
    struct allocation *allocation = cut->allocation;

    if (allocation->stopping)
        return;
    if (cut->role == CUT_WHOLE)
        allocation_set_stopping(pass->scheduler, allocation, true);
    else
        allocation_set_pods(allocation, cut->role, min_int(cut->rank, allocation->roles[cut->role].pods));
    allocation_yield_to(allocation, reservation);
    pass->decide(pass->context, &(struct decision){cut->role == CUT_WHOLE ? DECIDE_STOP : DECIDE_RESIZE,
                                                   allocation->workload, allocation->candidate,
                                                   .beneficiary = reservation->allocation->workload,
                                                   .outstayed = cut->outstayed});
}

/* A pod that was granted and then found no room would be the first to take what the victims leave. */
static void withdraw_unplaced(struct pass *pass, struct candidate *candidate)
{
    for (struct allocation *allocation = candidate->allocations; allocation; allocation = allocation->hh.next)
        for (int role = 0; !allocation->stopping && role < allocation->shape->gang.role_count; role++) {
            const struct role_allocation *own = &allocation->roles[role];

            if (!own->unplaced)
                continue;
            allocation_set_pods(
                allocation, role,
                max_int(own->pods - own->unplaced, allocation->shape->gang.roles[role].count));
            pass->decide(pass->context, &(struct decision){DECIDE_RESIZE, allocation->workload, candidate});
        }
}

/* Asks the cluster, unless it has just said that it would take the job. */
static bool is_checked(struct pass *pass, struct workload *workload, struct candidate *candidate)
{
    struct queue *queue = workload->shape->queue;

    if (!pass->scheduler->checks || (queue->check.seq == workload->seq && queue->check.cluster == candidate &&
                                     pass->now < queue->check.passed_until))
        return true;
    queue->check.pending = true;
    queue->check.seq = workload->seq;
    queue->check.cluster = candidate;
    pass->decide(pass->context, &(struct decision){DECIDE_CHECK, workload, candidate});
    return false;
}

void scheduler_checked(struct scheduler *scheduler, struct queue *queue, bool passed, int64_t now)
{
    queue->check.pending = false;
    queue->check.passed_until = passed ? now + CHECK_LIFE : 0;
    scheduler->sweep.as_of = 0;
    scheduler_wake(scheduler);
}

/* Takes over the victims' cuts. Any reservation that the job has is replaced. */
static bool carry_out(struct pass *pass, struct workload *workload, const struct victims *victims)
{
    autofree struct cut *cuts = victims->cuts;
    fit_auto fit = {0};

    if (!victims->candidate || (victims->count && !is_checked(pass, workload, victims->candidate)))
        return false;
    victims_fit(&fit, victims, workload->shape);
    if (workload->reservation)
        reservation_drop(workload->reservation);
    struct reservation *reservation =
        reservation_make(pass->scheduler, workload, victims->candidate, &fit, true);
    withdraw_unplaced(pass, victims->candidate);
    for (size_t i = 0; i < victims->count; i++)
        displace(pass, reservation, &cuts[i]);
    return true;
}

static bool search(struct pass *pass, struct shape *shape, struct cuts *cuts)
{
    struct scheduler *scheduler = pass->scheduler;
    struct victims victims = {0};

    order_cuts(cuts);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler_may_use(scheduler->candidates[i], shape, pass->now, NULL))
            victims_improve(&victims, pass, shape, scheduler->candidates[i], cuts->all, cuts->count);
    return carry_out(pass, shape_first(shape), &victims);
}

bool preempt_overdue(struct pass *pass, struct reservation *reservation, struct allocation **overdue,
                     size_t count)
{
    const struct allocation *holder = reservation->allocation;
    autofree struct cut *cuts = NULL;
    struct victims victims = {0};
    size_t cut_count = 0;

    for (size_t i = 0; i < count && !shape_is_barred(pass->scheduler, holder->shape); i++)
        if (!overdue[i]->stopping)
            *APPEND(cuts, cut_count) =
                (struct cut){overdue[i], CUT_WHOLE, 0, size_of(&overdue[i]->charge), true};
    mem_sort(cuts, cut_count, sizeof *cuts, compare_costs);
    victims_improve(&victims, pass, holder->shape, holder->candidate, cuts, cut_count);
    if (!victims.count)
        victims.candidate = NULL;
    return carry_out(pass, holder->workload, &victims);
}

bool preempt_is_due(struct pass *pass, const struct shape *shape)
{
    const struct queue *queue = shape->queue;
    bool changed = shape->no_victims_at < pass->scheduler->version;

    if (!((queue->running && queue->lowest_priority < shape->priority) ||
          queue_is_owed(queue, &shape->demand)) ||
        queue->check.pending)
        return false;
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

    shape->seek_at = 0;
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        for (struct allocation *allocation = scheduler->candidates[i]->allocations; allocation;
             allocation = allocation->hh.next, scheduler->effort++)
            if (may_displace(shape, allocation))
                add_cuts(pass, shape, allocation, &cuts);
    bool found = cuts.count && !shape_is_barred(scheduler, shape) && search(pass, shape, &cuts);
    free(cuts.all);
    if (queue->check.pending)
        shape->no_victims_at = shape->seek_after = 0;
    if (found || queue->check.pending)
        return found;
    shape->no_victims_at = scheduler->version;
    shape->seek_after = cuts.count ? pass->now + SEARCH_SPACING : 0;
    if (shape->seek_at)
        schedule_wake_at(pass, shape->seek_at);
    return false;
}
