/* Pods that have gone, as far as their kept logs tell of them. */
#include "gateway/kubeapi/exchange.h"

#include "api/kube/names.h"

/* Returns how many of the rows are of the first one's pod. */
static size_t describe_pod(json_t *pod, const struct exchange *exchange, const struct log_row *rows,
                           size_t count)
{
    size_t used = 0;

    json_object_update_new(pod, json_pack("{s:s,s:s,s:{s:s,s:s,s:s,s:o*},s:{s:s*}}", "apiVersion", "v1",
                                          "kind", "Pod", "metadata", "name", rows->pod, "namespace",
                                          exchange->namespace, "uid", rows->pod_uid, "labels",
                                          tree_parse(rows->labels), "spec", "nodeName", rows->node));
    jobs_relabel_pod(pod, rows->job_id);
    tree_set_entry(pod, "metadata.annotations", ANNOTATION_DEFAULT_CONTAINER, rows->container);
    tree_set(pod, "status.phase", json_string(rows->ended_at && !rows->exit_code ? "Succeeded" : "Failed"));
    for (; used < count && text_equal(rows[used].pod, rows->pod); used++)
        json_array_append_new(tree_array(pod, "spec.containers"),
                              json_pack("{s:s}", "name", rows[used].container));
    return used;
}

static void reply_kept_log(struct exchange *exchange, const struct log_row *main)
{
    struct request *request = exchange->request;
    log_source_auto source = {0};
    int64_t tail = -1, seconds = 0;

    if (!request_number(request, "tailLines", 0, INT64_MAX, &tail) ||
        !request_number(request, "sinceSeconds", 1, INT32_MAX, &seconds))
        return;
    source.kept = (struct log_request){
        {arena_text(&source.arena, main->job_id), exchange->name,
         .container =
             arena_text(&source.arena, text_or(request_query(request, "container"), main->container))},
        main->attempt,
        .previous = exchange_flag(exchange, "previous"),
        .timestamps = exchange_flag(exchange, "timestamps"),
        .tail = tail,
        .since = seconds ? (clock_now() - seconds * SECOND) * NANOS_A_MILLISECOND
                         : clock_parse_nanos(request_query(request, "sinceTime"))};
    reply_log(request, &source);
}

static void on_logs(void *context, const struct store_result *result)
{
    struct exchange *exchange = context;

    if (reply_store_failure(exchange->request, result->failure))
        return;
    if (exchange->name && !result->count) {
        exchange_not_found(exchange);
        return;
    }
    if (exchange->subresource) {
        reply_kept_log(exchange, result->logs);
        return;
    }
    json_auto_t *reply = exchange->name ? json_object() : table_list(exchange, 0);
    for (size_t at = 0; at < result->count;) {
        json_auto_t *pod = exchange->name ? json_incref(reply) : json_object();

        at += describe_pod(pod, exchange, result->logs + at, result->count - at);
        if (!exchange->name)
            table_add(exchange, reply, pod, (struct table_source){.cluster = ""});
    }
    reply_json(exchange->request, 200, json_incref(reply));
}

void past_pods_serve(struct exchange *exchange)
{
    struct pod_query query = pods_query(exchange);

    request_commit(exchange->request);
    jobs_list_past_pods(exchange->jobs, &query, on_logs, exchange);
}
