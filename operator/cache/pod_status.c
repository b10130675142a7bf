#include "operator/cache/pod_status.h"

#include "api/kube/messages.h"
#include "api/kube/names.h"
#include "api/render/code.h"
#include "api/render/fence.h"

/* A job cannot make another wait longer than this by asking for a long grace period. */
#define LONGEST_GRACE (10 * MINUTE)

static const char *const phases[] = {"Pending", "Running", "Succeeded", "Failed"};

static void set_trouble(struct observed_pod *pod, const char *reason, char *message)
{
    text_replace(&pod->reason, reason);
    free(pod->message);
    pod->message = message;
}

static void read_rejection(struct observed_pod *pod, const json_t *object)
{
    static const char *const reasons[] = {"TopologyAffinityError", "SMTAlignmentError", "NodeAffinity"};
    const char *reason = pod->phase == POD_FAILED ? text_or(tree_text(object, "status.reason"), "") : "";

    pod->rejected = text_equal(reason, "UnexpectedAdmissionError") ? REJECTED_UNEXPECTEDLY
                    : text_starts(reason, "OutOf") || text_index(reason, reasons, ARRAY_LEN(reasons)) >= 0
                        ? REJECTED
                        : NOT_REJECTED;
}

/* A kubelet fails a pod itself when it shuts down, runs short or will not take it; and also when the pod
 * passes its own deadline or storage limit, which is the user's doing. */
static bool kubelet_stopped_it(const json_t *object)
{
    const char *reason = tree_text(object, "status.reason");

    return reason && *reason && !text_equal(reason, "DeadlineExceeded") &&
           !message_is_of_own_limit(tree_text(object, "status.message"));
}

static void read_container(struct observed_pod *pod, const json_t *container, bool speaks)
{
    static const char *const routine[] = {"ContainerCreating", "PodInitializing"};
    static const char *const of_spec[] = {"InvalidImageName", "CreateContainerConfigError"};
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
    else if (waiting && text_index(waiting, routine, ARRAY_LEN(routine)) < 0) {
        set_trouble(pod, waiting,
                    xasprintf("cannot start container %s: %.400s", name,
                              text_or(tree_text(container, "state.waiting.message"), waiting)));
        pod->blocked =
            text_index(waiting, of_spec, ARRAY_LEN(of_spec)) >= 0 ? BLOCKED_BY_SPEC : BLOCKED_PERHAPS_BY_NODE;
    }
    if (code)
        pod->exit_code = code;
}

static void read_containers(struct observed_pod *pod, const json_t *object)
{
    const char *main_name = tree_entry(object, "metadata.annotations", ANNOTATION_DEFAULT_CONTAINER);

    TREE_EACH(container, tree_get(object, "status.containerStatuses"))
        read_container(pod, container, tree_is(container, "name", main_name));
    TREE_EACH(container, tree_get(object, "status.initContainerStatuses")) {
        const json_t *spec =
            tree_find(tree_get(object, "spec.initContainers"), "name", tree_text(container, "name"));

        read_container(pod, container, false);
        pod->initializing |= tree_get(container, "state.running") &&
                             !tree_is(spec, "restartPolicy", "Always") &&
                             !tree_is(spec, "name", CODE_CONTAINER);
    }
}

/* A helper such as a proxy can keep a pod Running, or fail it, after its work is done. */
static enum pod_phase phase_by_main_container(const json_t *object, enum pod_phase phase)
{
    const char *name = tree_entry(object, "metadata.annotations", ANNOTATION_MAIN);
    const json_t *ended =
        name ? tree_get(tree_find(tree_get(object, "status.containerStatuses"), "name", name),
                        "state.terminated")
             : NULL;

    if (!ended || tree_is(object, "spec.restartPolicy", "Always") ||
        *text_or(tree_text(object, "status.reason"), ""))
        return phase;
    return !tree_int(ended, "exitCode", 0)                  ? POD_SUCCEEDED
           : tree_is(object, "spec.restartPolicy", "Never") ? POD_FAILED
                                                            : phase;
}

static bool has_fenced_itself(const json_t *object)
{
    TREE_EACH(container, tree_get(object, "status.containerStatuses"))
        if (text_starts(text_or(tree_text(container, "state.terminated.message"), ""), FENCE_MESSAGE))
            return true;
    return false;
}

static json_t *read_evidence(const json_t *object)
{
    static const char *const lists[] = {"status.containerStatuses", "status.initContainerStatuses"};
    json_t *evidence = json_object();

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(object, lists[i]))
            json_object_set(tree_object(evidence, "exitCodes"), text_or(tree_text(container, "name"), ""),
                            tree_get(container, "state.terminated.exitCode"));
    TREE_EACH(condition, tree_get(object, "status.conditions"))
        tree_set_entry(evidence, "conditions", text_or(tree_text(condition, "type"), ""),
                       tree_text(condition, "status"));
    return evidence;
}

static void read_deadlines(struct observed_pod *pod, const json_t *object, int64_t stuck_after)
{
    int64_t grace = min64(tree_int(object, "metadata.deletionGracePeriodSeconds", 0), INT32_MAX) * SECOND;

    pod->fenced_at = fence_of(object);
    pod->deleted_by = tree_time(object, "metadata.deletionTimestamp");
    pod->stuck_at = pod->deleted_by ? pod->deleted_by - max64(grace - LONGEST_GRACE, 0) + stuck_after : 0;
}

void pod_status_read(struct observed_pod *pod, const json_t *object, int64_t stuck_after)
{
    const json_t *conditions = tree_get(object, "status.conditions");
    const json_t *disruption = tree_find(conditions, "type", "DisruptionTarget"),
                 *scheduled = tree_find(conditions, "type", "PodScheduled"),
                 *ready = tree_find(conditions, "type", "Ready");

    enum pod_phase phase =
        max_int(text_index(tree_text(object, "status.phase"), phases, ARRAY_LEN(phases)), 0);

    read_deadlines(pod, object, stuck_after);
    pod->holds_room = phase < POD_SUCCEEDED;
    /* What happens to a pod after its end changes nothing about that end. */
    if (pod->phase >= POD_SUCCEEDED)
        return;
    pod->phase = phase_by_main_container(object, phase);
    pod->bound = tree_get(object, "spec.nodeName") != NULL;
    pod->nominated = !pod->bound && *text_or(tree_text(object, "status.nominatedNodeName"), "");
    /* Kubernetes rounds both times down to a second. */
    pod->bound_at = max64(pod->created_at, tree_time(scheduled, "lastTransitionTime")) + SECOND;
    pod->initializing = false;
    pod->blocked = NOT_BLOCKED;
    pod->ready = pod->phase == POD_RUNNING && (!ready || tree_is(ready, "status", "True"));
    pod->restarts = pod->exit_code = 0;

    set_trouble(pod, NULL, NULL);
    read_containers(pod, object);
    if (pod->phase >= POD_SUCCEEDED && !pod->ended_at)
        pod->ended_at = clock_now();

    read_rejection(pod, object);
    bool targeted = tree_is(disruption, "status", "True"),
         stopped = pod->rejected || (pod->phase == POD_FAILED && kubelet_stopped_it(object));
    bool fenced = pod->fenced_at && has_fenced_itself(object);
    pod->disrupted = pod->deleted_by || stopped || fenced || (targeted && pod->phase >= POD_SUCCEEDED);
    json_decref(pod->evidence);
    pod->evidence = pod->disrupted || pod->phase == POD_FAILED ? read_evidence(object) : NULL;
    const json_t *told = targeted ? disruption : tree_get(object, "status");
    const char *why = text_or(tree_text(told, "message"), text_or(tree_text(told, "reason"), ""));
    if (fenced)
        set_trouble(pod, "LeaseExpired",
                    xstrdup("stopped itself, since no renewal of its lease reached it in time"));
    else if (pod->rejected)
        set_trouble(pod, NODE_REJECTED,
                    xasprintf("was rejected by node %s: %.400s",
                              text_or(tree_text(object, "spec.nodeName"), ""), why));
    else if (pod->disrupted)
        set_trouble(pod, targeted || stopped ? "Evicted" : "PodDeleted",
                    targeted || stopped ? xasprintf("was evicted: %.400s", why) : xstrdup("was deleted"));
    else if (pod->phase == POD_FAILED && tree_text(object, "status.reason"))
        set_trouble(pod, tree_text(object, "status.reason"), xasprintf("failed: %.400s", why));
    else if (!pod->bound && tree_is(scheduled, "status", "False"))
        set_trouble(pod, text_or(tree_text(scheduled, "reason"), "Unschedulable"),
                    xasprintf("has no node: %.400s", text_or(tree_text(scheduled, "message"), "")));
}
