/* This tells what differs from the last whole report. Each telling is of all since then, so one that is
 * missed costs nothing. Once the tellings add up to as much as a whole report, it is time for one. */
#include "clusters/capacity/report/detail.h"
#include "clusters/capacity/report/part.h"

/* A smaller cluster's whole report costs little more than its changes. */
enum { FEWEST_NODES = 64 };

struct base_node {
    uint32_t hash;
    int alike;
    uint64_t state;
};

struct report_base {
    struct report_terms terms;
    bool has_node_lines;
    json_t *rest, *namespaces;
    struct base_node *nodes; /* These are in order of hash. */
    size_t node_count;
    int64_t credit; /* This many nodes and namespaces may yet be told. */
};

static int compare_nodes(const void *a, const void *b)
{
    return compare64(((const struct base_node *)a)->hash, ((const struct base_node *)b)->hash);
}

static bool is_one_node(const struct node_group *group)
{
    return node_state_is_real(group->class->state) && group->count == 1 && group->hash_count == 1;
}

/* Describes all that only a whole report can change. */
static json_t *describe_rest(const struct snapshot *snapshot, const json_t *status)
{
    struct snapshot bare = *snapshot;
    json_t *rest = json_copy((json_t *)status);
    uint64_t others = 0;

    for (size_t i = 0; i < snapshot->group_count; i++)
        others += is_one_node(snapshot->groups[i]) ? snapshot->groups[i]->hashes[0]
                                                   : report_hash_group(snapshot->groups[i]);
    bare.knows_nodes = false;
    json_object_del(rest, "namespaces");
    json_object_del(rest, "jobsVersion");
    tree_set(rest, "classes",
             tree_format("%llx %d", (unsigned long long)others, snapshot->tolerates_devices));
    tree_set(rest, "bareDetail", detail_write(&bare, NULL, NULL, SIZE_MAX));
    return rest;
}

void report_base_destroy(struct report_base *base)
{
    if (!base)
        return;
    json_decref(base->terms.omitted);
    json_decref(base->rest);
    json_decref(base->namespaces);
    free(base->nodes);
    free(base);
}

struct report_base *report_write_base(const struct snapshot *snapshot, json_t *status)
{
    if (snapshot->group_count < FEWEST_NODES) {
        report_write_nodes(snapshot, status);
        return NULL;
    }
    struct report_base *base = xcalloc(1, sizeof *base);
    autofree int *alike = xcalloc(snapshot->group_count, sizeof *alike);
    json_auto_t *rest = describe_rest(snapshot, status);
    bool clash = false;

    base->rest = json_deep_copy(rest);
    base->namespaces = json_deep_copy(tree_get(status, "namespaces"));
    base->terms = report_write_fitting(snapshot, status, alike);
    base->has_node_lines = tree_get(status, "detail.nodes") != NULL;
    for (size_t i = 0; i < snapshot->group_count; i++)
        if (is_one_node(snapshot->groups[i]))
            *APPEND(base->nodes, base->node_count) = (struct base_node){
                snapshot->groups[i]->hashes[0], alike[i], report_hash_group(snapshot->groups[i])};
    base->credit = (int64_t)(base->node_count + json_object_size(base->namespaces));
    mem_sort(base->nodes, base->node_count, sizeof *base->nodes, compare_nodes);
    for (size_t i = 1; i < base->node_count; i++)
        clash |= base->nodes[i].hash == base->nodes[i - 1].hash;
    if (base->node_count && !clash)
        return base;
    report_base_destroy(base);
    return NULL;
}

/* Returns false if a node is new. */
static bool find_changed(const struct report_base *base, const struct snapshot *snapshot,
                         struct snapshot *changed, struct text *gone)
{
    for (size_t i = 0; i < snapshot->group_count; i++) {
        struct node_group *group = snapshot->groups[i];

        if (!is_one_node(group))
            continue;
        const struct base_node *old = bsearch(&(struct base_node){group->hashes[0]}, base->nodes,
                                              base->node_count, sizeof *old, compare_nodes);
        if (!old)
            return false;
        if (old->state == report_hash_group(group))
            continue;
        *APPEND(changed->groups, changed->group_count) = group;
        text_join(gone, ",", "%d:%08x", old->alike, old->hash);
    }
    return true;
}

json_t *report_write_changes(struct report_base *base, const struct snapshot *snapshot, const json_t *status)
{
    const json_t *namespaces = tree_get(status, "namespaces");
    json_auto_t *rest = describe_rest(snapshot, status);
    json_auto_t *changes =
        json_pack("{s:O*,s:{}}", "jobsVersion", tree_get(status, "jobsVersion"), "namespaces");
    struct snapshot changed = {.knows_nodes = base->has_node_lines};
    text_auto gone = {0};
    bool possible = json_equal(rest, base->rest) && find_changed(base, snapshot, &changed, &gone);
    autofree struct node_group **groups = changed.groups;
    autofree int *alike = xcalloc(changed.group_count, sizeof *alike);

    TREE_EACH_FIELD(namespace, base->namespaces)
        possible = possible && json_object_get(namespaces, namespace.key);
    TREE_EACH_FIELD(namespace, namespaces)
        if (!json_equal(namespace.value, json_object_get(base->namespaces, namespace.key)))
            json_object_set(tree_get(changes, "namespaces"), namespace.key, namespace.value);
    base->credit -= (int64_t)(changed.group_count + json_object_size(tree_get(changes, "namespaces")));
    if (!possible || base->credit < 0 ||
        !report_write_on_terms(&changed, base->terms, false, changes, alike) ||
        base->has_node_lines != (tree_get(changes, "detail.nodes") != NULL))
        return NULL;
    tree_set(changes, "gone", json_string(text_get(&gone)));
    return json_incref(changes);
}
