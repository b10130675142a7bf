/* A Pod that was sent as a job is shown as its cluster has it. While no cluster has it, it is shown as it was
 * sent. */
#include "gateway/kubeapi/exchange.h"

enum { MOST_SHOWN = 500 };

static void reply_list(struct exchange *exchange)
{
    list_end(exchange, exchange->list.place != NULL);
    reply_moving(exchange->request, 200, "application/json", &exchange->list.unsent);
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
        if (row->job && !row->job->cluster && exchange_selects(exchange, pod) &&
            !json_object_get(exchange->pods.listed, FORMAT("%s/%s", row->namespace, row->name)))
            list_add(exchange, pod, source);
    }
    if (exchange->name)
        exchange_not_found(exchange);
    else
        reply_list(exchange);
}

void bare_pods_add(struct exchange *exchange)
{
    if (!exchange->name && (request_query(exchange->request, "continue") || pods_query(exchange).job_name)) {
        reply_list(exchange);
        return;
    }
    request_commit(exchange->request);
    jobs_list_objects(exchange->jobs, request_caller(exchange->request),
                      exchange_filter(exchange, exchange->name ? 1 : MOST_SHOWN), on_jobs, exchange);
}
