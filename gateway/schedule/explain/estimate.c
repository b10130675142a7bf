/* When waiting jobs will start, if every job takes its whole run time and no other comes ahead. The first of
 * a shape is worked out node by node. The line behind it is played out on counts of accelerators, by model
 * and under each cap, where a job starts in the first gap that is long enough. */
#include "clusters/capacity/model/fillers.h"
#include "gateway/schedule/explain/explain.h"

#define LIFE SECOND
enum { MOST_JOBS = 2000, MOST_SHAPES = 256, MOST_LIMITS = 20 };

struct estimate {
    int64_t seq, at;
};

struct shift {
    int64_t at, change;
};

/* A supply says how many accelerators of a model, or under a queue's cap, are free over time. */
struct supply {
    char *model;
    const struct queue *queue;
    int64_t free;
    struct shift *shifts; /* The shifts are in order of time. */
    size_t count;
    bool blocked; /* A job whose start is not known waits for this supply. */
};

/* A prospect is what the nodes say of one shape. */
struct prospect {
    const struct shape *shape;
    int64_t at; /* This is -1 if the shape would not fit even an empty fleet. */
    char *model;
};

struct waiting_job {
    const struct workload *workload;
    const struct prospect *prospect;
};

struct estimating {
    struct scheduler *scheduler;
    int64_t now;
    struct allocation **ending;
    size_t ending_count;
    struct supply **supplies;
    size_t supply_count;
};

static void shift(struct supply *supply, int64_t at, int64_t change)
{
    size_t place = supply->count;

    if (!change || at == NEVER)
        return;
    APPEND(supply->shifts, supply->count);
    for (; place && supply->shifts[place - 1].at > at; place--)
        supply->shifts[place] = supply->shifts[place - 1];
    supply->shifts[place] = (struct shift){at, change};
}

/* Returns the first moment, from `start` on, after which that many stay free for that long. */
static int64_t find_gap(const struct supply *supply, int64_t start, int64_t amount, int64_t time)
{
    int64_t free = supply->free;

    for (size_t i = 0; start != NEVER; i++) {
        int64_t until = i < supply->count ? supply->shifts[i].at : NEVER;
        bool lasts = !i || until > supply->shifts[i - 1].at;

        if (lasts && until > start && free < amount)
            start = until;
        else if (until == NEVER || (time && until >= start + time))
            break;
        free += i < supply->count ? supply->shifts[i].change : 0;
    }
    return start;
}

/* What reservations keep counts as free, since their jobs are played out too. So does the room of pods that
 * any job displaces. */
static int64_t count_free(const struct candidate *candidate, const char *model)
{
    int64_t free = 0;

    for (size_t i = 0; !candidate->facts.trouble && i < candidate->snapshot.group_count; i++) {
        const struct node_group *group = candidate->snapshot.groups[i];
        resources_auto room = {0};

        if (group->class->state != NODE_READY || !text_equal(group->class->model, model))
            continue;
        resources_add(&room, &group->free, 1);
        fillers_below(&group->free, 0, &room);
        for (size_t j = 0; j < group->occupant_count; j++) {
            const struct allocation *holder = group->occupants[j].holder;

            if (holder->reservation)
                resources_add(&room, &holder->roles[group->occupants[j].role].requests,
                              group->occupants[j].pods);
        }
        free += max64(resources_accelerators(&room), 0) * group->count;
    }
    return free;
}

static int64_t count_held(const struct allocation *allocation, const struct supply *supply)
{
    int64_t held = 0;

    for (int i = 0; i < allocation->shape->gang.role_count; i++)
        if (supply->queue ? queue_is_within(allocation->shape->queue, supply->queue)
                          : text_equal(text_or(allocation->roles[i].model, ""), supply->model))
            held += resources_accelerators(&allocation->roles[i].requests) * allocation->roles[i].held;
    return held;
}

/* Returns the supply of the model, or else of the queue. A job that is past its time may run on for any time.
 */
static struct supply *supply_of(struct estimating *all, const char *model, const struct queue *queue)
{
    for (size_t i = 0; i < all->supply_count; i++)
        if (all->supplies[i]->queue == queue && text_equal(all->supplies[i]->model, model))
            return all->supplies[i];
    struct supply *supply = *APPEND(all->supplies, all->supply_count) = xcalloc(1, sizeof *supply);
    *supply = (struct supply){.model = xstrdup(model), .queue = queue};
    if (queue)
        supply->free = resources_accelerators(&queue->cap) - resources_accelerators(&queue->used);
    for (size_t i = 0; !queue && i < all->scheduler->candidate_count; i++)
        supply->free += count_free(all->scheduler->candidates[i], model);
    for (size_t i = 0; i < all->ending_count; i++)
        if (allocation_is_stopping(all->ending[i]) || allocation_ends_at(all->ending[i]) > all->now)
            shift(supply, max64(allocation_ends_at(all->ending[i]), all->now),
                  count_held(all->ending[i], supply));
    return supply;
}

static int64_t play_out(struct estimating *all, const struct waiting_job *entry)
{
    const struct shape *shape = entry->workload->shape;
    int64_t amount = resources_accelerators(&shape->demand.total), time = workload_run_time(entry->workload),
            start = max64(entry->prospect->at, all->now);
    struct supply *limits[MOST_LIMITS] = {supply_of(all, entry->prospect->model, NULL)};
    size_t count = 1;

    if (!amount)
        return entry->workload == shape->line.waiting ? start : NEVER;
    for (const struct queue *queue = shape->queue; queue && count < MOST_LIMITS; queue = queue->parent)
        if (resources_accelerators(&queue->cap))
            limits[count++] = supply_of(all, NULL, queue);
    for (int64_t before = 0; start != before && start != NEVER;) {
        before = start;
        for (size_t i = 0; i < count; i++)
            start = limits[i]->blocked ? NEVER : find_gap(limits[i], start, amount, time);
    }
    /* A job with no known start may be given a reservation at any time. */
    if (start == NEVER)
        limits[queue_room(shape->queue, &shape->demand.total, COUNT_ALL, NULL) ? 0
                                                                               : min_int((int)count - 1, 1)]
            ->blocked = true;
    for (size_t i = 0; i < count && start != NEVER; i++) {
        shift(limits[i], start, -amount);
        shift(limits[i], time ? start + time : NEVER, amount);
    }
    return start;
}

static struct prospect find_prospect(struct estimating *all, struct shape *shape)
{
    struct prospect prospect = {.shape = shape, .at = -1};

    for (size_t i = 0; i < all->scheduler->candidate_count; i++) {
        struct candidate *candidate = all->scheduler->candidates[i];
        fit_auto fit = {0};

        if (!scheduler_may_use(candidate, shape, all->now, NULL))
            continue;
        room_detail(candidate);
        room_prepare(candidate, shape);
        if (!room_foresee(&fit, candidate, shape, ONCE_BARE, COUNT_NOTHING) || fit.new_nodes)
            continue;
        int64_t at = room_ready_at(&fit, ONCE_BARE);
        if (prospect.at >= 0 && at >= prospect.at)
            continue;
        prospect.at = at;
        text_replace(&prospect.model, "");
        for (size_t spot = 0; spot < fit.spot_count; spot++)
            if (fit.pods[fit.spots[spot].role].wants_device)
                text_replace(&prospect.model, fit.spots[spot].group->class->model);
    }
    return prospect;
}

static int compare_turns(const struct workload *a, const struct workload *b)
{
    if (!a->reservation != !b->reservation)
        return a->reservation ? -1 : 1;
    return a->shape->terms.priority != b->shape->terms.priority
               ? compare64(b->shape->terms.priority, a->shape->terms.priority)
               : compare64(a->seq, b->seq);
}

static int compare_entries(const void *left, const void *right)
{
    return compare_turns(((const struct waiting_job *)left)->workload,
                         ((const struct waiting_job *)right)->workload);
}

static int compare_estimates(const void *left, const void *right)
{
    return compare64(((const struct estimate *)left)->seq, ((const struct estimate *)right)->seq);
}

static void play_line(struct estimating *all, const struct prospect *prospects, size_t prospect_count)
{
    struct scheduler *scheduler = all->scheduler;
    autofree struct waiting_job *line = NULL;
    size_t count = 0;

    ARRAY_EACH(prospect, prospects, prospect_count) {
        int taken = 0;

        for (const struct workload *each = prospect->shape->line.waiting;
             each && prospect->at >= 0 && taken++ < MOST_JOBS; each = each->next)
            *APPEND(line, count) = (struct waiting_job){each, prospect};
    }
    mem_sort(line, count, sizeof *line, compare_entries);
    for (size_t i = 0; i < count && i < MOST_JOBS; i++)
        *APPEND(scheduler->estimates, scheduler->estimate_count) =
            (struct estimate){line[i].workload->seq, play_out(all, &line[i])};
    mem_sort(scheduler->estimates, scheduler->estimate_count, sizeof *scheduler->estimates,
             compare_estimates);
}

/* Finds the shapes whose jobs are first in line, in order. */
static size_t find_first(const struct scheduler *scheduler, struct shape *first[MOST_SHAPES])
{
    size_t count = 0;

    for (struct shape *shape = scheduler->shapes; shape; shape = shape->hh.next) {
        size_t place = count;

        if (!shape->line.waiting)
            continue;
        for (; place && compare_turns(shape->line.waiting, first[place - 1]->line.waiting) < 0; place--)
            if (place < MOST_SHAPES)
                first[place] = first[place - 1];
        if (place < MOST_SHAPES)
            first[place] = shape;
        count += count < MOST_SHAPES;
    }
    return count;
}

static void estimate_all(struct scheduler *scheduler, int64_t now)
{
    struct estimating all = {scheduler, now};
    struct shape *shapes[MOST_SHAPES];
    struct prospect prospects[MOST_SHAPES];
    size_t shape_count = find_first(scheduler, shapes), count = 0;

    for (int64_t most = scheduler->effort + EFFORT_OF_A_PASS; count < shape_count && scheduler->effort < most;
         count++)
        prospects[count] = find_prospect(&all, shapes[count]);
    all.ending = ends_in_order(scheduler, &all.ending_count);
    play_line(&all, prospects, count);
    while (count)
        free(prospects[--count].model);
    for (size_t i = 0; i < all.supply_count; i++) {
        free(all.supplies[i]->model);
        free(all.supplies[i]->shifts);
        free(all.supplies[i]);
    }
    free(all.supplies);
    free(all.ending);
}

int64_t workload_estimate_start(const struct workload *workload, int64_t now)
{
    struct scheduler *scheduler = workload->shape->scheduler;

    if (!scheduler->timed)
        return 0;
    if (now >= scheduler->estimated_at + LIFE || now < scheduler->estimated_at) {
        free(scheduler->estimates);
        scheduler->estimates = NULL;
        scheduler->estimate_count = 0;
        scheduler->estimated_at = now;
        estimate_all(scheduler, now);
    }
    const struct estimate *found = scheduler->estimates
                                       ? bsearch(&(struct estimate){workload->seq}, scheduler->estimates,
                                                 scheduler->estimate_count, sizeof *found, compare_estimates)
                                       : NULL;
    return found && found->at > now && found->at != NEVER ? found->at : 0;
}
