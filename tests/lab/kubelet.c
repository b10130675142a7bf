/* The simulated kubelet of every node that is Ready. It starts bound pods and finishes deletions. A test ends
 * a pod by writing its status, or beforehand with these annotations:
 *
 *   lab/run-for    a duration, after which the pod succeeds
 *   lab/stop-for   how long the pod takes to stop once it is deleted
 *   lab/hold       it never starts
 *   lab/log-lines  pads its log with that many lines */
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

/* Whether the annotation's duration has passed since this was first asked. */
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

/* Returns false if it waits for time to pass. */
static bool sync_pod(struct simulator *simulator, const json_t *pod)
{
    json_t *seen = tree_object(simulator->seen, tree_text(pod, "metadata.uid"));

    if (tree_int(seen, "answered", 0) == kube_version(pod))
        return true;
    if (tree_get(pod, "metadata.deletionTimestamp")) {
        if (!has_passed(simulator, pod, seen, "lab/stop-for"))
            return false;
        autofree char *path =
            kube_path("v1", "pods", tree_text(pod, "metadata.namespace"), tree_text(pod, "metadata.name"));
        kube_delete(simulator->kube, path,
                    (struct kube_deletion){.uid = tree_text(pod, "metadata.uid"), .at_once = true}, NULL,
                    NULL);
    } else if (tree_is(pod, "status.phase", "Pending") && !annotation(pod, "lab/hold")) {
        simulator_patch_status(simulator, "v1", "pods", pod, pod_status(pod, true));
    } else if (tree_is(pod, "status.phase", "Running") && annotation(pod, "lab/run-for")) {
        if (!has_passed(simulator, pod, seen, "lab/run-for"))
            return false;
        simulator_patch_status(simulator, "v1", "pods", pod, pod_status(pod, false));
    }
    tree_set(seen, "answered", json_integer(kube_version(pod)));
    return true;
}

static void sync_nodes(struct simulator *simulator)
{
    simulator->ready = json_object();

    WATCH_EACH(json_t, node, simulator->nodes) {
        json_t *seen = tree_object(simulator->seen, tree_text(node, "metadata.uid"));

        if (simulator_node_is_ready(node))
            json_object_set_new(simulator->ready, tree_text(node, "metadata.name"), json_true());
        /* So that the API server knows where to ask for logs. */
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

struct follower {
    struct simulator *simulator;
    struct evhttp_request *request;
    char *uid;
    struct timer *timer;
};

static void send_and_free(struct evhttp_request *request, struct evbuffer *lines)
{
    evhttp_send_reply_chunk(request, lines);
    evbuffer_free(lines);
}

static void follow_log(void *context)
{
    struct follower *follower = context;
    const json_t *pod = follower->uid ? watch_find(follower->simulator->pods, follower->uid) : NULL;
    struct evbuffer *lines;

    if (tree_is(pod, "status.phase", "Running") && evhttp_request_get_connection(follower->request)) {
        timer_set(follower->timer, SECOND / 10);
        return;
    }
    lines = evbuffer_new();
    if (pod)
        evbuffer_add_printf(lines, "(simulated) ended as %s\n", tree_text(pod, "status.phase"));
    send_and_free(follower->request, lines);
    evhttp_send_reply_end(follower->request);
    timer_free(follower->timer);
    free(follower->uid);
    free(follower);
}

void kubelet_serve_logs(struct evhttp_request *request, void *context)
{
    struct simulator *simulator = context;
    const char *uri = evhttp_request_get_uri(request);
    const json_t *found = NULL;
    int64_t padding = 0;

    WATCH_EACH(json_t, pod, simulator->pods)
        if (text_starts(uri, FORMAT("/containerLogs/%s/%s/", tree_text(pod, "metadata.namespace"),
                                    tree_text(pod, "metadata.name"))))
            found = pod;
    if (!found || tree_is(found, "status.phase", "Pending")) {
        evhttp_send_error(request, 400, NULL);
        return;
    }

    struct evbuffer *lines = evbuffer_new();
    evbuffer_add_printf(lines, "(simulated) no container ran; pod %s would have been given:\n",
                        tree_text(found, "metadata.name"));
    TREE_EACH(variable, tree_get(json_array_get(tree_get(found, "spec.containers"), 0), "env"))
        evbuffer_add_printf(lines, "(simulated)   %s=%s\n", tree_text(variable, "name"),
                            text_or(tree_text(variable, "value"), ""));
    for (text_to_int(annotation(found, "lab/log-lines"), &padding); padding > 0; padding--)
        evbuffer_add_printf(lines, "%099lld\n", (long long)padding);
    evhttp_send_reply_start(request, 200, NULL);
    send_and_free(request, lines);

    struct follower *follower = xcalloc(1, sizeof *follower);
    bool stays = strstr(uri, "follow=true") || !tree_is(found, "status.phase", "Running");
    *follower =
        (struct follower){simulator, request, stays ? xstrdup(tree_text(found, "metadata.uid")) : NULL,
                          timer_new(kube_loop(simulator->kube), follow_log, follower)};
    follow_log(follower);
}
