/* Reads what a pod's status says of its fate, and whose fault that is. */
#include "operator/cluster.h"

static const char *const phases[] = {"Pending", "Running", "Succeeded", "Failed"};

static void set_trouble(struct observed_pod *pod, const char *reason, char *message)
{
    text_replace(&pod->reason, reason);
    free(pod->message);
    pod->message = message;
}

/* A kubelet fails a pod itself when it shuts down, runs short or will not take it; and also when the pod
 * passes its own deadline or storage limit, which is the user's doing. */
static bool kubelet_stopped_it(const json_t *object)
{
    const char *reason = tree_text(object, "status.reason");

    return reason && *reason && !text_equal(reason, "DeadlineExceeded") &&
           !strstr(text_or(tree_text(object, "status.message"), ""), " exceed");
}

static void read_container(struct observed_pod *pod, const json_t *container, bool speaks)
{
    static const char *const routine[] = {"ContainerCreating", "PodInitializing"};
    const json_t *ended = tree_get(container, "state.terminated");
    const char *waiting = tree_text(container, "state.waiting.reason"), *name = tree_text(container, "name");

    pod->restarts += (int)tree_int(container, "restartCount", 0);
    pod->ended_at = max64(pod->ended_at, tree_time(ended, "finishedAt"));
    if (!ended && (waiting || tree_is(container, "lastState.terminated.reason", "OOMKilled")))
        ended = tree_get(container, "lastState.terminated");
    int code = (int)tree_int(ended, "exitCode", 0);
    if (pod->reason && !speaks)
        return;
    if (tree_is(ended, "reason", "OOMKilled"))
        set_trouble(pod, "OOMKilled",
                    xasprintf("was OOMKilled: container %s ran out of memory; raise its memory limit", name));
    else if (code)
        set_trouble(pod, text_or(waiting, "PodFailed"),
                    xasprintf("failed: container %s exited with code %d", name, code));
    else if (waiting && text_index(waiting, routine, ARRAY_LEN(routine)) < 0)
        set_trouble(pod, waiting,
                    xasprintf("cannot start container %s: %.400s", name,
                              text_or(tree_text(container, "state.waiting.message"), waiting)));
    if (code)
        pod->exit_code = code;
}

static void read_containers(struct observed_pod *pod, const json_t *object)
{
    const char *main_name =
        tree_entry(object, "metadata.annotations", "kubectl.kubernetes.io/default-container");

    TREE_EACH(container, tree_get(object, "status.containerStatuses"))
        read_container(pod, container, tree_is(container, "name", main_name));
    TREE_EACH(container, tree_get(object, "status.initContainerStatuses"))
        read_container(pod, container, false);
}

void pod_status_read(struct observed_pod *pod, const json_t *object)
{
    const json_t *conditions = tree_get(object, "status.conditions");
    const json_t *disruption = tree_find(conditions, "type", "DisruptionTarget"),
                 *scheduled = tree_find(conditions, "type", "PodScheduled"),
                 *ready = tree_find(conditions, "type", "Ready");

    pod->deleted_by = tree_time(object, "metadata.deletionTimestamp");
    /* What happens to a pod after its end changes nothing about that end. */
    if (pod->phase >= POD_SUCCEEDED)
        return;
    pod->phase = max_int(text_index(tree_text(object, "status.phase"), phases, ARRAY_LEN(phases)), 0);
    pod->bound = tree_get(object, "spec.nodeName") != NULL;
    pod->ready = pod->phase == POD_RUNNING && (!ready || tree_is(ready, "status", "True"));
    pod->restarts = pod->exit_code = 0;
    if (pod->cannot_grow && !pod->bound && !pod->deleted_by)
        return;
    set_trouble(pod, NULL, NULL);
    read_containers(pod, object);
    if (pod->phase >= POD_SUCCEEDED && !pod->ended_at)
        pod->ended_at = clock_now();

    bool targeted = tree_is(disruption, "status", "True"),
         stopped = pod->phase == POD_FAILED && kubelet_stopped_it(object);
    pod->disrupted = pod->deleted_by || stopped || (targeted && pod->phase >= POD_SUCCEEDED);
    const json_t *told = targeted ? disruption : tree_get(object, "status");
    const char *why = text_or(tree_text(told, "message"), text_or(tree_text(told, "reason"), ""));
    if (pod->disrupted)
        set_trouble(pod, targeted || stopped ? "Evicted" : "PodDeleted",
                    targeted || stopped ? xasprintf("was evicted: %.400s", why) : xstrdup("was deleted"));
    else if (pod->phase == POD_FAILED && tree_text(object, "status.reason"))
        set_trouble(pod, tree_text(object, "status.reason"), xasprintf("failed: %.400s", why));
    else if (!pod->bound && tree_is(scheduled, "status", "False"))
        set_trouble(pod, text_or(tree_text(scheduled, "reason"), "Unschedulable"),
                    xasprintf("has no node: %.400s", text_or(tree_text(scheduled, "message"), "")));
}
