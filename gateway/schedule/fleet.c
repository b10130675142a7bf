/* The clusters, their reports, and the promises that those do not show yet. */
#include "api/names.h"
#include "api/queue.h"
#include "clusters/capacity/report.h"
#include "gateway/schedule/mix.h"
#include "gateway/schedule/pass.h"

#include <utlist.h>

struct scheduler *scheduler_create(void)
{
    struct scheduler *scheduler = xcalloc(1, sizeof *scheduler);

    json_auto_t *bare = json_pack("{s:s}", "name", DEFAULT_QUEUE);
    json_auto_t *settings = queue_read(bare, &(struct findings){0});

    *scheduler = (struct scheduler){
        .version = 1, .reserve_after = 5 * MINUTE, .min_run_time = MINUTE, .mix = mix_create()};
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
    free(scheduler);
}

void scheduler_set_queue(struct scheduler *scheduler, const char *name, json_t *settings)
{
    queue_configure(&scheduler->queues, queue_get(&scheduler->queues, name), settings);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        for (struct run *run = scheduler->candidates[i]->runs; run; run = run->hh.next) {
            resources_clear(&run->charge);
            resources_clear(&run->leaving);
            run_recount(run);
        }
        scheduler->candidates[i]->stale |= scheduler->claims != NULL;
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

    candidate->name = xstrdup(name);
    mem_sort(scheduler->candidates, scheduler->candidate_count, sizeof *scheduler->candidates, compare_names);
    scheduler_cluster_changed(scheduler, candidate);
    return candidate;
}

void scheduler_remove_cluster(struct scheduler *scheduler, struct candidate *candidate)
{
    size_t kept = 0;

    while (candidate->promises)
        promise_withdraw(scheduler, candidate->promises);
    while (candidate->runs)
        if (candidate->runs->claim)
            claim_drop(candidate->runs->claim);
        else
            run_destroy(scheduler, candidate->runs);
    resources_clear(&candidate->total);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler->candidates[i] != candidate)
            scheduler->candidates[kept++] = scheduler->candidates[i];
    scheduler->candidate_count = kept;
    scheduler->version++;
    labels_clear(&candidate->labels);
    outline_forget(candidate);
    site_clear(&candidate->site);
    free(candidate->name);
    free(candidate->trouble);
    free(candidate->report);
    free(candidate->suits);
    free(candidate);
}

void scheduler_cluster_changed(struct scheduler *scheduler, struct candidate *candidate)
{
    candidate->changed = ++scheduler->version;
    if (candidate->was_troubled == (candidate->trouble != NULL))
        return;
    candidate->was_troubled = candidate->trouble != NULL;
    for (struct run *run = candidate->runs; run; run = run->hh.next)
        run_recount(run);
}

void promise_withdraw(struct scheduler *scheduler, struct promise *promise)
{
    struct candidate *candidate = promise->candidate;

    if (!candidate)
        return;
    DL_DELETE(candidate->promises, promise);
    promise->candidate = NULL;
    text_replace(&promise->choice, NULL);
    shape_release(scheduler, promise->shape);
    candidate->stale = true;
    scheduler_cluster_changed(scheduler, candidate);
}

void promise_set_version(struct scheduler *scheduler, struct promise *promise, int64_t version)
{
    if (!promise->version)
        promise->version = version;
    if (promise->candidate && promise->version && promise->version <= promise->candidate->jobs_version)
        promise_withdraw(scheduler, promise);
}

void promise_make(struct promise *promise, struct candidate *candidate, struct shape *shape, struct run *run,
                  const struct fit *fit)
{
    *promise = (struct promise){candidate, shape, run, fit ? report_describe_choice(fit) : NULL};
    shape->users++;
    DL_APPEND(candidate->promises, promise);
    if (fit)
        room_take(candidate, &shape->gang, fit, run, -1);
    else
        candidate->stale = true;
}

void scheduler_set_report(struct scheduler *scheduler, struct candidate *candidate, const json_t *status)
{
    json_auto_t *content = json_copy((json_t *)status);
    struct promise *promise, *next;
    struct run *run, *next_run;

    candidate->jobs_version = 0;
    text_to_int(tree_text(status, "jobsVersion"), &candidate->jobs_version);
    DL_FOREACH_SAFE(candidate->promises, promise, next)
        promise_set_version(scheduler, promise, 0);

    /* A heartbeat alone changes nothing. */
    json_object_del(content, "heartbeat");
    json_object_del(content, "jobsVersion");
    autofree char *text = tree_dump(content);
    if (text_equal(text, candidate->report))
        return;
    text_replace(&candidate->report, text);
    candidate->stale = true;
    candidate->detailed = false;
    HASH_ITER(hh, candidate->runs, run, next_run)
        if (!run->ticket && !strstr(text, run->key))
            run_destroy(scheduler, run);
    scheduler_cluster_changed(scheduler, candidate);
}
