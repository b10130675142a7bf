/* The simulated kubelet of every node that is Ready starts bound pods and finishes deletions. A test ends
 * a pod by writing its status, or beforehand with these annotations:
 *
 *   lab/run-for    a duration, after which the pod succeeds
 *   lab/stop-for   how long the pod takes to stop once it is deleted
 *   lab/hold       it never starts
 *   lab/hold-on    it never starts on the node of this name
 *   lab/helpers    only its first container ends after lab/run-for
 *   lab/log-lines  pads its log with that many lines: see logs.c
 *
 * It stops a pod at its fence, as the probe of api/render/fence.h would, with no need of the API server. */
#include "api/render/fence.h"
#include "tests/lab/simulator.h"

#include <event2/buffer.h>

static const char *annotation(const json_t *pod, const char *key)
{
    return tree_entry(pod, "metadata.annotations", key);
}

static json_t *pod_status(const json_t *pod, bool running)
{
    json_auto_t *now = tree_moment(clock_now());
    json_t *status = json_pack("{s:s,s:[{s:s,s:s},{s:s,s:s}]}", "phase", running ? "Running" : "Succeeded",
                               "conditions", "type", "PodScheduled", "status", "True", "type", "Ready",
                               "status", running ? "True" : "False");

    TREE_EACH(container, tree_get(pod, "spec.containers")) {
        json_t *state = running ? json_pack("{s:{s:O}}", "running", "startedAt", now)
                                : json_pack("{s:{s:i,s:s,s:O}}", "terminated", "exitCode", 0, "reason",
                                            "Completed", "finishedAt", now);

        json_array_append_new(tree_array(status, "containerStatuses"),
                              json_pack("{s:O,s:O,s:s,s:b,s:i,s:o}", "name", tree_get(container, "name"),
                                        "image", tree_get(container, "image"), "imageID", "", "ready",
                                        running, "restartCount", 0, "state", state));
    }
    return status;
}

static json_t *ended_status(const json_t *pod)
{
    json_auto_t *ended = pod_status(pod, false);

    if (!annotation(pod, "lab/helpers"))
        return json_incref(ended);
    json_t *status = pod_status(pod, true);
    json_array_set(tree_get(status, "containerStatuses"), 0,
                   json_array_get(tree_get(ended, "containerStatuses"), 0));
    return status;
}

static json_t *fenced_status(const json_t *pod)
{
    json_t *status = pod_status(pod, false);

    tree_set(status, "phase", json_string("Failed"));
    TREE_EACH(container, tree_get(status, "containerStatuses"))
        json_object_update_new(
            tree_get(container, "state.terminated"),
            json_pack("{s:i,s:s,s:s}", "exitCode", 137, "reason", "Error", "message", FENCE_MESSAGE));
    return status;
}

/* A container that has been stopped stays so, whatever renewal comes later. */
static bool is_fenced(struct simulator *simulator, const json_t *pod, json_t *seen)
{
    int64_t left = fence_of(pod) - clock_now();

    if (fence_of(pod) && left > 0)
        timer_within(simulator->kubelet, left);
    else if (fence_of(pod))
        tree_set(seen, "fenced", json_true());
    return tree_true(seen, "fenced");
}

/* Returns whether the annotation's duration has passed since this was first asked. */
static bool has_passed(struct simulator *simulator, const json_t *pod, json_t *seen, const char *key)
{
    int64_t duration = 0;

    clock_parse_duration(annotation(pod, key), &duration);
    if (!json_object_get(seen, key))
        json_object_set_new(seen, key, json_integer(clock_steady() + duration));
    int64_t left = json_integer_value(json_object_get(seen, key)) - clock_steady();
    if (left > 0)
        timer_within(simulator->kubelet, left);
    return left <= 0;
}

/* Returns false if the pod waits for time to pass. */
static bool sync_pod(struct simulator *simulator, const json_t *pod)
{
    json_t *seen = tree_object(simulator->seen, tree_text(pod, "metadata.uid"));

    bool runs = tree_is(pod, "status.phase", "Running") && !tree_get(pod, "metadata.deletionTimestamp");

    if (!tree_get(seen, "since"))
        tree_set(seen, "since", json_integer(clock_now()));
    if (runs && is_fenced(simulator, pod, seen)) {
        simulator_patch_status(simulator, "v1", "pods", pod, fenced_status(pod));
        timer_within(simulator->kubelet, SECOND);
        return false;
    }
    if (tree_int(seen, "answered", 0) == kube_version(pod))
        return !(runs && fence_of(pod));
    if (tree_get(pod, "metadata.deletionTimestamp")) {
        if (!has_passed(simulator, pod, seen, "lab/stop-for"))
            return false;
        autofree char *path =
            kube_path("v1", "pods", tree_text(pod, "metadata.namespace"), tree_text(pod, "metadata.name"));
        kube_delete(simulator->kube, path,
                    (struct kube_deletion){.uid = tree_text(pod, "metadata.uid"), .at_once = true},
                    simulator_on_written, simulator);
    } else if (tree_is(pod, "status.phase", "Pending") && !annotation(pod, "lab/hold") &&
               !text_equal(annotation(pod, "lab/hold-on"), tree_text(pod, "spec.nodeName"))) {
        simulator_patch_status(simulator, "v1", "pods", pod, pod_status(pod, true));
    } else if (tree_is(pod, "status.phase", "Running") && annotation(pod, "lab/run-for") &&
               !tree_get(json_array_get(tree_get(pod, "status.containerStatuses"), 0), "state.terminated")) {
        if (!has_passed(simulator, pod, seen, "lab/run-for"))
            return false;
        simulator_patch_status(simulator, "v1", "pods", pod, ended_status(pod));
    }
    tree_set(seen, "answered", json_integer(kube_version(pod)));
    return !(runs && fence_of(pod));
}

static void sync_nodes(struct simulator *simulator)
{
    simulator->ready = json_object();

    WATCH_EACH(json_t, node, simulator->nodes) {
        json_t *seen = tree_object(simulator->seen, tree_text(node, "metadata.uid"));

        if (simulator_node_is_ready(node))
            json_object_set_new(simulator->ready, tree_text(node, "metadata.name"), json_true());
        /* The API server needs a node's address to ask for logs. */
        if (!tree_get(node, "status.addresses") && tree_int(seen, "answered", 0) != kube_version(node))
            simulator_patch_status(simulator, "v1", "nodes", node,
                                   json_pack("{s:[{s:s,s:s}],s:{s:{s:i}}}", "addresses", "type", "InternalIP",
                                             "address", "127.0.0.1", "daemonEndpoints", "kubeletEndpoint",
                                             "Port", simulator->kubelet_port));
        tree_set(seen, "answered", json_integer(kube_version(node)));
    }
    WATCH_EACH(json_t, pod, simulator->pods)
        json_object_set_new(simulator->due, tree_text(pod, "metadata.uid"), json_true());
}

void kubelet_sync(void *context)
{
    struct simulator *simulator = context;

    if (!simulator->ready)
        sync_nodes(simulator);
    TREE_EACH_FIELD(due, simulator->due) {
        const json_t *pod = watch_find(simulator->pods, due.key);

        if (!json_object_get(simulator->ready, text_or(tree_text(pod, "spec.nodeName"), "")) ||
            sync_pod(simulator, pod))
            json_object_del(simulator->due, due.key);
    }
}
