#include "clusters/capacity/model/pod_changes.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define NODE_TERMS "affinity.nodeAffinity." REQUIRED ".nodeSelectorTerms"

void pod_changes_add(json_t *changes, const char *field, const struct resources *amounts, int times)
{
    resources_auto sum = {0};

    resources_read(&sum, tree_get(changes, field));
    resources_add(&sum, amounts, times);
    json_object_del(changes, field);
    ARRAY_EACH(amount, sum.items, sum.count)
        if (amount->value)
            tree_set_entry(changes, field, amount->name, quantity_format(amount->value).text);
}

static void add_demand(json_t *changes, const json_t *spec, struct demand_defaults defaults, int times)
{
    demand_auto demand = {0};
    resources_auto requests = {0};
    resources_auto limits = {0};

    demand_read(&demand, spec);
    demand_total(&demand, defaults, &requests, &limits);
    pod_changes_add(changes, "requests", &requests, times);
    pod_changes_add(changes, "limits", &limits, times);
}

/* Every pod tolerates a node's trouble for some minutes, and some clusters tolerate its devices' taints. */
static bool is_foreseen(const struct snapshot *snapshot, const json_t *toleration)
{
    const char *key = text_or(tree_text(toleration, "key"), "");

    return (text_starts(key, "node.kubernetes.io/") && tree_get(toleration, "tolerationSeconds")) ||
           (snapshot->tolerates_devices && resource_is_accelerator(key));
}

/* The API server drops a toleration's empty fields, so tolerations are compared by meaning. */
static bool has_toleration(const json_t *spec, const json_t *toleration)
{
    static const char *const fields[] = {"key", "operator", "value", "effect"};

    TREE_EACH(own, tree_get(spec, "tolerations")) {
        bool same = true;

        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            same &= text_equal(text_or(tree_text(own, fields[i]), ""),
                               text_or(tree_text(toleration, fields[i]), ""));
        if (same)
            return true;
    }
    return false;
}

static json_t *without_pin(const json_t *terms)
{
    json_t *bare = json_array();
    bool selects_all = false;

    TREE_EACH(given, (json_t *)terms) {
        json_t *term = json_pack("{s:O*}", "matchExpressions", tree_get(given, "matchExpressions"));

        TREE_EACH(field, tree_get(given, "matchFields"))
            if (!tree_has_text(tree_get(field, "values"), DRY_RUN_NODE))
                json_array_append(tree_array(term, "matchFields"), field);
        selects_all |= !json_object_size(term);
        json_array_append_new(bare, term);
    }
    if (selects_all)
        json_array_clear(bare);
    return bare;
}

static size_t count_rules(const json_t *pod)
{
    json_auto_t *sort = pod_sort_describe(pod);
    size_t count = json_array_size(tree_get(sort, "repels")) + json_array_size(tree_get(sort, "ports")) +
                   json_array_size(tree_get(sort, "claims")) +
                   json_array_size(tree_get(pod, "spec.resourceClaims")) +
                   json_array_size(tree_get(pod, "spec.affinity.podAffinity." REQUIRED));

    TREE_EACH(spread, tree_get(pod, "spec.topologySpreadConstraints"))
        count += !tree_is(spread, "whenUnsatisfiable", "ScheduleAnyway");
    return count;
}

json_t *pod_changes_find(const struct snapshot *snapshot, const json_t *sent, const json_t *admitted)
{
    const json_t *before = tree_get(sent, "spec"), *after = tree_get(admitted, "spec");
    json_t *changes = json_object();

    add_demand(changes, after, (struct demand_defaults){0}, 1);
    add_demand(changes, before,
               snapshot_defaults(snapshot, text_or(tree_text(sent, "metadata.namespace"), ""),
                                 tree_text(before, "runtimeClassName")),
               -1);
    TREE_EACH_FIELD(entry, tree_get(after, "nodeSelector"))
        if (!json_equal(entry.value, json_object_get(tree_get(before, "nodeSelector"), entry.key)))
            json_object_set(tree_object(changes, "nodeSelector"), entry.key, entry.value);
    TREE_EACH(toleration, tree_get(after, "tolerations"))
        if (!is_foreseen(snapshot, toleration) && !has_toleration(before, toleration))
            json_array_append(tree_array(changes, "tolerations"), toleration);
    if (!json_equal(tree_get(before, NODE_TERMS), tree_get(after, NODE_TERMS)))
        tree_set(changes, "nodeTerms", without_pin(tree_get(after, NODE_TERMS)));
    if (!tree_is(before, "priorityClassName", tree_text(after, "priorityClassName")))
        tree_copy(changes, "priorityClassName", after, "priorityClassName");
    if (count_rules(admitted) > count_rules(sent))
        tree_set(changes, "unproven", json_string("rules"));
    return changes;
}
