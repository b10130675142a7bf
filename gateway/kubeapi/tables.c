/* Lists, and the Tables that kubectl prints. */
#include "gateway/kubeapi/exchange.h"

enum { MOST_COLUMNS = 8 };

typedef json_t *cell_maker(const struct exchange *exchange, const json_t *object, struct table_source source);

static json_t *age(const json_t *object, const char *path)
{
    return json_string(clock_format_age(max64(clock_now() - tree_time(object, path), 0)).text);
}

static json_t *job_cells(const struct exchange *exchange, const json_t *object, struct table_source source)
{
    const struct job_row *job = source.row->job;

    if (!job)
        return json_pack("[s,s,n,n,n,o,n]", source.row->name, "Deleted",
                         age(object, "metadata.creationTimestamp"));
    explanation_auto why = jobs_explain(exchange->jobs, request_caller(exchange->request), job);
    return json_pack("[s,s,s?,I,s,o,o]", job->name, job_state_names[job->state], job->cluster,
                     (json_int_t)job_row_accelerators(job), job->queue,
                     age(object, "metadata.creationTimestamp"), tree_string(why.message));
}

static json_t *queue_cells(const struct exchange *exchange, const json_t *object, struct table_source source)
{
    problem_auto absence = {0};
    const struct queue *queue =
        admin_find_queue(exchange->admin, request_caller(exchange->request), source.row->name, &absence);

    if (!queue)
        return json_pack("[s,n,n,n,n,n,n,o]", source.row->name, age(object, "metadata.creationTimestamp"));
    queue_usage_auto usage = queue_usage_of(queue);
    return json_pack("[s,s?,s,I,I,o?,i,o]", queue->name, queue->parent_name,
                     queue->closed ? "Closed" : "Open", (json_int_t)usage.gpus_used,
                     (json_int_t)usage.gpus_guaranteed,
                     usage.gpus_cap < 0 ? NULL : json_integer(usage.gpus_cap), usage.waiting,
                     age(object, "metadata.creationTimestamp"));
}

static json_t *pod_cells(const struct exchange *exchange, const json_t *pod, struct table_source source)
{
    return json_pack("[O?,O?,s,o,O?]", tree_get(pod, "metadata.name"), tree_get(pod, "status.phase"),
                     source.cluster, age(pod, "metadata.creationTimestamp"), tree_get(pod, "spec.nodeName"));
}

static json_t *event_cells(const struct exchange *exchange, const json_t *event, struct table_source source)
{
    return json_pack("[o,O,O,O,O]", age(event, "lastTimestamp"), tree_get(event, "type"),
                     tree_get(event, "reason"), tree_get(event, "involvedObject.name"),
                     tree_get(event, "message"));
}

static json_t *companion_cells(const struct exchange *exchange, const json_t *object,
                               struct table_source source)
{
    return json_pack("[O,I,o]", tree_get(object, "metadata.name"),
                     (json_int_t)json_object_size(tree_get(object, "data")) +
                         (json_int_t)json_object_size(tree_get(object, "binaryData")),
                     age(object, "metadata.creationTimestamp"));
}

static json_t *namespace_cells(const struct exchange *exchange, const json_t *object,
                               struct table_source source)
{
    return json_pack("[O]", tree_get(object, "metadata.name"));
}

/* A column whose name starts with "|" is wide. */
static const struct {
    cell_maker *cells;
    const char *columns[MOST_COLUMNS + 1];
} tables[] = {
    [TARGET_JOBS] = {job_cells, {"Name", "State", "Cluster", "GPUs", "Queue", "Age", "|Message"}},
    [TARGET_QUEUES] = {queue_cells,
                       {"Name", "Parent", "State", "GPUs", "Guaranteed", "Cap", "Waiting", "Age"}},
    [TARGET_PODS] = {pod_cells, {"Name", "Status", "Cluster", "Age", "|Node"}},
    [TARGET_EVENTS] = {event_cells, {"Last Seen", "Type", "Reason", "Object", "Message"}},
    [TARGET_NAMESPACES] = {namespace_cells, {"Name"}},
    [TARGET_COMPANIONS] = {companion_cells, {"Name", "Data", "Age"}},
};

json_t *table_list(const struct exchange *exchange, int64_t version)
{
    bool table = exchange->as_table;
    json_t *list =
        json_pack("{s:s,s:s+,s:{s:o}}", "apiVersion", table ? "meta.k8s.io/v1" : exchange->api_version,
                  "kind", table ? "Table" : exchange->kind_name, table ? "" : "List", "metadata",
                  "resourceVersion", tree_format("%lld", (long long)version));

    for (const char *const *column = tables[exchange->target].columns; table && *column; column++)
        json_array_append_new(tree_array(list, "columnDefinitions"),
                              json_pack("{s:s,s:s,s:s,s:s,s:i}", "name", *column + (**column == '|'), "type",
                                        "string", "format", text_equal(*column, "Name") ? "name" : "",
                                        "description", "", "priority", **column == '|'));
    tree_array(list, table ? "rows" : "items");
    return list;
}

json_t *table_row(const struct exchange *exchange, const json_t *object, struct table_source source)
{
    if (!exchange->as_table)
        return json_incref((json_t *)object);
    json_t *cells = tables[exchange->target].cells(exchange, object, source);

    TREE_EACH(cell, cells)
        if (json_is_null(cell))
            json_array_set_new(cells, TREE_INDEX(cell), json_string("<none>"));
    return json_pack("{s:o,s:o}", "cells", cells, "object",
                     text_equal(request_query(exchange->request, "includeObject"), "Object")
                         ? json_incref((json_t *)object)
                         : json_pack("{s:s,s:s,s:O}", "kind", "PartialObjectMetadata", "apiVersion",
                                     "meta.k8s.io/v1", "metadata", tree_get(object, "metadata")));
}

void table_add(const struct exchange *exchange, json_t *list, const json_t *object,
               struct table_source source)
{
    if (exchange_selects(exchange, object))
        json_array_append_new(tree_get(list, exchange->as_table ? "rows" : "items"),
                              table_row(exchange, object, source));
}

json_t *table_present(const struct exchange *exchange, json_t *object, struct table_source source)
{
    if (!exchange->as_table)
        return json_incref(object);
    json_t *table = table_list(exchange, source.row ? source.row->version : 0);

    json_array_append_new(tree_get(table, "rows"), table_row(exchange, object, source));
    return table;
}
