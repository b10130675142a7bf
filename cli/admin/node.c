#include "base/url.h"
#include "cli/client/client.h"
#include "cli/terminal/output.h"

static char *path_of(const char *cluster, size_t length, const char *suffix)
{
    autofree char *name = xstrndup(cluster, length);
    autofree char *encoded = url_escape(name);

    return xasprintf("/v1/clusters/%s/%s", encoded, suffix);
}

static void print_nodes(json_t *nodes)
{
    table_auto table = {0};

    table_header(&table, "NODE STATE POOL MODEL GPUS USED FAULTS LAST-FAULT UNTIL MESSAGE");
    TREE_EACH(node, nodes) {
        int64_t faulted_at = tree_time(node, "faultedAt");
        const char *reason = tree_text(node, "reason"), *message = tree_text(node, "message");

        table_cell(&table, "%s/%s", tree_text(node, "cluster"), tree_text(node, "name"));
        table_fields(&table, node, "state pool model gpus used faults");
        table_cell(&table, "%s", faulted_at ? clock_format_age(clock_now() - faulted_at).text : "-");
        table_fields(&table, node, "until");
        table_cell(&table, "%s%s%s", text_or(reason, ""), message ? ": " : "", text_or(message, ""));
        table_end_row(&table);
    }
    table_print(&table);
}

static int run_list(const struct invocation *invocation)
{
    const char *only = flag_value(invocation, "cluster");
    client_auto client = {0};
    json_auto_t *all = json_pack("{s:[]}", "items");

    if (!client_open(&client))
        return EXIT_FAILED;
    json_auto_t *clusters = only ? json_pack("{s:[{s:o}]}", "items", "name", tree_string(only))
                                 : client_call(&client, "GET", "/v1/clusters", NULL);
    if (!clusters)
        return EXIT_FAILED;
    TREE_EACH(cluster, tree_get(clusters, "items")) {
        const char *name = tree_text(cluster, "name");
        autofree char *path = path_of(name, strlen(name), "nodes");
        json_auto_t *list = client_call(&client, "GET", path, NULL);

        if (!list)
            return EXIT_FAILED;
        if (!tree_true(list, "complete"))
            print_line(stderr,
                       "warning: %s does not report single nodes, so only those with a record are shown",
                       name);
        json_array_extend(tree_get(all, "items"), tree_get(list, "items"));
    }
    if (wants_json(invocation))
        print_json(all);
    else
        print_nodes(tree_get(all, "items"));
    return EXIT_DONE;
}

static int order(const struct invocation *invocation, const char *verb, const char *done)
{
    const char *target = invocation->arguments[0], *slash = strchr(target, '/');

    if (!slash || slash == target || !slash[1])
        return fail_usage(invocation, "name the node as CLUSTER/NODE, as `muster node list` does, not \"%s\"",
                          target);
    autofree char *path = path_of(target, (size_t)(slash - target), verb);
    json_auto_t *body = json_pack("{s:o}", "node", tree_string(slash + 1));
    json_auto_t *reply = client_call_once("POST", path, body);

    if (reply)
        print_line(stdout, "node %s %s", target, done);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

static int run_cordon(const struct invocation *invocation)
{
    return order(invocation, "cordon", "takes no new pod of Muster's");
}

static int run_uncordon(const struct invocation *invocation)
{
    return order(invocation, "uncordon", "takes Muster's pods again, and is no longer suspect");
}

const struct command command_node_list = {
    "node list", "",       "Show the nodes, and what is known of their faults",         0,
    0,           run_list, {{"cluster", 0, "NAME", "only this cluster's"}, OUTPUT_FLAG}};
const struct command command_node_cordon = {"node cordon", "CLUSTER/NODE", "Place no new pod on a node", 1, 1,
                                            run_cordon};
const struct command command_node_uncordon = {
    "node uncordon", "CLUSTER/NODE", "Place pods on a node again, and forgive its faults", 1, 1,
    run_uncordon};
