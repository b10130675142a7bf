/* Which namespaces' jobs may go beyond the baseline Pod Security Standard. */
#include "api/kube/names.h"
#include "gateway/rest/handlers.h"

static json_t *namespace_view(const char *name, bool privileged)
{
    return json_pack("{s:s,s:s}", "name", name, "podSecurity", privileged ? "privileged" : "baseline");
}

void route_list_namespaces(struct request *request)
{
    const struct string_list *privileged = admin_privileged_namespaces(request_services(request)->admin);
    json_t *items = json_array();

    for (size_t i = 0; i < privileged->count; i++)
        if (caller_sees(request_caller(request), privileged->items[i]))
            json_array_append_new(items, namespace_view(privileged->items[i], true));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

static void on_saved(void *request, const struct problem *problem, const struct admin_result *result)
{
    const char *name = request_subject(request);
    bool privileged = string_list_has(admin_privileged_namespaces(request_services(request)->admin), name);

    if (!reply_problem(request, problem))
        reply_json(request, 200, namespace_view(name, privileged));
}

void route_set_namespace(struct request *request)
{
    const json_t *body = request_document(request, "NamespaceSettings");

    if (!body)
        return;
    if (name_is_valid(request_subject(request), NAME_DNS_LABEL))
        admin_set_privileged(request_services(request)->admin, request_actor(request),
                             request_subject(request), tree_is(body, "podSecurity", "privileged"), on_saved,
                             request);
    else
        request_refuse(request, PROBLEM_INVALID, "name", "must be %s", name_rule_text(NAME_DNS_LABEL));
}
