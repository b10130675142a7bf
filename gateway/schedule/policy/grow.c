/* A flexible job starts as its gang. Each pod beyond that is granted here, within its queue's caps and on
 * room that is free and not reserved, whoever asked for it. */
#include "gateway/schedule/policy/pass.h"

/* While others ask too, a turn grants this part of what is lacking. */
enum { TURNS = 8 };

static bool grow_is_wanted(const struct scheduler *scheduler, const struct allocation *allocation)
{
    bool lacks = false;

    if (!allocation->shape->reaches || allocation->reservation || allocation->stopping ||
        allocation->paused || allocation->sought == scheduler->version || allocation->candidate->trouble)
        return false;
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count) {
        /* Pods that it gave up must be gone first, or the two could not be told apart. */
        if (own->held > own->pods)
            return false;
        lacks |= own->pods < own->wanted;
    }
    return lacks;
}

/* Its next pods are about to overtake the jobs that have been passed over, so it takes a turn in each sweep
 * even if it has all that it wants. */
static bool is_turning_over(const struct scheduler *scheduler, const struct allocation *allocation)
{
    return allocation->shape->turns_over && !allocation->reservation && !allocation->stopping &&
           !allocation->leftover && !allocation->paused && allocation->turn_in != scheduler->sweep.number;
}

static bool has_pods(const struct allocation *allocation)
{
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count)
        if (own->pods || own->present)
            return true;
    return false;
}

/* Only a job that is in line can have room reserved, or go to another cluster. It may be overtaken for
 * a while, or two such jobs would hand their room back and forth, and none behind them would get any. */
static void send_back_in_line(struct pass *pass, struct allocation *allocation)
{
    allocation->workload->overtakable_since = pass->now + pass->scheduler->min_run_time;
    allocation_set_stopping(pass->scheduler, allocation, true);
    pass->decide(pass->context, &(struct decision){DECIDE_STOP, allocation->workload, allocation->candidate});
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

        /* While the report has pods that it gave up, a new grant would be taken for those, and their room
         * would seem not to be coming free for the job that it was made for. */
        if (lacking <= 0 || own->unplaced || own->present > own->pods)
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
    else if (allocation->shape->turns_over && !has_pods(allocation))
        send_back_in_line(pass, allocation);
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
            if (!grow_is_wanted(scheduler, each) && !is_turning_over(scheduler, each))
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

    allocation->turn_in = pass->scheduler->sweep.number;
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
    if (allocation && allocation->paused && !allocation->stopping) {
        refusal_set(
            refusal, "MakingWay",
            "its pods may finish, but it starts no other until a job that has room reserved has started");
        return true;
    }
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
