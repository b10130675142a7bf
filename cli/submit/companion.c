#include "api/objects/companion.h"
#include "base/url.h"
#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

#include <strings.h>
#include <unistd.h>

static int run_list(const struct invocation *invocation)
{
    text_auto path = {0};

    text_printf(&path, "/v1/companions");
    url_add_query(&path, "namespace", flag_value(invocation, "namespace"));
    return client_print_list(invocation, path.data, "NAMESPACE KIND NAME CLUSTER REFUSED",
                             "namespace kind name cluster refused");
}

/* A kind may be named in any way that kubectl takes. */
static const char *kind_named(const char *word)
{
    ARRAY_EACH(kind, companion_kinds, companion_kind_count)
        if (strcasecmp(word, kind->name) == 0 || strcasecmp(word, kind->plural) == 0 ||
            text_equal(word, kind->short_name))
            return kind->name;
    return word;
}

/* The gateway is asked first, so that nobody confirms what it would refuse. */
static bool confirm_loss(const char *path, const char *name)
{
    autofree char *trial = xasprintf("%s&dryRun=true", path);
    json_auto_t *reply = client_call_once("DELETE", trial, NULL);

    if (!reply)
        return false;
    if (!isatty(STDIN_FILENO))
        return !fail("deleting claim %s deletes its data, which may be a teammate's; add --yes to do so",
                     name);
    autofree char *question =
        xasprintf("Deleting claim %s deletes its data, which may be a teammate's. Go on?", name);
    return ask_to_confirm(question) || !fail("claim %s is kept", name);
}

static int run_delete(const struct invocation *invocation)
{
    const char *given = invocation->arguments[0], *slash = strchr(given, '/');
    text_auto path = {0};

    if (!slash || !slash[1])
        return fail_usage(invocation, "expected KIND/NAME, such as secret/hub");
    autofree char *word = xstrndup(given, (size_t)(slash - given));
    autofree char *name = url_escape(slash + 1);
    text_printf(&path, "/v1/companions/%s", name);
    url_add_query(&path, "kind", kind_named(word));
    url_add_query(&path, "namespace", flag_value(invocation, "namespace"));
    if (text_equal(kind_named(word), KIND_CLAIM) && !flag_value(invocation, "yes") &&
        !confirm_loss(path.data, slash + 1))
        return EXIT_FAILED;
    json_auto_t *reply = client_call_once("DELETE", path.data, NULL);
    if (reply)
        print_line(stdout, "%s %s is deleted; its copies go once no job uses them", kind_named(word),
                   slash + 1);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_companion_list = {
    "companion list",
    "",
    "Show the ConfigMaps, Secrets and other objects that go with jobs",
    0,
    0,
    run_list,
    {NAMESPACE_FLAG, OUTPUT_FLAG}};
const struct command command_companion_delete = {
    "companion delete",
    "KIND/NAME",
    "Delete one; a claim's data goes with it",
    1,
    1,
    run_delete,
    {{"yes", 'y', NULL, "do not ask before a claim is deleted"}, NAMESPACE_FLAG}};
