/* The token routes. */
#include "api/kube/names.h"
#include "gateway/rest/handlers.h"

#define DEFAULT_LIFE (MINUTE * 60 * 24 * 365)

json_t *caller_view(const struct caller *caller)
{
    return json_pack("{s:o,s:s?,s:o,s:o*,s:o?,s:b}", "name", tree_string(caller->name), "role",
                     access_names[caller->access], "namespaces", string_list_to_json(&caller->namespaces),
                     "createdAt", tree_moment(caller->created_at), "expiresAt",
                     tree_moment(caller->expires_at), "expired", caller_has_expired(caller, clock_now()));
}

void route_whoami(struct request *request)
{
    json_t *view = caller_view(request_caller(request));

    tree_set(view, "version", json_string(MUSTER_VERSION));
    reply_json(request, 200, view);
}

void route_list_tokens(struct request *request)
{
    json_t *items = json_array();
    const struct caller *token;

    for (const void *cursor = NULL; (token = tokens_next(request_services(request)->tokens, &cursor));)
        json_array_append_new(items, caller_view(token));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

static void on_created(void *request, const struct problem *problem, const struct caller *token,
                       const char *secret)
{
    if (reply_problem(request, problem))
        return;
    json_t *view = caller_view(token);
    tree_set(view, "token", json_string(secret));
    reply_json(request, 201, view);
}

static void read_life(const json_t *body, int64_t *life, struct findings *findings)
{
    const char *expiry = tree_text(body, "expiresIn");

    if (text_equal(expiry, "never"))
        *life = 0;
    else if (expiry && !(clock_parse_duration(expiry, life) && *life > 0))
        findings_error(findings, "expiresIn", "must be a duration such as 720h, or never");
}

/* No token gets every namespace because its request left them out. */
static void check_scope(const struct token_request *token, bool all, struct findings *findings)
{
    bool is_scoped = token->access == ACCESS_USER || token->access == ACCESS_VIEWER;

    if (!is_scoped && token->namespaces.count)
        findings_error(findings, "namespaces",
                       "the role %s covers the whole fleet; remove them, or make the role user",
                       access_names[token->access]);
    else if (all && token->namespaces.count)
        findings_error(findings, "namespaces", "cannot go with allNamespaces; remove one of the two");
    else if (is_scoped && !all && !token->namespaces.count)
        findings_missing(findings, "namespaces",
                         "; name those that the token may use, or set allNamespaces to true");
}

static void read_token(struct token_request *token, const json_t *body, struct findings *findings)
{
    *token = (struct token_request){tree_text(body, "name"), access_named(tree_text(body, "role")),
                                    .life = DEFAULT_LIFE};
    string_list_read(&token->namespaces, tree_get(body, "namespaces"));
    if (!*token->name || !name_is_valid(token->name, NAME_LABEL_VALUE))
        findings_error(findings, "name", "must be %s", name_rule_text(NAME_LABEL_VALUE));
    check_scope(token, tree_true(body, "allNamespaces"), findings);
    TREE_EACH(namespace, tree_get(body, "namespaces"))
        if (!name_is_valid(json_string_value(namespace), NAME_DNS_LABEL))
            findings_error(findings, FORMAT("namespaces[%zu]", TREE_INDEX(namespace)), "must be %s",
                           name_rule_text(NAME_DNS_LABEL));
    read_life(body, &token->life, findings);
}

void route_create_token(struct request *request)
{
    json_t *body = request_document(request, "TokenRequest");
    problem_auto problem = {0};
    struct token_request token;

    if (!body)
        return;
    read_token(&token, body, &problem.findings);
    tree_array(body, "namespaces");
    autofree char *as_sent = tree_dump(body);
    token.as_sent = as_sent;
    if (problem_check(&problem, PROBLEM_INVALID))
        tokens_create(request_services(request)->tokens, request_actor(request), &token, on_created, request);
    else
        reply_problem(request, &problem);
    string_list_clear(&token.namespaces);
}

static void on_rotated(void *request, const struct problem *problem, const struct caller *token,
                       const char *secret)
{
    server_check_streams(request_server(request));
    on_created(request, problem, token, secret);
}

void route_rotate_token(struct request *request)
{
    const json_t *body = request_document(request, "RotateRequest");
    problem_auto problem = {0};
    int64_t life = -1;

    if (!body)
        return;
    read_life(body, &life, &problem.findings);
    if (problem_check(&problem, PROBLEM_INVALID))
        tokens_rotate(request_services(request)->tokens, request_actor(request), request_subject(request),
                      life, on_rotated, request);
    else
        reply_problem(request, &problem);
}

static void on_revoked(void *request, const struct problem *problem, const struct caller *token,
                       const char *secret)
{
    server_check_streams(request_server(request));
    if (!reply_problem(request, problem))
        reply_json(request, 204, NULL);
}

void route_revoke_token(struct request *request)
{
    tokens_revoke(request_services(request)->tokens, request_actor(request), request_subject(request),
                  on_revoked, request);
}
