/* Which namespaces' jobs may go beyond the baseline Pod Security Standard. */
#include "api/names.h"
#include "gateway/http/routes.h"

struct edit {
    struct request *request;
    bool privileged;
};

static json_t *namespace_view(const char *name, bool privileged)
{
    return json_pack("{s:s,s:s}", "name", name, "podSecurity", privileged ? "privileged" : "baseline");
}

void route_list_namespaces(struct request *request)
{
    json_t *items = json_array();

    TREE_EACH_FIELD(namespace, request->gateway->privileged)
        if (caller_sees(request->caller, namespace.key))
            json_array_append_new(items, namespace_view(namespace.key, true));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

static void on_saved(void *context, json_t *result, const char *failure)
{
    autofree struct edit *edit = context;
    struct request *request = edit->request;

    if (reply_store_failure(request, failure))
        return;
    if (edit->privileged)
        json_object_set_new(request->gateway->privileged, request->subject, json_true());
    else
        json_object_del(request->gateway->privileged, request->subject);
    reply_json(request, 200, namespace_view(request->subject, edit->privileged));
}

void route_set_namespace(struct request *request)
{
    json_auto_t *body = request_json(request, "NamespaceSettings");

    if (!body)
        return;
    if (!name_is_valid(request->subject, NAME_DNS_LABEL)) {
        reply_problem(request, 422, "name", "must be %s", name_rule_text(NAME_DNS_LABEL));
        return;
    }
    struct edit *edit = xcalloc(1, sizeof *edit);
    *edit = (struct edit){request, tree_is(body, "podSecurity", "privileged")};
    request_audit(request, "namespace.set", request->subject, tree_text(body, "podSecurity"));
    store_set_privileged(request->gateway->store, request->subject, edit->privileged, on_saved, edit);
}
