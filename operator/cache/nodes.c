#include "operator/cache/nodes.h"

#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "clusters/capacity/model/gpu_sharing.h"
#include "operator/cache/record.h"

/* Pods and nodes come by separate watches, so a pod may name a node that we have yet to hear of. */
#define UNSEEN_GRACE (10 * SECOND)

struct node *node_acquire(struct cache *cache, const char *name)
{
    struct node *node;

    HASH_FIND_STR(cache->nodes, name, node);
    if (!node) {
        node = xcalloc(1, sizeof *node);
        node->name = xstrdup(name);
        node->hash = node_hash(name);
        node->group =
            (struct node_group){.class = &node->class, .count = 1, .hashes = &node->hash, .hash_count = 1};
        node->lost_at = clock_now() + UNSEEN_GRACE;
        HASH_ADD_KEYPTR(hh, cache->nodes, node->name, strlen(node->name), node);
    }
    node->users++;
    return node;
}

void node_release(struct cache *cache, struct node *node)
{
    if (--node->users)
        return;
    HASH_DEL(cache->nodes, node);
    node_class_clear(&node->class);
    resources_clear(&node->group.free);
    resources_clear(&node->used);
    resources_clear(&node->announced);
    resources_clear(&node->fillers);
    free(node->group.residents);
    free(node->name);
    node_signs_clear(&node->signs);
    node_record_clear(&node->record);
    free(node->digest);
    free(node);
}

void node_use(struct node *node, const struct resources *requests, int sign)
{
    resources_add(&node->used, requests, sign);
    resources_add(&node->group.free, requests, -sign);
}

static void touch_jobs(struct cache *cache, const struct node *node)
{
    struct record *record, *next;

    if (node->users == node->objects)
        return;
    HASH_ITER(hh, cache->records, record, next)
        for (size_t i = 0; i < record->observed.pod_count; i++)
            if (record->observed.pods[i]->node == node)
                record_touch(record);
}

static void set_lost_at(struct cache *cache, struct node *node, int64_t moment)
{
    if (moment != node->lost_at)
        touch_jobs(cache, node);
    node->lost_at = moment;
}

static void read_counts(struct resources *resources, const json_t *counts)
{
    TREE_EACH_FIELD(count, counts)
        resources_set(resources, count.key, json_integer_value(count.value) * QUANTITY_ONE);
}

static void apply_additions(const struct cache *cache, struct node *node)
{
    struct node_class *class = &node->class;
    resources_auto devices = {0};
    resources_auto taken = {0};

    labels_truncate(&class->labels, node->own_labels);
    for (int i = 0; i < ADDITION_SOURCES; i++) {
        const json_t *added = json_object_get(cache->additions[i], node->name);

        labels_read(&class->labels, tree_get(added, "labels"));
        read_counts(&devices, tree_get(added, "allocatable"));
        read_counts(&taken, tree_get(added, "used"));
    }
    for (size_t i = 0; i < devices.count; i++)
        if (resource_is_accelerator(devices.items[i].name) &&
            !resources_get(&node->announced, devices.items[i].name) &&
            !json_object_get(tree_get(json_object_get(cache->additions[FROM_SLICES], node->name), "extended"),
                             devices.items[i].name))
            labels_add(&class->labels, LABEL_ONLY_BY_CLAIM, devices.items[i].name);
    resources_clear(&class->allocatable);
    resources_default(&class->allocatable, &node->announced);
    resources_raise_to(&class->allocatable, &devices);
    node_class_find_model(class);
    resources_clear(&node->group.free);
    resources_add(&node->group.free, &class->allocatable, 1);
    resources_add(&node->group.free, &node->used, -1);
    resources_add(&node->group.free, &taken, -1);
    resources_add(&node->group.free, &node->fillers, 1);
}

void node_set_fillers(struct cache *cache, struct node *node, const struct resources *fillers)
{
    if (resources_equal(&node->fillers, fillers))
        return;
    resources_clear(&node->fillers);
    resources_default(&node->fillers, fillers);
    if (node->objects)
        apply_additions(cache, node);
    cache_changed(cache, true);
}

void nodes_add(struct cache *cache, enum addition_source source, json_t *by_node)
{
    json_auto_t *before = cache->additions[source];

    cache->additions[source] = by_node;
    for (struct node *node = cache->nodes; node; node = node->hh.next) {
        const json_t *old = json_object_get(before, node->name), *new = json_object_get(by_node, node->name);

        if (old == new || json_equal(old, new) || !node->objects)
            continue;
        apply_additions(cache, node);
        cache->nodes_changed |= source != FROM_CLAIMS;
    }
}

static void read_class(const struct cache *cache, struct node *node, const json_t *object,
                       enum node_state state)
{
    struct node_class *class = &node->class;

    node_class_clear(class);
    class->name = xstrdup(node->name);
    class->state = node->own_state = state;
    labels_read(&class->labels, tree_get(object, "metadata.labels"));
    taints_read(&class->taints, tree_get(object, "spec.taints"));
    int64_t memory = gpu_registered_memory(object);
    if (memory)
        labels_add(&class->labels, LABEL_DEVICE_MEMORY, FORMAT("%lld", (long long)memory));
    node->own_labels = class->labels.count;
    resources_clear(&node->announced);
    resources_read(&node->announced, tree_get(object, "status.allocatable"));
    apply_additions(cache, node);
}

static void *on_node(void *context, void *value, json_t *object)
{
    struct cache *cache = context;
    struct node *node = value ? value : node_acquire(cache, text_or(tree_text(object, "metadata.name"), ""));
    const json_t *condition = tree_find(tree_get(object, "status.conditions"), "type", "Ready");
    bool ready = tree_is(condition, "status", "True");
    enum node_state state = !ready                                    ? NODE_NOT_READY
                            : tree_true(object, "spec.unschedulable") ? NODE_CORDONED
                                                                      : NODE_READY;
    json_auto_t *relevant = json_pack("[i,I,O*,O*,O*]", state, (json_int_t)gpu_registered_memory(object),
                                      tree_get(object, "metadata.labels"), tree_get(object, "spec.taints"),
                                      tree_get(object, "status.allocatable"));
    autofree char *text = tree_dump(relevant);
    struct digest digest = crypto_sha256_text(text);

    /* GKE and EKS run the ExtendedResourceToleration admission plugin; a stock API server does not. */
    const char *version = text_or(tree_text(object, "status.nodeInfo.kubeletVersion"), "");
    if (!cache->config->device_toleration && (strstr(version, "-gke.") || strstr(version, "-eks-")))
        cache->snapshot.tolerates_devices = true;
    node->objects += !value;
    if (node_signs_read(&node->signs, object, cache->config))
        touch_jobs(cache, node);
    else if (value && text_equal(node->digest, digest.hex))
        return node;
    text_replace(&node->digest, digest.hex);
    node->created_at = tree_time(object, "metadata.creationTimestamp");
    read_class(cache, node, object, state);
    int64_t since = tree_time(condition, "lastTransitionTime");
    set_lost_at(cache, node, ready ? 0 : (since ? since : clock_now()) + cache->config->node_lost_after);
    cache->nodes_changed = true;
    cache_changed(cache, true);
    return node;
}

static void on_node_deleted(void *context, void *value, json_t *last)
{
    struct cache *cache = context;
    struct node *node = value;

    if (!--node->objects)
        set_lost_at(cache, node, clock_now());
    node_release(cache, node);
    cache->nodes_changed = true;
    cache_changed(cache, true);
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp((*(struct node_group *const *)left)->class->name,
                      (*(struct node_group *const *)right)->class->name);
}

bool nodes_refresh(struct cache *cache)
{
    struct snapshot *snapshot = &cache->snapshot;
    struct node *node, *next;

    if (!cache->nodes_changed)
        return false;
    cache->nodes_changed = false;
    snapshot->group_count = 0;
    HASH_ITER(hh, cache->nodes, node, next)
        if (node->objects)
            *APPEND(snapshot->groups, snapshot->group_count) = &node->group;
    mem_sort(snapshot->groups, snapshot->group_count, sizeof *snapshot->groups, compare_names);
    return true;
}

void nodes_watch(struct cache *cache)
{
    cache_watch(cache,
                (struct watch_options){
                    .api_version = "v1", .plural = "nodes", .update = on_node, .remove = on_node_deleted});
}
