#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

static int run_create(const struct invocation *invocation)
{
    const char *role = flag_value(invocation, "role");
    json_auto_t *body = json_pack("{s:o,s:o,s:[],s:o*}", "name", tree_string(invocation->arguments[0]),
                                  "role", tree_string(role), "namespaces", "expiresIn",
                                  tree_string(flag_value(invocation, "expires")));

    TREE_EACH(namespace, flag_values(invocation, "namespace"))
        json_array_append_new(tree_get(body, "namespaces"), tree_string(json_string_value(namespace)));
    json_auto_t *token = client_call_once("POST", "/v1/tokens", body);
    if (!token)
        return EXIT_FAILED;
    if (text_equal(role, "user") && !flag_value(invocation, "namespace"))
        print_line(stderr, "warning: with no --namespace, it can run and stop jobs in every namespace");
    if (wants_json(invocation))
        print_json(token);
    else
        print_line(stdout, "%s", tree_text(token, "token"));
    return EXIT_DONE;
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
        table_fields(&table, token, "name role expiresAt");
        table_cell(&table, "%s", text_or(namespaces.data, "*"));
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
    autofree char *name = text_url_encode(invocation->arguments[0]);
    json_auto_t *reply = client_call_once("DELETE", FORMAT("/v1/tokens/%s", name), NULL);

    if (reply)
        print_line(stdout, "token %s revoked", invocation->arguments[0]);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_token_create = {
    "token create",
    "NAME --role ROLE",
    "Make a token, and print it this once",
    1,
    1,
    run_create,
    {
        {"role", 0, "ROLE", "admin, user or viewer", true},
        {"namespace", 'n', "NS", "one that it may use; may be repeated; all if unset"},
        {"expires", 0, "DURATION", "such as 720h, or never; a year if unset"},
        OUTPUT_FLAG,
    }};
const struct command command_token_list = {"token list", "",           "Show the tokens", 0, 0,
                                           run_list,     {OUTPUT_FLAG}};
const struct command command_token_revoke = {"token revoke", "NAME", "End a token at once", 1, 1, run_revoke};
const struct command command_whoami = {
    "whoami", "", "Show your token's role and namespaces", 0, 0, run_whoami, {OUTPUT_FLAG}};
