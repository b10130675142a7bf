/* Jobs' pods, as their clusters have them: get, list, logs, exec and port-forward. */
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "gateway/kubeapi/exchange.h"

static void relay_log(struct exchange *exchange, const char *cluster)
{
    static const char *const passed[] = {"container", "follow",       "previous",  "timestamps",
                                         "tailLines", "sinceSeconds", "sinceTime", "limitBytes"};
    log_source_auto source = {.namespace = exchange->namespace, .pod = exchange->name};

    source.cluster = arena_text(&source.arena, cluster);

    for (size_t i = 0; i < ARRAY_LEN(passed); i++)
        if (request_query(exchange->request, passed[i]))
            labels_add(&source.parameters, passed[i], request_query(exchange->request, passed[i]));
    reply_log(exchange->request, &source);
}

static bool keep_newest(void *context, const struct found_pod *pod)
{
    json_t **newest = &((struct exchange *)context)->pods.newest;

    if (!*newest || tree_time(pod->object, "metadata.creationTimestamp") >
                        tree_time(*newest, "pod.metadata.creationTimestamp")) {
        json_decref(*newest);
        *newest = json_pack("{s:O,s:s,s:s}", "pod", pod->object, "cluster", pod->cluster, "job", pod->job_id);
    }
    return true;
}

static void reply_one(void *context, const struct pod_list *pods)
{
    struct exchange *exchange = context;
    const json_t *newest = exchange->pods.newest;
    const char *cluster = tree_text(newest, "cluster");

    if (newest && exchange->kind)
        request_refuse(exchange->request, PROBLEM_WRONG_METHOD, NULL,
                       "a job's pods can only be read through Muster's gateway; change the job instead");
    else if (newest && text_equal(exchange->subresource, "log"))
        relay_log(exchange, cluster);
    else if (newest && exchange->subresource)
        reply_tunnel(exchange->request,
                     (struct tunnel_target){cluster, exchange->namespace, exchange->name,
                                            exchange->subresource, tree_text(newest, "job")},
                     request_query(exchange->request, "container"));
    else if (newest)
        reply_json(
            exchange->request, 200,
            table_present(exchange, tree_get(newest, "pod"), (struct table_source){.cluster = cluster}));
    else if (pods_query_is_for_logs(exchange))
        past_pods_serve(exchange);
    else if (pods->failure)
        request_refuse(exchange->request, PROBLEM_UNAVAILABLE, NULL, "%s", pods->failure);
    else if (exchange->kind || exchange->subresource)
        exchange_not_found(exchange);
    else
        bare_pods_add(exchange);
}

static uint64_t hash_of(const json_t *pod)
{
    struct digest own = crypto_sha256_text(
        FORMAT("%s %s", tree_text(pod, "metadata.uid"), tree_text(pod, "metadata.resourceVersion")));

    own.hex[12] = '\0';
    return strtoull(own.hex, NULL, 16);
}

bool pods_note(struct exchange *exchange, const json_t *pod, const char *key, json_t *memory)
{
    struct pod_tally *tally = &exchange->pods;

    /* A watch needs the version only at its first look. */
    if (!exchange->seen)
        tally->hash ^= hash_of(pod);
    tally->weight += tree_weight(memory);
    json_object_set_new(tally->listed, key, memory);
    tally->is_too_large =
        !request_keep(exchange->request, tally->weight + (int64_t)exchange->list.unsent.length);
    return !tally->is_too_large;
}

int64_t pods_version(const struct exchange *exchange)
{
    return (int64_t)exchange->pods.hash + 1;
}

static bool add_to_list(void *context, const struct found_pod *pod)
{
    struct exchange *exchange = context;

    if (!exchange_selects(exchange, pod->object))
        return true;
    list_add(exchange, pod->object, (struct table_source){.cluster = pod->cluster});
    return pods_note(exchange, pod->object,
                     FORMAT("%s/%s", tree_text(pod->object, "metadata.namespace"),
                            tree_text(pod->object, "metadata.name")),
                     json_true());
}

static void reply_list(void *context, const struct pod_list *pods)
{
    struct exchange *exchange = context;

    if (exchange->pods.is_too_large) {
        request_refuse(exchange->request, PROBLEM_TOO_LARGE, NULL, TOO_MANY_PODS);
        return;
    }
    if (!pods->count && pods_query_is_for_logs(exchange) && pods_query(exchange).job_name) {
        past_pods_serve(exchange);
        return;
    }
    if (pods->failure)
        exchange_warn(exchange, json_pack("[{s:s,s:o}]", "field", "some pods are missing", "message",
                                          tree_string(pods->failure)));
    if (pods->next && !exchange_flag(exchange, "limit")) {
        request_refuse(exchange->request, PROBLEM_MALFORMED, NULL,
                       "there are too many pods for one reply; set limit");
        return;
    }
    exchange->list.version = pods_version(exchange);
    exchange->list.place = pods->next ? xasprintf("%lld", (long long)pods->next) : NULL;
    bare_pods_add(exchange);
}

static void *start_gathering(struct request *request)
{
    static const struct pod_handlers for_one = {keep_newest, reply_one}, for_list = {add_to_list, reply_list};
    struct exchange *exchange = exchange_of(request);
    struct pod_query query = pods_query(exchange);

    if (!exchange->name) {
        exchange->pods.listed = json_object();
        list_begin(exchange);
    }
    return jobs_list_pods(exchange->jobs, request_caller(request), &query,
                          exchange->name ? &for_one : &for_list, exchange);
}

void pods_serve(struct exchange *exchange)
{
    static const struct request_work work = {start_gathering, pod_gathering_cancel};
    int64_t number;

    if (request_number(exchange->request, "continue", 1, INT64_MAX, &number) &&
        request_number(exchange->request, "limit", 0, INT64_MAX, &number))
        request_queue(exchange->request, &work);
}
