/* Nodes, and the room that pods leave on each. */
#include "base/crypto.h"
#include "operator/cluster.h"
#include "operator/pools.h"

/* Pods and nodes come by separate watches, so a pod may name a node that we have yet to hear of. */
#define UNSEEN_GRACE (10 * SECOND)

struct node *node_acquire(struct cluster *cluster, const char *name)
{
    struct node *node;

    HASH_FIND_STR(cluster->nodes, name, node);
    if (!node) {
        node = xcalloc(1, sizeof *node);
        node->name = xstrdup(name);
        node->mark = node_mark(name);
        node->group =
            (struct node_group){.class = &node->class, .count = 1, .marks = &node->mark, .mark_count = 1};
        node->lost_at = clock_now() + UNSEEN_GRACE;
        HASH_ADD_KEYPTR(hh, cluster->nodes, node->name, strlen(node->name), node);
    }
    node->users++;
    return node;
}

void node_release(struct cluster *cluster, struct node *node)
{
    if (--node->users)
        return;
    HASH_DEL(cluster->nodes, node);
    node_class_clear(&node->class);
    resources_clear(&node->group.free);
    resources_clear(&node->used);
    free(node->name);

    free(node->digest);
    free(node);
}

void node_use(struct node *node, const struct resources *requests, int sign)
{
    resources_add(&node->used, requests, sign);
    resources_add(&node->group.free, requests, -sign);
}

static void set_lost_at(struct cluster *cluster, struct node *node, int64_t moment)
{
    struct record *record, *next;

    if (moment == node->lost_at)
        return;
    node->lost_at = moment;
    if (node->users == node->objects)
        return;
    HASH_ITER(hh, cluster->records, record, next)
        for (size_t i = 0; i < record->pod_count; i++)
            if (record->pods[i]->node == node)
                record_touch(record);
}

static void read_class(struct node *node, const json_t *object, enum node_state state)
{
    struct node_class *class = &node->class;

    node_class_clear(class);
    class->name = xstrdup(node->name);
    class->state = state;
    labels_read(&class->labels, tree_get(object, "metadata.labels"));
    taints_read(&class->taints, tree_get(object, "spec.taints"));
    resources_read(&class->allocatable, tree_get(object, "status.allocatable"));
    node_class_find_model(class);
    resources_clear(&node->group.free);
    resources_add(&node->group.free, &class->allocatable, 1);
    resources_add(&node->group.free, &node->used, -1);
}

static void *on_node(void *context, void *value, json_t *object)
{
    struct cluster *cluster = context;
    struct node *node =
        value ? value : node_acquire(cluster, text_or(tree_text(object, "metadata.name"), ""));
    const json_t *condition = tree_find(tree_get(object, "status.conditions"), "type", "Ready");
    bool ready = tree_is(condition, "status", "True");
    enum node_state state = !ready                                    ? NODE_NOT_READY
                            : tree_true(object, "spec.unschedulable") ? NODE_CORDONED
                                                                      : NODE_READY;
    json_auto_t *relevant =
        json_pack("[i,O*,O*,O*]", state, tree_get(object, "metadata.labels"), tree_get(object, "spec.taints"),
                  tree_get(object, "status.allocatable"));
    autofree char *text = tree_dump(relevant);
    struct digest digest = crypto_sha256_text(text);

    /* GKE and EKS run the ExtendedResourceToleration admission plugin; a stock API server does not. */
    const char *version = text_or(tree_text(object, "status.nodeInfo.kubeletVersion"), "");
    if (!cluster->config->device_toleration && (strstr(version, "-gke.") || strstr(version, "-eks-")))
        cluster->site.tolerates_devices = true;
    node->objects += !value;
    if (value && text_equal(node->digest, digest.hex))
        return node;
    text_replace(&node->digest, digest.hex);
    node->created_at = tree_time(object, "metadata.creationTimestamp");
    read_class(node, object, state);
    int64_t since = tree_time(condition, "lastTransitionTime");
    set_lost_at(cluster, node, ready ? 0 : (since ? since : clock_now()) + cluster->config->node_lost_after);
    cluster->nodes_changed = true;
    cluster_changed(cluster, true);
    return node;
}

static void on_node_deleted(void *context, void *value, json_t *last)
{
    struct cluster *cluster = context;
    struct node *node = value;

    if (!--node->objects)
        set_lost_at(cluster, node, clock_now());
    node_release(cluster, node);
    cluster->nodes_changed = true;
    cluster_changed(cluster, true);
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp((*(struct node_group *const *)left)->class->name,
                      (*(struct node_group *const *)right)->class->name);
}

void nodes_refresh(struct cluster *cluster)
{
    struct site *site = &cluster->site;
    struct node *node, *next;

    if (!cluster->nodes_changed)
        return;
    cluster->nodes_changed = false;
    site->group_count = 0;
    HASH_ITER(hh, cluster->nodes, node, next)
        if (node->objects)
            *APPEND(site->groups, site->group_count) = &node->group;
    mem_sort(site->groups, site->group_count, sizeof *site->groups, compare_names);
    pools_refresh(cluster->pools);
}

struct node_group *nodes_find_group(const struct cluster *cluster, const char *name)
{
    struct node *node;

    HASH_FIND_STR(cluster->nodes, name, node);
    return node ? &node->group : pools_find_group(cluster->pools, name);
}

void nodes_watch(struct cluster *cluster)
{
    cluster_watch(cluster,
                  (struct watch_options){
                      .api_version = "v1", .plural = "nodes", .update = on_node, .remove = on_node_deleted});
}
