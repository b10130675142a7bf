/* A waiting job's place in its queue. */
#include "gateway/schedule/explain/explain.h"

/* Counts from both ends of the line at once, since people mostly ask about the first jobs and the last. */
static int older_than(const struct shape *shape, int64_t seq)
{
    const struct workload *front = shape->line.waiting, *back = front ? front->prev : NULL;

    for (int steps = 0; front; steps++, front = front->next, back = back->prev) {
        if (front->seq >= seq)
            return steps;
        if (back->seq < seq)
            return shape->line.count - steps;
    }
    return 0;
}

/* Where submitters share the queue, they are taken to take turns, a job each. */
int64_t workload_jobs_ahead(const struct workload *workload)
{
    const struct shape *own = workload->shape;
    /* For each other submitter, this has how many jobs wait, and whether they go first. */
    json_auto_t *others = json_object();
    int64_t ahead = 0, older = 0;

    for (const struct shape *shape = own->scheduler->shapes; shape; shape = shape->hh.next) {
        if (shape->queue != own->queue || shape->terms.priority < own->terms.priority)
            continue;
        if (shape->terms.priority > own->terms.priority)
            ahead += shape->line.count;
        else if (!own->queue->by_submitter || shape->share == own->share)
            older += older_than(shape, workload->seq);
        else
            json_object_set_new(
                others, shape->share->submitter,
                json_pack(
                    "{s:I,s:b}", "waiting",
                    (json_int_t)tree_int(json_object_get(others, shape->share->submitter), "waiting", 0) +
                        shape->line.count,
                    "first", share_goes_before(shape, own)));
    }
    TREE_EACH_FIELD(other, others)
        ahead += min64(tree_int(other.value, "waiting", 0), older + tree_true(other.value, "first"));
    return ahead + older;
}
