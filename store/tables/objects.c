/* This reads jobs and queues as Kubernetes objects. Each answer is of one moment, whose version it has. */
#include "api/kube/labels.h"
#include "store/engine/worker.h"
#include "store/tables/job_rows.h"
#include "store/tables/lists.h"

#define OBJECT(member) FIELD(struct object_row, member)
LAYOUT(object_layout, struct object_row, OBJECT(id), OBJECT(namespace), OBJECT(name), OBJECT(settings),
       OBJECT(manifest), OBJECT(version), OBJECT(edited), OBJECT(born), OBJECT(created_at),
       OBJECT(deleted_at));

/* A page ends with the object that takes it past this many bytes. */
enum { LARGEST_PAGE = 128 << 10 };

static struct object_row *find_objects(struct store_call *call, const char *of_jobs, const char *of_queues,
                                       size_t *count)
{
    bool queues = text_equal(call_text(call, "resource"), RESOURCE_QUEUES);

    return call_rows(call, queues ? of_queues : of_jobs, &object_layout, count);
}

static bool is_ruled_out(struct store_call *call, const struct selector *selector, const char *id)
{
    labels_auto labels = {0};

    call_set_text(call, "job", id);
    labels_read(&labels, job_rows_read_labels(call));
    return selector_mismatch(selector, &labels);
}

/* Jobs and tombstones are found without their manifests. Returns about how many bytes the object then has. */
static size_t complete(struct store_call *call, struct object_row *object)
{
    const struct job_row *job = NULL;

    if (object->deleted_at) {
        call_set_number(call, "tombstone", object->version);
        call_row(call, "tombstone_manifest", &object_layout, object);
    } else if (!object->manifest && (job = job_rows_read(call, object->id, JOB_WITH_MANIFEST))) {
        *object = object_row_of_job(job);
    }
    return strlen(text_or(object->manifest, "")) + (job ? strlen(text_or(job->normal, "")) : 0);
}

static void give_page(struct store_call *call, struct object_row *objects, size_t count)
{
    struct store_result *result = &call->result;
    size_t limit = (size_t)call_number(call, "limit"), bytes = 0;
    selector_auto selector = {0};

    selector_parse(&selector, text_or(call_text(call, "selector"), ""), &(struct error){0});
    while (result->count < count && result->count < limit && bytes < LARGEST_PAGE) {
        struct object_row *object = &objects[result->count++];

        object->unselected = selector.count && !object->manifest && is_ruled_out(call, &selector, object->id);
        bytes += object->unselected ? 0 : complete(call, object);
    }
    result->objects = objects;
    result->more = result->count < count || count >= limit;
    call_read_versions(call);
}

static void list_objects(struct store_call *call)
{
    size_t count;
    bool by_namespace = call_text(call, "scope") || call_text(call, "name");

    if (by_namespace)
        lists_find_namespaces(call);
    struct object_row *objects =
        find_objects(call, by_namespace ? "jobs_in_order" : "all_jobs_in_order", "queues_in_order", &count);
    give_page(call, objects, count);
}

static int compare_versions(const void *a, const void *b)
{
    return compare64(((const struct object_row *)a)->version, ((const struct object_row *)b)->version);
}

LAYOUT(seq_layout, struct store_result, FIELD(struct store_result, seq));

/* It is quicker to go through the jobs of a small scope than through everyone's changes or events. */
static bool is_scope_small(struct store_call *call)
{
    enum { FEW = 1000 };
    struct store_result jobs = {.seq = FEW};

    call_set_number(call, "size", FEW);
    if (call_text(call, "scope"))
        call_row(call, "count_in_scope", &seq_layout, &jobs);
    return jobs.seq < FEW;
}

/* Of the two lists merged, the first `limit` are known to have no gap. */
static void list_changes(struct store_call *call)
{
    enum { FAR_BEHIND = 1000 };
    size_t deleted, changed;

    call_read_versions(call);
    bool by_scope = call->result.version - call_number(call, "after") > FAR_BEHIND && is_scope_small(call);
    const struct object_row *tombstones = call_rows(call, "tombstones", &object_layout, &deleted),
                            *objects = find_objects(call, by_scope ? "jobs_changed_in_scope" : "jobs_changed",
                                                    "queues_changed", &changed);
    struct object_row *all = arena_alloc(&call->arena, (deleted + changed) * sizeof *all);

    for (size_t i = 0; i < deleted + changed; i++)
        all[i] = i < deleted ? tombstones[i] : objects[i - deleted];
    mem_sort(all, deleted + changed, sizeof *all, compare_versions);
    give_page(call, all, deleted + changed);
}

static void list_events(struct store_call *call)
{
    call_row(call, "last_event", &seq_layout, &call->result);
    if (call_text(call, "name")) {
        lists_find_namespaces(call);
        job_rows_read_events(call, "events_of_name");
    } else {
        job_rows_read_events(call, is_scope_small(call) ? "events_in_scope" : "recent_events");
    }
}

static void ask(struct store *store, call_work *work, const struct object_filter *filter, store_done *done,
                void *context)
{
    struct store_call *call = call_read(work, done, context);

    lists_set_scope(call, filter->namespace, filter->visible);
    call_set_text(call, "resource", filter->resource);
    call_set_text(call, "name", filter->name);
    call_set_text(call, "afterName", text_or(filter->after_name, ""));
    call_set_text(call, "afterNamespace", text_or(filter->after_namespace, ""));
    call_set_number(call, "after", filter->after);
    call_set_number(call, "limit", filter->limit);
    call_set_text(call, "selector", filter->selector);
    worker_submit(filter->selector ? &store->scanner : &store->reader, call);
}

void store_list_objects(struct store *store, const struct object_filter *filter, store_done *done,
                        void *context)
{
    ask(store, list_objects, filter, done, context);
}

void store_list_changes(struct store *store, const struct object_filter *filter, store_done *done,
                        void *context)
{
    ask(store, list_changes, filter, done, context);
}

void store_list_object_events(struct store *store, const struct object_filter *filter, store_done *done,
                              void *context)
{
    ask(store, list_events, filter, done, context);
}

static void save_queue(struct store_call *call)
{
    call_run(call, call_text(call, "settings") ? "save_queue" : "remove_queue");
    call->result.objects = call_rows(call, "queue", &object_layout, &call->result.count);
}

void store_save_queue(struct store *store, const struct queue_row *queue, const json_t *manifest,
                      const struct audit_record *audit, store_done *done, void *context)
{
    struct store_call *call = call_write(save_queue, audit, done, context);

    call_set_text(call, "name", queue->name);
    call_set_tree(call, "settings", queue->settings);
    call_set_tree(call, "manifest", manifest);
    worker_submit(&store->writer, call);
}
