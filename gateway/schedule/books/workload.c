/* A job's shape, and its place among that shape's waiting jobs. */
#include "gateway/schedule/books/books.h"

#include <utlist.h>

/* A job that is not the first of its shape may still be one to backfill. */
static void note_eligible(struct workload *workload)
{
    line_update(workload->shape);
    if (!workload->frozen && workload->shape->scheduler->reservations && workload_run_time(workload))
        line_retry(workload->shape);
}

void workload_freeze(struct workload *workload, bool frozen)
{
    if (workload->frozen == frozen)
        return;
    workload->frozen = frozen;
    if (workload->reservation)
        workload->shape->scheduler->sweep.as_of = 0;
    if (workload->prev)
        note_eligible(workload);
}

void workload_wait(struct workload *workload)
{
    struct shape *shape = workload->shape;
    struct workload *later = shape->line.waiting;

    if (workload->prev)
        return;
    shape->queue->waiting++;
    shape->line.count++;
    /* New jobs go last, and those that come back belong near the front. */
    if (!later || later->prev->seq < workload->seq) {
        DL_APPEND(shape->line.waiting, workload);
    } else {
        while (later->seq < workload->seq)
            later = later->next;
        DL_PREPEND_ELEM(shape->line.waiting, later, workload);
    }
    note_eligible(workload);
}

void workload_leave(struct workload *workload)
{
    if (workload->reservation)
        reservation_drop(workload->reservation);
    if (!workload->prev)
        return;
    DL_DELETE(workload->shape->line.waiting, workload);
    workload->shape->queue->waiting--;
    workload->shape->line.count--;
    workload->prev = workload->next = NULL;
    line_update(workload->shape);
}

static void adopt(struct workload *workload, struct shape *shape)
{
    bool waits = workload->prev != NULL;

    if (shape == workload->shape)
        return;
    workload_leave(workload);
    if (shape) {
        shape->users++;
        shape->jobs++;
        shape->queue->jobs++;
    }
    if (workload->shape) {
        workload->shape->jobs--;
        workload->shape->queue->jobs--;
    }
    shape_release(workload->shape);
    workload->shape = shape;
    if (waits && shape)
        workload_wait(workload);
}

static void set_needs(struct workload *workload, struct own_needs *needs)
{
    free(workload->needs);
    workload->needs = needs;
}

/* Gives the job this spec's shape, and hands any backoffs on to that. */
static void reshape(struct workload *workload, struct shape_spec *spec)
{
    struct shape *old = workload->shape;
    struct shape *shape =
        old->backoff_count ? shape_create_own(old->scheduler, spec) : shape_get(old->scheduler, spec);

    shape->backoffs = old->backoffs;
    shape->backoff_count = old->backoff_count;
    old->backoffs = NULL;
    old->backoff_count = 0;
    adopt(workload, shape);
}

void workload_set_shape(struct scheduler *scheduler, struct workload *workload, const char *shape)
{
    /* Most jobs have the very text of a shape that exists, and so need no decoding. */
    struct shape *known = shape ? shape_find(scheduler, shape) : NULL;

    if (known || !shape) {
        set_needs(workload, NULL);
        adopt(workload, known);
        return;
    }
    shape_spec_auto spec = shape_spec_decode(shape);
    set_needs(workload, own_needs_take(&spec));
    adopt(workload, shape_get(scheduler, &spec));
}

void workload_amend_shape(struct workload *workload, const char *shape)
{
    shape_spec_auto spec = shape_spec_decode(shape);

    set_needs(workload, own_needs_take(&spec));
    reshape(workload, &spec);
}

void workload_copy_shape(struct workload *workload, const struct workload *other)
{
    set_needs(workload, own_needs_copy(other->needs));
    adopt(workload, other->shape);
}

struct shape_spec workload_spec(const struct workload *workload)
{
    struct shape_spec spec = shape_spec_decode(workload->shape->text);

    own_needs_restore(workload->needs, &spec);
    return spec;
}

void workload_show_needs(struct workload *workload)
{
    shape_spec_auto spec = workload_spec(workload);

    set_needs(workload, NULL);
    reshape(workload, &spec);
}

bool workload_would_double(const struct workload *workload, const char *shape)
{
    return strlen(shape) >= 2 * strlen(workload->shape->text);
}

static struct cluster_backoff *find_backoff(const struct shape *shape, const char *cluster)
{
    ARRAY_EACH(backoff, shape->backoffs, shape->backoff_count)
        if (text_equal(backoff->cluster, cluster))
            return backoff;
    return NULL;
}

int workload_backoff_count(const struct workload *workload, const char *cluster)
{
    const struct cluster_backoff *backoff = find_backoff(workload->shape, cluster);

    return backoff ? backoff->count : 0;
}

void workload_back_off(struct workload *workload, const struct backoff_order *order)
{
    if (workload->shape->shared) {
        shape_spec_auto spec = shape_spec_decode(workload->shape->text);

        adopt(workload, shape_create_own(workload->shape->scheduler, &spec));
    }
    struct shape *shape = workload->shape;
    struct cluster_backoff *backoff = find_backoff(shape, order->cluster);
    if (!backoff)
        backoff = APPEND(shape->backoffs, shape->backoff_count);
    text_replace(&backoff->cluster, order->cluster);
    text_replace(&backoff->reason, order->reason);
    text_replace(&backoff->message, order->message);
    text_replace(&backoff->digest, order->digest);
    backoff->until = order->until;
    backoff->count++;
    shape->tried.no_place_at = shape->tried.no_place_aside_at = shape->tried.no_victims_at = 0;
    shape->summarized = 0;
}

void workload_set_order(struct workload *workload, int64_t seq, int64_t submitted_at)
{
    workload->seq = seq;
    workload->overtakable_since = submitted_at;
}

void workload_set_run_time(struct workload *workload, int seconds)
{
    workload->run_time = seconds;
}

bool workload_is_in_line(const struct workload *workload)
{
    return workload->prev && !workload->frozen;
}

struct workload_view workload_view(const struct workload *workload)
{
    const struct shape *shape = workload->shape;

    return (struct workload_view){
        .queue = shape->queue, .lease = shape->terms.lease, .grace = shape->terms.grace};
}

struct workload_role workload_role(const struct workload *workload, int role)
{
    const struct shape *shape = workload->shape;
    const struct reach *reaches = shape->terms.reaches;

    return (struct workload_role){.accelerators = shape->demand.accelerators[role],
                                  .at_once = reaches ? reaches[role].limit : shape->gang.roles[role].count};
}
