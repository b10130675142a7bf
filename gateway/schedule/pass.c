/* A pass: claims first, then the queues in turn. A job that cannot start is passed over, but once it has
 * waited long enough, it gets a reservation before anything behind it starts. */
#include "gateway/schedule/pass.h"

/* A pass stops here and goes on at once, so that the loop answers requests in between. Each that placed
 * nothing doubles it: in a fleet that keeps changing, they would otherwise never get past the same jobs. */
enum { MOST_EFFORT = 200, MOST_DOUBLINGS = 20, CLUSTERS_AN_EFFORT = 4 };

/* Shapes that were passed over, and whose first job has waited long enough. */
struct overtaken {
    struct shape **shapes;
    size_t count;
};

void schedule_wake_at(struct pass *pass, int64_t moment)
{
    pass->next = pass->next ? min64(pass->next, moment) : moment;
}

void schedule_place(struct pass *pass, struct ticket *ticket, struct candidate *candidate,
                    const struct fit *fit)
{
    struct claim *claim = ticket->claim;

    /* Dropping the claim has the site built again, which the fit must not outlive. */
    ticket->claim = NULL;
    pass->placed = true;
    ticket_leave(ticket);
    pass->decide(pass->context, &(struct decision){DECIDE_PLACE, ticket, candidate, fit});
    if (claim)
        claim_drop(claim);
}

/* A reservation adds to its queue's share, so that queue's other jobs must then wait for their turn again. */
static bool protect(struct pass *pass, struct overtaken *overtaken)
{
    const struct queue *reserved = NULL;
    size_t kept = 0;

    for (size_t i = 0; i < overtaken->count; i++) {
        struct shape *shape = overtaken->shapes[i];

        if (!reserved && claims_reserve(pass, shape))
            reserved = shape->queue;
        if (shape->queue == reserved)
            line_push(shape);
        else if (reserved)
            overtaken->shapes[kept++] = shape;
    }
    overtaken->count = kept;
    return reserved != NULL;
}

static struct candidate *choose(struct pass *pass, struct shape *shape, struct fit *fit)
{
    struct scheduler *scheduler = pass->scheduler;

    if (shape->tried == scheduler->version || !queue_room(shape->queue, &shape->demand, COUNT_ALL, NULL))
        return NULL;
    struct wish wish = {shape, pass->now,
                        .since = shape->capped && shape->tried < scheduler->eased ? 0 : shape->tried};
    int clusters = 0;
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        clusters += scheduler->candidates[i]->changed > wish.since;
    pass->effort += 1 + clusters / CLUSTERS_AN_EFFORT;
    struct candidate *candidate = scheduler_choose(scheduler, &wish, fit);
    if (!candidate)
        shape->tried = scheduler->version;
    return candidate;
}

/* A reservation binds those who come after it, and not a job that could preempt its holder. */
static bool displace(struct pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;
    fit_auto fit = {0};

    if (!queue_room(shape->queue, &shape->demand, COUNT_NOTHING, NULL))
        return false;
    if (!claims_set_aside(scheduler, shape))
        return preempt(pass, shape);
    struct candidate *candidate = scheduler_choose(scheduler, &(struct wish){shape, pass->now}, &fit);
    if (candidate)
        schedule_place(pass, shape_first(shape), candidate, &fit);
    bool done = candidate || preempt(pass, shape);
    claims_resolve(scheduler, done);
    return done;
}

static void take_turn(struct pass *pass, struct queue *queue, struct overtaken *overtaken)
{
    for (struct shape *shape; pass->effort < pass->most_effort && (shape = line_pop(queue));) {
        fit_auto fit = {0};
        struct candidate *candidate = choose(pass, shape, &fit);

        if (candidate && overtaken->count)
            protect(pass, overtaken);
        else if (candidate)
            schedule_place(pass, shape_first(shape), candidate, &fit);
        if (candidate || displace(pass, shape)) {
            line_push(shape);
            return;
        }
        if (pass->now - shape_first(shape)->submitted_at >= pass->scheduler->reserve_after)
            *APPEND(overtaken->shapes, overtaken->count) = shape;
    }
}

/* The queue's elastic jobs take turns, after all its waiting jobs. */
static void take_growth_turn(struct pass *pass, struct line *line, struct overtaken *overtaken)
{
    struct run *run = line->growers[0];

    if (protect(pass, overtaken))
        return;
    memmove(line->growers, line->growers + 1, --line->grower_count * sizeof *line->growers);
    if (grow(pass, run, !lines_next(pass)) && grow_is_wanted(pass->scheduler, run))
        line->growers[line->grower_count++] = run;
}

int64_t scheduler_pass(struct scheduler *scheduler, int64_t now, scheduler_decide *decide, void *context)
{
    struct pass pass = {scheduler, now, decide, context, .most_effort = MOST_EFFORT << scheduler->fruitless};
    struct overtaken overtaken = {0};
    struct queue *queue;

    claims_advance(&pass, true);
    lines_form(&pass);
    while ((queue = lines_next(&pass)) && pass.effort < pass.most_effort)
        if (queue->line->front < queue->line->count)
            take_turn(&pass, queue, &overtaken);
        else
            take_growth_turn(&pass, queue->line, &overtaken);
    scheduler->fruitless = queue && !pass.placed ? min_int(scheduler->fruitless + 1, MOST_DOUBLINGS) : 0;
    lines_clear(&pass);
    free(overtaken.shapes);
    return queue || claims_advance(&pass, false) ? now : pass.next;
}
