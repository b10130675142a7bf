#include "operator/pools/pools.h"

#include "api/kube/names.h"
#include "operator/cache/nodes.h"
#include "operator/pools/daemons.h"
#include "operator/pools/offers.h"
#include "operator/pools/rests.h"
#include "operator/pools/signals.h"

#include "base/telemetry/log.h"
#include "clusters/gke/gke.h"

/* A node this young that cannot take its pool's pods yet is still on its way. */
#define ARRIVAL_TIME (15 * MINUTE)
#define INVENTED_POOL "auto-provisioned"

enum { DEFAULT_MAX_PODS = 110 };

/* The nodes that one pool could add in one zone. */
struct headroom {
    struct node_class class;
    struct node_group group;
};

struct pools {
    struct cache *cache;
    struct gke *gke;
    struct watch *daemons;
    /* These are the config's pools and the cloud's, in the config's form, each with a `selector`. */
    json_t *known;
    json_t *history; /* For each pool, this has its failures, restingUntil, and what a real node has shown. */
    struct headroom **headrooms;
    size_t headroom_count;
    struct timer *rest_over;
};

static void on_change(void *context)
{
    struct pools *pools = context;

    pools->cache->nodes_changed = true;
    cache_changed(pools->cache, true);
}

struct pools *pools_create(struct cache *cache, struct error *error)
{
    const struct operator_config *config = cache->config;
    struct pools *pools = xcalloc(1, sizeof *pools);

    if (config->gke &&
        !(pools->gke = gke_start(kube_loop(cache->kube), config->gke, on_change, pools, error))) {
        free(pools);
        return NULL;
    }
    pools->cache = cache;
    pools->history = json_object();
    pools->rest_over = timer_new(kube_loop(cache->kube), on_change, pools);
    if (config->gke || config->auto_provisioning || json_array_size(config->pools)) {
        pools->daemons = daemons_watch(cache);
        pool_signals_watch(cache);
    }
    cache->nodes_changed = true;
    return pools;
}

bool pools_are_known(const struct pools *pools)
{
    return !pools->gke || gke_has_tried(pools->gke);
}

bool pools_take_requests(const struct pools *pools)
{
    TREE_EACH(pool, pools->known)
        if (tree_get(pool, "provisioningClass"))
            return true;
    return false;
}

static json_t *history_of(const struct pools *pools, const char *name)
{
    if (!json_object_get(pools->history, name))
        json_object_set_new(pools->history, name, json_object());
    return json_object_get(pools->history, name);
}

/* What the config says of a pool comes before what the cloud does. */
static json_t *merge_sources(const struct pools *pools)
{
    json_t *known =
        pools->gke && gke_pools(pools->gke) ? json_deep_copy(gke_pools(pools->gke)) : json_array();

    TREE_EACH(configured, pools->cache->config->pools) {
        json_t *pool = tree_find(known, "name", tree_text(configured, "name"));

        if (!pool && !tree_get(configured, "labels"))
            continue;
        if (!pool)
            json_array_append_new(known, pool = json_object());
        json_object_update(pool, configured);
        tree_copy(pool, "selector", configured, "labels");
        if (tree_get(configured, "maxNodes")) {
            json_object_del(pool, "zones");
            json_object_del(pool, "sharesLimit");
        }
    }
    return known;
}

static bool is_member(const json_t *pool, const struct node_class *class)
{
    TREE_EACH_FIELD(label, tree_get(pool, "selector"))
        if (!text_equal(labels_get(&class->labels, label.key), json_string_value(label.value)))
            return false;
    return true;
}

/* A pool's name is enough to price it, wherever that name comes from. */
static void set_cost(const struct pools *pools, struct node_class *class)
{
    const json_t *pool = tree_find(pools->cache->config->pools, "name", class->pool);
    int64_t thousandths = 0;

    class->priced = quantity_parse(tree_text(pool, "costPerHour"), &thousandths);
    class->cost = (double)thousandths / QUANTITY_ONE;
}

static void name_pool(const struct pools *pools, struct node_class *class)
{
    const char *const keys[] = {pools->cache->config->pool_label, "cloud.google.com/gke-nodepool",
                                "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool"};
    const char *name = NULL;

    TREE_EACH(pool, pools->known)
        if (!name && is_member(pool, class))
            name = tree_text(pool, "name");
    for (size_t i = 0; i < ARRAY_LEN(keys) && !name; i++)
        name = keys[i] ? labels_get(&class->labels, keys[i]) : NULL;
    text_replace(&class->pool, text_or(name, "default"));
    set_cost(pools, class);
}

/* Ready, past the taints of a node's first moments, and with its devices announced. */
static bool has_arrived(const struct node_class *class, const json_t *pool)
{
    for (size_t i = 0; i < class->taints.count; i++)
        if (text_equal(class->taints.items[i].key, "node.kubernetes.io/not-ready") ||
            text_equal(class->taints.items[i].key, "node.kubernetes.io/unschedulable") ||
            text_ends(class->taints.items[i].key, "/uninitialized"))
            return false;
    TREE_EACH_FIELD(amount, tree_get(pool, "allocatable"))
        if (resource_is_extended(amount.key) && !resources_get(&class->allocatable, amount.key))
            return false;
    TREE_EACH_FIELD(devices, tree_get(pool, "deviceClasses"))
        if (!resources_accelerators(&class->allocatable) &&
            !resources_get(&class->allocatable, FORMAT(RESOURCE_CLAIMED "%s", devices.key)))
            return false;
    return class->state != NODE_NOT_READY && class->state != NODE_CORDONED;
}

static void learn(json_t *history, const struct string_list *levels, const struct node_class *class)
{
    json_t *labels = labels_to_json(&class->labels);

    /* The next node will have its own. */
    TREE_EACH_FIELD(label, labels)
        if (strstr(label.key, "zone") || string_list_has(levels, label.key) ||
            text_equal(label.key, LABEL_HOSTNAME) || text_equal(json_string_value(label.value), class->name))
            json_object_del(labels, label.key);
    tree_set(history, "shown",
             json_pack("{s:o,s:o}", "allocatable", resources_to_json(&class->allocatable), "labels", labels));
}

/* Counts the pool's nodes in a zone, or in any, and learns from the newest. */
static int survey_nodes(struct pools *pools, const json_t *pool, const char *zone, int64_t now, int *arriving)
{
    const struct node *newest = NULL;
    struct node *node, *next;
    int count = 0;

    HASH_ITER(hh, pools->cache->nodes, node, next) {
        if (!node->objects || !tree_is(pool, "name", node->class.pool) ||
            (zone && !text_equal(labels_get(&node->class.labels, LABEL_ZONE), zone)))
            continue;
        bool arrived = has_arrived(&node->class, pool), young = now < node->created_at + ARRIVAL_TIME;

        count += arrived || !young;
        *arriving += !arrived && young;
        if (!arrived && young)
            timer_within(pools->rest_over, node->created_at + ARRIVAL_TIME - now);
        if (arrived && (!newest || node->created_at > newest->created_at))
            newest = node;
    }
    if (newest)
        learn(history_of(pools, tree_text(pool, "name")), &pools->cache->snapshot.topology_levels,
              &newest->class);
    return count;
}

static void add_group(struct pools *pools, struct headroom *headroom, int64_t now)
{
    struct node_class *class = &headroom->class;
    struct snapshot *snapshot = &pools->cache->snapshot;
    int64_t until = rests_until(pools->cache, pools->history, class, now);

    if (until > now) {
        class->state = NODE_RESTING;
        class->resting_until = until;
        timer_within(pools->rest_over, min64(until - now, pools->cache->config->pool_rest));
    }
    *APPEND(pools->headrooms, pools->headroom_count) = headroom;
    *APPEND(snapshot->groups, snapshot->group_count) = &headroom->group;
}

static void add_invented(struct pools *pools, int64_t now)
{
    struct headroom *headroom = xcalloc(1, sizeof *headroom);

    headroom->class = (struct node_class){.name = xstrdup(INVENTED_POOL "/"),
                                          .pool = xstrdup(INVENTED_POOL),
                                          .state = NODE_OBTAINABLE,
                                          .model = "",
                                          .invented = true};
    headroom->group = (struct node_group){.class = &headroom->class, .count = 1};
    offers_of_autoscaler(pools->cache, &headroom->class, &headroom->group.free);
    for (const struct node *node = pools->cache->nodes; node; node = node->hh.next)
        headroom->class.arriving +=
            node->objects && now < node->created_at + ARRIVAL_TIME && !has_arrived(&node->class, NULL);
    add_group(pools, headroom, now);
}

static void add_headroom(struct pools *pools, const json_t *pool, const char *zone, int64_t max_nodes,
                         int64_t now)
{
    struct headroom *headroom = xcalloc(1, sizeof *headroom);
    struct node_class *class = &headroom->class;
    const char *name = tree_text(pool, "name");
    int arriving = 0,
        nodes = survey_nodes(pools, pool, tree_true(pool, "sharesLimit") ? NULL : zone, now, &arriving);
    const json_t *history = history_of(pools, name);
    /* The autoscaler takes the same for granted of a pool with no node. */
    json_auto_t *labels = json_pack("{s:s,s:s}", "kubernetes.io/os", "linux", "kubernetes.io/arch", "amd64");

    json_object_update(labels, tree_get(history, "shown.labels"));
    json_object_update(labels, tree_get(pool, "labels"));
    tree_set_entry(labels, "", LABEL_ZONE, zone);
    tree_set_entry(labels, "", "topology.gke.io/zone", zone);
    *class = (struct node_class){.name = xasprintf("%s/%s", name, text_or(zone, "")),
                                 .pool = xstrdup(name),
                                 .state = NODE_OBTAINABLE,
                                 .shares_limit = tree_true(pool, "sharesLimit"),
                                 .alone = tree_is(pool, "provisioningClass", QUEUED_PROVISIONING),
                                 .arriving = arriving,
                                 .pool_selector = tree_get(pool, "selector"),
                                 .provisioning_class = tree_text(pool, "provisioningClass")};
    set_cost(pools, class);
    labels_read(&class->labels, labels);
    taints_read(&class->taints, tree_get(pool, "taints"));
    resources_set(&class->allocatable, "pods", DEFAULT_MAX_PODS * QUANTITY_ONE);
    resources_read(&class->allocatable, tree_get(pool, "allocatable"));
    resources_read(&class->allocatable, tree_get(history, "shown.allocatable"));
    offers_of_devices(pools->cache, tree_get(pool, "deviceClasses"), class);
    node_class_find_model(class);
    headroom->group = (struct node_group){.class = class, .count = (int)max64(max_nodes - nodes, 0)};
    resources_default(&headroom->group.free, &class->allocatable);
    daemons_subtract(pools->daemons, class, &headroom->group.free);
    add_group(pools, headroom, now);
}

void pools_refresh(struct pools *pools)
{
    struct node *node, *next;
    int64_t now = clock_now();

    for (size_t i = 0; i < pools->headroom_count; i++) {
        node_class_clear(&pools->headrooms[i]->class);
        resources_clear(&pools->headrooms[i]->group.free);
        free(pools->headrooms[i]);
    }
    pools->headroom_count = 0;
    json_decref(pools->known);
    pools->known = merge_sources(pools);
    HASH_ITER(hh, pools->cache->nodes, node, next)
        name_pool(pools, &node->class);
    TREE_EACH(pool, pools->known) {
        TREE_EACH_FIELD(zone, tree_get(pool, "zones"))
            add_headroom(pools, pool, zone.key, json_integer_value(zone.value), now);
        if (!tree_get(pool, "zones") && tree_get(pool, "maxNodes"))
            add_headroom(pools, pool, NULL, tree_int(pool, "maxNodes", 0), now);
    }
    if (pools->cache->config->auto_provisioning)
        add_invented(pools, now);
}

struct node_group *pools_find_group(const struct pools *pools, const char *name)
{
    struct node *node;

    HASH_FIND_STR(pools->cache->nodes, name, node);
    if (node)
        return &node->group;
    for (size_t i = 0; i < pools->headroom_count; i++)
        if (text_equal(pools->headrooms[i]->class.name, name))
            return &pools->headrooms[i]->group;
    return NULL;
}

void pools_record_outcome(struct pools *pools, const json_t *failed, const json_t *grown, int64_t asked_at,
                          int64_t now)
{
    TREE_EACH(name, (json_t *)grown)
        rests_forgive(history_of(pools, json_string_value(name)));
    TREE_EACH(name, (json_t *)failed) {
        const char *whole = json_string_value(name), *slash = strrchr(whole, '/');
        bool zonal = slash && !tree_find(pools->known, "name", whole);
        json_t *history = history_of(pools, zonal ? FORMAT("%.*s", (int)(slash - whole), whole) : whole);
        int64_t rest = rests_begin(pools->cache, history, zonal ? slash + 1 : NULL, asked_at, now);

        if (rest)
            log_warn("pool %s failed to grow, and rests for %s", whole, clock_format_age(rest).text);
        on_change(pools);
    }
}

void pools_write(const struct pools *pools, json_t *report)
{
    TREE_EACH(pool, pools->known) {
        json_t *entry = json_deep_copy(history_of(pools, tree_text(pool, "name")));

        tree_copy(entry, "maxNodes", pool, "maxNodes");
        json_object_set_new(tree_object(report, "pools"), tree_text(pool, "name"), entry);
    }
    if (pools->cache->config->auto_provisioning)
        json_object_set_new(tree_object(report, "pools"), INVENTED_POOL,
                            json_deep_copy(history_of(pools, INVENTED_POOL)));
    if (pools->gke)
        tree_set(report, "gke", gke_describe(pools->gke));
}

void pools_restore(struct pools *pools, const json_t *report)
{
    TREE_EACH_FIELD(pool, tree_get(report, "pools")) {
        json_object_update(history_of(pools, pool.key), pool.value);
        json_object_del(history_of(pools, pool.key), "maxNodes");
    }
    if (pools->gke)
        gke_restore(pools->gke, tree_get(report, "gke"));
    on_change(pools);
}
