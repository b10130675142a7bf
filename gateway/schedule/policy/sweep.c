/* A sweep: reservations first, then the queues in turn. A job that cannot start is passed over, but once it
 * has waited long enough, it gets room reserved before anything behind it starts.
 *
 * A pass takes the sweep a little further, so that the loop answers requests in between. While nothing else
 * changes, a sweep that is done stays so, and a pass tries only the shapes that have got in line since. */
#include "gateway/schedule/policy/policy.h"

enum {
    FEW = 64, /* This many shapes are as cheap to go over again as one fit. */
    MOST_DOUBLINGS = 20,
    EFFORT_OF_A_LOOK = 3,
};

static bool has_time(const struct scheduling_pass *pass)
{
    return pass->scheduler->effort < pass->most_effort;
}

static void begin_sweep(struct scheduling_pass *pass)
{
    struct scheduler *scheduler = pass->scheduler;
    struct sweep *sweep = &scheduler->sweep;

    pass->resumed = sweep->done = sweep->in_doubt = false;
    sweep->as_of = state_of_things(scheduler);
    sweep->number++;
    sweep->next = sweep->passes = sweep->passed_over = 0;
    shares_advance(&scheduler->queues, pass->now);
    reservations_advance(pass, true);
    if (scheduler->lines)
        scheduler_refresh(scheduler);
    resources_clear(&sweep->fleet);
    for (size_t i = 0; (scheduler->lines || scheduler->flexible) && i < scheduler->candidate_count; i++)
        resources_add(&sweep->fleet, &scheduler->candidates[i]->total, 1);
    lines_rewind(scheduler, true);
}

/* Call this before anything is placed or granted. Returns whether the sweep has begun again instead. */
static bool settle_doubt(struct scheduling_pass *pass)
{
    struct sweep *sweep = &pass->scheduler->sweep;

    if (!sweep->in_doubt || sweep->for_placing)
        return false;
    sweep->for_placing = true;
    begin_sweep(pass);
    return true;
}

/* A reservation adds to its queue's share, so that queue's other jobs must then wait for their turn again. */
static void protect(struct scheduling_pass *pass)
{
    struct sweep *sweep = &pass->scheduler->sweep;
    struct shape *shape;

    do {
        shape = sweep->overtaken;
        shape_enlist(shape, NULL);
        pass->scheduler->effort += EFFORT_OF_A_LOOK;
        if (workload_heed_needs(shape_first(shape)))
            return;
        if (!reservations_reserve(pass, shape))
            shape = NULL;
    } while (!shape && sweep->overtaken && has_time(pass));
    for (struct shape *other = shape ? sweep->overtaken : NULL, *next; other; other = next) {
        next = other->line.next;
        if (other->queue != shape->queue)
            continue;
        shape_enlist(other, NULL);
        line_retry(other);
    }
}

static bool has_cluster_changed(const struct scheduler *scheduler, const struct cluster_backoff *backoff)
{
    struct candidate *candidate = backoff->digest ? candidate_find(scheduler, backoff->cluster) : NULL;

    return candidate && !text_equal(candidate_digest(candidate), backoff->digest);
}

static void end_backoffs(struct scheduling_pass *pass, struct shape *shape)
{
    struct shape_tries *tried = &shape->tried;

    ARRAY_EACH(backoff, shape->backoffs, shape->backoff_count) {
        if (backoff->until > pass->now && !has_cluster_changed(pass->scheduler, backoff)) {
            schedule_wake_at(pass, backoff->until);
        } else if (backoff->until) {
            backoff->until = 0;
            tried->no_place_at = tried->no_victims_at = tried->no_reservation_at = tried->no_place_aside_at =
                0;
            shape->summarized = 0;
        }
    }
}

static struct candidate *choose(struct scheduling_pass *pass, struct shape *shape, struct fit *fit)
{
    struct scheduler *scheduler = pass->scheduler;

    if (shape->tried.no_place_at == scheduler->version ||
        !queue_room(shape->queue, &shape->demand.total, COUNT_ALL, NULL))
        return NULL;
    struct wish wish = {.shape = shape,
                        .now = pass->now,
                        .since = shape->tried.capped && shape->tried.no_place_at < scheduler->eased
                                     ? 0
                                     : shape->tried.no_place_at};
    struct candidate *candidate = scheduler_choose(&wish, fit);
    if (!candidate)
        shape->tried.no_place_at = scheduler->version;
    return candidate;
}

/* A reservation binds those who come after it, and not a job that could preempt its holder. */
static bool displace(struct scheduling_pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;
    fit_auto fit = {0};

    if (!queue_room(shape->queue, &shape->demand.total, COUNT_NOTHING, NULL))
        return false;
    bool outranks = reservations_are_outranked(scheduler, shape), preempts = preempt_is_due(pass, shape);
    if (!preempts && (!outranks || shape->tried.no_place_aside_at == state_of_things(scheduler)))
        return false;
    if (workload_heed_needs(shape_first(shape)))
        return true;
    if (!outranks)
        return preempt(pass, shape);
    reservations_set_aside(scheduler, shape);
    struct candidate *candidate = scheduler_choose(&(struct wish){.shape = shape, .now = pass->now}, &fit);
    if (candidate)
        schedule_place(pass, shape_first(shape), candidate, &fit, false);
    else
        shape->tried.no_place_aside_at = state_of_things(scheduler);
    bool done = candidate || (preempt_is_due(pass, shape) && preempt(pass, shape));
    reservations_resolve(scheduler, done);
    return done;
}

/* Returns false if the shape is passed over. */
static bool try_shape(struct scheduling_pass *pass, struct shape *shape)
{
    struct sweep *sweep = &pass->scheduler->sweep;
    fit_auto fit = {0};

    end_backoffs(pass, shape);
    shape_weigh(shape);
    struct candidate *candidate = choose(pass, shape, &fit);
    struct workload *borrower = candidate ? NULL : backfill_choose(pass, shape, &candidate, &fit),
                    *workload = borrower ? borrower : shape_first(shape);
    if (!candidate) {
        ask_about_taints(pass, shape);
        return displace(pass, shape);
    }
    if (workload_heed_needs(workload) || settle_doubt(pass))
        return true;
    if (sweep->overtaken)
        protect(pass);
    else
        schedule_place(pass, workload, candidate, &fit, borrower != NULL);
    return true;
}

static bool take_turn(struct scheduling_pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;

    shape_enlist(shape, NULL);
    shape->users++;
    scheduler->effort += EFFORT_OF_A_LOOK;
    bool acted = try_shape(pass, shape);
    if (acted) {
        line_retry(shape);
    } else {
        line_pass_over(shape);
        scheduler->sweep.passed_over++;
        int64_t protected_at = shape_first(shape)->overtakable_since + scheduler->reserve_after;
        /* With a reservation, a job would no longer preempt once its check has passed. */
        if (!shape->queue->books->check.pending && pass->now >= protected_at)
            shape_enlist(shape, &scheduler->sweep.overtaken);
        /* Pods are turned over with no word to the scheduler. */
        else if (scheduler->turning_over && pass->now < protected_at)
            schedule_wake_at(pass, protected_at);
    }
    shape_release(shape);
    return acted;
}

/* The queue's elastic jobs take turns, after all its waiting jobs. */
static void take_queue_turn(struct scheduling_pass *pass, struct queue *queue)
{
    if (line_front(queue)) {
        while (!take_turn(pass, line_front(queue)) && line_front(queue) && has_time(pass))
            ;
        line_rank_queue(pass->scheduler, queue);
    } else if (settle_doubt(pass)) {
        return;
    } else if (pass->scheduler->sweep.overtaken) {
        protect(pass);
    } else {
        growers_advance(pass, queue);
    }
}

/* Each sweep that is given up in vain doubles the passes that the next may take: in a fleet that keeps
 * changing, they would otherwise never get past the same jobs. */
static void take_up_sweep(struct scheduling_pass *pass, bool stale)
{
    struct sweep *sweep = &pass->scheduler->sweep;

    if (sweep->done ? stale || sweep->passed_over < FEW : stale && sweep->passes >> sweep->fruitless) {
        sweep->fruitless = min_int(sweep->fruitless + !sweep->done, MOST_DOUBLINGS);
        begin_sweep(pass);
        return;
    }
    sweep->in_doubt |= stale || sweep->done || sweep->latecomers;
    if (stale)
        reservations_advance(pass, true);
}

int64_t scheduler_pass(struct scheduler *scheduler, int64_t now, scheduler_decide *decide, void *context)
{
    struct sweep *sweep = &scheduler->sweep;
    struct scheduling_pass pass = {.scheduler = scheduler,
                                   .now = now,
                                   .decide = decide,
                                   .context = context,
                                   .most_effort = scheduler->effort + EFFORT_OF_A_PASS,
                                   .resumed = true};
    bool stale = sweep->as_of != state_of_things(scheduler) || (sweep->next && now >= sweep->next);
    size_t growing_count;

    sweep->in_pass = true;
    take_up_sweep(&pass, stale);
    struct queue **growing = growers_gather(scheduler, &growing_count);
    for (bool first = true; (sweep->latecomers || lines_next(scheduler)) && (first || has_time(&pass));
         first = false)
        if (sweep->latecomers)
            take_turn(&pass, sweep->latecomers);
        else
            take_queue_turn(&pass, lines_next(scheduler));
    bool was_settled = sweep->done && !stale;
    sweep->done = !sweep->latecomers && !lines_next(scheduler);
    bool goes_on = !sweep->done;
    growers_dismiss(scheduler, growing, growing_count);
    if (sweep->done && !was_settled && (reservations_advance(&pass, false) || (pass.resumed && stale))) {
        sweep->as_of = 0;
        goes_on = true;
    }
    goes_on |= pauses_update(&pass);
    sweep->passes++;
    if (pass.placed || sweep->done) {
        sweep->fruitless = 0;
        sweep->for_placing = false;
    }
    sweep->in_pass = false;
    shares_advance(&scheduler->queues, now);
    return goes_on ? now : sweep->next;
}
