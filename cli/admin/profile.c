#include "api/job/definitions.h"
#include "base/url.h"
#include "cli/client/client.h"
#include "cli/submit/inputs.h"
#include "cli/terminal/output.h"

struct collecting {
    const struct invocation *invocation;
    json_t *profiles;
};

/* Everything is read here first, where lines are known. */
static bool collect(const struct input *input, void *context)
{
    const struct collecting *collecting = context;
    json_t *document = input->list->items[input->index].document;
    findings_auto findings = {0};
    json_auto_t *read = tree_is(document, "kind", KIND_PROFILE)
                            ? inputs_read_companion(input, collecting->invocation, &findings)
                            : NULL;

    if (!tree_is(document, "kind", KIND_PROFILE))
        findings_error(&findings, "kind",
                       "must be " KIND_PROFILE "; send other objects with `muster submit`");
    inputs_report_findings(input, &findings);
    return read && json_array_append(collecting->profiles, document) == 0;
}

static int run_apply(const struct invocation *invocation)
{
    json_auto_t *file = json_pack("{s:s,s:s,s:[]}", "apiVersion", "v1", "kind", "List", "items");

    if (!inputs_each(invocation, collect, &(struct collecting){invocation, tree_get(file, "items")}, NULL))
        return fail("nothing was applied");
    json_auto_t *reply = client_call_once("POST", "/v1/files", file);
    TREE_EACH(profile, reply ? tree_get(file, "items") : NULL)
        print_line(stdout, "profile %s applied; jobs that are placed from now on get it",
                   tree_text(profile, "metadata.name"));
    return reply ? EXIT_DONE : EXIT_FAILED;
}

static void add_scope(struct table *table, const json_t *profile)
{
    text_auto namespaces = {0};
    text_auto nodes = {0};

    TREE_EACH(name, tree_get(profile, "namespaces"))
        text_join(&namespaces, ",", "%s", json_string_value(name));
    TREE_EACH_FIELD(label, tree_get(profile, "nodeSelector"))
        text_join(&nodes, ",", "%s=%s", label.key, json_string_value(label.value));
    table_cell(table, "%s", text_or(tree_text(profile, "when"), "Always"));
    table_cell(table, "%s", text_or(namespaces.data, "all"));
    table_cell(table, "%s", text_or(nodes.data, "all"));
}

static int run_list(const struct invocation *invocation)
{
    return client_print_rows(invocation, "/v1/profiles", "NAME WHEN NAMESPACES NODES", "name", add_scope);
}

static int run_delete(const struct invocation *invocation)
{
    autofree char *name = url_escape(invocation->arguments[0]);
    json_auto_t *reply =
        client_call_once("DELETE", FORMAT("/v1/companions/%s?kind=" KIND_PROFILE, name), NULL);

    if (reply)
        print_line(stdout, "profile %s deleted; running jobs keep it", invocation->arguments[0]);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_profile_apply = {
    "profile apply", "-f F",     "Store what pods get on one sort of node, such as its fast network", 0, 0,
    run_apply,       {FILE_FLAG}};
const struct command command_profile_list = {
    "profile list", "", "Show the profiles that your jobs can get", 0, 0, run_list, {OUTPUT_FLAG}};
const struct command command_profile_delete = {"profile delete", "NAME", "Delete a profile", 1, 1,
                                               run_delete};
