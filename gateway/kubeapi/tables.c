/* Lists, and the Tables that kubectl prints. */
#include "gateway/kubeapi/exchange.h"

/* Each column's name, then its path: in the object, or with "@" in what /v1 shows of it. Those after "|" are
 * wide. */
static const char *const *columns_of(enum target target)
{
    static const char *const jobs[] = {"Name",     "metadata.name", "State", "@state",
                                       "Cluster",  "@cluster",      "GPUs",  "@gpus",
                                       "Queue",    "@queue",        "Age",   "metadata.creationTimestamp",
                                       "|Message", "@message",      NULL};
    static const char *const queues[] = {
        "Name",       "metadata.name",    "Parent", "@parent",
        "State",      "@state",           "GPUs",   "@gpus.used",
        "Guaranteed", "@gpus.guaranteed", "Cap",    "@gpus.cap",
        "Waiting",    "@waiting",         "Age",    "metadata.creationTimestamp",
        NULL};
    static const char *const pods[] = {"Name",    "metadata.name", "Status", "status.phase",
                                       "Cluster", "@cluster",      "Age",    "metadata.creationTimestamp",
                                       "|Node",   "spec.nodeName", NULL};
    static const char *const events[] = {"Last Seen", "lastTimestamp", "Type",   "type",
                                         "Reason",    "reason",        "Object", "involvedObject.name",
                                         "Message",   "message",       NULL};
    static const char *const namespaces[] = {"Name", "metadata.name", NULL};

    return target == TARGET_JOBS     ? jobs
           : target == TARGET_QUEUES ? queues
           : target == TARGET_PODS   ? pods
           : target == TARGET_EVENTS ? events
                                     : namespaces;
}

json_t *table_list(const struct exchange *exchange, int64_t version)
{
    json_t *list = json_pack(
        "{s:s,s:s+,s:{s:o}}", "apiVersion", exchange->as_table ? "meta.k8s.io/v1" : exchange->api_version,
        "kind", exchange->as_table ? "Table" : exchange->kind_name, exchange->as_table ? "" : "List",
        "metadata", "resourceVersion", tree_format("%lld", (long long)version));

    for (const char *const *column = columns_of(exchange->target); exchange->as_table && *column; column += 2)
        json_array_append_new(tree_array(list, "columnDefinitions"),
                              json_pack("{s:s,s:s,s:s,s:s,s:i}", "name", *column + (**column == '|'), "type",
                                        "string", "format", text_equal(*column, "Name") ? "name" : "",
                                        "description", "", "priority", **column == '|'));
    return list;
}

json_t *table_row(const struct exchange *exchange, const json_t *object, const json_t *row)
{
    if (!exchange->as_table)
        return json_incref((json_t *)object);
    const struct queue *queue =
        exchange->target == TARGET_QUEUES
            ? queue_find(&exchange->request->gateway->scheduler->queues, tree_text(row, "name"))
            : NULL;
    json_auto_t *view = queue                                      ? queue_view(queue)
                        : exchange->kind && tree_get(row, "state") ? jobs_view(exchange->request, row)
                                                                   : json_incref((json_t *)row);
    json_t *cells = json_array();

    if (exchange->kind && tree_get(row, "deleted_at"))
        tree_set(view, "state", json_string("Deleted"));
    for (const char *const *column = columns_of(exchange->target); *column; column += 2) {
        json_t *value = *column[1] == '@' ? tree_get(view, column[1] + 1) : tree_get(object, column[1]);

        json_array_append_new(
            cells,
            text_ends(column[1], "Timestamp")
                ? json_string(clock_format_age(max64(clock_now() - tree_time(object, column[1]), 0)).text)
            : value && !json_is_null(value) ? json_incref(value)
                                            : json_string("<none>"));
    }
    return json_pack("{s:o,s:o}", "cells", cells, "object",
                     text_equal(request_query(exchange->request, "includeObject"), "Object")
                         ? json_incref((json_t *)object)
                         : json_pack("{s:s,s:s,s:O}", "kind", "PartialObjectMetadata", "apiVersion",
                                     "meta.k8s.io/v1", "metadata", tree_get(object, "metadata")));
}

json_t *table_present(const struct exchange *exchange, json_t *object, const json_t *row)
{
    if (!exchange->as_table)
        return json_incref(object);
    json_t *table = table_list(exchange, tree_int(row, "version", 0));

    json_array_append_new(tree_array(table, "rows"), table_row(exchange, object, row));
    return table;
}
