/* Which pods a request asks for. */
#include "api/kube/names.h"
#include "gateway/kubeapi/exchange.h"

/* `kubectl logs` gets a pod before it asks for the log, and says in a header what it is doing. To any other
 * command, a pod that has gone must stay gone. */
bool pods_query_is_for_logs(const struct exchange *exchange)
{
    return exchange->namespace && (text_equal(exchange->subresource, "log") ||
                                   text_ends(request_header(exchange->request, "Kubectl-Command"), " logs"));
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
            (pods_query_is_for_logs(exchange) || !may_name_group(term->key, term->values[0])))
            query.job_name = term->values[0];
    }
    return query;
}
