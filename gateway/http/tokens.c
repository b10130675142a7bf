/* Tokens: made once, kept only as hashes, and refused from the moment that their revocation is on disk. */
#include "api/names.h"
#include "base/crypto.h"
#include "base/file.h"
#include "gateway/access/secrets.h"
#include "gateway/http/routes.h"
#include "gateway/http/stream.h"

#include <unistd.h>

#define DEFAULT_LIFE (MINUTE * 60 * 24 * 365)

struct edit {
    struct request *request;
    json_t *token;
    char *secret; /* NULL for a revocation */
};

static json_t *caller_view(const json_t *caller)
{
    return json_pack("{s:O,s:O?,s:O,s:o*,s:o?}", "name", tree_get(caller, "name"), "role",
                     tree_get(caller, "role"), "namespaces", tree_get(caller, "namespaces"), "createdAt",
                     tree_moment(tree_int(caller, "created_at", 0)), "expiresAt",
                     tree_moment(tree_int(caller, "expires_at", 0)));
}

void route_whoami(struct request *request)
{
    json_t *view = caller_view(request->caller);

    tree_set(view, "version", json_string(MUSTER_VERSION));
    reply_json(request, 200, view);
}

static json_t *find(const struct gateway *gateway, const char *name)
{
    TREE_EACH_FIELD(token, gateway->tokens)
        if (tree_is(token.value, "name", name))
            return token.value;
    return NULL;
}

void route_list_tokens(struct request *request)
{
    json_t *items = json_array();

    TREE_EACH_FIELD(token, request->gateway->tokens)
        json_array_append_new(items, caller_view(token.value));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

static void on_saved(void *context, json_t *result, const char *failure)
{
    autofree struct edit *edit = context;
    struct gateway *gateway = edit->request->gateway;

    if (failure ? edit->secret != NULL : !edit->secret)
        json_object_del(gateway->tokens, tree_text(edit->token, "hash"));
    streams_check(gateway);
    if (!reply_store_failure(edit->request, failure)) {
        json_t *view = edit->secret ? caller_view(edit->token) : NULL;

        if (view)
            tree_set(view, "token", json_string(edit->secret));
        reply_json(edit->request, view ? 201 : 204, view);
    }
    json_decref(edit->token);
    free(edit->secret);
}

static void check_token(const json_t *body, int64_t *life, struct findings *findings)
{
    const char *name = tree_text(body, "name"), *expiry = tree_text(body, "expiresIn");

    if (!*name || !name_is_valid(name, NAME_LABEL_VALUE))
        findings_error(findings, "name", "must be %s", name_rule_text(NAME_LABEL_VALUE));
    if (tree_is(body, "role", "admin") && caller_namespaces(body))
        findings_error(findings, "namespaces",
                       "an admin has every namespace; remove them, or make the role user");
    TREE_EACH(namespace, tree_get(body, "namespaces"))
        if (!name_is_valid(json_string_value(namespace), NAME_DNS_LABEL))
            findings_error(findings, FORMAT("namespaces[%zu]", TREE_INDEX(namespace)), "must be %s",
                           name_rule_text(NAME_DNS_LABEL));
    if (text_equal(expiry, "never"))
        *life = 0;
    else if (expiry && !(clock_parse_duration(expiry, life) && *life > 0))
        findings_error(findings, "expiresIn", "must be a duration such as 720h, or never");
}

void route_create_token(struct request *request)
{
    json_auto_t *body = request_json(request, "TokenRequest");
    findings_auto findings = {0};
    int64_t life = DEFAULT_LIFE, now = clock_now();

    if (!body)
        return;
    check_token(body, &life, &findings);
    const char *name = tree_text(body, "name");
    if (findings.errors) {
        reply_findings(request, 422, &findings);
        return;
    }
    if (text_equal(name, "admin") || find(request->gateway, name)) {
        reply_problem(request, 409, "name", "\"%s\" is taken; revoke that token, or use another name", name);
        return;
    }
    struct edit *edit = xcalloc(1, sizeof *edit);
    *edit = (struct edit){request, .secret = secrets_make(TOKEN_PREFIX)};
    struct digest hash = crypto_sha256_text(edit->secret);
    edit->token =
        json_pack("{s:s,s:s,s:O,s:O,s:I,s:o*}", "name", name, "hash", hash.hex, "role",
                  tree_get(body, "role"), "namespaces", tree_array(body, "namespaces"), "created_at",
                  (json_int_t)now, "expires_at", life ? json_integer(now + life) : NULL);
    /* This holds its name. Nobody has the secret until it is stored. */
    json_object_set(request->gateway->tokens, hash.hex, edit->token);
    autofree char *detail = tree_dump(body);
    request_audit(request, "token.create", name, detail);
    store_save_token(request->gateway->store, edit->token, on_saved, edit);
}

void route_revoke_token(struct request *request)
{
    json_t *token = find(request->gateway, request->subject);
    autofree char *file = xasprintf("%s/" ADMIN_TOKEN_FILE, request->gateway->folder);

    if (!token) {
        reply_problem(request, 404, NULL, "there is no token \"%.100s\"; `muster token list` shows them",
                      request->subject);
        return;
    }
    /* Or the next start would bring it back. */
    if (tree_is(token, "name", "admin") && unlink(file) != 0 && access(file, F_OK) == 0) {
        reply_problem(request, 409, NULL,
                      "the gateway cannot remove " ADMIN_TOKEN_FILE "; replace that file, and restart it");
        return;
    }
    file_sync_folder_of(file);
    struct edit *edit = xcalloc(1, sizeof *edit);
    json_auto_t *named = json_pack("{s:O}", "name", tree_get(token, "name"));
    *edit = (struct edit){request, json_incref(token)};
    request_audit(request, "token.revoke", request->subject, NULL);
    store_save_token(request->gateway->store, named, on_saved, edit);
}
