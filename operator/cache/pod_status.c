#include "operator/cache/pod_status.h"

#include "api/kube/messages.h"
#include "api/kube/names.h"
#include "api/render/code.h"
#include "api/render/fence.h"

/* A job cannot make another wait longer than this by asking for a long grace period. */
#define LONGEST_GRACE (10 * MINUTE)

enum { LONGEST_GIST = 300, MOST_RESTARTS = 1000000 };

static const char *const phases[] = {"Pending", "Running", "Succeeded", "Failed"};
static const char *const status_lists[] = {"status.containerStatuses", "status.initContainerStatuses"};

static const char *status_reason(const json_t *object)
{
    return text_or(tree_text(object, "status.reason"), "");
}

static void set_trouble(struct observed_pod *pod, const char *reason, char *message)
{
    text_replace(&pod->reason, reason);
    free(pod->message);
    pod->message = message;
    /* Other words follow it in the job's message. */
    for (size_t end = message ? strlen(message) : 0; end && strchr(". ", message[end - 1]);)
        message[--end] = '\0';
}

/* A kubelet fails a pod itself when it shuts down, runs short or will not take it; and also when the pod
 * passes its own deadline or storage limit, which is the user's doing. */
static bool kubelet_stopped_it(const json_t *object)
{
    return *status_reason(object) && !text_equal(status_reason(object), "DeadlineExceeded") &&
           !message_is_of_own_limit(tree_text(object, "status.message"));
}

/* A kubelet that has turned a pod away has no status for its containers, or says that it does not know. */
static bool has_run(const json_t *object)
{
    for (size_t i = 0; i < ARRAY_LEN(status_lists); i++)
        TREE_EACH(container, tree_get(object, status_lists[i]))
            if (tree_get(container, "state.running") || tree_int(container, "restartCount", 0) ||
                (tree_get(container, "state.terminated") &&
                 !tree_is(container, "state.terminated.reason", "ContainerStatusUnknown")))
                return true;
    return false;
}

static bool is_sidecar(const json_t *object, const char *name)
{
    return tree_is(tree_find(tree_get(object, "spec.initContainers"), "name", name), "restartPolicy",
                   "Always");
}

static bool is_own(const json_t *object, const char *name)
{
    const char *list = tree_entry(object, "metadata.annotations", ANNOTATION_MAIN);
    size_t length = strlen(name);

    for (const char *at = list; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL)
        if (strncmp(at, name, length) == 0 && (!at[length] || at[length] == ','))
            return true;
    return !list && !is_sidecar(object, name);
}

static bool never_started(const json_t *ended)
{
    return tree_is(ended, "reason", "StartError") || tree_is(ended, "reason", "ContainerCannotRun");
}

static const char *reason_of_end(const json_t *ended, const char *otherwise)
{
    return never_started(ended)                    ? "StartError"
           : tree_is(ended, "reason", "OOMKilled") ? "OOMKilled"
                                                   : otherwise;
}

/* The message is the runtime's or the program's own. Either has its gist at the end. */
static char *describe_end(const json_t *ended, const char *name)
{
    autofree char *whole = tree_dup_string(tree_get(ended, "message"));
    autofree char *words = text_printable(whole);

    text_trim_end(words);
    size_t length = strlen(words);
    const char *gist = !length ? ""
                       : length > LONGEST_GIST
                           ? FORMAT(": ...%s", words + text_character_start(words, length - LONGEST_GIST))
                           : FORMAT(": %s", words);
    if (tree_is(ended, "reason", "OOMKilled"))
        return xasprintf("was OOMKilled: container %s ran out of memory; raise its memory limit", name);
    if (never_started(ended))
        return xasprintf("failed: container %s could not be started%s", name, gist);
    return xasprintf("failed: container %s exited with code %d%s", name, (int)tree_int(ended, "exitCode", 0),
                     gist);
}

static void read_block(struct observed_pod *pod, const char *reason, const char *message, const char *name)
{
    bool of_pull = text_equal(reason, "ErrImagePull") || text_equal(reason, "ImagePullBackOff");

    set_trouble(pod, reason, xasprintf("cannot start container %s: %.400s", name, text_or(message, reason)));
    if (text_equal(reason, "InvalidImageName") || (of_pull && message_is_of_absent_image(message)))
        pod->blocked = BLOCKED_FOR_GOOD;
    else if (text_equal(reason, "ErrImageNeverPull"))
        pod->blocked = BLOCKED_ON_NODE;
    else if (text_equal(reason, "CreateContainerConfigError") ||
             (of_pull && message_is_of_denied_image(message)))
        pod->blocked = BLOCKED_BY_SPEC;
    else
        pod->blocked = BLOCKED_PERHAPS_BY_NODE;
}

/* Returns whether the container has trouble, which is then the pod's. */
static bool read_trouble(struct observed_pod *pod, const json_t *container, const char *name)
{
    static const char *const routine[] = {"ContainerCreating", "PodInitializing"};
    const json_t *ended = tree_get(container, "state.terminated");
    const char *waiting = tree_text(container, "state.waiting.reason");

    if (!ended && (waiting || tree_is(container, "lastState.terminated.reason", "OOMKilled")))
        ended = tree_get(container, "lastState.terminated");
    if (tree_int(ended, "exitCode", 0) || tree_is(ended, "reason", "OOMKilled")) {
        set_trouble(pod, reason_of_end(ended, text_or(waiting, "PodFailed")), describe_end(ended, name));
        /* A sidecar's restarts spend nothing, but one that never comes up keeps the pod from starting. */
        pod->blocked = pod->phase == POD_PENDING ? BLOCKED_PERHAPS_BY_NODE : NOT_BLOCKED;
    } else if (waiting && text_index(waiting, routine, ARRAY_LEN(routine)) < 0) {
        read_block(pod, waiting, tree_text(container, "state.waiting.message"), name);
    } else {
        return false;
    }
    text_replace(&pod->container, name);
    return true;
}

/* Of the job's own containers, the one that `speaks` or else the first tells how the pod's last run ended. */
static void read_own(struct observed_pod *pod, const json_t *container, const char *name, bool speaks)
{
    const json_t *ended = tree_get(container, "state.terminated");
    int restarts = (int)min64(tree_int(container, "restartCount", 0), MOST_RESTARTS);

    pod->restarts += restarts;
    pod->ended_at = max64(pod->ended_at, tree_time(ended, "finishedAt"));
    if (!restarts)
        pod->started_at = max64(pod->started_at, tree_time(container, "state.running.startedAt"));
    if (!ended)
        ended = tree_get(container, "lastState.terminated");
    if (!tree_int(ended, "exitCode", 0) || (pod->crash && !speaks))
        return;
    free(pod->crash);
    pod->crash = describe_end(ended, name);
    text_replace(&pod->crash_reason, reason_of_end(ended, NULL));
    pod->exit_code = (int)tree_int(ended, "exitCode", 0);
    pod->self_inflicted = pod->crash_reason != NULL;
    pod->container_lost =
        tree_is(ended, "reason", "ContainerStatusUnknown") || tree_is(ended, "reason", "Unknown");
    pod->between_runs = pod->phase < POD_SUCCEEDED && !tree_get(container, "state.running") &&
                        !tree_is(container, "state.terminated.reason", "ContainerStatusUnknown");
}

/* The main container's trouble comes before that of the job's others, and theirs before a stranger's. */
static void read_containers(struct observed_pod *pod, const json_t *object)
{
    const char *main_name = tree_entry(object, "metadata.annotations", ANNOTATION_DEFAULT_CONTAINER);
    int loudest = 0;

    for (size_t i = 0; i < ARRAY_LEN(status_lists); i++)
        TREE_EACH(container, tree_get(object, status_lists[i])) {
            const char *name = text_or(tree_text(container, "name"), "");
            bool own = is_own(object, name), is_init = i && !is_sidecar(object, name);
            int rank = 1 + own + text_equal(name, main_name);

            if (own)
                read_own(pod, container, name, text_equal(name, main_name));
            if (rank > loudest && read_trouble(pod, container, name))
                loudest = rank;
            if (is_init && tree_is(container, "state.terminated.reason", "Completed"))
                pod->ended_at = max64(pod->ended_at, tree_time(container, "state.terminated.finishedAt"));
            pod->initializing |=
                is_init && tree_get(container, "state.running") && !text_equal(name, CODE_CONTAINER);
            pod->injected_failed |= is_init && !own && tree_int(container, "state.terminated.exitCode", 0);
        }
    pod->injected_failed &= pod->phase == POD_FAILED && !pod->crash && !*status_reason(object);
}

/* A helper such as a proxy can keep a pod Running, or fail it, after its work is done. */
static enum pod_phase phase_by_own_containers(const json_t *object, enum pod_phase phase)
{
    bool has_helper = false, has_own = false, failed = false;

    if (tree_is(object, "spec.restartPolicy", "Always") || *status_reason(object))
        return phase;
    TREE_EACH(container, tree_get(object, "spec.containers")) {
        const char *name = text_or(tree_text(container, "name"), "");
        const json_t *ended = tree_get(tree_find(tree_get(object, "status.containerStatuses"), "name", name),
                                       "state.terminated");
        bool own = is_own(object, name);

        if (own && !ended)
            return phase;
        has_helper |= !own;
        has_own |= own;
        failed |= own && tree_int(ended, "exitCode", 0);
    }
    if (!has_helper || !has_own)
        return phase;
    return !failed ? POD_SUCCEEDED : tree_is(object, "spec.restartPolicy", "Never") ? POD_FAILED : phase;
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
    json_t *evidence = json_object();

    for (size_t i = 0; i < ARRAY_LEN(status_lists); i++)
        TREE_EACH(container, tree_get(object, status_lists[i]))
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
    pod->has_finalizers = json_array_size(tree_get(object, "metadata.finalizers")) > 0;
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
    pod->phase = phase_by_own_containers(object, phase);
    pod->bound = tree_get(object, "spec.nodeName") != NULL;
    pod->nominated = !pod->bound && *text_or(tree_text(object, "status.nominatedNodeName"), "");
    /* Kubernetes rounds both times down to a second. */
    pod->bound_at = max64(pod->created_at, tree_time(scheduled, "lastTransitionTime")) + SECOND;
    pod->container_lost = false;
    pod->initializing = pod->between_runs = pod->self_inflicted = pod->injected_failed = false;
    pod->blocked = NOT_BLOCKED;
    pod->ready = pod->phase == POD_RUNNING && (!ready || tree_is(ready, "status", "True"));
    pod->restarts = pod->exit_code = 0;
    pod->started_at = 0;
    text_replace(&pod->crash, NULL);
    text_replace(&pod->crash_reason, NULL);

    set_trouble(pod, NULL, NULL);
    read_containers(pod, object);
    if (pod->phase >= POD_SUCCEEDED && !pod->ended_at)
        pod->ended_at = clock_now();

    bool targeted = tree_is(disruption, "status", "True"),
         stopped = pod->phase == POD_FAILED && kubelet_stopped_it(object);
    pod->rejected = !stopped || has_run(object)                                    ? NOT_REJECTED
                    : tree_is(object, "status.reason", "UnexpectedAdmissionError") ? REJECTED_UNEXPECTEDLY
                                                                                   : REJECTED;
    pod->fenced = pod->fenced_at && has_fenced_itself(object);
    pod->evicted = targeted || stopped;
    pod->self_inflicted |= *status_reason(object) != '\0';
    pod->container_lost &= !pod->self_inflicted;
    pod->disrupted = pod->deleted_by || stopped || pod->fenced || (targeted && pod->phase >= POD_SUCCEEDED);
    json_decref(pod->evidence);
    pod->evidence = pod->disrupted || pod->phase == POD_FAILED ? read_evidence(object) : NULL;
    const json_t *told = targeted ? disruption : tree_get(object, "status");
    const char *why = text_or(tree_text(told, "message"), text_or(tree_text(told, "reason"), ""));
    if (pod->fenced)
        set_trouble(pod, "LeaseExpired",
                    xstrdup("stopped itself, since no renewal of its lease reached it in time"));
    else if (pod->rejected)
        set_trouble(pod, NODE_REJECTED,
                    xasprintf("was rejected by node %s: %.400s",
                              text_or(tree_text(object, "spec.nodeName"), ""), why));
    else if (pod->disrupted)
        set_trouble(pod, pod->evicted ? "Evicted" : "PodDeleted",
                    pod->evicted ? xasprintf("was evicted: %.400s", why) : xstrdup("was deleted"));
    else if (pod->phase == POD_FAILED && tree_text(object, "status.reason"))
        set_trouble(pod, tree_text(object, "status.reason"), xasprintf("failed: %.400s", why));
    else if (!pod->bound && tree_is(scheduled, "status", "False"))
        set_trouble(pod, text_or(tree_text(scheduled, "reason"), "Unschedulable"),
                    xasprintf("has no node: %.400s", text_or(tree_text(scheduled, "message"), "")));
}

void pod_status_clear(struct observed_pod *pod)
{
    char *strings[] = {pod->uid,    pod->namespace,        pod->name,       pod->role,
                       pod->reason, pod->message,          pod->container,  pod->crash_reason,
                       pod->crash,  pod->scale_up_failure, pod->no_scale_up};

    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        free(strings[i]);
    string_list_clear(&pod->failed_zones);
    json_decref(pod->evidence);
}
