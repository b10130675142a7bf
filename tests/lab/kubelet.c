/* The simulated kubelet of every node that is Ready starts bound pods and finishes deletions. A test ends
 * a pod by writing its status, or beforehand with these annotations. One on a node holds for all its pods.
 *
 *   lab/run-for         a duration, after which the pod succeeds
 *   lab/stop-for        how long the pod takes to stop once it is deleted
 *   lab/hold            it never starts
 *   lab/hold-on         it never starts on the node of this name
 *   lab/helpers         only its first container ends after lab/run-for
 *   lab/log-lines       pads its log with that many lines: see logs.c
 *   lab/reject          the reason for which the kubelet turns it away, if it has not started
 *   lab/pull-for        how long its first container's image takes to reach the node, the first time
 *   lab/resolves-after  how long it runs before its name resolves
 *   lab/looks-up        another pod's name; its first container fails at each start until that resolves
 *   lab/sidecars-last   how long its native sidecars run before each restart
 *
 * It stops a pod at its fence, as the probe of api/render/fence.h would, with no need of the API server. */
#include "api/render/fence.h"
#include "tests/lab/simulator.h"

#include <event2/buffer.h>

/* A real kubelet waits 10 s and more before it restarts a container. */
#define RESTART_DELAY "500ms"

static const json_t *node_of(const struct simulator *simulator, const json_t *pod)
{
    return json_object_get(simulator->ready, text_or(tree_text(pod, "spec.nodeName"), ""));
}

static const char *annotation(const struct simulator *simulator, const json_t *pod, const char *key)
{
    return text_or(tree_entry(pod, "metadata.annotations", key),
                   tree_entry(node_of(simulator, pod), "metadata.annotations", key));
}

static json_t *seen_of(struct simulator *simulator, const json_t *object)
{
    return tree_object(simulator->seen, tree_text(object, "metadata.uid"));
}

static json_t *first_of(const json_t *tree, const char *path)
{
    return json_array_get(tree_get(tree, path), 0);
}

static json_t *running_state(void)
{
    return json_pack("{s:{s:o}}", "running", "startedAt", tree_moment(clock_now()));
}

static json_t *waiting_state(const char *reason)
{
    return json_pack("{s:{s:s}}", "waiting", "reason", reason);
}

static json_t *ended_state(int code)
{
    return json_pack("{s:{s:i,s:s,s:o}}", "terminated", "exitCode", code, "reason",
                     code ? "Error" : "Completed", "finishedAt", tree_moment(clock_now()));
}

/* The container keeps the count of its restarts, and how its last run ended, from the statuses `before`. */
static json_t *container_status(const json_t *container, const json_t *before, const json_t *state)
{
    const json_t *last = tree_find(before, "name", tree_text(container, "name"));
    bool runs = tree_get(state, "running");

    return json_pack("{s:O,s:O,s:s,s:b,s:b,s:I,s:o,s:o*}", "name", tree_get(container, "name"), "image",
                     tree_get(container, "image"), "imageID", "", "ready", runs, "started", runs,
                     "restartCount", (json_int_t)tree_int(last, "restartCount", 0), "state",
                     json_deep_copy(state), "lastState", json_deep_copy(tree_get(last, "lastState")));
}

/* This takes `state`, and gives it to every container and native sidecar. */
static json_t *pod_status(const json_t *pod, const char *phase, json_t *state)
{
    json_t *status =
        json_pack("{s:s,s:[{s:s,s:s},{s:s,s:s}]}", "phase", phase, "conditions", "type", "PodScheduled",
                  "status", "True", "type", "Ready", "status", tree_get(state, "running") ? "True" : "False");

    TREE_EACH(container, tree_get(pod, "spec.containers"))
        json_array_append_new(tree_array(status, "containerStatuses"),
                              container_status(container, tree_get(pod, "status.containerStatuses"), state));
    TREE_EACH(container, tree_get(pod, "spec.initContainers"))
        if (tree_is(container, "restartPolicy", "Always"))
            json_array_append_new(
                tree_array(status, "initContainerStatuses"),
                container_status(container, tree_get(pod, "status.initContainerStatuses"), state));
    json_decref(state);
    return status;
}

/* The first container exits with this code. */
static json_t *ended_status(const struct simulator *simulator, const json_t *pod, int code)
{
    json_t *status = annotation(simulator, pod, "lab/helpers")
                         ? pod_status(pod, "Running", running_state())
                         : pod_status(pod, code ? "Failed" : "Succeeded", ended_state(0));

    json_object_update_new(
        first_of(status, "containerStatuses"),
        json_pack("{s:b,s:b,s:o}", "ready", false, "started", false, "state", ended_state(code)));
    return status;
}

static void count_restart(json_t *status, int code)
{
    tree_set(status, "restartCount", json_integer(tree_int(status, "restartCount", 0) + 1));
    tree_set(status, "lastState", ended_state(code));
}

static json_t *fenced_status(const json_t *pod)
{
    json_t *status = pod_status(pod, "Failed", ended_state(0));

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

/* Returns whether the duration has passed since this was first asked of that key in `seen`. */
static bool has_passed(struct simulator *simulator, json_t *seen, const char *key, const char *text)
{
    int64_t duration = 0;

    clock_parse_duration(text, &duration);
    if (!json_object_get(seen, key))
        json_object_set_new(seen, key, json_integer(clock_steady()));
    int64_t left = json_integer_value(json_object_get(seen, key)) + duration - clock_steady();
    if (left > 0)
        timer_within(simulator->kubelet, left);
    return left <= 0;
}

static bool has_waited(struct simulator *simulator, const json_t *pod, const char *key)
{
    return has_passed(simulator, seen_of(simulator, pod), key, annotation(simulator, pod, key));
}

static bool resolves(struct simulator *simulator, const char *namespace, const char *name)
{
    WATCH_EACH(json_t, pod, simulator->pods)
        if (tree_is(pod, "metadata.name", name) && tree_is(pod, "metadata.namespace", namespace))
            return tree_is(pod, "status.phase", "Running") &&
                   has_waited(simulator, pod, "lab/resolves-after");
    return false;
}

/* Returns the status that a pod has once its first container has been started. */
static json_t *started_status(struct simulator *simulator, const json_t *pod)
{
    enum { UNKNOWN_HOST = 255 };
    const char *peer = annotation(simulator, pod, "lab/looks-up");
    bool fails = peer && !resolves(simulator, tree_text(pod, "metadata.namespace"), peer);

    has_waited(simulator, pod, "lab/resolves-after");
    if (fails && tree_is(pod, "spec.restartPolicy", "Never"))
        return ended_status(simulator, pod, UNKNOWN_HOST);
    json_t *status = pod_status(pod, "Running", running_state()),
           *first = first_of(status, "containerStatuses");
    if (tree_is(pod, "status.phase", "Running"))
        count_restart(first, UNKNOWN_HOST);
    if (fails) {
        json_object_update_new(first, json_pack("{s:b,s:b,s:o,s:o}", "ready", false, "started", false,
                                                "state", waiting_state("CrashLoopBackOff"), "lastState",
                                                ended_state(UNKNOWN_HOST)));
        tree_set(tree_find(tree_get(status, "conditions"), "type", "Ready"), "status", json_string("False"));
    }
    return status;
}

/* These two return the pod's next status, or NULL. They set `waits` if time alone will change the answer. */
static json_t *after_pending(struct simulator *simulator, const json_t *pod, bool *waits)
{
    const char *rejection = annotation(simulator, pod, "lab/reject"),
               *pull = annotation(simulator, pod, "lab/pull-for");

    if (rejection)
        return json_pack("{s:s,s:s,s:s}", "phase", "Failed", "reason", rejection, "message",
                         "Pod was rejected: the simulated node takes none");
    if (annotation(simulator, pod, "lab/hold") ||
        text_equal(annotation(simulator, pod, "lab/hold-on"), tree_text(pod, "spec.nodeName")))
        return NULL;
    *waits =
        pull && !has_passed(simulator, tree_object(seen_of(simulator, node_of(simulator, pod)), "images"),
                            tree_text(first_of(pod, "spec.containers"), "image"), pull);
    if (!*waits)
        return started_status(simulator, pod);
    return tree_get(pod, "status.containerStatuses")
               ? NULL
               : pod_status(pod, "Pending", waiting_state("ContainerCreating"));
}

static json_t *after_running(struct simulator *simulator, const json_t *pod, bool *waits)
{
    const json_t *state = tree_get(first_of(pod, "status.containerStatuses"), "state");
    json_t *seen = seen_of(simulator, pod);

    if (annotation(simulator, pod, "lab/looks-up") && tree_get(state, "waiting")) {
        *waits = !has_passed(simulator, seen, "crashed", RESTART_DELAY);
        if (*waits)
            return NULL;
        json_object_del(seen, "crashed");
        return started_status(simulator, pod);
    }
    if (annotation(simulator, pod, "lab/run-for") && !tree_get(state, "terminated")) {
        *waits = !has_waited(simulator, pod, "lab/run-for");
        if (!*waits)
            return ended_status(simulator, pod, 0);
    }
    if (!annotation(simulator, pod, "lab/sidecars-last") || !tree_get(pod, "status.initContainerStatuses"))
        return NULL;
    *waits = true;
    if (!has_waited(simulator, pod, "lab/sidecars-last"))
        return NULL;
    json_t *sidecars = json_deep_copy(tree_get(pod, "status.initContainerStatuses"));
    json_object_del(seen, "lab/sidecars-last");
    TREE_EACH(sidecar, sidecars)
        if (tree_get(sidecar, "state.running"))
            count_restart(sidecar, 1);
    return json_pack("{s:o}", "initContainerStatuses", sidecars);
}

/* Returns false if the pod waits for time to pass. */
static bool sync_pod(struct simulator *simulator, const json_t *pod)
{
    json_t *seen = seen_of(simulator, pod), *status = NULL;
    bool runs = tree_is(pod, "status.phase", "Running") && !tree_get(pod, "metadata.deletionTimestamp"),
         waits = false;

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
        if (!has_waited(simulator, pod, "lab/stop-for"))
            return false;
        autofree char *path =
            kube_path("v1", "pods", tree_text(pod, "metadata.namespace"), tree_text(pod, "metadata.name"));
        kube_delete(simulator->kube, path,
                    (struct kube_deletion){.uid = tree_text(pod, "metadata.uid"), .at_once = true},
                    simulator_on_written, simulator);
    } else if (tree_is(pod, "status.phase", "Pending")) {
        status = after_pending(simulator, pod, &waits);
    } else if (runs) {
        status = after_running(simulator, pod, &waits);
    }
    if (status)
        simulator_patch_status(simulator, "v1", "pods", pod, status);
    else if (waits)
        return false;
    tree_set(seen, "answered", json_integer(kube_version(pod)));
    return !(runs && fence_of(pod));
}

static void sync_nodes(struct simulator *simulator)
{
    simulator->ready = json_object();

    WATCH_EACH(json_t, node, simulator->nodes) {
        json_t *seen = seen_of(simulator, node);

        if (simulator_node_is_ready(node))
            json_object_set(simulator->ready, tree_text(node, "metadata.name"), node);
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

        if (!node_of(simulator, pod) || sync_pod(simulator, pod))
            json_object_del(simulator->due, due.key);
    }
}
