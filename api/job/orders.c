#include "api/job/orders.h"

#include "api/kube/names.h"

/* Releases up to 0.1.0 stored each order in an annotation. One with no field has no meaning any more. */
static const struct {
    const char *key, *field;
    bool is_json;
} former_annotations[] = {
    {"muster.dev/resize", "resize", .is_json = true},
    {"muster.dev/prefer", "preferred"},
    {"muster.dev/seating", "nodes"},
    {"muster.dev/limits", "limits", .is_json = true},
    {"muster.dev/carried", "carried", .is_json = true},
    {"gateway.muster.dev/submitter", "submitter"},
    {"gateway.muster.dev/epoch", "epoch", .is_json = true},
    {"gateway.muster.dev/companions", "hasCompanions", .is_json = true},
    {"gateway.muster.dev/keep-logs", "saveTails", .is_json = true},
    {"gateway.muster.dev/check", "check"},
    {"gateway.muster.dev/replaces", "replaces", .is_json = true},
    {"gateway.muster.dev/reads-changes"},
    {"gateway.muster.dev/revised"},
};

const char *protocol_advice(const json_t *report)
{
    if (tree_int(report, "protocol", 0) > PROTOCOL)
        return "upgrade the gateway";
    /* An API server drops a field that its CRD does not list, and Helm upgrades no CRD. */
    if (tree_is(report, "operatorVersion", MUSTER_VERSION))
        return APPLY_CRDS ", since its CRDs are older than its operator";
    return REINSTALL ", or with Helm apply `muster manifests crds` and upgrade the chart";
}

static bool is_a_gateways(const json_t *object)
{
    return tree_is(object, "kind", "MusterJob") && tree_entry(object, "metadata.labels", LABEL_GATEWAY);
}

json_t *orders_migration(const json_t *musterjob)
{
    if (tree_get(musterjob, "spec.orders") || !is_a_gateways(musterjob))
        return NULL;
    json_t *patch = json_pack("{s:{s:O*},s:{s:{}}}", "metadata", "resourceVersion",
                              tree_get(musterjob, "metadata.resourceVersion"), "spec", "orders");
    for (size_t i = 0; i < ARRAY_LEN(former_annotations); i++) {
        const char *field = former_annotations[i].field,
                   *text = tree_entry(musterjob, "metadata.annotations", former_annotations[i].key);

        if (text)
            json_object_set_new(tree_object(patch, "metadata.annotations"), former_annotations[i].key,
                                json_null());
        if (text && field)
            tree_set(tree_get(patch, "spec.orders"), field,
                     former_annotations[i].is_json ? json_loads(text, JSON_DECODE_ANY, NULL)
                                                   : json_string(text));
    }
    return patch;
}

struct orders orders_read(const json_t *musterjob)
{
    if (!is_a_gateways(musterjob))
        return (struct orders){0};
    json_auto_t *migration = orders_migration(musterjob);
    json_t *tree = tree_get(migration ? migration : musterjob, "spec.orders");
    return (struct orders){.submitter = tree_text(tree, "submitter"),
                           .epoch = tree_int(tree, "epoch", 0),
                           .resize = (int)tree_int(tree, "resize", 0),
                           .preferred = tree_text(tree, "preferred"),
                           .nodes = tree_text(tree, "nodes"),
                           .limits = tree_get(tree, "limits"),
                           .kept = tree_get(tree, "kept"),
                           .carried = tree_get(tree, "carried"),
                           .profiles = tree_get(tree, "profiles"),
                           .has_companions = tree_true(tree, "hasCompanions"),
                           .copies = tree_get(tree, "copies"),
                           .save_tails = tree_true(tree, "saveTails"),
                           .check = tree_text(tree, "check"),
                           .replaces = tree_true(tree, "replaces"),
                           .source = json_incref(tree)};
}

static json_t *unless_false(bool value)
{
    return value ? json_true() : NULL;
}

void orders_write(const struct orders *orders, json_t *musterjob)
{
    json_t *tree = json_object();

    tree_set(tree, "submitter", tree_string(orders->submitter));
    tree_set(tree, "epoch", orders->epoch ? json_integer(orders->epoch) : NULL);
    tree_set(tree, "resize", orders->resize ? json_integer(orders->resize) : NULL);
    tree_set(tree, "preferred", tree_string(orders->preferred));
    tree_set(tree, "nodes", tree_string(orders->nodes));
    tree_set(tree, "limits", json_incref(orders->limits));
    tree_set(tree, "kept", json_incref(orders->kept));
    tree_set(tree, "carried", json_incref(orders->carried));
    tree_set(tree, "profiles", json_incref(orders->profiles));
    tree_set(tree, "hasCompanions", unless_false(orders->has_companions));
    tree_set(tree, "copies", json_incref(orders->copies));
    tree_set(tree, "saveTails", unless_false(orders->save_tails));
    tree_set(tree, "check", tree_string(orders->check));
    tree_set(tree, "replaces", unless_false(orders->replaces));
    tree_set(musterjob, "spec.orders", tree);
}

void orders_clear(struct orders *orders)
{
    json_decref(orders->source);
    *orders = (struct orders){0};
}

void orders_drop(json_t *manifest)
{
    json_t *annotations = tree_get(manifest, "metadata.annotations");

    if (tree_is(manifest, "kind", "MusterJob"))
        json_object_del(tree_get(manifest, "spec"), "orders");
    for (size_t i = 0; annotations && i < ARRAY_LEN(former_annotations); i++)
        json_object_del(annotations, former_annotations[i].key);
}
