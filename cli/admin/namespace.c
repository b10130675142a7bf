#include "base/url.h"
#include "cli/client/client.h"
#include "cli/terminal/output.h"

static int set(const struct invocation *invocation, const char *level)
{
    autofree char *name = url_escape(invocation->arguments[0]);
    json_auto_t *body = json_pack("{s:s}", "podSecurity", level);
    json_auto_t *reply = client_call_once("PUT", FORMAT("/v1/namespaces/%s", name), body);

    if (reply)
        print_line(stdout, "new jobs in namespace %s are held to the %s standard", invocation->arguments[0],
                   level);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

static int run_allow(const struct invocation *invocation)
{
    return set(invocation, "privileged");
}

static int run_restrict(const struct invocation *invocation)
{
    return set(invocation, "baseline");
}

static int run_list(const struct invocation *invocation)
{
    return client_print_list(invocation, "/v1/namespaces", "NAME POD-SECURITY", "name podSecurity");
}

const struct command command_namespace_allow = {
    "namespace allow", "NS", "Let a namespace's jobs be privileged, and so control their nodes", 1, 1,
    run_allow};
const struct command command_namespace_restrict = {
    "namespace restrict", "NS", "Hold a namespace's jobs to the baseline standard again", 1, 1, run_restrict};
const struct command command_namespace_list = {
    "namespace list", "", "Show the namespaces whose jobs may be privileged", 0, 0, run_list, {OUTPUT_FLAG}};
