#include "tests/unit/world.h"

#include "api/kube/names.h"
#include "base/clock.h"
#include "operator/cache/pod_status.h"
#include "tests/unit/support.h"

void world_start(struct world *world, uint64_t seed, struct job *job)
{
    autofree int *sizes = job_sizes(job);
    json_auto_t *gang = gang_describe(job, sizes);
    json_auto_t *namespace = json_object();

    *world = (struct world){.seed = seed,
                            .now = 1000 * MINUTE,
                            .job = job,
                            .changed = true,
                            .settings = {.gang_timeout = MINUTE,
                                         .start_timeout = 30 * MINUTE,
                                         .provisioning_timeout = 15 * MINUTE,
                                         .stuck_after = 30 * SECOND,
                                         .max_recoveries = 1000,
                                         .job_backoff = 10 * SECOND,
                                         .images.kubectl = "k"}};
    gang_read(&world->gang, gang);
    snapshot_set_namespace(&world->snapshot, "default", namespace);
    resources_set(&world->one_gpu, "nvidia.com/gpu", QUANTITY_ONE);
    for (int i = 0; i < WORLD_NODES; i++) {
        world->classes[i] = (struct node_class){.name = xasprintf("%d", i), .model = ""};
        resources_add(&world->classes[i].allocatable, &world->one_gpu, WORLD_NODE_GPUS);
        resources_set(&world->classes[i].allocatable, "pods", 99 * QUANTITY_ONE);
        resources_set(&world->classes[i].allocatable, "cpu", 99 * QUANTITY_ONE);
        resources_set(&world->classes[i].allocatable, "memory", QUANTITY_ONE << 40);
        world->groups[i] = (struct node_group){.class = &world->classes[i], .count = 1};
        *APPEND(world->snapshot.groups, world->snapshot.group_count) = &world->groups[i];
    }
}

void world_remove_pod(struct world *world, int pod)
{
    struct observed_pod *observed = &world->pods[pod].observed;

    pod_status_clear(observed);
    json_decref(world->pods[pod].object);
    world->pods[pod] = world->pods[--world->pod_count];
    world->changed = true;
}

static void remove_child(struct world *world, int child)
{
    free(world->children[child].uid);
    free(world->children[child].name);
    free(world->children[child].hash);
    world->children[child] = world->children[--world->child_count];
}

void world_clear(struct world *world)
{
    while (world->pod_count)
        world_remove_pod(world, 0);
    while (world->child_count)
        remove_child(world, 0);
    for (int i = 0; i < WORLD_NODES; i++) {
        node_class_clear(&world->classes[i]);
        resources_clear(&world->groups[i].free);
    }
    world->snapshot.group_count = 0;
    snapshot_clear(&world->snapshot);
    resources_clear(&world->one_gpu);
    gang_clear(&world->gang);
    status_clear(&world->status);
    job_destroy(world->job);
    json_decref(world->stored);
}

static int number(const json_t *object, const char *map, const char *key)
{
    return (int)strtol(text_or(tree_entry(object, map, key), "-1"), NULL, 10);
}

static void create(struct world *world, const struct child_action *action)
{
    const json_t *object = action->object;

    assert_false(phase_is_final(world->status.phase));
    assert_string_equal(tree_text(json_array_get(tree_get(object, "metadata.ownerReferences"), 0), "uid"),
                        "job-uid");
    assert_true(world->pod_count < WORLD_MOST && world->child_count < WORLD_MOST);
    if (action->type != CHILD_POD) {
        world->children[world->child_count++] = (struct observed_child){
            .type = action->type,
            .uid = xasprintf("%d", world->uids++),
            .name = xstrdup(action->name),
            .hash = xstrdup(tree_entry(object, "metadata.annotations", ANNOTATION_HASH))};
        return;
    }
    for (int i = 0; i < world->pod_count; i++)
        assert_string_not_equal(world->pods[i].observed.name, action->name);
    int node = number(object, "metadata.annotations", ANNOTATION_NODE);
    assert_int_equal(world->classes[node].state, NODE_READY);
    world->pods[world->pod_count++] =
        (struct world_pod){{.uid = xasprintf("%d", world->uids++),
                            .name = xstrdup(action->name),
                            .role = xstrdup(tree_entry(object, "metadata.labels", LABEL_ROLE)),
                            .index = number(object, "metadata.labels", LABEL_INDEX),
                            .round = number(object, "metadata.annotations", ANNOTATION_ROUND),
                            .holds_room = true,
                            .version = 1,
                            .created_at = world->now,
                            .bound_at = world->now,
                            .requests = &world->one_gpu,
                            .node_name = world->classes[node].name,
                            .node = &world->groups[node]},
                           node,
                           json_incref(action->object)};
}

static void carry_out(struct world *world, const struct child_action *action)
{
    if (action->verb == ACTION_CREATE)
        create(world, action);
    for (int i = 0; i < world->child_count; i++) {
        if (!text_equal(world->children[i].uid, action->uid))
            continue;
        if (action->verb == ACTION_DELETE)
            remove_child(world, i);
        else
            text_replace(&world->children[i].hash,
                         tree_entry(action->object, "metadata.annotations", ANNOTATION_HASH));
    }
    for (int i = 0; i < world->pod_count; i++) {
        struct observed_pod *pod = &world->pods[i].observed;

        if (!text_equal(pod->uid, action->uid) || (action->version && action->version != pod->version))
            continue;
        pod->deleted_by = world->now + 5 * SECOND;
        pod->disrupted |= pod->phase < POD_SUCCEEDED;
        if (action->at_once || !pod->bound || pod->phase >= POD_SUCCEEDED)
            world_remove_pod(world, i);
    }
}

static void count_room(struct world *world)
{
    for (int i = 0; i < WORLD_NODES; i++) {
        resources_clear(&world->groups[i].free);
        resources_add(&world->groups[i].free, &world->classes[i].allocatable, 1);
    }
    for (int i = 0; i < world->pod_count; i++) {
        struct world_pod *pod = &world->pods[i];

        pod->observed.node_lost_at = pod->observed.bound ? world->lost_at[pod->node] : 0;
        const json_t *first = json_array_get(tree_get(pod->object, "spec.containers"), 0);
        if (pod->observed.holds_room &&
            json_object_get(tree_get(first, "resources.limits"), "nvidia.com/gpu"))
            resources_add(&world->groups[pod->node].free, &world->one_gpu, -1);
        assert_true(resources_get(&world->groups[pod->node].free, "nvidia.com/gpu") >= 0);
    }
}

void world_reconcile(struct world *world)
{
    struct observed_pod *pods[WORLD_MOST];
    struct observed_child *children[WORLD_MOST];
    struct status *status = &world->status;
    plan_auto plan = {0};

    if (!world->changed && !(world->wake_at && world->wake_at <= world->now))
        return;
    count_room(world);
    for (int i = 0; i < world->pod_count; i++)
        pods[i] = &world->pods[i].observed;
    for (int i = 0; i < world->child_count; i++)
        children[i] = &world->children[i];
    status_clear(status);
    status_read(status, world->stored, world->job);
    struct status before = *status;
    reconcile(&(struct reconcile_input){.settings = &world->settings,
                                        .now = world->now,
                                        .job = world->job,
                                        .gang = &world->gang,
                                        .owner = {"v", "K", "j", "job-uid"},
                                        .pods = pods,
                                        .pod_count = (size_t)world->pod_count,
                                        .children = children,
                                        .child_count = (size_t)world->child_count,
                                        .obstacle = world->obstacle,
                                        .snapshot = &world->snapshot},
              status, &plan);

    assert_true(*status->reason && *status->message && json_array_size(status->conditions));
    assert_true(status->restarts >= before.restarts && status->recoveries >= before.recoveries);
    assert_true(status->restarts <= world->job->backoff_limit || phase_is_final(status->phase) ||
                world->job->suspend);
    assert_true(!phase_is_final(before.phase) || status->phase == before.phase);
    assert_true(!plan.wake_at || plan.wake_at > world->now);

    json_t *stored = status_to_json(status, world->job, "job-uid");
    world->changed = plan.action_count || !json_equal(stored, world->stored);
    json_decref(world->stored);
    world->stored = stored;
    world->wake_at = plan.wake_at;
    world->hungry = plan.hungry;
    for (size_t i = 0; i < plan.action_count; i++)
        if ((!world->flakiness || draw(&world->seed, world->flakiness)) &&
            (!world->admits || world->admits(world, &plan.actions[i])))
            carry_out(world, &plan.actions[i]);
    count_room(world);
}

void world_end_pod(struct world *world, int pod, int exit_code)
{
    struct observed_pod *observed = &world->pods[pod].observed;

    observed->phase = exit_code ? POD_FAILED : POD_SUCCEEDED;
    observed->exit_code = exit_code;
    json_decref(observed->evidence);
    observed->evidence = json_pack("{s:{s:i}}", "exitCodes", "a", exit_code);
    observed->ended_at = world->now;
    observed->ready = observed->holds_room = false;
    observed->version++;
    world->changed = true;
}

void world_advance_pod(struct world *world, int index)
{
    struct observed_pod *pod = &world->pods[index].observed;

    if (world->lost_at[world->pods[index].node])
        return;
    if (pod->deleted_by && pod->phase == POD_RUNNING) {
        world_end_pod(world, index, draw(&world->seed, 2) * 143);
    } else if (pod->deleted_by && !pod->has_finalizers) {
        world_remove_pod(world, index);
    } else if (pod->phase == POD_PENDING) {
        pod->phase = pod->bound ? POD_RUNNING : POD_PENDING;
        pod->ready = pod->bound;
        pod->bound = world->changed = true;
    }
}

void world_set_node(struct world *world, int node, bool up)
{
    if (up == !world->lost_at[node])
        return;
    world->classes[node].state = up ? NODE_READY : NODE_NOT_READY;
    world->lost_at[node] = up ? 0 : world->now + 30 * SECOND;
    world->changed |= up && world->hungry;
    for (int i = 0; i < world->pod_count; i++)
        world->changed |= world->pods[i].node == node;
}

void world_settle(struct world *world, int64_t duration)
{
    int64_t end = world->now + duration;

    for (int steps = 0;; steps++) {
        assert_true(steps < 2000);
        world_reconcile(world);
        for (int i = world->pod_count - 1; i >= 0; i--)
            world_advance_pod(world, i);
        if (world->changed)
            continue;
        if (!world->wake_at || world->wake_at > end)
            break;
        world->now = max64(world->now, world->wake_at);
    }
    world->now = end;
}
