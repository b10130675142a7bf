/* The simulator plays the kubelets and the cluster autoscaler for a real control plane. It knows nothing of
 * Muster's jobs. */
#pragma once

#include "base/http/server.h"
#include "clusters/kube/watch.h"

struct simulator {
    const char *folder;
    struct kube *kube;
    int kubelet_port;
    /* The values of these watches are the objects themselves. */
    struct watch *pods, *nodes, *templates, *requests;
    /* For each pod's UID, this has when the pod was started, when its deletion was first seen, and what was
     * last sent. */
    json_t *seen;
    json_t *due; /* The keys are the UIDs of the pods to look at. */
    /* This has the nodes that are Ready, by name. It is NULL once a node has changed. */
    json_t *ready;
    struct timer *kubelet, *autoscaler;
    int under_way, skips; /* The autoscaler has so many requests under way, and so many scans to leave out. */
};

void simulator_patch_status(struct simulator *simulator, const char *api_version, const char *plural,
                            const json_t *object, json_t *status);
void simulator_on_written(void *simulator, const struct kube_reply *reply);
bool simulator_node_is_ready(const json_t *node);

void kubelet_sync(void *simulator);
void kubelet_serve_logs(struct evhttp_request *request, void *simulator);
void autoscaler_scan(void *simulator);
