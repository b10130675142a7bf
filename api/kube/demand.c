#include "api/kube/demand.h"

static void read_containers(struct demand *demand, json_t *containers, bool init)
{
    TREE_EACH(item, containers) {
        struct container_demand *container = APPEND(demand->containers, demand->count);

        container->type = !init                                      ? CONTAINER_MAIN
                          : tree_is(item, "restartPolicy", "Always") ? CONTAINER_SIDECAR
                                                                     : CONTAINER_INIT;
        container->has_claims = json_array_size(tree_get(item, "resources.claims")) > 0;
        resources_read(&container->requests, tree_get(item, "resources.requests"));
        resources_read(&container->limits, tree_get(item, "resources.limits"));
        /* This happens before a LimitRange has its say. */
        resources_default(&container->requests, &container->limits);
    }
}

void demand_read(struct demand *demand, const json_t *pod_spec)
{
    read_containers(demand, tree_get(pod_spec, "initContainers"), true);
    read_containers(demand, tree_get(pod_spec, "containers"), false);
    resources_read(&demand->pod_requests, tree_get(pod_spec, "resources.requests"));
    resources_read(&demand->pod_limits, tree_get(pod_spec, "resources.limits"));
    resources_read(&demand->overhead, tree_get(pod_spec, "overhead"));
}

void demand_clear(struct demand *demand)
{
    for (size_t i = 0; i < demand->count; i++) {
        resources_clear(&demand->containers[i].requests);
        resources_clear(&demand->containers[i].limits);
    }
    free(demand->containers);
    resources_clear(&demand->pod_requests);
    resources_clear(&demand->pod_limits);
    resources_clear(&demand->overhead);
    *demand = (struct demand){0};
}

/* The most that runs at once: each init container beside the sidecars before it, then all the rest. */
static void peak(const struct demand *demand, bool of_limits, const struct resources *defaults,
                 struct resources *total)
{
    resources_auto lasting = {0};

    for (size_t i = 0; i < demand->count; i++) {
        const struct container_demand *container = &demand->containers[i];
        resources_auto own = {0};

        resources_default(&own, of_limits ? &container->limits : &container->requests);
        if (defaults)
            resources_default(&own, defaults);
        if (container->type == CONTAINER_INIT) {
            resources_add(&own, &lasting, 1);
            resources_raise_to(total, &own);
        } else
            resources_add(&lasting, &own, 1);
    }
    resources_raise_to(total, &lasting);
}

static void overwrite(struct resources *total, const struct resources *with)
{
    for (size_t i = 0; i < with->count; i++)
        resources_set(total, with->items[i].name, with->items[i].value);
}

void demand_of_containers(const struct demand *demand, struct resources *requests)
{
    peak(demand, false, NULL, requests);
}

/* Up to Kubernetes 1.33 the API server drops pod-level resources by default, so they never lower the demand.
 * A pod-level limit stands in for a request that neither the pod nor any container has. */
static void apply_pod_level(const struct demand *demand, struct resources *requests)
{
    resources_auto stated = {0};

    if (demand->pod_limits.count)
        demand_of_containers(demand, &stated);
    overwrite(&stated, &demand->pod_requests);
    resources_default(&stated, &demand->pod_limits);
    resources_raise_to(requests, &stated);
}

void demand_total(const struct demand *demand, struct demand_defaults defaults, struct resources *requests,
                  struct resources *limits)
{
    const struct resources *overhead = defaults.overhead ? defaults.overhead : &demand->overhead;

    peak(demand, false, defaults.requests, requests);
    apply_pod_level(demand, requests);
    resources_add(requests, overhead, 1);
    /* The scheduler counts only CPU in fractions. */
    for (size_t i = 0; i < requests->count; i++) {
        struct amount *amount = &requests->items[i];
        if (!text_equal(amount->name, "cpu"))
            amount->value = quantity_ceiling(amount->value) * QUANTITY_ONE;
    }
    resources_set(requests, "pods", QUANTITY_ONE);
    if (!limits)
        return;
    peak(demand, true, defaults.limits, limits);
    overwrite(limits, &demand->pod_limits);
    for (size_t i = 0; i < limits->count; i++)
        if (limits->items[i].value)
            limits->items[i].value =
                quantity_add(limits->items[i].value, resources_get(overhead, limits->items[i].name));
}
