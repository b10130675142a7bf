/* Whose turn it is: between queues by guarantee and weighted dominant share, level by level down the tree;
 * within one by priority, then by submitter if it asks for that, then age. The order is kept as jobs come and
 * go, so a turn costs the same however many queues and shapes there are. */
#include "gateway/schedule/books/books.h"

#include <utlist.h>

struct workload *shape_first(const struct shape *shape)
{
    struct workload *workload = shape->line.waiting;

    while (workload && (workload->reservation || workload->frozen))
        workload = workload->next;
    return workload;
}

void shape_enlist(struct shape *shape, struct shape **list)
{
    if (shape->line.list)
        DL_DELETE2(*shape->line.list, shape, line.prev, line.next);
    shape->line.list = list;
    if (list)
        DL_APPEND2(*list, shape, line.prev, line.next);
}

struct shape *line_front(const struct queue *queue)
{
    const struct share *share = ranking_first(&queue->books->ranked_shares);

    return share ? share->line[share->front] : NULL;
}

void line_rank_queue(struct scheduler *scheduler, struct queue *queue)
{
    for (; queue; queue = queue->parent) {
        struct ranking *siblings =
            queue->parent ? &queue->parent->books->ranked_children : &scheduler->queues.ranked_top;
        const struct queue *child = ranking_first(&queue->books->ranked_children);

        if (queue->books->ranked_shares.count || queue->books->grower_count)
            queue->books->leaf = queue;
        else
            queue->books->leaf = child ? child->books->leaf : NULL;
        if (!queue->books->leaf) {
            ranking_remove(siblings, &queue->books->rank);
            continue;
        }
        const struct shape *front = line_front(queue->books->leaf);
        double standing = queue_standing(queue, &scheduler->sweep.fleet, front ? &front->demand.total : NULL);
        ranking_set(siblings, &queue->books->rank,
                    (struct rank_key){.standing = standing, .seq = front ? front->line.seq : INT64_MAX},
                    queue);
    }
}

struct queue *lines_next(const struct scheduler *scheduler)
{
    const struct queue *top = ranking_first(&scheduler->queues.ranked_top);

    return top ? top->books->leaf : NULL;
}

static void rank_share(struct queue *queue, struct share *share)
{
    if (share->front < share->length)
        ranking_set(&queue->books->ranked_shares, &share->rank, share_key(share->line[share->front]), share);
    else
        ranking_remove(&queue->books->ranked_shares, &share->rank);
}

void line_reorder(const struct shape *shape)
{
    rank_share(shape->queue, shape->share);
    line_rank_queue(shape->scheduler, shape->queue);
}

static int compare_places(const struct shape *a, const struct shape *b)
{
    if (a->terms.priority != b->terms.priority)
        return compare64(b->terms.priority, a->terms.priority);
    return a->line.seq != b->line.seq ? compare64(a->line.seq, b->line.seq) : strcmp(a->text, b->text);
}

/* Returns where the shape is in its share's line, or where it belongs. */
static size_t find(const struct shape *shape)
{
    const struct share *share = shape->share;
    size_t low = 0;

    for (size_t high = share->length; low < high;) {
        size_t middle = (low + high) / 2;
        const struct shape *other = share->line[middle];

        if (other == shape)
            return middle;
        if (compare_places(other, shape) < 0)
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
    shape->line.is_in = false;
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
    shape->line.is_in = true;
}

/* Between passes the sweep keeps its place, or each newcomer would cost a look at all that are behind it. */
void line_retry(struct shape *shape)
{
    struct sweep *sweep = &shape->scheduler->sweep;
    size_t at = shape->line.is_in ? find(shape) : SIZE_MAX;

    if (at < shape->share->front) {
        shape_enlist(shape, sweep->in_pass ? NULL : &sweep->latecomers);
        shape->share->front = sweep->in_pass ? at : shape->share->front;
    }
    line_reorder(shape);
}

void line_update(struct shape *shape)
{
    const struct workload *first = shape_first(shape);

    if (first ? shape->line.is_in && first->seq == shape->line.seq : !shape->line.is_in)
        return;
    if (shape->line.is_in)
        take_out(shape);
    if (first) {
        shape->line.seq = first->seq;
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
