/* A flexible job starts as its gang. Each pod beyond that is granted here, within its queue's caps and on
 * room that is free and not reserved, whoever asked for it. */
#include "gateway/schedule/policy/policy.h"

/* While others ask too, a turn grants this part of what is lacking. */
enum { TURNS = 8 };

static bool grow_is_wanted(const struct scheduler *scheduler, const struct allocation *allocation)
{
    bool lacks = false;

    if (!allocation->shape->terms.reaches || !allocation_is_staying(allocation) ||
        allocation->turnover.paused || allocation->sought == scheduler->version ||
        allocation->candidate->facts.trouble)
        return false;
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count) {
        /* Pods that the job gave up must be gone first, or they could not be told from its new ones. */
        if (own->held > own->pods)
            return false;
        lacks |= own->pods < own->wanted;
    }
    return lacks;
}

/* Such a job's next pods are about to overtake the jobs that have been passed over, so it takes a turn in
 * each sweep even if it has all that it wants. */
static bool is_turning_over(const struct scheduler *scheduler, const struct allocation *allocation)
{
    return allocation->shape->terms.turns_over && allocation->state == ALLOCATION_RUNNING &&
           !allocation->turnover.paused && allocation->turnover.turn_in != scheduler->sweep.number;
}

static bool has_pods(const struct allocation *allocation)
{
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count)
        if (own->pods || own->present)
            return true;
    return false;
}

/* Only a job that is in line can have room reserved, or go to another cluster. The job may be overtaken for a
 * while, or two such jobs would hand their room back and forth, and none behind them would get any. */
static void send_back_in_line(struct scheduling_pass *pass, struct allocation *allocation)
{
    allocation->workload->overtakable_since = pass->now + pass->scheduler->min_run_time;
    allocation_set_stopping(allocation, true);
    schedule_tell(pass, DECIDE_STOP, allocation);
}

/* Grants more pods, all at once if the job is `alone` in asking. Returns whether it granted any. */
static bool grow(struct scheduling_pass *pass, struct allocation *allocation, bool alone)
{
    bool grown = false;

    /* The job may have been displaced since it got in line. */
    if (!grow_is_wanted(pass->scheduler, allocation))
        return false;
    scheduler_refresh(pass->scheduler);
    effort_count_fit(pass->scheduler, &allocation->candidate->snapshot, &allocation->shape->gang);
    for (int role = 0; role < allocation->shape->gang.role_count; role++) {
        const struct role_allocation *own = &allocation->roles[role];
        int lacking = own->wanted - own->pods;
        resources_auto charge = {0};

        /* While the report has pods that the job gave up, a new grant would be taken for those, and their
         * room would seem not to be coming free for the job that it was made for. */
        if (lacking <= 0 || own->unplaced || own->present > own->pods)
            continue;
        charge_add(&charge, &own->requests, own->model, own->gpu_part, 1);
        int allowed = min_int(alone ? lacking : (lacking + TURNS - 1) / TURNS,
                              queue_room(allocation->shape->queue, &charge, COUNT_ALL, NULL));
        int found = allowed ? room_take_extras(allocation, role, own->pods, allowed) : 0;
        if (found)
            allocation_set_pods(allocation, role, own->pods + found);
        grown |= found > 0;
    }
    if (grown)
        schedule_tell(pass, DECIDE_RESIZE, allocation);
    else if (allocation->shape->terms.turns_over && !has_pods(allocation))
        send_back_in_line(pass, allocation);
    else
        allocation->sought = pass->scheduler->version;
    return grown;
}

static int compare_growers(const void *left, const void *right)
{
    const struct allocation *a = *(struct allocation *const *)left, *b = *(struct allocation *const *)right;

    return a->shape->terms.priority != b->shape->terms.priority
               ? compare64(b->shape->terms.priority, a->shape->terms.priority)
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
            if (!queue->books->grower_count)
                *APPEND(queues, *count) = queue;
            *APPEND(queue->books->growers, queue->books->grower_count) = each;
        }
    for (size_t i = 0; i < *count; i++) {
        mem_sort(queues[i]->books->growers, queues[i]->books->grower_count, sizeof *queues[i]->books->growers,
                 compare_growers);
        line_rank_queue(scheduler, queues[i]);
    }
    return queues;
}

void growers_dismiss(struct scheduler *scheduler, struct queue **queues, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(queues[i]->books->growers);
        queues[i]->books->growers = NULL;
        queues[i]->books->grower_count = 0;
        line_rank_queue(scheduler, queues[i]);
    }
    free(queues);
}

void growers_advance(struct scheduling_pass *pass, struct queue *queue)
{
    struct allocation *allocation = queue->books->growers[0];

    allocation->turnover.turn_in = pass->scheduler->sweep.number;
    memmove(queue->books->growers, queue->books->growers + 1,
            --queue->books->grower_count * sizeof *queue->books->growers);
    line_rank_queue(pass->scheduler, queue);
    if (grow(pass, allocation, !lines_next(pass->scheduler)) && grow_is_wanted(pass->scheduler, allocation))
        queue->books->growers[queue->books->grower_count++] = allocation;
    line_rank_queue(pass->scheduler, queue);
}
