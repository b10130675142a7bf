#include "cli/client/client.h"
#include "cli/install/installation.h"
#include "cli/install/kube.h"
#include "cli/install/served.h"
#include "cli/terminal/output.h"
#include "clusters/kube/checkup.h"

static void add_all(json_t *all, const char *subject, json_t *checks)
{
    TREE_EACH(check, checks) {
        tree_set(check, "subject", tree_string(subject));
        json_array_append(all, check);
    }
}

struct visit {
    struct event_base *loop;
    json_t *all;
};

static void on_checked(void *context, json_t *checks)
{
    const struct visit *visit = context;

    checkup_skip(checks, "gateway", "run `muster doctor` without --kubeconfig for that");
    add_all(visit->all, "cluster", checks);
    event_base_loopbreak(visit->loop);
}

static bool check_directly(const struct invocation *invocation, json_t *all)
{
    admin_auto admin = {0};
    json_auto_t *objects = json_array();
    json_auto_t *roles = json_object();

    if (installation_add_operator(objects, invocation) != EXIT_DONE || !admin_open(&admin, invocation))
        return false;
    installation_add_access(objects);
    TREE_EACH(object, objects)
        if (tree_get(object, "rules"))
            json_array_extend(tree_array(roles, tree_text(object, "metadata.name")),
                              tree_get(object, "rules"));
    struct visit visit = {admin.loop, all};
    checkup_start(admin.kube, roles, on_checked, &visit);
    event_base_dispatch(admin.loop);
    return true;
}

static void check_cluster(struct client *client, const json_t *cluster, json_t *all)
{
    const char *name = tree_text(cluster, "name");
    struct call call = {.method = "GET", .path = FORMAT("/v1/clusters/%s/checks", name)};
    json_auto_t *reply = client_try(client, &call);
    json_t *checks = tree_array(reply, "items");

    if (call.status == 403)
        checkup_skip(checks, "reachability", "that takes an admin's token");
    else if (call.status != 200)
        checkup_add(checks, "reachability", "try again", "%s", tree_text(reply, "detail"));
    if (!tree_true(cluster, "ready"))
        checkup_add(checks, "placement",
                    "mend what else fails here; `muster doctor --kubeconfig ADMIN` also checks the "
                    "operator's permissions",
                    "it is not ready: %s", tree_text(cluster, "message"));
    else if (tree_true(cluster, "draining"))
        checkup_warn(checks, "placement",
                     "it is drained, and takes no new job until `muster cluster undrain %s`", name);
    else if (call.status == 403)
        checkup_add(checks, "placement", NULL, "it is ready");
    checkup_skip(checks, "operator's permissions",
                 "that takes the cluster's admin; run `muster doctor --kubeconfig ADMIN`");
    add_all(all, name, checks);
}

static void check_gateway(struct client *client, const char *only, json_t *all)
{
    struct call ready = {.method = "GET", .path = "/readyz"}, who = {.method = "GET", .path = "/v1/whoami"};
    json_auto_t *health = client_try(client, &ready);
    json_auto_t *caller = ready.status ? client_try(client, &who) : NULL;
    json_auto_t *clusters = who.status == 200 ? client_call(client, "GET", "/v1/clusters", NULL) : NULL;
    json_auto_t *checks = json_array();

    if (ready.status == 200)
        checkup_add(checks, "reachability", NULL, "%s is ready", client->server);
    else
        checkup_add(checks, "reachability",
                    ready.status == 503 ? "make room on its disk, or mend its database; if it is a standby, "
                                          "name all the gateways in MUSTER_SERVER"
                                        : "check MUSTER_SERVER and MUSTER_CA, and that the gateway runs",
                    "%s", tree_text(health, "detail"));
    if (caller && who.status != 200)
        checkup_add(checks, "token", "set MUSTER_TOKEN", "%s", tree_text(caller, "detail"));
    if (clusters)
        checkup_add(checks, "version",
                    tree_is(caller, "version", MUSTER_VERSION) ? NULL : "upgrade the older one",
                    "the gateway is %s, and this client " MUSTER_VERSION, tree_text(caller, "version"));
    if (clusters && (only ? !tree_find(tree_get(clusters, "items"), "name", only)
                          : !json_array_size(tree_get(clusters, "items"))))
        checkup_add(checks, "clusters", "run `muster cluster add NAME --kubeconfig ADMIN --install`",
                    "it has no cluster %s", text_or(only, "yet"));
    json_auto_t *settings =
        clusters ? client_try(client, &(struct call){.method = "GET", .path = "/v1/checks"}) : NULL;
    json_array_extend(checks, tree_get(settings, "items"));
    add_all(all, "gateway", checks);
    TREE_EACH(cluster, tree_get(clusters, "items"))
        if (!only || tree_is(cluster, "name", only))
            check_cluster(client, cluster, all);
}

static int run(const struct invocation *invocation)
{
    json_auto_t *report = json_pack("{s:[]}", "items");
    json_t *all = tree_get(report, "items");
    client_auto client = {0};
    table_auto table = {0};
    bool ok = true;

    if (flag_value(invocation, "kubeconfig") ? !check_directly(invocation, all) : !client_open(&client))
        return EXIT_FAILED;
    if (client.server)
        check_gateway(&client, invocation->argument_count ? invocation->arguments[0] : NULL, all);
    TREE_EACH(check, all) {
        ok &= tree_true(check, "ok");
        table_cell(&table, "%s",
                   json_is_false(tree_get(check, "checked")) ? "skip"
                   : tree_true(check, "warning")             ? "warn"
                   : tree_true(check, "ok")                  ? "ok"
                                                             : "FAIL");
        table_fields(&table, check, "subject name");
        table_cell(&table, "%s%s%s", tree_text(check, "message"), tree_get(check, "fix") ? ". To fix: " : "",
                   text_or(tree_text(check, "fix"), ""));
        table_end_row(&table);
    }
    if (wants_json(invocation))
        print_json(report);
    else
        table_print(&table);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_doctor = {
    "doctor",
    "[CLUSTER]",
    "Check the gateway and its clusters, and say how to fix what fails",
    0,
    1,
    run,
    {
        {"kubeconfig", 0, "F", "check this one cluster, as its admin, with no gateway"},
        {"context", 0, "C", "a context other than the current one"},
        SERVE_FLAG,
        OUTPUT_FLAG,
    }};
