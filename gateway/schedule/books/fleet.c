/* The clusters, their reports, and the assumed placements that those do not show yet. */
#include "api/kube/names.h"
#include "api/objects/queue.h"
#include "gateway/schedule/policy/pass.h"
#include "gateway/schedule/search/mix.h"

#include <utlist.h>

struct scheduler *scheduler_create(void)
{
    struct scheduler *scheduler = xcalloc(1, sizeof *scheduler);

    json_auto_t *bare = json_pack("{s:s}", "name", DEFAULT_QUEUE);
    json_auto_t *settings = queue_read(bare, &(struct findings){0});

    *scheduler = (struct scheduler){.version = 1,
                                    .reserve_after = DEFAULT_RESERVE_AFTER,
                                    .min_run_time = DEFAULT_MIN_RUN_TIME,
                                    .sweep.done = true,
                                    .mix = mix_create()};
    scheduler_set_queue(scheduler, DEFAULT_QUEUE, settings);
    return scheduler;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    while (scheduler->candidate_count)
        scheduler_remove_cluster(scheduler, scheduler->candidates[0]);
    mix_destroy(scheduler->mix);
    queues_clear(&scheduler->queues);
    free(scheduler->candidates);
    free(scheduler->estimates);
    json_decref(scheduler->shape_weights);
    resources_clear(&scheduler->sweep.fleet);
    free(scheduler);
}

void scheduler_on_wake(struct scheduler *scheduler, void (*wake)(void *context), void *context)
{
    scheduler->wake = wake;
    scheduler->wake_context = context;
}

void scheduler_wake(const struct scheduler *scheduler)
{
    if (scheduler->wake)
        scheduler->wake(scheduler->wake_context);
}

void scheduler_expect(struct scheduler *scheduler, struct shape *shape)
{
    mix_observe(scheduler->mix, shape);
}

void scheduler_set_queue(struct scheduler *scheduler, const char *name, json_t *settings)
{
    /* No queue may be ranked while the tree changes. */
    lines_rewind(scheduler, false);
    scheduler->sweep.done = true;
    queue_configure(&scheduler->queues, queue_get(&scheduler->queues, name), settings);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        for (struct allocation *allocation = scheduler->candidates[i]->allocations; allocation;
             allocation = allocation->hh.next) {
            resources_clear(&allocation->charge);
            resources_clear(&allocation->leaving);
            allocation_recount(allocation);
        }
        scheduler->candidates[i]->stale |= scheduler->reservations != NULL;
    }
    scheduler->eased = ++scheduler->version;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct candidate *const *)a)->name, (*(struct candidate *const *)b)->name);
}

struct candidate *scheduler_add_cluster(struct scheduler *scheduler, const char *name)
{
    struct candidate *candidate = *APPEND(scheduler->candidates, scheduler->candidate_count) =
        xcalloc(1, sizeof *candidate);

    candidate->scheduler = scheduler;
    candidate->name = xstrdup(name);
    mem_sort(scheduler->candidates, scheduler->candidate_count, sizeof *scheduler->candidates, compare_names);
    scheduler_cluster_changed(scheduler, candidate);
    return candidate;
}

void scheduler_remove_cluster(struct scheduler *scheduler, struct candidate *candidate)
{
    size_t kept = 0;

    while (candidate->assumed)
        placement_forget(scheduler, candidate->assumed);
    while (candidate->allocations)
        if (candidate->allocations->reservation)
            reservation_drop(candidate->allocations->reservation);
        else
            allocation_destroy(scheduler, candidate->allocations);
    resources_clear(&candidate->total);
    resources_clear(&candidate->largest);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler->candidates[i] != candidate)
            scheduler->candidates[kept++] = scheduler->candidates[i];
    scheduler->candidate_count = kept;
    scheduler->version++;
    labels_clear(&candidate->labels);
    coarse_forget(candidate);
    snapshot_clear(&candidate->snapshot);
    free(candidate->name);
    free(candidate->identity);
    free(candidate->digest);
    free(candidate->trouble);
    report_forget(&candidate->report);
    free(candidate->suits);
    free(candidate);
}

void scheduler_cluster_changed(struct scheduler *scheduler, struct candidate *candidate)
{
    candidate->changed = ++scheduler->version;
    if (candidate->was_troubled == (candidate->trouble != NULL))
        return;
    candidate->was_troubled = candidate->trouble != NULL;
    for (struct allocation *allocation = candidate->allocations; allocation; allocation = allocation->hh.next)
        allocation_recount(allocation);
}

void placement_forget(struct scheduler *scheduler, struct assumed_placement *placement)
{
    struct candidate *candidate = placement->candidate;

    if (!candidate)
        return;
    DL_DELETE(candidate->assumed, placement);
    placement->candidate = NULL;
    text_replace(&placement->choice, NULL);
    shape_release(scheduler, placement->shape);
    candidate->stale = true;
    scheduler_cluster_changed(scheduler, candidate);
}

void placement_set_version(struct scheduler *scheduler, struct assumed_placement *placement, int64_t version)
{
    if (!placement->version)
        placement->version = version;
    if (placement->candidate && placement->version &&
        placement->version <= report_jobs_version(&placement->candidate->report))
        placement_forget(scheduler, placement);
}

void placement_assume(struct assumed_placement *placement, struct candidate *candidate, struct shape *shape,
                      struct allocation *allocation, const struct fit *fit)
{
    *placement =
        (struct assumed_placement){candidate, shape, allocation, fit ? report_describe_choice(fit) : NULL};
    shape->users++;
    DL_APPEND(candidate->assumed, placement);
    if (fit)
        room_take(candidate, &shape->gang, fit, allocation, -1);
    else
        candidate->stale = true;
}

static void note_reported(void *context, const char *key, size_t length)
{
    struct candidate *candidate = context;
    struct allocation *allocation;

    HASH_FIND(hh, candidate->allocations, key, length, allocation);
    if (allocation)
        allocation->reported = true;
}

void scheduler_set_report(struct scheduler *scheduler, struct candidate *candidate, const json_t *status)
{
    bool changed = report_take(&candidate->report, status);
    struct assumed_placement *placement, *next;
    struct allocation *allocation, *next_allocation;

    DL_FOREACH_SAFE(candidate->assumed, placement, next)
        placement_set_version(scheduler, placement, 0);
    if (!changed)
        return;
    candidate->stale = true;
    candidate->detailed = candidate->expanded = false;
    text_replace(&candidate->digest, NULL);
    for (allocation = candidate->allocations; allocation; allocation = allocation->hh.next)
        allocation->reported = false;
    if (candidate->allocations)
        report_each_job(&candidate->report, note_reported, candidate);
    HASH_ITER(hh, candidate->allocations, allocation, next_allocation)
        if (!allocation->workload && !allocation->reported)
            allocation_destroy(scheduler, allocation);
    scheduler_cluster_changed(scheduler, candidate);
}
