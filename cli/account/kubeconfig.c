#include "base/crypto/crypto.h"
#include "cli/client/client.h"
#include "cli/terminal/output.h"
#include "gateway/access/access.h"

/* A sign-in's token is soon out of date, so kubectl asks this program for it. */
static json_t *user_of(const struct client *client)
{
    if (!client->refresh_at)
        return json_pack("{s:o}", "token", tree_string(client->token));
    autofree char *program = realpath("/proc/self/exe", NULL);
    autofree char *ca = client->ca_file ? realpath(client->ca_file, NULL) : NULL;
    return json_pack("{s:{s:s,s:s,s:o,s:[s,s,s],s:[{s:s,s:o},{s:s,s:o}]}}", "exec", "apiVersion",
                     "client.authentication.k8s.io/v1", "interactiveMode", "Never", "command",
                     tree_string(text_or(program, "muster")), "args", "token", "print", "--output=json",
                     "env", "name", "MUSTER_SERVER", "value", tree_string(client->addresses), "name",
                     "MUSTER_CA", "value", tree_string(text_or(ca, "")));
}

static int run(const struct invocation *invocation)
{
    client_auto client = {0};
    json_auto_t *caller = client_open(&client) ? client_call(&client, "GET", "/v1/whoami", NULL) : NULL;
    autofree char *authority = client.ca ? crypto_base64(client.ca, strlen(client.ca)) : NULL;

    if (!caller)
        return EXIT_FAILED;
    if (!text_starts(client.server, "https://"))
        return fail("kubectl sends no token over plain HTTP; start the gateway with --tls-name localhost, "
                    "and set MUSTER_CA to its ca.crt");
    string_list_auto namespaces = {0};
    string_list_read(&namespaces, tree_get(caller, "namespaces"));
    const char *home = caller_home(&(struct caller){.access = ACCESS_VIEWER, .namespaces = namespaces});
    json_auto_t *documents = json_pack(
        "[{s:s,s:s,s:s,s:[{s:s,s:{s:o,s:s*}}],s:[{s:s,s:o}],s:[{s:s,s:{s:s,s:s,s:o}}]}]", "apiVersion", "v1",
        "kind", "Config", "current-context", "muster", "clusters", "name", "muster", "cluster", "server",
        tree_string(client.server), "certificate-authority-data", authority, "users", "name", "muster",
        "user", user_of(&client), "contexts", "name", "muster", "context", "cluster", "muster", "user",
        "muster", "namespace", tree_string(text_or(flag_value(invocation, "namespace"), home)));
    output_make_private();
    if (wants_json(invocation))
        print_json(json_array_get(documents, 0));
    else
        print_objects(documents, false);
    return EXIT_DONE;
}

const struct command command_kubeconfig = {
    "kubeconfig",
    "",
    "Print a kubeconfig, with your token or your sign-in, that points kubectl at the gateway",
    0,
    0,
    run,
    {NAMESPACE_FLAG, OUTPUT_FLAG}};
