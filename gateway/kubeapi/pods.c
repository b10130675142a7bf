/* Jobs' pods, as their clusters have them: get, list, logs, exec and port-forward. */
#include "api/names.h"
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

/* `kubectl logs` gets a pod before it asks for the log, and says in a header what it is doing. To any other
 * command, a pod that has gone must stay gone. */
static bool wants_logs(const struct exchange *exchange)
{
    return exchange->namespace && (text_equal(exchange->subresource, "log") ||
                                   text_ends(request_header(exchange->request, "Kubectl-Command"), " logs"));
}

static void reply_one(void *context, const struct pod_list *pods)
{
    struct exchange *exchange = context;
    const struct found_pod *newest = NULL;

    for (size_t i = 0; i < pods->count; i++)
        if (!newest || tree_time(pods->items[i].object, "metadata.creationTimestamp") >
                           tree_time(newest->object, "metadata.creationTimestamp"))
            newest = &pods->items[i];
    if (newest && exchange->kind)
        request_refuse(exchange->request, PROBLEM_WRONG_METHOD, NULL,
                       "a job's pods can only be read through Muster's gateway; change the job instead");
    else if (newest && text_equal(exchange->subresource, "log"))
        relay_log(exchange, newest->cluster);
    else if (newest && exchange->subresource)
        reply_tunnel(exchange->request,
                     (struct tunnel_target){newest->cluster, exchange->namespace, exchange->name,
                                            exchange->subresource, newest->job_id},
                     request_query(exchange->request, "container"));
    else if (newest)
        reply_json(
            exchange->request, 200,
            table_present(exchange, newest->object, (struct table_source){.cluster = newest->cluster}));
    else if (wants_logs(exchange))
        past_pods_serve(exchange);
    else if (pods->failure)
        request_refuse(exchange->request, PROBLEM_UNAVAILABLE, NULL, "%s", pods->failure);
    else if (exchange->kind || exchange->subresource)
        exchange_not_found(exchange);
    else
        bare_pods_add(exchange, NULL);
}

static void reply_list(void *context, const struct pod_list *pods)
{
    struct exchange *exchange = context;

    if (!pods->count && wants_logs(exchange) && pods_query(exchange).job_name) {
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
    json_t *list = table_list(exchange, pods_version(exchange, pods));
    for (size_t i = 0; i < pods->count; i++)
        table_add(exchange, list, pods->items[i].object,
                  (struct table_source){.cluster = pods->items[i].cluster});
    if (pods->next)
        tree_set(list, "metadata.continue", tree_format("%lld", (long long)pods->next));
    bare_pods_add(exchange, list);
}

/* On a JobSet's pods, the labels of batch/v1 name one of its Jobs, as in NAME-workers-0. */
static bool may_name_group(const char *key, const char *value)
{
    const char *dash = strrchr(value, '-');
    int64_t number;

    return (text_equal(key, "job-name") || text_starts(key, "batch.")) && dash &&
           dash != strchr(value, '-') && text_to_int(dash + 1, &number);
}

struct pod_query pods_query(const struct exchange *exchange)
{
    struct pod_query query = {
        exchange->namespace,
        text_or(exchange->name, exchange->namespace ? exchange_field(exchange, "metadata.name") : NULL),
        .before = INT64_MAX};

    text_to_int(request_query(exchange->request, "continue"), &query.before);
    text_to_int(request_query(exchange->request, "limit"), &query.limit);
    for (size_t i = 0; i < exchange->labels.count; i++) {
        const struct requirement *term = &exchange->labels.items[i];

        if (label_names_job(term->key) && term->match == MATCH_IN && term->value_count == 1 &&
            (wants_logs(exchange) || !may_name_group(term->key, term->values[0])))
            query.job_name = term->values[0];
    }
    return query;
}

static void *start_gathering(struct request *request)
{
    struct exchange *exchange = exchange_of(request);
    struct pod_query query = pods_query(exchange);

    return jobs_list_pods(exchange->jobs, request_caller(request), &query,
                          exchange->name ? reply_one : reply_list, exchange);
}

static void abandon_gathering(void *gathering)
{
    pod_gathering_cancel(gathering);
}

void pods_serve(struct exchange *exchange)
{
    static const struct request_work work = {LANE_PODS, start_gathering, abandon_gathering};
    int64_t number;

    if (request_number(exchange->request, "continue", 1, INT64_MAX, &number) &&
        request_number(exchange->request, "limit", 0, INT64_MAX, &number))
        request_queue(exchange->request, &work);
}
