/* What queues and their submitters have used of late. Use is accelerators, and a little for each pod, so that
 * jobs with none count too. What is remembered is its average, in which the past fades by the queue's
 * half-life. */
#include "gateway/schedule/books/books.h"

#include <math.h>

#define FORGOTTEN 1e-3

int64_t share_weight(const struct resources *charge)
{
    return resources_accelerators(charge) + resources_get(charge, "pods") / QUANTITY_ONE;
}

struct share *share_get(const struct queue *queue, const char *submitter)
{
    struct share *share;

    HASH_FIND_STR(queue->books->shares, submitter, share);
    if (share)
        return share;
    share = xcalloc(1, sizeof *share);
    share->submitter = xstrdup(submitter);
    HASH_ADD_KEYPTR(hh, queue->books->shares, share->submitter, strlen(submitter), share);
    return share;
}

void share_prune(const struct queue *queue, struct share *share)
{
    if (share->shapes || (queue->half_life && (share->history.held || share->history.average >= FORGOTTEN)))
        return;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): uthash allows deleting while iterating */
    HASH_DEL(queue->books->shares, share);
    free(share->submitter);
    free(share);
}

struct rank_key share_key(const struct shape *shape)
{
    const struct share *share = shape->share;
    struct rank_key key = {.urgency = -(int64_t)shape->terms.priority, .seq = shape->line.seq};

    if (shape->queue->by_submitter) {
        key.standing = (double)share->held + (shape->queue->half_life ? share->history.average : 0);
        key.last_turn = share->last_turn;
    }
    return key;
}

bool share_goes_before(const struct shape *a, const struct shape *b)
{
    struct rank_key own = share_key(a), other = share_key(b);

    return own.standing != other.standing ? own.standing < other.standing : own.last_turn < other.last_turn;
}

static void fade(struct recent_use *history, double kept, int64_t held)
{
    *history = (struct recent_use){history->average * kept + (double)history->held * (1 - kept), held};
}

void shares_advance(struct queues *queues, int64_t now)
{
    struct share *share, *next;

    if (!queues->held_has_changed && llabs(now - queues->remembered_at) < SECOND)
        return;
    queues->held_has_changed = false;
    for (struct queue_books *each = queues->remembering ? queues->by_name : NULL; each;
         each = each->hh.next) {
        const struct queue *queue = each->queue;

        if (!queue->half_life)
            continue;
        double kept = exp2(-(double)max64(now - queues->remembered_at, 0) / (double)queue->half_life);
        fade(&queue->books->history, kept, share_weight(&queue->used));
        HASH_ITER(hh, queue->books->shares, share, next) {
            fade(&share->history, kept, share->held - share->reserved);
            share_prune(queue, share);
        }
    }
    queues->remembered_at = now;
}

void scheduler_recall(struct scheduler *scheduler, const struct past_use *use)
{
    const struct queue *own = queue_find(scheduler, use->queue);
    double half_life = (double)use->half_life, average = use->gpu_hours * 60 * MINUTE * QUANTITY_ONE * M_LN2 /
                                                         half_life * exp2(-(double)use->age / half_life);

    if (own && own->half_life == use->half_life)
        share_get(own, text_or(use->submitter, ""))->history.average += average;
    for (const struct queue *queue = own; queue; queue = queue->parent)
        queue->books->history.average += queue->half_life == use->half_life ? average : 0;
}
