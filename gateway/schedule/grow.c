/* A flexible job starts as its gang. Each pod beyond that is granted here, within its queue's caps and on
 * room that is free and not reserved, whoever asked for it. */
#include "gateway/schedule/pass.h"

/* While others ask too, a turn grants this part of what is lacking. */
enum { TURNS = 8 };

static bool grow_is_wanted(const struct scheduler *scheduler, const struct allocation *allocation)
{
    bool lacks = false;

    if (!allocation->shape->reaches || allocation->reservation || allocation->stopping ||
        allocation->sought == scheduler->version || allocation->candidate->trouble)
        return false;
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count) {
        /* Pods that it gave up must be gone first, or the two could not be told apart. */
        if (own->held > own->pods)
            return false;
        lacks |= own->pods < own->wanted;
    }
    return lacks;
}

/* Grants more pods, all at once if it is `alone` in asking. Returns whether it did. */
static bool grow(struct pass *pass, struct allocation *allocation, bool alone)
{
    bool grown = false;

    /* It may have been displaced since it got in line. */
    if (!grow_is_wanted(pass->scheduler, allocation))
        return false;
    scheduler_refresh(pass->scheduler);
    effort_count_fit(pass->scheduler, &allocation->candidate->snapshot, &allocation->shape->gang);
    for (int role = 0; role < allocation->shape->gang.role_count; role++) {
        const struct role_allocation *own = &allocation->roles[role];
        int lacking = own->wanted - own->pods;
        resources_auto charge = {0};

        if (lacking <= 0 || own->unplaced)
            continue;
        charge_add(&charge, &own->requests, own->model, 1);
        int allowed = min_int(alone ? lacking : (lacking + TURNS - 1) / TURNS,
                              queue_room(allocation->shape->queue, &charge, COUNT_ALL, NULL));
        int found = allowed ? room_take_extras(allocation, role, own->pods, allowed) : 0;
        if (found)
            allocation_set_pods(allocation, role, own->pods + found);
        grown |= found > 0;
    }
    if (grown)
        pass->decide(pass->context,
                     &(struct decision){DECIDE_RESIZE, allocation->workload, allocation->candidate});
    else
        allocation->sought = pass->scheduler->version;
    return grown;
}

static int compare_growers(const void *left, const void *right)
{
    const struct allocation *a = *(struct allocation *const *)left, *b = *(struct allocation *const *)right;

    return a->shape->priority != b->shape->priority ? compare64(b->shape->priority, a->shape->priority)
                                                    : compare64(a->workload->seq, b->workload->seq);
}

struct queue **growers_gather(struct scheduler *scheduler, size_t *count)
{
    struct queue **queues = NULL;

    *count = 0;
    for (size_t i = 0; scheduler->flexible && i < scheduler->candidate_count; i++)
        for (struct allocation *each = scheduler->candidates[i]->allocations; each; each = each->hh.next) {
            if (!grow_is_wanted(scheduler, each))
                continue;
            struct queue *queue = each->shape->queue;
            if (!queue->grower_count)
                *APPEND(queues, *count) = queue;
            *APPEND(queue->growers, queue->grower_count) = each;
        }
    for (size_t i = 0; i < *count; i++) {
        mem_sort(queues[i]->growers, queues[i]->grower_count, sizeof *queues[i]->growers, compare_growers);
        line_rank_queue(scheduler, queues[i]);
    }
    return queues;
}

void growers_dismiss(struct scheduler *scheduler, struct queue **queues, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(queues[i]->growers);
        queues[i]->growers = NULL;
        queues[i]->grower_count = 0;
        line_rank_queue(scheduler, queues[i]);
    }
    free(queues);
}

void growers_advance(struct pass *pass, struct queue *queue)
{
    struct allocation *allocation = queue->growers[0];

    memmove(queue->growers, queue->growers + 1, --queue->grower_count * sizeof *queue->growers);
    line_rank_queue(pass->scheduler, queue);
    if (grow(pass, allocation, !lines_next(pass->scheduler)) && grow_is_wanted(pass->scheduler, allocation))
        queue->growers[queue->grower_count++] = allocation;
    line_rank_queue(pass->scheduler, queue);
}

bool candidate_explain_size(const struct candidate *candidate, const struct workload *workload,
                            struct refusal *refusal)
{
    const struct allocation *allocation = workload->shape->reaches ? candidate->allocations : NULL;

    while (allocation && allocation->workload != workload)
        allocation = allocation->hh.next;
    for (int role = 0; allocation && !allocation->stopping && role < allocation->shape->gang.role_count;
         role++) {
        const struct role_allocation *own = &allocation->roles[role];
        resources_auto charge = {0};

        if (own->pods >= own->wanted)
            continue;
        charge_add(&charge, &own->requests, own->model, 1);
        if (own->held > own->pods)
            refusal_set(refusal, "Shrinking", "waits for the pods that it gave up to stop");
        else if (queue_room(allocation->shape->queue, &charge, COUNT_ALL, refusal))
            refusal_set(refusal, "NoRoom", "finds no room on %s%s%s, and a running job stays on its cluster",
                        candidate->name, own->model && *own->model ? " with the model " : "",
                        text_or(own->model, ""));
        refusal_set(refusal, refusal->reason, "it has %d of the %d %s pods that it wants; one more %s",
                    own->pods, own->wanted, allocation->shape->gang.roles[role].name, refusal->message);
        return true;
    }
    return false;
}
