#include "operator/pools/daemons.h"

struct daemon {
    int64_t generation;
    struct node_rules rules;
    struct resources requests;
};

static void changed(struct cache *cache)
{
    cache->nodes_changed = true;
    cache_changed(cache, true);
}

static void on_daemon_deleted(void *context, void *value, json_t *last)
{
    struct daemon *daemon = value;

    node_rules_clear(&daemon->rules);
    resources_clear(&daemon->requests);
    free(daemon);
    changed(context);
}

static void *on_daemon(void *context, void *value, json_t *object)
{
    struct daemon *daemon = value;
    const json_t *spec = tree_get(object, "spec.template.spec");
    demand_auto demand = {0};

    if (daemon && daemon->generation == tree_int(object, "metadata.generation", 0))
        return daemon;
    if (daemon)
        on_daemon_deleted(context, daemon, NULL);
    daemon = xcalloc(1, sizeof *daemon);
    daemon->generation = tree_int(object, "metadata.generation", 0);
    node_rules_read(&daemon->rules, spec);
    demand_read(&demand, spec);
    demand_total(&demand, (struct demand_defaults){0}, &daemon->requests, NULL);
    changed(context);
    return daemon;
}

struct watch *daemons_watch(struct cache *cache)
{
    return cache_watch(cache, (struct watch_options){.api_version = "apps/v1",
                                                     .plural = "daemonsets",
                                                     .update = on_daemon,
                                                     .remove = on_daemon_deleted});
}

void daemons_subtract(const struct watch *daemons, const struct node_class *class, struct resources *free)
{
    struct node_view node = {"", &class->labels, NULL, &class->taints};

    WATCH_EACH(struct daemon, daemon, daemons)
        if (node_rules_select(&daemon->rules, &node, NULL) &&
            !taints_untolerated(&class->taints, &daemon->rules.tolerations, NULL))
            resources_add(free, &daemon->requests, -1);
}
