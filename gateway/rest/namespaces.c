/* What namespaces' jobs may do beyond the baseline Pod Security Standard. */
#include "api/check/grants.h"
#include "api/kube/names.h"
#include "gateway/rest/handlers.h"

static json_t *namespace_view(const char *name, const json_t *grants)
{
    json_t *view = json_pack("{s:s,s:s}", "name", name, "podSecurity",
                             tree_has_text(grants, GRANT_EVERYTHING) ? "privileged" : "baseline");

    TREE_EACH(grant, (json_t *)grants)
        if (!text_equal(json_string_value(grant), GRANT_EVERYTHING))
            json_array_append(tree_array(view, "grants"), grant);
    return view;
}

void route_list_namespaces(struct request *request)
{
    json_t *items = json_array();

    TREE_EACH_FIELD(namespace, admin_grants(request_services(request)->admin))
        if (caller_sees(request_caller(request), namespace.key))
            json_array_append_new(items, namespace_view(namespace.key, namespace.value));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

static void on_saved(void *request, const struct problem *problem, const struct admin_result *result)
{
    const char *name = request_subject(request);

    if (!reply_problem(request, problem))
        reply_json(
            request, 200,
            namespace_view(name, json_object_get(admin_grants(request_services(request)->admin), name)));
}

static void change_namespace(struct request *request, const char *type)
{
    const json_t *body = request_document(request, type);

    if (!body)
        return;
    if (name_is_valid(request_subject(request), NAME_DNS_LABEL))
        admin_change_grants(request_services(request)->admin, request_actor(request),
                            request_subject(request), body, on_saved, request);
    else
        request_refuse(request, PROBLEM_INVALID, "name", "must be %s", name_rule_text(NAME_DNS_LABEL));
}

void route_set_namespace(struct request *request)
{
    change_namespace(request, "NamespaceSettings");
}

void route_change_grants(struct request *request)
{
    change_namespace(request, "GrantChange");
}
