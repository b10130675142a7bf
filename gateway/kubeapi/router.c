/* Checks who may make a request, and hands it on. */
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

static bool enters_pod(const struct exchange *exchange)
{
    return exchange->target == TARGET_PODS && exchange->subresource &&
           !text_equal(exchange->subresource, "log");
}

bool router_allows(const struct exchange *exchange, struct problem *problem)
{
    const struct caller *caller = request_caller(exchange->request);
    const char *namespace = exchange->target == TARGET_NAMESPACES ? exchange->name : exchange->namespace;

    if (!exchange->target)
        return problem_set(
            problem, PROBLEM_NOT_FOUND, NULL,
            "Muster's gateway does not serve this; it has jobs and queues, jobs' pods, logs and events, and "
            "the ConfigMaps, Secrets, Services, claims and accounts that they need");
    if (exchange->target == TARGET_REVIEWS)
        return (exchange_is(exchange, "POST") && !exchange->name) ||
               problem_set(problem, PROBLEM_WRONG_METHOD, NULL, "%s can only be created", exchange->plural);
    if (namespace && !caller_sees(caller, namespace))
        return problem_set(problem, PROBLEM_FORBIDDEN, NULL,
                           "the token does not have the namespace %.63s; `muster whoami` shows its own",
                           namespace);
    if (enters_pod(exchange))
        return caller_has_role(caller, ACCESS_USER, problem) &&
               caller_may_change(caller, exchange->namespace, problem);
    if (exchange_is(exchange, "GET"))
        return !exchange->companion ||
               caller_may_read_companions(caller, exchange->companion, exchange->namespace, problem);
    if (exchange->target == TARGET_NAMESPACES && (exchange_is(exchange, "POST") || patch_is_apply(exchange)))
        return true;
    if (!exchange->group && !exchange->companion && !exchange->kind)
        return problem_set(problem, PROBLEM_WRONG_METHOD, NULL,
                           "%s can only be read through Muster's gateway; change the job instead",
                           exchange->plural);
    if (!exchange->kind && (!exchange->companion || exchange->companion->for_admins) &&
        !caller_has_role(caller, ACCESS_ADMIN, problem))
        return false;
    return caller_has_role(caller, ACCESS_USER, problem) &&
           (!namespace || (exchange_is(exchange, "POST")
                               ? admission_check_namespace(exchange->jobs, caller, namespace, problem)
                               : caller_may_change(caller, namespace, problem)));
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
    if (!router_allows(exchange, &problem))
        reply_problem(request, &problem);
    else if (enters_pod(exchange))
        pods_serve(exchange);
    else if (reads)
        read_resource(exchange);
    else
        write_object(exchange);
}

static bool owns(const char *path)
{
    static const char *const roots[] = {"/api", "/apis", "/version", "/openapi"};

    for (size_t i = 0; i < ARRAY_LEN(roots); i++)
        if (text_starts(path, roots[i]) && strchr("/", path[strlen(roots[i])]))
            return true;
    return false;
}

const struct frontend kubeapi_frontend = {owns, handle, status_reply};
