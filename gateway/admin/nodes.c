/* The nodes of the members, as their reports have them, and an admin's cordons. The gateway has no right to a
 * Node, so a cordon is a ConfigMap that the cluster's operator follows. */
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "clusters/capacity/report/report.h"
#include "gateway/admin/turn.h"

#define TIMEOUT (10 * SECOND)

static const void *find_no_holder(void *context, const char *job)
{
    return NULL;
}

static struct node_summary row_of(const char *name, const json_t *record)
{
    return (struct node_summary){
        .name = name, .state = text_or(tree_text(record, "standing"), "Ready"), .record = record, .gpus = -1};
}

bool admin_each_node(const struct member *member,
                     void (*visit)(void *context, const struct node_summary *row), void *context)
{
    const struct cluster_report *report = candidate_report(member_candidate(member));
    const json_t *records = member_health(member).nodes;
    struct snapshot snapshot = {0};

    report_read(&snapshot, report, NULL, NULL);
    report_read_detail(&snapshot, report, find_no_holder, NULL);
    bool named = snapshot.knows_nodes;
    for (size_t i = 0; named && i < snapshot.group_count; i++) {
        const struct node_class *class = snapshot.groups[i]->class;

        if (!node_state_is_real(class->state) || !class->name || snapshot.groups[i]->count <= 0)
            continue;
        struct node_summary row = row_of(class->name, json_object_get(records, class->name));
        if (class->state == NODE_NOT_READY)
            row.state = "NotReady";
        else if (class->state == NODE_CORDONED &&
                 (!tree_get(row.record, "standing") || tree_is(row.record, "standing", "Suspect")))
            row.state = "Unschedulable";
        row.pool = class->pool;
        row.model = class->model;
        row.gpus = quantity_ceiling(resources_accelerators(&class->allocatable));
        row.used = quantity_ceiling(resources_accelerators(&class->allocatable) -
                                    max64(resources_accelerators(&snapshot.groups[i]->free), 0));
        visit(context, &row);
    }
    TREE_EACH_FIELD(record, named ? NULL : records) {
        struct node_summary row = row_of(record.key, record.value);

        visit(context, &row);
    }
    snapshot_clear(&snapshot);
    return named;
}

struct order {
    struct admin *admin;
    const char *cluster;
    json_t *object;
    bool creates;
    admin_done *done;
    void *context;
    struct problem problem;
};

static void finish(struct order *order)
{
    order->done(order->context, &order->problem, &(struct admin_result){0});
    problem_clear(&order->problem);
    json_decref(order->object);
    free(order);
}

static void send_order(struct order *order);

static void on_sent(void *context, const struct kube_reply *reply)
{
    struct order *order = context;

    if (reply->status == 404 && !order->creates) {
        order->creates = true;
        send_order(order);
        return;
    }
    if (!reply->ok)
        problem_set(&order->problem, PROBLEM_UNAVAILABLE, NULL,
                    "cluster %s did not take it: %s; try again, or run `muster doctor`", order->cluster,
                    reply->message);
    finish(order);
}

static void send_order(struct order *order)
{
    const struct member *member = admin_find_cluster(order->admin, order->cluster, &order->problem);
    autofree char *path = kube_path("v1", "configmaps", MUSTER_NAMESPACE,
                                    order->creates ? NULL : tree_text(order->object, "metadata.name"));

    if (member && member_is_current(member)) {
        kube_start(member_kube(member), &(struct kube_request){.method = order->creates ? "POST" : "PUT",
                                                               .path = path,
                                                               .body = order->object,
                                                               .timeout = TIMEOUT,
                                                               .for_caller = true,
                                                               .on_done = on_sent,
                                                               .context = order});
        return;
    }
    if (member)
        problem_set(&order->problem, PROBLEM_UNAVAILABLE, NULL,
                    "cluster %s cannot be reached; try again when it is ready", order->cluster);
    finish(order);
}

static void on_recorded(void *context, const struct store_result *result)
{
    struct order *order = context;

    (problem_check_store(&order->problem, result->failure) ? send_order : finish)(order);
}

static void note_name(void *names, const struct node_summary *row)
{
    json_object_set_new(names, row->name, json_true());
}

static bool check_node(const struct member *member, const char *node, struct problem *problem)
{
    json_auto_t *names = json_object();

    if (!member_health(member).nodes)
        return problem_set(problem, PROBLEM_CONFLICT, NULL,
                           "cluster %s has yet to report on its nodes; `muster doctor` says why",
                           member_name(member));
    return (admin_each_node(member, note_name, names) ? json_object_get(names, node) != NULL
                                                      : name_is_valid(node, NAME_SUBDOMAIN)) ||
           problem_set(problem, PROBLEM_NOT_FOUND, "node",
                       "cluster %s has no node \"%.100s\"; `muster node list` shows them",
                       member_name(member), node);
}

void admin_cordon(struct admin *admin, struct actor actor, const char *cluster, const char *node,
                  bool cordoned, admin_done *done, void *context)
{
    struct order *order = xcalloc(1, sizeof *order);

    *order = (struct order){admin, cluster, .done = done, context};
    const struct member *member = admin_find_cluster(admin, cluster, &order->problem);
    if (!member || !check_node(member, node, &order->problem)) {
        finish(order);
        return;
    }
    /* The time makes each order a change, so that each uncordon forgives the node anew. */
    order->object = json_pack("{s:{s:o,s:{s:s}},s:{s:s,s:s,s:s}}", "metadata", "name",
                              tree_format("muster-node-%.32s", crypto_sha256_text(node).hex), "labels",
                              LABEL_NODE_ORDER, "true", "data", "node", node, "cordoned",
                              cordoned ? "true" : "false", "at", clock_format(clock_now()).text);
    store_add_audit(admin->uses.store,
                    &(struct audit_record){actor.caller->name, actor.address,
                                           cordoned ? "node.cordon" : "node.uncordon", cluster, node},
                    on_recorded, order);
}
