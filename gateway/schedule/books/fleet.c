/* Changes to the fleet: its clusters, their reports, and the settings of its queues. */
#include "gateway/schedule/books/books.h"

#include <utlist.h>

void scheduler_wake(const struct scheduler *scheduler)
{
    if (scheduler->driver.wake)
        scheduler->driver.wake(scheduler->driver.context);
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
    return strcmp((*(struct candidate *const *)a)->facts.name, (*(struct candidate *const *)b)->facts.name);
}

struct candidate *scheduler_add_cluster(struct scheduler *scheduler, const char *name)
{
    struct candidate *candidate = *APPEND(scheduler->candidates, scheduler->candidate_count) =
        xcalloc(1, sizeof *candidate);

    candidate->scheduler = scheduler;
    candidate->facts.name = xstrdup(name);
    candidate->admitted = (struct admitted_memory){.changes = json_object(), .told_at = json_object()};
    mem_sort(scheduler->candidates, scheduler->candidate_count, sizeof *scheduler->candidates, compare_names);
    candidate_changed(candidate);
    return candidate;
}

void candidate_remove(struct candidate *candidate)
{
    struct scheduler *scheduler = candidate->scheduler;
    size_t kept = 0;

    while (candidate->assumed)
        placement_forget(candidate->assumed);
    while (candidate->allocations)
        if (candidate->allocations->reservation)
            reservation_drop(candidate->allocations->reservation);
        else
            allocation_destroy(candidate->allocations);
    resources_clear(&candidate->total);
    resources_clear(&candidate->largest);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler->candidates[i] != candidate)
            scheduler->candidates[kept++] = scheduler->candidates[i];
    scheduler->candidate_count = kept;
    scheduler->version++;
    labels_clear(&candidate->facts.labels);
    candidate_forget_coarse(candidate);
    snapshot_clear(&candidate->snapshot);
    free((char *)candidate->facts.name);
    free((char *)candidate->facts.identity);
    free((char *)candidate->facts.trouble);
    free(candidate->digest);
    report_forget(&candidate->report);
    json_decref(candidate->admitted.changes);
    json_decref(candidate->admitted.told_at);
    free(candidate->admitted.webhooks);
    free(candidate->suits);
    free(candidate);
}

struct candidate *scheduler_cluster_at(const struct scheduler *scheduler, size_t index)
{
    return index < scheduler->candidate_count ? scheduler->candidates[index] : NULL;
}

struct candidate *candidate_find(const struct scheduler *scheduler, const char *name)
{
    for (size_t i = 0; name && i < scheduler->candidate_count; i++)
        if (text_equal(scheduler->candidates[i]->facts.name, name))
            return scheduler->candidates[i];
    return NULL;
}

void scheduler_set_companions(struct scheduler *scheduler, const json_t *catalog)
{
    scheduler->companions = catalog;
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        candidate_changed(scheduler->candidates[i]);
    scheduler_wake(scheduler);
}

const struct candidate_facts *candidate_facts(const struct candidate *candidate)
{
    return &candidate->facts;
}

const struct cluster_report *candidate_report(const struct candidate *candidate)
{
    return &candidate->report;
}

/* A text that stays the same keeps its address, which callers may hold. */
static void set_text(const char **slot, const char *value)
{
    if (!text_equal(*slot, value))
        text_replace((char **)slot, value);
}

void candidate_set_facts(struct candidate *candidate, const struct candidate_facts *facts)
{
    struct candidate_facts *own = &candidate->facts;
    bool readiness_changes = !own->trouble != !facts->trouble;
    struct labels labels = {0};

    ARRAY_EACH(label, facts->labels.items, facts->labels.count)
        labels_add(&labels, label->key, label->value);
    labels_clear(&own->labels);
    own->labels = labels;
    set_text(&own->identity, facts->identity);
    set_text(&own->trouble, facts->trouble);
    own->preference = facts->preference;
    own->draining = facts->draining;
    own->leaving = facts->leaving;
    candidate_changed(candidate);
    /* What is leaving counts as such only on a cluster that is ready. */
    for (struct allocation *each = candidate->allocations; each && readiness_changes; each = each->hh.next)
        allocation_recount(each);
    scheduler_wake(candidate->scheduler);
}

static void note_reported(void *context, const char *key, size_t length)
{
    struct candidate *candidate = context;
    struct allocation *allocation;

    HASH_FIND(hh, candidate->allocations, key, length, allocation);
    if (allocation)
        allocation->reported = true;
}

void candidate_reconsider(struct candidate *candidate)
{
    candidate->stale = true;
    candidate_changed(candidate);
    scheduler_wake(candidate->scheduler);
}

/* Forgets all that was learnt under other webhooks. What is old goes too, since a policy that keeps a job
 * from a cluster may be lifted, which only another try would show. */
static void expire_admitted(struct candidate *candidate, const json_t *status)
{
    struct admitted_memory *memory = &candidate->admitted;
    bool is_void = memory->webhooks && !tree_is(status, "webhooks", memory->webhooks);

    if (!tree_get(status, "heartbeat"))
        return;
    memory->now = tree_time(status, "heartbeat");
    text_replace(&memory->webhooks, tree_text(status, "webhooks"));
    TREE_EACH_FIELD(entry, memory->told_at)
        if (is_void || memory->now - json_integer_value(entry.value) > 5 * MINUTE) {
            json_object_del(memory->changes, entry.key);
            json_object_del(memory->told_at, entry.key);
            candidate_reconsider(candidate);
        }
}

void candidate_set_report(struct candidate *candidate, const json_t *status)
{
    bool changed = report_take(&candidate->report, status);
    struct assumed_placement *placement, *next;
    struct allocation *allocation, *next_allocation;

    expire_admitted(candidate, status);
    DL_FOREACH_SAFE(candidate->assumed, placement, next)
        placement_set_version(placement, 0);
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
            allocation_destroy(allocation);
    candidate_changed(candidate);
}
