/* Whose turn it is: between queues by guarantee and weighted dominant share, level by level down the tree;
 * within one by priority, then by submitter if it asks for that, then age. The order is kept as jobs come and
 * go, so a turn costs the same however many queues and shapes there are. */
#include "gateway/schedule/policy/pass.h"

#include <utlist.h>

struct workload *shape_first(const struct shape *shape)
{
    struct workload *workload = shape->waiting;

    while (workload && (workload->reservation || workload->frozen))
        workload = workload->next;
    return workload;
}

void shape_enlist(struct shape *shape, struct shape **list)
{
    if (shape->list)
        DL_DELETE(*shape->list, shape);
    shape->list = list;
    if (list)
        DL_APPEND(*list, shape);
}

struct shape *line_front(const struct queue *queue)
{
    const struct share *share = ranking_first(&queue->ranked_shares);

    return share ? share->line[share->front] : NULL;
}

void line_rank_queue(struct scheduler *scheduler, struct queue *queue)
{
    for (; queue; queue = queue->parent) {
        struct ranking *siblings =
            queue->parent ? &queue->parent->ranked_children : &scheduler->queues.ranked_top;
        const struct queue *child = ranking_first(&queue->ranked_children);

        queue->leaf = queue->ranked_shares.count || queue->grower_count ? queue : child ? child->leaf : NULL;
        if (!queue->leaf) {
            ranking_remove(siblings, &queue->rank);
            continue;
        }
        const struct shape *front = line_front(queue->leaf);
        double standing = queue_standing(queue, &scheduler->sweep.fleet, front ? &front->demand : NULL);
        ranking_set(siblings, &queue->rank,
                    (struct rank_key){.standing = standing, .seq = front ? front->line_seq : INT64_MAX},
                    queue);
    }
}

struct queue *lines_next(const struct scheduler *scheduler)
{
    const struct queue *top = ranking_first(&scheduler->queues.ranked_top);

    return top ? top->leaf : NULL;
}

static void rank_share(struct queue *queue, struct share *share)
{
    if (share->front < share->length)
        ranking_set(&queue->ranked_shares, &share->rank, share_key(share->line[share->front]), share);
    else
        ranking_remove(&queue->ranked_shares, &share->rank);
}

void line_reorder(const struct shape *shape)
{
    rank_share(shape->queue, shape->share);
    line_rank_queue(shape->scheduler, shape->queue);
}

/* Where it is, or belongs. */
static size_t find(const struct shape *shape)
{
    const struct share *share = shape->share;
    size_t low = 0;

    for (size_t high = share->length; low < high;) {
        size_t middle = (low + high) / 2;
        const struct shape *other = share->line[middle];
        int order = other->priority != shape->priority   ? compare64(shape->priority, other->priority)
                    : other->line_seq != shape->line_seq ? compare64(other->line_seq, shape->line_seq)
                                                         : strcmp(other->text, shape->text);

        if (other == shape)
            return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void take_out(struct shape *shape)
{
    struct share *share = shape->share;
    size_t at = find(shape);

    memmove(share->line + at, share->line + at + 1, (--share->length - at) * sizeof *share->line);
    share->front -= at < share->front;
    shape->in_line = false;
    shape_enlist(shape, NULL);
    if (share->length)
        return;
    DL_DELETE(shape->scheduler->lines, share);
    free(share->line);
    share->line = NULL;
}

static void put_in(struct shape *shape)
{
    struct share *share = shape->share;
    size_t at = find(shape);

    if (!share->length)
        DL_APPEND(shape->scheduler->lines, share);
    *APPEND(share->line, share->length) = shape;
    memmove(share->line + at + 1, share->line + at, (share->length - 1 - at) * sizeof *share->line);
    share->line[at] = shape;
    share->front += at < share->front;
    shape->in_line = true;
}

/* Between passes the sweep keeps its place, or each newcomer would cost a look at all that are behind it. */
void line_retry(struct shape *shape)
{
    struct sweep *sweep = &shape->scheduler->sweep;
    size_t at = shape->in_line ? find(shape) : SIZE_MAX;

    if (at < shape->share->front) {
        shape_enlist(shape, sweep->under_way ? NULL : &sweep->latecomers);
        shape->share->front = sweep->under_way ? at : shape->share->front;
    }
    line_reorder(shape);
}

void line_update(struct shape *shape)
{
    const struct workload *first = shape_first(shape);

    if (first ? shape->in_line && first->seq == shape->line_seq : !shape->in_line)
        return;
    if (shape->in_line)
        take_out(shape);
    if (first) {
        shape->line_seq = first->seq;
        put_in(shape);
    }
    line_retry(shape);
}

void line_pass_over(struct shape *shape)
{
    struct share *share = shape->share;

    share->front += share->front < share->length && share->line[share->front] == shape;
    rank_share(shape->queue, share);
}

void lines_rewind(struct scheduler *scheduler, bool to_start)
{
    while (scheduler->sweep.overtaken)
        shape_enlist(scheduler->sweep.overtaken, NULL);
    while (scheduler->sweep.latecomers)
        shape_enlist(scheduler->sweep.latecomers, NULL);
    for (struct share *share = scheduler->lines; share; share = share->next) {
        share->front = to_start ? 0 : share->length;
        line_reorder(share->line[0]);
    }
}
