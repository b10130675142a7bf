/* What a caller asks about themselves, as `kubectl auth` and k9s do. A verb is allowed if discovery lists it
 * and the router would let such a request through, so the answer cannot drift from what happens. */
#include "gateway/kubeapi/exchange.h"

static const char *method_of(const char *verb)
{
    static const char *const methods[][2] = {
        {"create", "POST"}, {"update", "PUT"}, {"patch", "PATCH"}, {"delete", "DELETE"}};

    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (text_equal(methods[i][0], verb))
            return methods[i][1];
    return "GET";
}

/* `resource` is one of discovery_resources. No namespace stands for all, of which a list gives the caller's
 * own. */
static bool allows(const struct exchange *review, const json_t *resource, const char *verb,
                   const char *namespace, const char *name, struct problem *problem)
{
    autofree char *plural = xstrdup(tree_text(resource, "name"));
    autofree char *api_version = xstrdup(tree_text(resource, "groupVersion"));
    char *subresource = plural;
    struct exchange asked = {.request = review->request,
                             .jobs = review->jobs,
                             .method = method_of(verb),
                             .group =
                                 tree_is(resource, "apiGroup", "") ? NULL : tree_text(resource, "apiGroup"),
                             .plural = strsep(&subresource, "/"),
                             .name = name,
                             .api_version = api_version};

    asked.subresource = subresource;
    if (tree_true(resource, "namespaced"))
        asked.namespace = exchange_is(&asked, "GET") && !subresource ? namespace : text_or(namespace, "");
    exchange_find_target(&asked);
    free(asked.resource);
    return exchange_is_allowed(&asked, problem);
}

static json_t *review_access(const struct exchange *exchange, const json_t *spec)
{
    const json_t *asked = tree_get(spec, "resourceAttributes");
    const char *group = text_or(tree_text(asked, "group"), ""), *verb = tree_text(asked, "verb");
    const char *subresource = text_or(tree_text(asked, "subresource"), ""),
               *namespace = text_or(tree_text(asked, "namespace"), ""),
               *name = text_or(tree_text(asked, "name"), "");
    const char *wanted =
        FORMAT("%s%s%s", text_or(tree_text(asked, "resource"), ""), *subresource ? "/" : "", subresource);
    json_auto_t *resources = discovery_resources();
    problem_auto problem = {0};

    if (!asked)
        return json_pack("{s:b}", "allowed",
                         tree_is(spec, "nonResourceAttributes.verb", "get") &&
                             path_is_kubernetes(text_or(tree_text(spec, "nonResourceAttributes.path"), "")));
    TREE_EACH(resource, resources) {
        if (!tree_is(resource, "apiGroup", group) || !tree_is(resource, "name", wanted) ||
            !tree_has_text(tree_get(resource, "verbs"), verb))
            continue;
        if (allows(exchange, resource, verb, *namespace ? namespace : NULL, *name ? name : NULL, &problem))
            return json_pack("{s:b}", "allowed", true);
        autofree char *reason = findings_summary(&problem.findings);
        return json_pack("{s:b,s:o}", "allowed", false, "reason", tree_string(reason));
    }
    return json_pack("{s:b,s:s}", "allowed", false, "reason", "Muster's gateway does not serve this");
}

static json_t *review_rules(const struct exchange *exchange, const json_t *spec)
{
    json_auto_t *resources = discovery_resources();
    json_t *rules = json_array();

    TREE_EACH(resource, resources) {
        json_auto_t *verbs = json_array();

        TREE_EACH(verb, tree_get(resource, "verbs")) {
            problem_auto refusal = {0};

            if (allows(exchange, resource, json_string_value(verb), tree_text(spec, "namespace"), NULL,
                       &refusal))
                json_array_append(verbs, verb);
        }
        if (json_array_size(verbs))
            json_array_append_new(rules, json_pack("{s:O,s:[O],s:[O]}", "verbs", verbs, "apiGroups",
                                                   tree_get(resource, "apiGroup"), "resources",
                                                   tree_get(resource, "name")));
    }
    return json_pack("{s:o,s:[],s:b}", "resourceRules", rules, "nonResourceRules", "incomplete", false);
}

void reviews_answer(struct exchange *exchange)
{
    json_t *spec = tree_get(exchange->write.sent, "spec");
    json_t *status = text_equal(exchange->kind_name, "SelfSubjectAccessReview")
                         ? review_access(exchange, spec)
                     : text_equal(exchange->kind_name, "SelfSubjectRulesReview")
                         ? review_rules(exchange, spec)
                         : json_pack("{s:{s:o}}", "userInfo", "username",
                                     tree_string(request_caller(exchange->request)->name));

    reply_json(exchange->request, 201,
               json_pack("{s:s,s:s,s:{},s:O*,s:o}", "apiVersion", exchange->api_version, "kind",
                         exchange->kind_name, "metadata", "spec", spec, "status", status));
}
