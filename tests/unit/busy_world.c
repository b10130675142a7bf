#include "tests/unit/busy_world.h"

#include "base/clock.h"
#include "operator/cache/pod_status.h"
#include "tests/unit/support.h"

#define GRACE (5 * SECOND)
#define CRASH_BACKOFF (10 * SECOND)
#define NAME_DELAY (30 * SECOND)
#define WORK MINUTE

static bool holds(const struct busy_world *busy, enum busy_trouble trouble, int node)
{
    return busy->world.now < busy->until[trouble][node];
}

static bool may_have(const struct busy_world *busy, enum busy_trouble trouble)
{
    return busy->troubles >> trouble & 1;
}

static json_t *own_status(const struct world_pod *pod)
{
    return json_array_get(tree_get(pod->object, "status.containerStatuses"), 0);
}

static bool is_at_work(const struct world_pod *pod)
{
    return tree_get(own_status(pod), "state.running") && !tree_get(pod->object, "metadata.deletionTimestamp");
}

static void publish(struct busy_world *busy, struct world_pod *pod)
{
    pod_status_read(&pod->observed, pod->object, busy->world.settings.stuck_after);
    pod->observed.untried = !pod->observed.bound && !tree_get(pod->object, "status.conditions");
    pod->observed.version++;
    busy->world.changed = true;
}

static void set_condition(struct busy_world *busy, struct world_pod *pod, const char *type, bool is_true)
{
    json_t *conditions = tree_array(pod->object, "status.conditions");

    if (!tree_find(conditions, "type", type))
        json_array_append_new(conditions, json_pack("{s:s}", "type", type));
    json_object_update_new(tree_find(conditions, "type", type),
                           json_pack("{s:s,s:o}", "status", is_true ? "True" : "False", "lastTransitionTime",
                                     tree_moment(busy->world.now)));
}

static json_t *running(const struct busy_world *busy)
{
    return json_pack("{s:{s:o}}", "running", "startedAt", tree_moment(busy->world.now));
}

static json_t *ended(const struct busy_world *busy, int code)
{
    return json_pack("{s:{s:i,s:o}}", "terminated", "exitCode", code, "finishedAt",
                     tree_moment(busy->world.now));
}

static void restart(struct busy_world *busy, json_t *status)
{
    tree_set(status, "restartCount", json_integer(tree_int(status, "restartCount", 0) + 1));
    tree_set(status, "state", running(busy));
}

/* A proxy keeps the pod in the phase Running. */
static void exit_with(struct busy_world *busy, struct world_pod *pod, int code)
{
    json_t *status = own_status(pod);

    set_condition(busy, pod, "Ready", false);
    json_object_del(pod->object, "fallsAt");
    if (code && !tree_is(pod->object, "spec.restartPolicy", "Never")) {
        tree_set(status, "lastState", ended(busy, code));
        tree_set(status, "state", json_pack("{s:{s:s}}", "waiting", "reason", "CrashLoopBackOff"));
    } else {
        tree_set(status, "state", ended(busy, code));
        if (!may_have(busy, BUSY_PROXY))
            tree_set(pod->object, "status.phase", json_string(code ? "Failed" : "Succeeded"));
    }
    publish(busy, pod);
}

static void shake_peers(struct busy_world *busy, const struct world_pod *lost)
{
    ARRAY_EACH(pod, busy->world.pods, busy->peers_fall && is_at_work(lost) ? busy->world.pod_count : 0)
        if (pod != lost && is_at_work(pod) && !tree_get(pod->object, "fallsAt") && draw(&busy->world.seed, 3))
            tree_set(pod->object, "fallsAt",
                     json_integer(busy->world.now + max_int(draw(&busy->world.seed, 180) - 90, 0) * SECOND));
}

static void begin_deletion(struct busy_world *busy, struct world_pod *pod)
{
    if (!tree_get(pod->object, "metadata.deletionTimestamp"))
        tree_set(pod->object, "metadata.deletionTimestamp", tree_moment(busy->world.now + GRACE));
    publish(busy, pod);
}

static void evict(struct busy_world *busy, struct world_pod *pod)
{
    shake_peers(busy, pod);
    set_condition(busy, pod, "DisruptionTarget", true);
    begin_deletion(busy, pod);
}

static void fail_for_kubelet(struct busy_world *busy, struct world_pod *pod, const char *reason)
{
    shake_peers(busy, pod);
    if (own_status(pod))
        tree_set(own_status(pod), "state", ended(busy, 137));
    tree_set(pod->object, "status.phase", json_string("Failed"));
    tree_set(pod->object, "status.reason", json_string(reason));
    publish(busy, pod);
}

static void start(struct busy_world *busy, struct world_pod *pod)
{
    if (may_have(busy, BUSY_PROXY))
        json_array_append_new(tree_get(pod->object, "spec.containers"), json_pack("{s:s}", "name", "proxy"));
    TREE_EACH(container, tree_get(pod->object, "spec.containers"))
        json_array_append_new(
            tree_array(pod->object, "status.containerStatuses"),
            json_pack("{s:O,s:o}", "name", tree_get(container, "name"), "state", running(busy)));
    json_array_append_new(tree_array(pod->object, "spec.initContainers"),
                          json_pack("{s:s,s:s}", "name", "driver", "restartPolicy", "Always"));
    tree_set(pod->object, "status.initContainerStatuses",
             json_pack("[{s:s,s:o}]", "name", "driver", "state", running(busy)));
    tree_set(pod->object, "status.phase", json_string("Running"));
    tree_set(pod->object, "startedAt", json_integer(busy->world.now));
    set_condition(busy, pod, "Ready", true);
    publish(busy, pod);
}

static bool reaches_workers(const struct busy_world *busy)
{
    int reached = 0;

    ARRAY_EACH(pod, busy->world.pods, busy->world.pod_count)
        reached += text_equal(pod->observed.role, "worker") && tree_get(pod->object, "startedAt") &&
                   busy->world.now >=
                       tree_int(pod->object, "startedAt", 0) + may_have(busy, BUSY_LATE_NAMES) * NAME_DELAY;
    return reached == busy->world.job->roles[job_role(busy->world.job, "worker")].replicas;
}

static void run_program(struct busy_world *busy, struct world_pod *pod)
{
    int64_t now = busy->world.now, since = tree_time(own_status(pod), "state.running.startedAt");

    if (text_equal(pod->observed.role, "launcher") && now == since + SECOND && !reaches_workers(busy)) {
        exit_with(busy, pod, 255);
    } else if (busy->crashes_after && now >= since + busy->crashes_after) {
        shake_peers(busy, pod);
        exit_with(busy, pod, busy->crash_code);
    } else if (now >= tree_int(pod->object, "fallsAt", INT64_MAX)) {
        busy->falls++;
        exit_with(busy, pod, 1);
    } else if (now >= since + WORK && now >= busy->ends_from &&
               !tree_is(pod->object, "spec.restartPolicy", "Always")) {
        exit_with(busy, pod, 0);
    }
}

static void schedule(struct busy_world *busy, struct world_pod *pod)
{
    bool fits = busy->world.classes[pod->node].state == NODE_READY && !holds(busy, BUSY_NO_ROOM, pod->node);

    if (holds(busy, BUSY_SILENT_SCHEDULER, 0) || (!fits && !pod->observed.untried))
        return;
    tree_set(pod->object, "spec.nodeName", fits ? json_string(busy->world.classes[pod->node].name) : NULL);
    set_condition(busy, pod, "PodScheduled", fits);
    publish(busy, pod);
}

/* Returns false if the pod has gone. */
static bool advance(struct busy_world *busy, struct world_pod *pod)
{
    static const char *const rejections[] = {"OutOfcpu", "UnexpectedAdmissionError", "SomethingNew"};
    int64_t now = busy->world.now, deleted_by = tree_time(pod->object, "metadata.deletionTimestamp");
    int node = pod->node;

    if (pod->observed.bound && busy->world.lost_at[node])
        return true;
    if (deleted_by)
        return pod->observed.bound && (now < deleted_by || holds(busy, BUSY_TERMINATING, node));
    if (!pod->observed.bound)
        schedule(busy, pod);
    else if (!pod->observed.holds_room)
        return true;
    else if (holds(busy, BUSY_DISK_PRESSURE, node))
        fail_for_kubelet(busy, pod, "Evicted");
    else if (holds(busy, BUSY_DRAIN, node) && !draw(&busy->world.seed, 3))
        evict(busy, pod);
    else if (!own_status(pod) && holds(busy, BUSY_REJECTION, node))
        fail_for_kubelet(busy, pod, rejections[draw(&busy->world.seed, ARRAY_LEN(rejections))]);
    else if (!own_status(pod) && !holds(busy, BUSY_SLOW_PULL, node))
        start(busy, pod);
    else if (is_at_work(pod))
        run_program(busy, pod);
    else if (tree_get(own_status(pod), "state.waiting") &&
             now >= tree_time(own_status(pod), "lastState.terminated.finishedAt") + CRASH_BACKOFF) {
        restart(busy, own_status(pod));
        set_condition(busy, pod, "Ready", true);
        publish(busy, pod);
    }
    return true;
}

static void strike(struct busy_world *busy, enum busy_trouble trouble, struct world_pod *pod)
{
    json_t *sidecar = json_array_get(tree_get(pod->object, "status.initContainerStatuses"), 0);

    if (trouble == BUSY_PREEMPTION && pod->observed.holds_room && !busy->world.lost_at[pod->node])
        evict(busy, pod);
    if (trouble == BUSY_VANISH && !busy->world.lost_at[pod->node])
        shake_peers(busy, pod);
    if (trouble == BUSY_SIDECAR && is_at_work(pod)) {
        tree_set(sidecar, "lastState", ended(busy, 1));
        restart(busy, sidecar);
        publish(busy, pod);
    }
    /* The operator takes so short a gap for no fault. Here it is one, which must harm no pod that does not
     * fail. */
    if (trouble == BUSY_DEVICE_PLUGIN && job_role(busy->world.job, "launcher") < 0)
        pod->observed.node_fault = "DevicesMissing";
}

void busy_begin_trouble(struct busy_world *busy)
{
    struct world *world = &busy->world;
    enum busy_trouble trouble = draw(&world->seed, BUSY_TROUBLES);
    bool of_cluster =
        trouble == BUSY_SILENT_SCHEDULER || trouble == BUSY_WEBHOOK_DOWN || trouble == BUSY_QUOTA_FULL;
    int node = of_cluster ? 0 : draw(&world->seed, WORLD_NODES);

    if (!may_have(busy, trouble))
        return;
    busy->until[trouble][node] = world->now + (3 + draw(&world->seed, 150)) * SECOND;
    ARRAY_EACH(pod, world->pods, world->pod_count)
        if (pod->node == node && pod->observed.bound)
            strike(busy, trouble, pod);
    world->changed = true;
}

bool busy_admits(struct busy_world *busy, const struct child_action *action)
{
    static char quota[] = "exceeded quota", webhook[] = "failed calling webhook";
    struct world *world = &busy->world;
    int round = world->status.round;

    if (action->type != CHILD_POD)
        return true;
    if (action->verb == ACTION_CREATE) {
        world->obstacle = holds(busy, BUSY_QUOTA_FULL, 0)
                              ? (struct obstacle){OBSTACLE_QUOTA, round, "AdmissionRefused", quota}
                          : holds(busy, BUSY_WEBHOOK_DOWN, 0)
                              ? (struct obstacle){OBSTACLE_PASSING, round, "RequestFailed", webhook}
                              : (struct obstacle){0};
        tree_set(action->object, "status.phase", json_string("Pending"));
        return !world->obstacle.kind;
    }
    ARRAY_EACH(pod, world->pods, world->pod_count)
        if (text_equal(pod->observed.uid, action->uid) && !action->at_once && pod->observed.bound &&
            pod->observed.holds_room) {
            begin_deletion(busy, pod);
            return false;
        }
    return true;
}

void busy_tick(struct busy_world *busy)
{
    struct world *world = &busy->world;

    world->now += SECOND;
    for (int node = 0; node < WORLD_NODES; node++) {
        enum node_state before = world->classes[node].state;

        world_set_node(world, node, !holds(busy, BUSY_VANISH, node));
        if (!world->lost_at[node])
            world->classes[node].state = holds(busy, BUSY_DRAIN, node) || holds(busy, BUSY_PREEMPTION, node)
                                             ? NODE_CORDONED
                                             : NODE_READY;
        world->changed |= world->hungry && world->classes[node].state != before;
    }
    for (int i = world->pod_count - 1; i >= 0; i--) {
        world->pods[i].observed.untried |= !tree_get(world->pods[i].object, "status.conditions");
        if (!advance(busy, &world->pods[i]))
            world_remove_pod(world, i);
    }
    /* The operator's own back-off, not the judge's, paces requests that fail. */
    for (int passes = 0; passes < 2 || (world->changed && !world->obstacle.kind); passes++) {
        if (passes == 20)
            fail_msg("it never comes to rest: %s", tree_dump(world->stored));
        world_reconcile(world);
    }
}
