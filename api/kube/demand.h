/* How much a pod asks of a node, as kube-scheduler will compute it once the API server has admitted the pod.
 */
#pragma once

#include "api/kube/resources.h"

struct container_demand {
    enum { CONTAINER_MAIN, CONTAINER_INIT, CONTAINER_SIDECAR } type;
    bool has_claims; /* The container uses devices that its pod claims. */
    struct resources requests, limits;
};

struct demand {
    struct container_demand *containers; /* These are in order, with init containers first. */
    size_t count;
    struct resources pod_requests, pod_limits, overhead;
};
#define demand_auto CLEANUP(demand_clear) struct demand

/* A cluster adds these defaults at admission. Each may be NULL. */
struct demand_defaults {
    const struct resources *requests, *limits; /* These come from the namespace's LimitRanges. */
    const struct resources *overhead;          /* This comes from the pod's RuntimeClass. */
};

void demand_read(struct demand *demand, const json_t *pod_spec);
void demand_clear(struct demand *demand);
/* Works out what the containers alone ask for. */
void demand_of_containers(const struct demand *demand, struct resources *requests);
/* Fills `requests`, which includes one of "pods", and `limits` unless that is NULL. */
void demand_total(const struct demand *demand, struct demand_defaults defaults, struct resources *requests,
                  struct resources *limits);
