#include "api/kube/names.h"
#include "base/url.h"
#include "cli/client/client.h"
#include "cli/install/installation.h"
#include "cli/install/kube.h"
#include "cli/install/served.h"
#include "cli/terminal/output.h"
#include "clusters/kube/kubeconfig.h"

/* `add` waits this long for the gateway's first word on the cluster. */
#define FIRST_CONTACT (3 * SECOND)

static char *path_of(const struct invocation *invocation, const char *suffix)
{
    autofree char *name = url_escape(invocation->arguments[0]);

    return xasprintf("/v1/clusters/%s%s", name, suffix);
}

static const char *status_of(const json_t *cluster)
{
    return tree_true(cluster, "lost")       ? "Lost"
           : !tree_true(cluster, "ready")   ? "NotReady"
           : tree_true(cluster, "draining") ? "Draining"
                                            : "Ready";
}

static int report(const struct invocation *invocation, const json_t *cluster, const char *done)
{
    if (!cluster)
        return EXIT_FAILED;
    if (wants_json(invocation))
        print_json(cluster);
    else
        print_line(stdout, "cluster %s %s", invocation->arguments[0], done);
    return EXIT_DONE;
}

static int install(const struct invocation *invocation, json_t *settings)
{
    json_auto_t *objects = json_array();
    admin_auto admin = {0};
    int status = installation_add_operator(objects, invocation);

    if (status != EXIT_DONE)
        return status;
    installation_add_access(objects);
    /* The gateway is asked first, so that nothing is installed for one that cannot be reached. */
    json_auto_t *reachable = client_call_once("GET", "/v1/clusters", NULL);
    autofree char *narrow =
        reachable && admin_open(&admin, invocation) ? admin_install(&admin, objects) : NULL;
    tree_set(settings, "kubeconfig", tree_string(narrow));
    return narrow ? EXIT_DONE : EXIT_FAILED;
}

static int read_labels_and_preference(const struct invocation *invocation, json_t *settings)
{
    const char *preference = flag_value(invocation, "preference");
    int64_t number;

    TREE_EACH(label, flag_values(invocation, "label")) {
        const char *text = json_string_value(label), *equals = strchr(text, '=');

        if (!equals)
            return fail_usage(invocation, "--label takes KEY=VALUE, not \"%s\"", text);
        json_object_setn_new(tree_object(settings, "labels"), text, (size_t)(equals - text),
                             tree_string(equals + 1));
    }
    if (preference && !text_to_int(preference, &number))
        return fail_usage(invocation, "--preference takes a whole number");
    if (preference)
        tree_set(settings, "preference", json_integer(number));
    return EXIT_DONE;
}

static char *describe_labels(const json_t *cluster)
{
    struct text labels = {0};

    TREE_EACH_FIELD(label, tree_get(cluster, "labels"))
        if (!text_equal(label.key, "muster.dev/name") ||
            !tree_is(cluster, "name", json_string_value(label.value)))
            text_join(&labels, ",", "%s=%s", label.key, json_string_value(label.value));
    return labels.data ? labels.data : xstrdup("-");
}

/* `before` may be an error reply in place of a cluster. */
static void print_changes(const json_t *before, const json_t *after)
{
    autofree char *from = describe_labels(before);
    autofree char *to = describe_labels(after);

    if (!tree_get(before, "labels") || !after)
        return;
    if (!text_equal(from, to))
        print_line(stderr, "labels: %s -> %s", from, to);
    if (tree_int(before, "preference", 0) != tree_int(after, "preference", 0))
        print_line(stderr, "preference: %d -> %d", (int)tree_int(before, "preference", 0),
                   (int)tree_int(after, "preference", 0));
}

static int run_set(const struct invocation *invocation)
{
    json_auto_t *change = json_pack("{s:O*}", "removeLabels", flag_values(invocation, "remove-label"));
    autofree char *path = path_of(invocation, "");
    int status = read_labels_and_preference(invocation, change);

    if (status != EXIT_DONE || !json_object_size(change))
        return status != EXIT_DONE ? status
                                   : fail_usage(invocation, "give --label, --remove-label or --preference");
    json_auto_t *before = client_call_once("GET", path, NULL);
    json_auto_t *cluster = before ? client_call_once("PATCH", path, change) : NULL;
    print_changes(before, cluster);
    return report(invocation, cluster, "updated");
}

static int read_settings(const struct invocation *invocation, json_t *settings)
{
    kubeconfig_auto kubeconfig = {0};
    struct error error;
    int status = read_labels_and_preference(invocation, settings);

    if (status != EXIT_DONE)
        return status;
    if (flag_value(invocation, "install"))
        return install(invocation, settings);
    if (flag_value(invocation, "image") || flag_value(invocation, "serve") ||
        flag_value(invocation, "operator-config") || flag_value(invocation, "no-deployment"))
        return fail_usage(invocation,
                          "--image, --serve, --operator-config and --no-deployment go with --install");
    if (!kubeconfig_load(&kubeconfig, flag_value(invocation, "kubeconfig"), flag_value(invocation, "context"),
                         &error))
        return fail("%s", error.text);
    autofree char *flat = kubeconfig_flatten(&kubeconfig, &error);
    if (!flat)
        return fail("%s: %s", flag_value(invocation, "kubeconfig"), error.text);
    if (kubeconfig.token_file)
        print_line(stderr,
                   "warning: the gateway gets today's token from %s; if it rotates, list the cluster in the "
                   "gateway's config file instead",
                   kubeconfig.token_file);
    tree_set(settings, "kubeconfig", tree_string(flat));
    return EXIT_DONE;
}

static int run_add(const struct invocation *invocation)
{
    json_auto_t *settings = json_pack("{s:o}", "name", tree_string(invocation->arguments[0]));
    autofree char *path = path_of(invocation, "");
    bool replace = flag_value(invocation, "replace") != NULL;
    client_auto client = {0};
    int status = read_settings(invocation, settings);

    if (status != EXIT_DONE)
        return status;
    if (!client_open(&client))
        return EXIT_FAILED;
    json_auto_t *before = replace ? client_try(&client, &(struct call){.method = "GET", .path = path}) : NULL;
    json_auto_t *cluster =
        client_call(&client, replace ? "PUT" : "POST", replace ? path : "/v1/clusters", settings);
    print_changes(before, cluster);
    for (int64_t until = clock_steady() + FIRST_CONTACT;
         tree_is(cluster, "message", "connecting") && clock_steady() < until;) {
        client_sleep(POLL_INTERVAL / 5);
        json_decref(cluster);
        cluster = client_call(&client, "GET", path, NULL);
    }
    bool is_starting = flag_value(invocation, "install") && !flag_value(invocation, "no-deployment");
    if (cluster && !tree_true(cluster, "ready"))
        print_line(stderr, "warning: it is not ready: %s",
                   is_starting ? "its operator may still be starting; see `muster cluster list` in a minute"
                               : tree_text(cluster, "message"));
    return report(invocation, cluster, replace ? "updated" : "added");
}

static void add_rows(struct table *table, const json_t *cluster)
{
    json_auto_t *none = json_pack("[{}]");
    json_t *models = json_array_size(tree_get(cluster, "gpus")) ? tree_get(cluster, "gpus") : none;
    autofree char *labels = describe_labels(cluster);
    text_auto message = {0};

    text_printf(&message, "%s", text_or(tree_text(cluster, "message"), ""));
    if (tree_int(cluster, "preference", 0))
        text_join(&message, "; ", "preference %d", (int)tree_int(cluster, "preference", 0));
    if (!text_equal(labels, "-"))
        text_join(&message, "; ", "labels %s", labels);
    TREE_EACH(model, models) {
        const char *name = text_or(tree_text(model, "model"), ""),
                   *resource = text_or(tree_text(model, "resource"), "-");

        if (TREE_INDEX(model) == 0) {
            table_fields(table, cluster, "name");
            table_cell(table, "%s", status_of(cluster));
            table_fields(table, cluster, "nodes jobs");
        }
        while (json_array_size(table->row) < 4)
            table_cell(table, "%s", "");
        table_cell(table, "%s",
                   !*name                                   ? resource
                   : text_equal(resource, "nvidia.com/gpu") ? name
                                                            : FORMAT("%s (%s)", name, resource));
        table_fields(table, model, "used free obtainable");
        table_cell(table, "%s", TREE_INDEX(model) ? "" : text_get(&message));
        table_end_row(table);
    }
}

static int run_list(const struct invocation *invocation)
{
    json_auto_t *list = client_call_once("GET", "/v1/clusters", NULL);
    table_auto table = {0};

    if (!list)
        return EXIT_FAILED;
    if (wants_json(invocation)) {
        print_json(list);
        return EXIT_DONE;
    }
    if (json_array_size(tree_get(list, "items")))
        table_header(&table, "NAME STATUS NODES JOBS GPU USED FREE OBTAINABLE MESSAGE");
    else
        print_line(stderr, "no clusters; add one with `muster cluster add`");
    TREE_EACH(cluster, tree_get(list, "items"))
        add_rows(&table, cluster);
    table_print(&table);
    TREE_EACH(cluster, tree_get(list, "items"))
        TREE_EACH(warning, tree_get(cluster, "warnings"))
            print_line(stderr, "warning: %s: %s", tree_text(cluster, "name"), json_string_value(warning));
    return EXIT_DONE;
}

static int change(const struct invocation *invocation, const char *method, const char *suffix,
                  const char *done)
{
    autofree char *path = path_of(invocation, suffix);
    json_auto_t *cluster = client_call_once(method, path, NULL);

    return report(invocation, cluster, done);
}

static int run_drain(const struct invocation *invocation)
{
    autofree char *path =
        path_of(invocation, flag_value(invocation, "evacuate") ? "/drain?evacuate=true" : "/drain");
    json_auto_t *cluster = client_call_once("POST", path, NULL);
    int status = report(invocation, cluster, "takes no new job");

    TREE_EACH_FIELD(list, wants_json(invocation) ? NULL : tree_get(cluster, "evacuation"))
        TREE_EACH(job, list.value)
            print_line(stdout, "job %s/%s %s%s", tree_text(job, "namespace"),
                       text_or(tree_text(job, "name"), tree_text(job, "id")),
                       tree_get(job, "message") ? "stays: " : "is being stopped, to run elsewhere",
                       text_or(tree_text(job, "message"), ""));
    return status;
}

static int run_undrain(const struct invocation *invocation)
{
    return change(invocation, "POST", "/undrain", "takes jobs again");
}

static int run_lost(const struct invocation *invocation)
{
    return change(invocation, "POST", "/lost",
                  "is declared lost; its jobs go back in line, and it takes none until it is undrained");
}

static int run_remove(const struct invocation *invocation)
{
    autofree char *path = path_of(invocation, "");
    json_auto_t *before = client_call_once("GET", path, NULL);
    int status = before ? change(invocation, "DELETE", "", "removed") : EXIT_FAILED,
        jobs = (int)tree_int(before, "kept.jobs", 0), claims = (int)tree_int(before, "kept.claims", 0);

    if (status == EXIT_DONE && (jobs || claims || !tree_true(before, "ready")))
        print_line(stderr,
                   "warning: %s there, and nothing deletes those now; `kubectl get musterjobs,pvc -A "
                   "-l " LABEL_GATEWAY "` lists them",
                   tree_true(before, "ready") ? FORMAT("%d finished job%s and %d claim%s stay", jobs,
                                                       text_plural(jobs), claims, text_plural(claims))
                                              : "finished jobs and their claims may stay");
    return status;
}

const struct command command_cluster_add = {
    "cluster add",
    "NAME --kubeconfig F",
    "Give the gateway a cluster",
    1,
    1,
    run_add,
    {
        {"kubeconfig", 0, "F", "its files are read here and sent inline", true},
        {"context", 0, "C", "a context other than the current one"},
        {"label", 0, "K=V", "for muster.dev/clusters to select by; may be repeated"},
        {"preference", 0, "N", "of clusters that have room, the highest is chosen; 0 if unset"},
        {"install", 0, NULL,
         "install the operator with this admin's kubeconfig, and send only a narrow account"},
        IMAGE_FLAG,
        SERVE_FLAG,
        OPERATOR_CONFIG_FLAG,
        NO_DEPLOYMENT_FLAG,
        {"replace", 0, NULL, "give an existing cluster these settings, in place of all that it has"},
        OUTPUT_FLAG,
    }};
const struct command command_cluster_set = {
    "cluster set",
    "NAME",
    "Change a cluster's labels or preference, and keep the rest",
    1,
    1,
    run_set,
    {
        {"label", 0, "K=V", "add or change one; may be repeated"},
        {"remove-label", 0, "K", "may be repeated"},
        {"preference", 0, "N", "of clusters that have room, the highest is chosen"},
        OUTPUT_FLAG,
    }};
const struct command command_cluster_list = {
    "cluster list", "", "Show the clusters, and their GPUs by model", 0, 0, run_list, {OUTPUT_FLAG}};
const struct command command_cluster_drain = {
    "cluster drain",
    "NAME",
    "Place no new job on a cluster",
    1,
    1,
    run_drain,
    {{"evacuate", 0, NULL, "also move the jobs that can move, and list those that cannot"}, OUTPUT_FLAG}};
const struct command command_cluster_undrain = {
    "cluster undrain", "NAME", "Place jobs on a drained cluster again", 1, 1, run_undrain, {OUTPUT_FLAG}};
const struct command command_cluster_lost = {
    "cluster lost",
    "NAME",
    "Run a silent cluster's jobs elsewhere; be sure that they have stopped",
    1,
    1,
    run_lost,
    {OUTPUT_FLAG}};
const struct command command_cluster_remove = {
    "cluster remove", "NAME", "Forget a cluster that has no unfinished job", 1, 1, run_remove, {OUTPUT_FLAG}};
