/* Jobs and queues, read as Kubernetes objects. Each answer is of one moment, whose version it has. */
#include "store/threads.h"

static json_t *with_items(struct database *database, json_t *filter, const char *of_jobs,
                          const char *of_queues)
{
    bool queues = tree_is(filter, "resource", RESOURCE_QUEUES);
    json_t *result = database_row(database, "versions", NULL),
           *items = database_rows(database, queues ? of_queues : of_jobs, filter);

    TREE_EACH(job, queues ? NULL : items) {
        json_object_update_new(job, database_row(database, "job", job));
        json_object_update_new(job, database_row(database, "job_object", job));
    }
    tree_set(result, "items", items);
    return result;
}

static json_t *list_objects(struct database *database, json_t *filter)
{
    store_scope(database, filter);
    return with_items(database, filter, "jobs_in_order", "queues_in_order");
}

static json_t *list_changes(struct database *database, json_t *filter)
{
    json_t *result = with_items(database, filter, "jobs_changed", "queues_changed");

    tree_set(result, "graves", database_rows(database, "graves", filter));
    return result;
}

static json_t *list_events(struct database *database, json_t *filter)
{
    store_scope(database, filter);
    return database_rows(database, tree_get(filter, "name") ? "events_of_name" : "recent_events", filter);
}

static void ask(struct store *store, worker_task *task, const struct object_filter *filter, store_done *done,
                void *context)
{

    worker_submit(store->reader, task,
                  json_pack("{s:s*,s:o*,s:o*,s:o*,s:o,s:o,s:I,s:i}", "resource", filter->resource,
                            "namespace", tree_string(filter->namespace), "name", tree_string(filter->name),
                            "visible", store_text(filter->visible), "afterName",
                            tree_string(text_or(filter->after_name, "")), "afterNamespace",
                            tree_string(text_or(filter->after_namespace, "")), "after",
                            (json_int_t)filter->after, "limit", filter->limit),
                  done, context);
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
