#include "base/url.h"
#include "cli/client/client.h"
#include "cli/terminal/output.h"

static int print_secret(const struct invocation *invocation, const json_t *token)
{
    output_make_private();
    if (wants_json(invocation))
        print_json(token);
    else
        print_line(stdout, "%s", tree_text(token, "token"));
    return EXIT_DONE;
}

static int run_create(const struct invocation *invocation)
{
    const char *role = flag_value(invocation, "role");
    bool all = flag_value(invocation, "all-namespaces"), named = flag_value(invocation, "namespace");

    if (all == named && (all || text_equal(role, "user") || text_equal(role, "viewer")))
        return fail_usage(invocation, "name the token's namespaces with -n, or else say --all-namespaces");
    json_auto_t *body = json_pack("{s:o,s:o,s:[],s:o*}", "name", tree_string(invocation->arguments[0]),
                                  "role", tree_string(role), "namespaces", "expiresIn",
                                  tree_string(flag_value(invocation, "expires")));

    TREE_EACH(namespace, flag_values(invocation, "namespace"))
        json_array_append_new(tree_get(body, "namespaces"), tree_string(json_string_value(namespace)));
    tree_set(body, "allNamespaces", all ? json_true() : NULL);
    json_auto_t *token = client_call_once("POST", "/v1/tokens", body);
    return token ? print_secret(invocation, token) : EXIT_FAILED;
}

static int run_rotate(const struct invocation *invocation)
{
    autofree char *name = url_escape(invocation->arguments[0]);
    json_auto_t *body = json_pack("{s:o*}", "expiresIn", tree_string(flag_value(invocation, "expires")));
    json_auto_t *token = client_call_once("POST", FORMAT("/v1/tokens/%s/rotate", name), body);

    return token ? print_secret(invocation, token) : EXIT_FAILED;
}

static int show(const struct invocation *invocation, const char *path)
{
    json_auto_t *reply = client_call_once("GET", path, NULL);
    table_auto table = {0};

    if (!reply)
        return EXIT_FAILED;
    if (wants_json(invocation)) {
        print_json(reply);
        return EXIT_DONE;
    }
    json_auto_t *tokens =
        tree_get(reply, "items") ? json_incref(tree_get(reply, "items")) : json_pack("[O]", reply);
    table_header(&table, "NAME ROLE EXPIRES NAMESPACES");
    TREE_EACH(token, tokens) {
        text_auto namespaces = {0};

        TREE_EACH(namespace, tree_get(token, "namespaces"))
            text_join(&namespaces, ",", "%s", json_string_value(namespace));
        table_fields(&table, token, "name role");
        table_cell(&table, "%s%s", text_or(tree_text(token, "expiresAt"), "-"),
                   tree_true(token, "expired") ? " (expired)" : "");
        table_cell(&table, "%s", text_or(namespaces.data, tree_is(token, "role", "metrics") ? "-" : "*"));
        table_end_row(&table);
    }
    table_print(&table);
    return EXIT_DONE;
}

static int run_list(const struct invocation *invocation)
{
    return show(invocation, "/v1/tokens");
}

static int run_whoami(const struct invocation *invocation)
{
    return show(invocation, "/v1/whoami");
}

static int run_revoke(const struct invocation *invocation)
{
    autofree char *name = url_escape(invocation->arguments[0]);
    json_auto_t *before = client_call_once("GET", "/v1/tokens", NULL);
    json_auto_t *reply = before ? client_call_once("DELETE", FORMAT("/v1/tokens/%s", name), NULL) : NULL;
    bool was_last =
        tree_is(tree_find(tree_get(before, "items"), "name", invocation->arguments[0]), "role", "admin");

    if (!reply)
        return EXIT_FAILED;
    TREE_EACH(token, tree_get(before, "items"))
        was_last &= tree_is(token, "name", invocation->arguments[0]) || !tree_is(token, "role", "admin") ||
                    tree_true(token, "expired");
    print_line(stdout, "token %s revoked", invocation->arguments[0]);
    if (was_last)
        print_line(stderr, "warning: that was the last admin's token; a restart of the gateway writes a new "
                           "one to admin.token, and `muster token rotate` replaces one with no restart");
    return EXIT_DONE;
}

const struct command command_token_create = {
    "token create",
    "NAME --role ROLE",
    "Make a token, and print it this once",
    1,
    1,
    run_create,
    {
        {"role", 0, "ROLE", "admin, user, viewer, or metrics, which reads only /metrics", true},
        {"namespace", 'n', "NS", "one that it may use; may be repeated"},
        {"all-namespaces", 'A', NULL, "in place of those, every team's"},
        {"expires", 0, "DURATION", "such as 720h, or never; a year if unset"},
        OUTPUT_FLAG,
    }};
const struct command command_token_list = {"token list", "",           "Show the tokens", 0, 0,
                                           run_list,     {OUTPUT_FLAG}};
const struct command command_token_rotate = {
    "token rotate",
    "NAME",
    "Give a token a new secret, print that, and end the old one at once",
    1,
    1,
    run_rotate,
    {{"expires", 0, "DURATION", "such as 720h, or never; as long as before if unset"}, OUTPUT_FLAG}};
const struct command command_token_revoke = {"token revoke", "NAME", "End a token at once", 1, 1, run_revoke};
const struct command command_whoami = {
    "whoami", "", "Show your token's role and namespaces", 0, 0, run_whoami, {OUTPUT_FLAG}};
