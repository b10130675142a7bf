/* Hands a request on, if its caller may make it. */
#include "gateway/kubeapi/exchange.h"
#include "gateway/kubeapi/kubeapi.h"

static void read_resource(struct exchange *exchange)
{
    bool watches = exchange_flag(exchange, "watch");

    exchange->as_table = strstr(text_or(request_header(exchange->request, "Accept"), ""), "as=Table") &&
                         !text_equal(exchange->subresource, "scale");
    if (watches && exchange->target == TARGET_NAMESPACES)
        request_refuse(exchange->request, PROBLEM_WRONG_METHOD, NULL,
                       "Muster's gateway lists %s, but does not watch them", exchange->plural);
    else if (exchange->companion && watches)
        companions_serve_watch(exchange);
    else if (exchange->companion && exchange->name)
        companions_read(exchange);
    else if (exchange->target == TARGET_PODS && watches)
        pods_serve_watch(exchange);
    else if (exchange->target == TARGET_PODS)
        pods_serve(exchange);
    else if (exchange->target == TARGET_EVENTS)
        core_serve_events(exchange);
    else if (exchange->target == TARGET_NAMESPACES)
        core_serve_namespaces(exchange);
    else if (watches)
        watch_objects(exchange);
    else if (exchange->name)
        read_object(exchange);
    else
        list_objects(exchange);
}

static void handle(struct request *request)
{
    struct exchange *exchange = exchange_of(request);
    bool reads = exchange_is(exchange, "GET");
    problem_auto problem = {0};
    bool submits = exchange->kind && exchange_is(exchange, "POST");

    if (!request_admit(request, submits ? BODY_NEW_JOB : BODY_DOCUMENT) ||
        !request_require(request, ACCESS_VIEWER) ||
        (reads && discovery_serve(exchange, request_path(request))) || !exchange_read_query(exchange))
        return;
    if (!exchange_is_allowed(exchange, &problem))
        reply_problem(request, &problem);
    else if (exchange_enters_pod(exchange))
        pods_serve(exchange);
    else if (reads)
        read_resource(exchange);
    else
        write_object(exchange);
}

const struct frontend kubeapi_frontend = {path_is_kubernetes, handle, status_reply};
