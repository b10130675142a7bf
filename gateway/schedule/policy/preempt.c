/* Who may be displaced for a job, to restore a guarantee or for a higher priority, and at what cost. */
#include "gateway/schedule/policy/policy.h"
#include "gateway/schedule/search/victims.h"

/* After a search that found nothing, the next waits this long however much changes. */
#define SEARCH_SPACING SECOND
/* A check that has passed is relied on for this long. */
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
    if (!allocation_is_staying(allocation) || allocation->candidate->facts.trouble)
        return false;
    return allocation->shape->queue == shape->queue
               ? allocation->shape->terms.priority < shape->terms.priority
               : queue_may_reclaim(shape->queue, &shape->demand.total, allocation->shape->queue,
                                   &allocation->charge);
}

/* What a finished job has left costs least, and any number of shrunk pods less than a gang. Of equal gangs,
 * the younger loses less work. */
static void add_cuts(struct scheduling_pass *pass, struct shape *shape, struct allocation *allocation,
                     struct cuts *cuts)
{
    const double per_gang = 1e7, per_leftover = 1e-9, by_age = 1e-4;
    int64_t safe_until = allocation->since + pass->scheduler->min_run_time;
    double size = 0, age = (double)max64(pass->now - allocation->since, 0);

    for (int role = 0; role < allocation->shape->gang.role_count; role++) {
        const struct role_allocation *own = &allocation->roles[role];

        size += size_of(&own->requests) * own->pods;
        for (int rank = allocation->shape->gang.roles[role].count;
             allocation->shape->terms.shrinks && !allocation_is_leftover(allocation) && rank < own->pods;
             rank++)
            *APPEND(cuts->all, cuts->count) = (struct cut){
                .allocation = allocation, .role = role, .rank = rank, .cost = size_of(&own->requests)};
    }
    if (allocation_is_leftover(allocation))
        *APPEND(cuts->all, cuts->count) =
            (struct cut){.allocation = allocation, .role = CUT_WHOLE, .cost = per_leftover * size};
    else if (pass->now >= safe_until)
        *APPEND(cuts->all, cuts->count) =
            (struct cut){.allocation = allocation,
                         .role = CUT_WHOLE,
                         .cost = per_gang * size * (1 + by_age * age / (age + 60 * MINUTE))};
    else
        shape->tried.seek_at = shape->tried.seek_at ? min64(shape->tried.seek_at, safe_until) : safe_until;
}

static int compare_priorities(const void *left, const void *right)
{
    const struct shape *a = ((const struct cut *)left)->allocation->shape,
                       *b = ((const struct cut *)right)->allocation->shape;

    return a->queue != b->queue ? strcmp(a->queue->name, b->queue->name)
                                : compare64(a->terms.priority, b->terms.priority);
}

static int compare_costs(const void *left, const void *right)
{
    const struct cut *a = left, *b = right;

    if (allocation_is_leftover(a->allocation) != allocation_is_leftover(b->allocation))
        return allocation_is_leftover(a->allocation) ? -1 : 1;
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

        if (!i || cut[-1].allocation->shape->queue != cut->allocation->shape->queue)
            level = 0;
        else if (compare_priorities(cut - 1, cut))
            level++;
        cut->cost *= 1 + per_level * level;
    }
    mem_sort(cuts->all, cuts->count, sizeof *cuts->all, compare_costs);
}

static void displace(struct scheduling_pass *pass, struct reservation *reservation, const struct cut *cut)
{
    struct allocation *allocation = cut->allocation;

    if (allocation_is_stopping(allocation))
        return;
    if (cut->role == CUT_WHOLE)
        allocation_set_stopping(allocation, true);
    else
        allocation_set_pods(allocation, cut->role, min_int(cut->rank, allocation->roles[cut->role].pods));
    allocation_yield_to(allocation, reservation);
    allocation->revision++;
    pass->decide(pass->context,
                 &(struct decision){.verb = cut->role == CUT_WHOLE ? DECIDE_STOP : DECIDE_RESIZE,
                                    .workload = allocation->workload,
                                    .candidate = allocation->candidate,
                                    .beneficiary = reservation->allocation->workload,
                                    .beneficiary_cluster = reservation->allocation->candidate->facts.name,
                                    .outstayed = cut->outstayed});
}

/* A pod that was granted and then found no room would be the first to take what the victims leave. */
static void withdraw_unplaced(struct scheduling_pass *pass, struct candidate *candidate)
{
    for (struct allocation *allocation = candidate->allocations; allocation; allocation = allocation->hh.next)
        for (int role = 0; !allocation_is_stopping(allocation) && role < allocation->shape->gang.role_count;
             role++) {
            const struct role_allocation *own = &allocation->roles[role];

            if (!own->unplaced)
                continue;
            allocation_set_pods(
                allocation, role,
                max_int(own->pods - own->unplaced, allocation->shape->gang.roles[role].count));
            schedule_tell(pass, DECIDE_RESIZE, allocation);
        }
}

/* Asks the cluster, unless it has just said that it would take the job. */
static bool is_checked(struct scheduling_pass *pass, struct workload *workload, struct candidate *candidate,
                       const struct fit *fit)
{
    struct queue *queue = workload->shape->queue;

    if (!pass->scheduler->driver.checks ||
        (queue->books->check.seq == workload->seq && queue->books->check.cluster == candidate &&
         pass->now < queue->books->check.passed_until))
        return true;
    queue->books->check.pending = true;
    queue->books->check.seq = workload->seq;
    queue->books->check.cluster = candidate;
    pass->decide(
        pass->context,
        &(struct decision){.verb = DECIDE_CHECK, .workload = workload, .candidate = candidate, .fit = fit});
    return false;
}

void scheduler_checked(struct scheduler *scheduler, const struct queue *queue, bool passed, int64_t now)
{
    queue->books->check.pending = false;
    queue->books->check.passed_until = passed ? now + CHECK_LIFE : 0;
    scheduler->sweep.as_of = 0;
    scheduler_wake(scheduler);
}

/* Takes over the victims' cuts. Any reservation that the job has is replaced. */
static bool carry_out(struct scheduling_pass *pass, struct workload *workload, const struct victims *victims)
{
    autofree struct cut *cuts = victims->cuts;
    fit_auto fit = {0};

    if (!victims->candidate)
        return false;
    victims_fit(&fit, victims, workload->shape);
    if (victims->count && !is_checked(pass, workload, victims->candidate, &fit))
        return false;
    if (workload->reservation)
        reservation_drop(workload->reservation);
    struct reservation *reservation = reservation_make(workload, victims->candidate, &fit, true);
    withdraw_unplaced(pass, victims->candidate);
    for (size_t i = 0; i < victims->count; i++)
        displace(pass, reservation, &cuts[i]);
    return true;
}

static bool search(struct scheduling_pass *pass, struct shape *shape, struct cuts *cuts)
{
    struct scheduler *scheduler = pass->scheduler;
    struct victims victims = {0};

    order_cuts(cuts);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler_may_use(scheduler->candidates[i], shape, pass->now, NULL))
            victims_improve(&victims, shape, scheduler->candidates[i], cuts->all, cuts->count);
    return carry_out(pass, shape_first(shape), &victims);
}

bool preempt_overdue(struct scheduling_pass *pass, struct reservation *reservation,
                     struct allocation **overdue, size_t count)
{
    const struct allocation *holder = reservation->allocation;
    autofree struct cut *cuts = NULL;
    struct victims victims = {0};
    size_t cut_count = 0;

    for (size_t i = 0; i < count && !shape_is_banned(holder->shape); i++)
        if (!allocation_is_stopping(overdue[i]))
            *APPEND(cuts, cut_count) = (struct cut){.allocation = overdue[i],
                                                    .role = CUT_WHOLE,
                                                    .cost = size_of(&overdue[i]->charge),
                                                    .outstayed = true};
    mem_sort(cuts, cut_count, sizeof *cuts, compare_costs);
    victims_improve(&victims, holder->shape, holder->candidate, cuts, cut_count);
    if (!victims.count)
        victims.candidate = NULL;
    return carry_out(pass, holder->workload, &victims);
}

bool preempt_is_due(struct scheduling_pass *pass, const struct shape *shape)
{
    const struct queue *queue = shape->queue;
    bool changed = shape->tried.no_victims_at < pass->scheduler->version;

    if (!((queue->running && queue->books->lowest_priority < shape->terms.priority) ||
          queue_is_owed(queue, &shape->demand.total)) ||
        queue->books->check.pending)
        return false;
    if ((changed && pass->now >= shape->tried.seek_after) ||
        (shape->tried.seek_at && pass->now >= shape->tried.seek_at))
        return true;
    if (changed)
        schedule_wake_at(pass, shape->tried.seek_after);
    if (shape->tried.seek_at)
        schedule_wake_at(pass, shape->tried.seek_at);
    return false;
}

bool preempt(struct scheduling_pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;
    const struct queue *queue = shape->queue;
    struct cuts cuts = {0};

    shape->tried.seek_at = 0;
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        for (struct allocation *allocation = scheduler->candidates[i]->allocations; allocation;
             allocation = allocation->hh.next, scheduler->effort++)
            if (may_displace(shape, allocation))
                add_cuts(pass, shape, allocation, &cuts);
    bool found = cuts.count && !shape_is_banned(shape) && search(pass, shape, &cuts);
    free(cuts.all);
    if (queue->books->check.pending)
        shape->tried.no_victims_at = shape->tried.seek_after = 0;
    if (found || queue->books->check.pending)
        return found;
    shape->tried.no_victims_at = scheduler->version;
    shape->tried.seek_after = cuts.count ? pass->now + SEARCH_SPACING : 0;
    if (shape->tried.seek_at)
        schedule_wake_at(pass, shape->tried.seek_at);
    return false;
}
