/* This folder has the commands by which a person signs in, and gets a kubeconfig for the gateway. */
#include "cli/client/sign_in.h"
#include "cli/terminal/output.h"

/* Polls as RFC 8628 says. If nobody signs in, this says why and returns NULL. */
static json_t *await_consent(struct client *client, const json_t *device)
{
    json_auto_t *grant = json_pack("{s:s*}", "deviceCode", tree_text(device, "deviceCode"));
    int64_t interval = max64(tree_int(device, "interval", 0), 1) * SECOND,
            until = clock_steady() + tree_int(device, "expiresIn", 0) * SECOND;

    do {
        struct call call = {.method = "POST", .path = "/login/token", .body = grant, .anonymous = true};

        client_sleep(interval);
        json_auto_t *answer = client_try(client, &call);
        if (tree_text(answer, "token"))
            return json_incref(answer);
        if (call.status != 200 && !call_may_pass(&call)) {
            fail("%s", tree_text(answer, "detail"));
            return NULL;
        }
        interval += tree_true(answer, "slowDown") ? 5 * SECOND : 0;
    } while (clock_steady() < until);
    fail("the code has expired; run `muster login` again");
    return NULL;
}

static int run_login(const struct invocation *invocation)
{
    client_auto client = {.signs_in = true};
    json_auto_t *device = client_open(&client) ? client_call(&client, "POST", "/login/device", NULL) : NULL;

    if (!device)
        return EXIT_FAILED;
    if (client.token)
        print_line(stderr,
                   "warning: MUSTER_TOKEN or the config file's token is set, and wins over a sign-in");
    print_line(stderr, "Open %s and confirm the code %s", tree_text(device, "url"),
               tree_text(device, "userCode"));
    json_auto_t *answer = await_consent(&client, device);
    json_auto_t *caller =
        answer && sign_in_keep(&client, answer) ? client_call(&client, "GET", "/v1/whoami", NULL) : NULL;
    if (caller)
        print_line(stdout, "signed in as %s, with the role %s", tree_text(caller, "name"),
                   tree_text(caller, "role"));
    return caller ? EXIT_DONE : EXIT_FAILED;
}

static int run_logout(const struct invocation *invocation)
{
    client_auto client = {.signs_in = true};

    if (!client_open(&client) || !sign_in_keep(&client, NULL))
        return EXIT_FAILED;
    print_line(stdout, "signed out");
    return EXIT_DONE;
}

static int run_print(const struct invocation *invocation)
{
    client_auto client = {0};

    if (!client_open(&client))
        return EXIT_FAILED;
    if (!client.token)
        return fail("you are not signed in; run `muster login`");
    json_auto_t *credential = json_pack(
        "{s:s,s:s,s:{s:o,s:o*}}", "apiVersion", "client.authentication.k8s.io/v1", "kind", "ExecCredential",
        "status", "token", tree_string(client.token), "expirationTimestamp", tree_moment(client.refresh_at));
    if (wants_json(invocation))
        print_json(credential);
    else
        print_line(stdout, "%s", client.token);
    return EXIT_DONE;
}

const struct command command_login = {"login", "", "Sign in through the gateway's OpenID Connect issuer",
                                      0,       0,  run_login};
const struct command command_logout = {"logout", "", "Forget your sign-in", 0, 0, run_logout};
const struct command command_token_print = {"token print",
                                            "",
                                            "Print your own token, refreshed if need be",
                                            0,
                                            0,
                                            run_print,
                                            {{"output", 'o', "json", "as an ExecCredential, for kubectl"}}};
