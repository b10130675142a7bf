/* Seeded histories of a real cluster's troubles, in any order and for every kind, against the pure judge. Set
 * SEED to play one. */
#include "api/job/incidents.h"
#include "base/clock.h"
#include "tests/unit/busy_world.h"
#include "tests/unit/support.h"

#define KUBEFLOW "kubeflow.org/v1"
#define ROLE(name, count, policy) \
    name ": {replicas: " #count ", restartPolicy: " policy ", template: " GPU_POD(1) "}"
#define SPEC(more) "{" more "containers: [{name: a, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}"
#define ONCE "{spec: " SPEC("restartPolicy: Never, ") "}"
#define AGAIN "{spec: " SPEC("restartPolicy: OnFailure, ") "}"
#define NO_RETRY "runPolicy: {backoffLimit: 0}, "
#define REPLICATED(name, pod)                                                                                \
    "{name: " name ", template: {spec: {completions: 2, parallelism: 2, backoffLimit: 0, template: " pod "}" \
    "}"                                                                                                      \
    "}"

#ifdef __SANITIZE_ADDRESS__
enum { HISTORIES = 8 };
#else
enum { HISTORIES = 32 };
#endif
enum { BUSY_SECONDS = 900, MOST_SECONDS = 3600 };

static const struct {
    const char *api_version, *kind, *spec;
    bool independent;
} jobs[] = {
    {KUBEFLOW, "PyTorchJob",
     NO_RETRY "pytorchReplicaSpecs: {" ROLE("Master", 1, "Never") ", " ROLE("Worker", 3, "Never") "}"},
    {KUBEFLOW, "PyTorchJob", NO_RETRY "pytorchReplicaSpecs: {" ROLE("Worker", 4, "OnFailure") "}"},
    {KUBEFLOW, "PyTorchJob",
     "elasticPolicy: {minReplicas: 2, maxReplicas: 8}, pytorchReplicaSpecs: {" ROLE("Worker", 8,
                                                                                    "OnFailure") "}"},
    {KUBEFLOW, "TFJob",
     "enableDynamicWorker: true, tfReplicaSpecs: {" ROLE("PS", 2, "ExitCode") ", " ROLE("Worker", 3,
                                                                                        "Never") "}"},
    {KUBEFLOW, "MPIJob",
     "mpiReplicaSpecs: {" ROLE("Launcher", 1, "OnFailure") ", " ROLE("Worker", 3, "Never") "}"},
    {"kubeflow.org/v2beta1", "MPIJob",
     "mpiReplicaSpecs: {" ROLE("Launcher", 1, "Never") ", " ROLE("Worker", 3, "Never") "}"},
    {"kubeflow.org/v2beta1", "MPIJob",
     "mpiReplicaSpecs: {" ROLE("Launcher", 1, "OnFailure") ", " ROLE("Worker", 3, "Never") "}"},
    {KUBEFLOW, "XGBoostJob",
     "xgbReplicaSpecs: {" ROLE("Master", 1, "Never") ", " ROLE("Worker", 2, "ExitCode") "}"},
    {KUBEFLOW, "PaddleJob", "paddleReplicaSpecs: {" ROLE("Worker", 3, "OnFailure") "}"},
    {KUBEFLOW, "JAXJob", "jaxReplicaSpecs: {" ROLE("Worker", 3, "Never") "}"},
    {"batch.volcano.sh/v1alpha1", "Job",
     "policies: [{event: PodEvicted, action: RestartJob}], tasks: [{name: a, replicas: 4, template: " ONCE
     "}]"},
    {"batch.volcano.sh/v1alpha1", "Job",
     "minAvailable: 2, tasks: [{name: a, replicas: 4, template: " AGAIN "}]"},
    {"batch/v1", "Job",
     "completions: 4, parallelism: 4, completionMode: Indexed, backoffLimit: 0, template: {spec: " SPEC(
         "restartPolicy: Never, subdomain: j, ") "}"},
    {"batch/v1", "Job",
     "completions: 30, parallelism: 3, completionMode: Indexed, backoffLimitPerIndex: 0, template: " ONCE,
     true},
    {"batch/v1", "Job", "backoffLimit: 0, template: " AGAIN, true},
    {"jobset.x-k8s.io/v1alpha2", "JobSet",
     "replicatedJobs: [" REPLICATED("a", ONCE) ", " REPLICATED("b", ONCE) "]"},
    {"jobset.x-k8s.io/v1alpha2", "JobSet", "replicatedJobs: [" REPLICATED("a", AGAIN) "]"},
    {"ray.io/v1", "RayJob",
     "entrypoint: x, shutdownAfterJobFinishes: true, rayClusterSpec: {headGroupSpec: {template: " GPU_POD(
         1) "}, workerGroupSpecs: [{groupName: g, replicas: 3, minReplicas: 1, template: " GPU_POD(1) "}]}"},
    {"muster.dev/v1", "MusterJob", "roles: [{name: a, replicas: 3, template: " ONCE "}]"},
    {"v1", "Pod", "restartPolicy: Never, containers: [{name: a, image: i}]", true},
};

struct history {
    struct busy_world busy;
    int seed;
    json_t *tries; /* By pod name, this has when each try began, and whether it was a second one. */
    int stops, waits;
};

static void check(const struct history *history, bool holds, const char *breach)
{
    if (holds)
        return;
    json_dumpf(history->busy.world.stored, stderr, JSON_COMPACT);
    fail_msg("SEED=%d: %s", history->seed, breach);
}

/* Returns the last incident that names the pod, or with `or_gang` had all pods made again. */
static const json_t *find_incident(const struct world *world, const char *pod, bool or_gang)
{
    static const char *const wide[] = {"RestartRole", "RestartJob", "Requeue"};
    const json_t *found = NULL;

    TREE_EACH(entry, world->status.incidents)
        if ((tree_has_text(tree_get(entry, "pods"), pod) && !tree_is(entry, "action", "ForceDelete")) ||
            (or_gang && text_index(tree_text(entry, "action"), wide, ARRAY_LEN(wide)) >= 0))
            found = entry;
    return found;
}

static void check_deletion(struct history *history, const struct child_action *action)
{
    const struct world *world = &history->busy.world;

    ARRAY_EACH(pod, world->pods, world->pod_count) {
        if (!text_equal(pod->observed.uid, action->uid))
            continue;
        const json_t *incident = find_incident(world, action->name, false);

        if (pod->observed.phase != POD_RUNNING || pod->observed.deleted_by ||
            phase_is_final(world->status.phase))
            continue;
        history->stops++;
        check(history, incident && !tree_get(incident, "recoveredAt"),
              FORMAT("%s is stopped with no incident", action->name));
    }
}

/* A try is a repeat if the one before it was made because of an incident, less than a minute ago. */
static void check_creation(struct history *history, const char *pod)
{
    const struct world *world = &history->busy.world;
    json_t *last = json_object_get(history->tries, pod);
    int64_t trouble_at = tree_time(find_incident(world, pod, true), "time");
    bool is_retry = last && trouble_at >= tree_int(last, "at", 0);

    if (is_retry && tree_true(last, "wasRetry") && world->now < tree_int(last, "at", 0) + MINUTE) {
        history->waits++;
        check(history, world->now > trouble_at, FORMAT("%s is tried again with no wait", pod));
    }
    json_object_set_new(history->tries, pod,
                        json_pack("{s:I,s:b}", "at", (json_int_t)world->now, "wasRetry", is_retry));
}

static bool admits(struct world *world, const struct child_action *action)
{
    struct history *history = (struct history *)world;

    if (action->type == CHILD_POD && action->verb == ACTION_DELETE)
        check_deletion(history, action);
    if (action->type == CHILD_POD && action->verb == ACTION_CREATE && !world->obstacle.kind)
        check_creation(history, action->name);
    return busy_admits(&history->busy, action);
}

/* One history in four has only the troubles that harm no pod, and one those and the ones that make a job
 * wait. */
static unsigned draw_troubles(uint64_t *seed, int sort)
{
    static const int bounds[] = {BUSY_WEBHOOK_DOWN, BUSY_REJECTION, BUSY_TROUBLES, BUSY_TROUBLES};
    unsigned troubles = 0;

    for (int trouble = 0; trouble < bounds[sort]; trouble++)
        troubles |= draw(seed, 4) ? 1U << trouble : 0;
    return troubles;
}

static int first_seed(void)
{
    return (int)strtol(text_or(getenv("SEED"), "0"), NULL, 10);
}

static int count_seeds(void)
{
    return getenv("SEED") ? 1 : HISTORIES * (int)ARRAY_LEN(jobs);
}

static int sort_of(int seed)
{
    return seed / (int)ARRAY_LEN(jobs) % 4;
}

static void start(struct history *history, int seed)
{
    size_t which = (size_t)seed % ARRAY_LEN(jobs);
    struct busy_world *busy = &history->busy;
    struct world *world = &busy->world;

    *history = (struct history){.seed = seed, .tries = json_object()};
    world_start(world, (uint64_t)seed,
                valid_job(jobs[which].api_version, jobs[which].kind, jobs[which].spec));
    world->admits = admits;
    world->settings.max_recoveries = 100;
    busy->troubles = draw_troubles(&world->seed, sort_of(seed));
    busy->peers_fall = !jobs[which].independent;
    busy->ends_from = strstr(jobs[which].spec, "PerIndex") ? 0 : world->now + (BUSY_SECONDS + 300) * SECOND;
}

static void play(struct history *history, int seed)
{
    struct busy_world *busy = &history->busy;
    struct world *world = &busy->world;
    const struct status *status = &world->status;
    int sort = sort_of(seed);

    start(history, seed);
    for (int i = 0; i < 12; i++)
        busy_begin_trouble(busy);
    for (int second = 0; second < MOST_SECONDS && !phase_is_final(status->phase); second++) {
        if (second < BUSY_SECONDS && !draw(&world->seed, 15))
            busy_begin_trouble(busy);
        busy_tick(busy);
        check(history, !status->restarts, "a retry was spent");
    }
    check(history, status->phase == PHASE_SUCCEEDED, "it did not succeed");
    check(history, sort > 0 || !history->stops, "a pod was stopped though none was harmed");
    check(history, sort > 1 || !status->recoveries, "a recovery was spent on waiting");
    for (int second = 0; second < 120; second++)
        busy_tick(busy);
    ARRAY_EACH(pod, world->pods, world->pod_count)
        check(history, !pod->observed.holds_room || pod->observed.phase == POD_RUNNING,
              FORMAT("a proxy keeps %s alive", pod->observed.name));
}

static void a_healthy_job_succeeds_with_no_retry_whatever_the_cluster_does(void **state)
{
    int first = first_seed(), count = count_seeds();
    int incidents = 0, falls = 0, stops = 0, waits = 0;

    for (int seed = first; seed < first + count; seed++) {
        autofree struct history *history = xcalloc(1, sizeof *history);

        play(history, seed);
        incidents += (int)tree_int(incidents_last(history->busy.world.status.incidents), "number", 0);
        falls += history->busy.falls;
        stops += history->stops;
        waits += history->waits;
        json_decref(history->tries);
        world_clear(&history->busy.world);
    }
    print_message("%d histories: %d incidents, %d peers fell, %d pods stopped, %d tries repeated\n", count,
                  incidents, falls, stops, waits);
    assert_true(count == 1 || (falls > count && stops > count && waits > count));
}

/* No excuse is without end, so a program that always fails ends its job soon, and the job is the culprit. */
static void a_broken_job_fails_whatever_the_cluster_does(void **state)
{
    for (int seed = first_seed(); seed < first_seed() + count_seeds(); seed++) {
        autofree struct history *history = xcalloc(1, sizeof *history);
        struct busy_world *busy = &history->busy;
        struct world *world = &busy->world;

        start(history, seed);
        busy->crashes_after = max_int(draw(&world->seed, 100) - 50, 1) * SECOND;
        busy->crash_code = (int[]){1, 255}[draw(&world->seed, 2)];
        for (int second = 0; second < MOST_SECONDS && !phase_is_final(world->status.phase); second++) {
            if (second < BUSY_SECONDS / 3 && !draw(&world->seed, 5))
                busy_begin_trouble(busy);
            busy_tick(busy);
        }
        check(history, world->status.phase == PHASE_FAILED, "it did not fail");
        check(history, tree_is(incidents_last(world->status.incidents), "culprit", "Job"),
              "it is not the culprit");
        json_decref(history->tries);
        world_clear(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_job_succeeds_with_no_retry_whatever_the_cluster_does),
        cmocka_unit_test(a_broken_job_fails_whatever_the_cluster_does)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
