/* Whose turn it is: between queues by guarantee and weighted dominant share, level by level down the tree;
 * within one by priority, then age. */
#include "gateway/schedule/pass.h"

struct ticket *shape_first(const struct shape *shape)
{
    struct ticket *ticket = shape->waiting;

    while (ticket && ticket->claim)
        ticket = ticket->next;
    return ticket;
}

static int compare_turns(const void *left, const void *right)
{
    const struct shape *a = *(struct shape *const *)left, *b = *(struct shape *const *)right;

    return a->priority != b->priority ? compare64(b->priority, a->priority)
                                      : compare64(shape_first(a)->seq, shape_first(b)->seq);
}

static int compare_growers(const void *left, const void *right)
{
    const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;

    return a->shape->priority != b->shape->priority ? compare64(b->shape->priority, a->shape->priority)
                                                    : compare64(a->ticket->seq, b->ticket->seq);
}

static struct line *line_of(struct queue *queue)
{
    if (!queue->line)
        queue->line = xcalloc(1, sizeof *queue->line);
    return queue->line;
}

static void end_rests(struct pass *pass, struct shape *shape)
{
    for (size_t i = 0; i < shape->rest_count; i++) {
        struct rest *rest = &shape->rests[i];

        if (rest->until > pass->now)
            schedule_wake_at(pass, rest->until);
        else if (rest->until)
            rest->until = shape->tried = shape->sought = shape->unreserved = shape->summarized = 0;
    }
}

void lines_form(struct pass *pass)
{
    struct scheduler *scheduler = pass->scheduler;
    struct shape *shape, *next_shape;
    struct queue *queue, *next_queue;
    struct run *run, *next_run;

    HASH_ITER(hh, scheduler->shapes, shape, next_shape) {
        if (!shape_first(shape))
            continue;
        struct line *line = line_of(shape->queue);
        end_rests(pass, shape);
        *APPEND(line->shapes, line->count) = shape;
    }
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        HASH_ITER(hh, scheduler->candidates[i]->runs, run, next_run) {
            if (!grow_is_wanted(scheduler, run))
                continue;
            struct line *line = line_of(run->shape->queue);
            *APPEND(line->growers, line->grower_count) = run;
        }
    HASH_ITER(hh, scheduler->queues.all, queue, next_queue) {
        if (!queue->line)
            continue;
        mem_sort(queue->line->shapes, queue->line->count, sizeof *queue->line->shapes, compare_turns);
        mem_sort(queue->line->growers, queue->line->grower_count, sizeof *queue->line->growers,
                 compare_growers);
        scheduler_refresh(scheduler);
    }
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        resources_add(&pass->fleet, &scheduler->candidates[i]->total, 1);
}

void lines_clear(struct pass *pass)
{
    struct queue *queue, *next;

    HASH_ITER(hh, pass->scheduler->queues.all, queue, next) {
        if (!queue->line)
            continue;
        free(queue->line->shapes);
        free(queue->line->growers);
        free(queue->line);
        queue->line = NULL;
    }
    resources_clear(&pass->fleet);
}

static const struct shape *front_of(const struct queue *queue)
{
    return queue->line->front < queue->line->count ? queue->line->shapes[queue->line->front] : NULL;
}

static int64_t first_seq(const struct queue *queue)
{
    return front_of(queue) ? shape_first(front_of(queue))->seq : INT64_MAX;
}

static struct queue *next_among(const struct pass *pass, struct queue *siblings)
{
    struct queue *best = NULL;
    double lowest = 0;

    for (struct queue *queue = siblings; queue; queue = queue->sibling) {
        const struct line *line = queue->line;
        struct queue *leaf = line && (line->front < line->count || line->grower_count)
                                 ? queue
                                 : next_among(pass, queue->children);
        double standing =
            leaf ? queue_standing(queue, &pass->fleet, front_of(leaf) ? &front_of(leaf)->demand : NULL) : 0;

        if (leaf &&
            (!best || standing < lowest || (standing == lowest && first_seq(leaf) < first_seq(best)))) {
            best = leaf;
            lowest = standing;
        }
    }
    return best;
}

struct queue *lines_next(const struct pass *pass)
{
    return next_among(pass, pass->scheduler->queues.top);
}

struct shape *line_pop(struct queue *queue)
{
    return queue->line->front < queue->line->count ? queue->line->shapes[queue->line->front++] : NULL;
}

void line_push(struct shape *shape)
{
    struct line *line = shape->queue->line;

    if (!shape_first(shape))
        return;
    size_t place = --line->front;
    for (; place + 1 < line->count && compare_turns(&shape, &line->shapes[place + 1]) > 0; place++)
        line->shapes[place] = line->shapes[place + 1];
    line->shapes[place] = shape;
}
