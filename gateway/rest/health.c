/* How the gateway is: /healthz, /readyz, /metrics and /v1/checks. */
#include "gateway/rest/handlers.h"

void route_health(struct request *request)
{
    reply_json(request, 200, json_pack("{s:s}", "status", "ok"));
}

/* The gateway listens only once its store is loaded, and no longer when it stops. No cluster's trouble counts
 * here. */
void route_ready(struct request *request)
{
    const char *failure = admin_store_failure(request_services(request)->admin);

    if (failure)
        request_refuse(request, PROBLEM_UNAVAILABLE, NULL, "the store cannot be written: %s", failure);
    else
        route_health(request);
}

void route_metrics(struct request *request)
{
    struct metrics metrics = {0};

    if (caller_namespaces(request_caller(request))) {
        request_refuse(request, PROBLEM_FORBIDDEN, NULL,
                       "metrics cover the whole fleet; an admin makes a token for them with `muster token "
                       "create NAME --role metrics`");
        return;
    }
    metrics_add_process(&metrics);
    admin_add_metrics(request_services(request)->admin, &metrics);
    server_add_metrics(request_server(request), &metrics);
    reply_bytes(request, 200, METRICS_TYPE, metrics.text.data, metrics.text.length);
    text_clear(&metrics.text);
}

void route_checks(struct request *request)
{
    reply_json(request, 200,
               json_pack("{s:o}", "items",
                         admin_check_settings(request_services(request)->admin, request_caller(request))));
}
