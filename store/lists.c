/* Pages of jobs. Each filter has an index to lead with, so a page costs the same however many jobs there are.
 */
#include "store/threads.h"

/* As JSON text: the one value that the filter has for a column, or else all that the query finds. */
static json_t *values_of(struct database *database, const json_t *filter, const char *column,
                         const char *query)
{
    json_auto_t *one = tree_get(filter, column) ? json_pack("[O]", tree_get(filter, column)) : NULL;
    json_auto_t *all = one ? NULL : database_row(database, query, NULL);

    return one ? store_text(one) : json_incref(tree_get(all, "list"));
}

void store_scope(struct database *database, json_t *filter)
{
    const char *namespace = tree_text(filter, "namespace");
    json_auto_t *visible = tree_parse(tree_text(filter, "visible"));
    json_auto_t *distinct = json_array();

    TREE_EACH(each, visible)
        if ((!namespace || text_equal(namespace, json_string_value(each))) &&
            !tree_has_text(distinct, json_string_value(each)))
            json_array_append(distinct, each);
    tree_set(filter, "namespaces",
             visible ? store_text(distinct) : values_of(database, filter, "namespace", "each_namespace"));
}

static json_t *list_jobs(struct database *database, json_t *filter)
{
    bool by_name = tree_get(filter, "name"),
         by_cluster = tree_get(filter, "cluster") || tree_true(filter, "placed"),
         by_namespace = tree_get(filter, "namespace") || tree_get(filter, "visible");

    tree_set(filter, "states", values_of(database, filter, "state", "each_state"));
    if (by_cluster)
        tree_set(filter, "clusters", values_of(database, filter, "cluster", "each_cluster"));
    if (by_name || by_cluster || by_namespace)
        store_scope(database, filter);
    json_t *jobs = database_rows(database,
                                 by_name                     ? "list_by_name"
                                 : by_cluster                ? "list_by_cluster"
                                 : by_namespace              ? "list_by_namespace"
                                 : tree_get(filter, "queue") ? "list_by_queue"
                                                             : "list_by_state",
                                 filter);
    TREE_EACH(job, jobs)
        json_object_update_new(job, database_row(database, "job", job));
    return jobs;
}

void store_list_jobs(struct store *store, const struct job_filter *filter, store_done *done, void *context)
{
    worker_submit(store->reader, list_jobs,
                  json_pack("{s:b,s:o*,s:o*,s:o*,s:o*,s:o*,s:o*,s:I,s:i}", "placed", filter->placed,
                            "visible", store_text(filter->visible), "state", tree_string(filter->state),
                            "namespace", tree_string(filter->namespace), "queue", tree_string(filter->queue),
                            "cluster", tree_string(filter->cluster), "name", tree_string(filter->name),
                            "before", (json_int_t)filter->before, "limit", filter->limit),
                  done, context);
}
