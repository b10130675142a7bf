#include "operator/pools/offers.h"

#include "api/kube/names.h"
#include "operator/cache/nodes.h"

void offers_of_devices(const struct cache *cache, const json_t *counts, struct node_class *class)
{
    resources_auto by_class = {0};

    resources_read(&by_class, counts);
    TREE_EACH_FIELD(ask, cache->snapshot.device_asks) {
        int64_t count = resources_get(&by_class, tree_text(ask.value, "class"));
        const char *accelerator = tree_text(ask.value, "accelerator");

        if (!count || resources_has(&class->allocatable, ask.key))
            continue;
        resources_set(&class->allocatable, ask.key, count);
        if (accelerator && !resources_get(&class->allocatable, accelerator)) {
            resources_set(&class->allocatable, accelerator, count);
            labels_add(&class->labels, LABEL_ONLY_BY_CLAIM, accelerator);
        }
    }
}

void offers_of_autoscaler(const struct cache *cache, struct node_class *class, struct resources *free)
{
    json_auto_t *plenty = json_pack("{s:s,s:s,s:s,s:s}", "cpu", "1M", "memory", "1Pi", "ephemeral-storage",
                                    "1Pi", "pods", "1M");
    resources_auto limits = {0};

    resources_read(&limits, tree_get(cache->config->auto_provisioning, "limits"));
    ARRAY_EACH(left, limits.items, limits.count)
        for (const struct node *node = cache->nodes; node; node = node->hh.next)
            if (node->objects && node->class.state != NODE_NOT_READY)
                left->value = max64(left->value - resources_get(&node->class.allocatable, left->name), 0);
    TREE_EACH_FIELD(ask, cache->snapshot.device_asks)
        json_object_set_new(plenty, ask.key, json_string("1M"));
    resources_read(&class->allocatable, plenty);
    for (size_t i = 0; i < limits.count; i++)
        resources_set(&class->allocatable, limits.items[i].name, limits.items[i].value);
    resources_default(free, &class->allocatable);
}
