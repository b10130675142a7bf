/* The clusters, their reports, and the promises that those do not show yet. */
#include "clusters/capacity/report.h"
#include "gateway/schedule/mix.h"

#include <utlist.h>

struct scheduler *scheduler_create(void)
{
    struct scheduler *scheduler = xcalloc(1, sizeof *scheduler);

    *scheduler = (struct scheduler){.version = 1, .mix = mix_create()};
    return scheduler;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    while (scheduler->candidate_count)
        scheduler_remove_cluster(scheduler, scheduler->candidates[0]);
    mix_destroy(scheduler->mix);
    free(scheduler->candidates);
    free(scheduler);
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
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler->candidates[i] != candidate)
            scheduler->candidates[kept++] = scheduler->candidates[i];
    scheduler->candidate_count = kept;
    scheduler->version++;
    labels_clear(&candidate->labels);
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
}

void promise_withdraw(struct scheduler *scheduler, struct promise *promise)
{
    struct candidate *candidate = promise->candidate;

    if (!candidate)
        return;
    DL_DELETE(candidate->promises, promise);
    promise->candidate = NULL;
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

void promise_make(struct promise *promise, struct candidate *candidate, struct shape *shape,
                  const struct fit *fit)
{
    *promise = (struct promise){.candidate = candidate, .shape = shape};
    shape->users++;
    DL_APPEND(candidate->promises, promise);
    if (fit)
        fit_take(&candidate->site, &shape->gang, fit);
    else
        candidate->stale = true;
}

void scheduler_set_report(struct scheduler *scheduler, struct candidate *candidate, const json_t *status)
{
    json_auto_t *content = json_copy((json_t *)status);
    struct promise *promise, *next;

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
    scheduler_cluster_changed(scheduler, candidate);
}

static void rebuild(struct candidate *candidate)
{
    json_auto_t *report = tree_parse(candidate->report);
    struct promise *promise;

    site_clear(&candidate->site);
    report_read(&candidate->site, report);
    candidate->stale = false;
    candidate->suits_as_of = 0;
    DL_FOREACH(candidate->promises, promise) {
        fit_auto fit = {0};

        /* If the room has shrunk since, what is left of it is still spoken for. */
        if (fit_gang(&fit, &candidate->site, &promise->shape->gang,
                     &(struct fit_options){.grow = true, .partial = true}))
            fit_take(&candidate->site, &promise->shape->gang, &fit);
    }
}

void scheduler_refresh(struct scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler->candidates[i]->stale)
            rebuild(scheduler->candidates[i]);
}
