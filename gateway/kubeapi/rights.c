/* Which paths this API has, and who may make which request. */
#include "gateway/kubeapi/exchange.h"

bool path_is_kubernetes(const char *path)
{
    static const char *const roots[] = {"/api", "/apis", "/version", "/openapi"};

    for (size_t i = 0; i < ARRAY_LEN(roots); i++)
        if (text_starts(path, roots[i]) && strchr("/", path[strlen(roots[i])]))
            return true;
    return false;
}

bool exchange_enters_pod(const struct exchange *exchange)
{
    return exchange->target == TARGET_PODS && exchange->subresource &&
           !text_equal(exchange->subresource, "log");
}

bool exchange_is_allowed(const struct exchange *exchange, struct problem *problem)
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
    if (exchange_enters_pod(exchange))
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
