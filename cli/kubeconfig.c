#include "base/crypto.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "gateway/access/caller.h"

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
    json_auto_t *documents =
        json_pack("[{s:s,s:s,s:s,s:[{s:s,s:{s:o,s:s*}}],s:[{s:s,s:{s:o}}],s:[{s:s,s:{s:s,s:s,s:o}}]}]",
                  "apiVersion", "v1", "kind", "Config", "current-context", "muster", "clusters", "name",
                  "muster", "cluster", "server", tree_string(client.server), "certificate-authority-data",
                  authority, "users", "name", "muster", "user", "token", tree_string(client.token),
                  "contexts", "name", "muster", "context", "cluster", "muster", "user", "muster", "namespace",
                  tree_string(text_or(flag_value(invocation, "namespace"), caller_home(caller))));
    if (wants_json(invocation))
        print_json(json_array_get(documents, 0));
    else
        print_objects(documents, false);
    return EXIT_DONE;
}

const struct command command_kubeconfig = {
    "kubeconfig",
    "",
    "Print a kubeconfig, with your token, that points kubectl at the gateway",
    0,
    0,
    run,
    {NAMESPACE_FLAG, OUTPUT_FLAG}};
