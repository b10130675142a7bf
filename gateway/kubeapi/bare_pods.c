/* A Pod that was sent as a job is shown as its cluster has it. While no cluster has it, it is shown as it was
 * sent. */
#include "gateway/kubeapi/exchange.h"

enum { MOST_SHOWN = 500 };

static bool is_listed(const struct exchange *exchange, const struct object_row *row)
{
    TREE_EACH(item, tree_get(exchange->pod_list, exchange->as_table ? "rows" : "items")) {
        const json_t *pod = exchange->as_table ? tree_get(item, "object") : item;

        if (tree_is(pod, "metadata.name", row->name) && tree_is(pod, "metadata.namespace", row->namespace))
            return true;
    }
    return false;
}

static void on_jobs(void *context, const struct store_result *result)
{
    struct exchange *exchange = context;

    if (reply_store_failure(exchange->request, result->failure))
        return;
    if (result->more && !exchange->name)
        exchange_warn(exchange, json_pack("[{s:s,s:s}]", "field", "some waiting Pods may be missing",
                                          "message", "`muster get` shows them"));
    ARRAY_EACH(row, result->objects, result->count) {
        json_auto_t *pod = object_from_row(exchange, row, false);
        struct table_source source = {.cluster = text_or(row->job ? row->job->cluster : NULL, "")};

        if (exchange->name) {
            reply_json(exchange->request, 200, table_present(exchange, pod, source));
            return;
        }
        if (row->job && !row->job->cluster && !is_listed(exchange, row))
            table_add(exchange, exchange->pod_list, pod, source);
    }
    if (exchange->name)
        exchange_not_found(exchange);
    else
        reply_json(exchange->request, 200, json_incref(exchange->pod_list));
}

void bare_pods_add(struct exchange *exchange, json_t *list)
{
    if (list && (request_query(exchange->request, "continue") || pods_query(exchange).job_name)) {
        reply_json(exchange->request, 200, list);
        return;
    }
    exchange->pod_list = list;
    request_commit(exchange->request);
    jobs_list_objects(exchange->jobs, request_caller(exchange->request),
                      exchange_filter(exchange, list ? MOST_SHOWN : 1), on_jobs, exchange);
}
