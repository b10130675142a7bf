/* These tests drive the pure reconciler through random histories. world.c checks each pass, and this file
 * checks where the passes lead. */
#include "base/clock.h"
#include "tests/unit/support.h"
#include "tests/unit/world.h"

#define KUBEFLOW "kubeflow.org/v1"
#define ROLE(name, count, policy) \
    name ": {replicas: " #count ", restartPolicy: " policy ", template: " GPU_POD(1) "}"
#define TASK(name, count, more)                                                                              \
    "{name: " name ", replicas: " #count ", template: {spec: {restartPolicy: Never, containers: [{name: a, " \
    "image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}, " more "}"
#define ONCE                                                                                               \
    "{spec: {restartPolicy: Never, containers: [{name: a, image: i, resources: {limits: {nvidia.com/gpu: " \
    "1}}}]}}"
#define REPLICATED(name, count, retries, more)                                                        \
    "{name: " name ", replicas: " #count                                                              \
    ", template: {spec: {completions: 2, parallelism: 2, backoffLimit: " #retries ", template: " ONCE \
    "}}, " more "}"

enum { HISTORIES = 150, EVENTS = 120 };

static const char *const jobs[][3] = {
    {KUBEFLOW, "PyTorchJob",
     "runPolicy: {backoffLimit: 3}, pytorchReplicaSpecs: {" ROLE("Master", 1, "ExitCode") ", " ROLE(
         "Worker", 4, "ExitCode") "}"},
    {KUBEFLOW, "PyTorchJob",
     "elasticPolicy: {minReplicas: 2, maxReplicas: 7}, pytorchReplicaSpecs: {" ROLE("Worker", 4,
                                                                                    "OnFailure") "}"},
    {KUBEFLOW, "TFJob",
     "enableDynamicWorker: true, cleanPodPolicy: All, tfReplicaSpecs: {" ROLE("PS", 2, "ExitCode") ", " ROLE(
         "Worker", 3, "Never") "}"},
    {KUBEFLOW, "MPIJob",
     "cleanPodPolicy: Running, mpiReplicaSpecs: {" ROLE("Launcher", 1, "OnFailure") ", " ROLE("Worker", 3,
                                                                                              "Never") "}"},
    {"batch.volcano.sh/v1alpha1", "Job",
     "minAvailable: 3, plugins: {svc: []}, policies: [{event: PodFailed, action: RestartTask}, {event: "
     "PodEvicted, action: RestartJob}], tasks: [" TASK("a", 1, "dependsOn: {name: [worker]}") ", " TASK(
         "worker", 4, "") "]"},
    {"batch/v1", "Job",
     "completions: 9, parallelism: 3, completionMode: Indexed, template: {spec: {restartPolicy: Never, "
     "containers: [{name: a, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}"},
    {"batch/v1", "Job",
     "completions: 5, parallelism: 3, completionMode: Indexed, backoffLimitPerIndex: 1, maxFailedIndexes: 1, "
     "podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [1]}}]}, "
     "template: " ONCE},
    {"jobset.x-k8s.io/v1alpha2", "JobSet",
     "failurePolicy: {maxRestarts: 2, rules: [{action: RestartJob, targetReplicatedJobs: [b]}]}, "
     "replicatedJobs: [" REPLICATED("a", 1, 0, "") ", " REPLICATED("b", 2, 0, "") "]"},
    {"jobset.x-k8s.io/v1alpha2", "JobSet",
     "failurePolicy: {maxRestarts: 1}, replicatedJobs: [" REPLICATED("a", 1, 1, "") ", " REPLICATED(
         "b", 2, 1, "dependsOn: [{name: a, status: Ready}]") "]"},
};

static void start(struct world *world, uint64_t seed, size_t which)
{
    world_start(world, seed, valid_job(jobs[which][0], jobs[which][1], jobs[which][2]));
}

/* Unless `users_faults`, no program ends by itself: only the cluster and resizes act. */
static void random_event(struct world *world, bool users_faults)
{
    int choice = draw(&world->seed, 100), pod = world->pod_count ? draw(&world->seed, world->pod_count) : -1;
    struct observed_pod *observed = pod < 0 ? NULL : &world->pods[pod].observed;
    bool runs = observed && observed->phase == POD_RUNNING && !observed->deleted_by &&
                !world->lost_at[world->pods[pod].node];

    if (choice < 8) {
        world->now += draw(&world->seed, 40) * SECOND;
    } else if (choice < 13) {
        world_set_node(world, draw(&world->seed, WORLD_NODES), draw(&world->seed, 3));
    } else if (choice < 18) {
        world->job->roles[max_int(job_role(world->job, "worker"), 0)].replicas = draw(&world->seed, 9);
        world->changed = true;
    } else if (choice < 21) {
        world->job->suspend = !draw(&world->seed, 4);
        world->changed = true;
    } else if (choice < 23 && runs) {
        observed->deleted_by = world->now + 5 * SECOND;
        observed->disrupted = world->changed = true;
    } else if (choice < 25 && runs) {
        world_remove_pod(world, pod);
    } else if (choice < 31 && runs && users_faults) {
        world_end_pod(world, pod, (int[]){0, 1, 137, 137}[draw(&world->seed, 4)]);
    } else if (choice < 33 && runs && users_faults) {
        observed->restarts++;
        world->changed = true;
    } else {
        for (int i = world->pod_count - 1; i >= 0; i--)
            if (draw(&world->seed, 2))
                world_advance_pod(world, i);
    }
}

static int count_pods(const struct world *world, int role, enum pod_phase phase)
{
    int count = 0;

    for (int i = 0; i < world->pod_count; i++)
        count += world->pods[i].observed.phase == phase &&
                 (role < 0 || job_role(world->job, world->pods[i].observed.role) == role);
    return count;
}

/* Once all is calm, a gang is whole or absent, and nothing is left of what a resize or an end took away. */
static void assert_calm(const struct world *world)
{
    const struct status *status = &world->status;
    bool final = phase_is_final(status->phase);
    int slots = 0, services = 0;

    for (int role = 0; role < status->role_count; role++) {
        const struct role_status *counts = &status->roles[role];
        int running = count_pods(world, role, POD_RUNNING);

        slots += counts->size;
        assert_int_equal(counts->ready, running);
        assert_true(running <= min_int(counts->size, world->job->roles[role].parallelism));
        if (status->phase == PHASE_RUNNING)
            assert_true(running + counts->succeeded + counts->failed >=
                        role_gang_size(&world->job->roles[role], counts->size));
        else if (running)
            fail_msg("pods run in the status %s", tree_dump(world->stored));
    }
    for (int i = 0; i < world->child_count; i++)
        services += world->children[i].type == CHILD_SERVICE;
    assert_true(services <= slots);
    if (!final && status->phase != PHASE_RUNNING)
        assert_int_equal(world->pod_count + world->child_count, 0);
    if (final && world->job->clean == CLEAN_ALL)
        assert_int_equal(world->pod_count + world->child_count, 0);
}

/* With room and programs that succeed, every unfinished job ends. */
static void finish(struct world *world)
{
    world->job->suspend = false;
    world->changed = true;
    for (int node = 0; node < WORLD_NODES; node++)
        world_set_node(world, node, true);
    for (int rounds = 0; !phase_is_final(world->status.phase); rounds++) {
        assert_true(rounds < 20);
        world_settle(world, 10 * MINUTE);
        for (int i = 0; i < world->pod_count; i++)
            if (world->pods[i].observed.phase == POD_RUNNING)
                world_end_pod(world, i, 0);
    }
    world_settle(world, 10 * MINUTE);
}

static void run_histories(bool users_faults)
{
    int recoveries = 0, restarts = 0, failures = 0;

    for (int history = 0; history < HISTORIES * (int)ARRAY_LEN(jobs); history++) {
        struct world world;

        start(&world, (uint64_t)history, (size_t)history % ARRAY_LEN(jobs));
        world.flakiness = 6;
        for (int event = 0; event < EVENTS; event++) {
            world_reconcile(&world);
            random_event(&world, users_faults);
        }
        world.flakiness = 0;
        world_settle(&world, 30 * MINUTE);
        assert_calm(&world);
        if (!users_faults && (phase_is_final(world.status.phase) || world.status.restarts))
            fail_msg("history %d: %s", history, world.status.message);
        finish(&world);
        assert_calm(&world);
        assert_true(users_faults || world.status.phase == PHASE_SUCCEEDED);
        recoveries += world.status.recoveries;
        restarts += world.status.restarts;
        failures += world.status.phase == PHASE_FAILED;
        world_clear(&world);
    }
    /* The histories do reach the paths that they are meant to. */
    assert_true(recoveries > HISTORIES &&
                (!users_faults || (restarts > HISTORIES && failures > HISTORIES / 4)));
}

static void losses_and_resizes_never_end_a_job_or_spend_its_retries(void **state)
{
    run_histories(false);
}

static void the_invariants_hold_whatever_happens(void **state)
{
    run_histories(true);
}

static int pod_named(const struct world *world, const char *name)
{
    for (int i = 0; i < world->pod_count; i++)
        if (text_equal(world->pods[i].observed.name, name))
            return i;
    fail_msg("there is no pod %s", name);
    return 0;
}

static void each_kind_succeeds_by_its_own_rule(void **state)
{
    static const struct {
        const char *api_version, *kind, *spec, *ends[3]; /* The last of the ends decides. */
    } cases[] = {
        {KUBEFLOW,
         "PyTorchJob",
         "pytorchReplicaSpecs: {" ROLE("Master", 1, "Never") ", " ROLE("Worker", 2, "Never") "}",
         {"j-worker-0", "j-master-0"}},
        {KUBEFLOW,
         "PyTorchJob",
         "elasticPolicy: {}, pytorchReplicaSpecs: {" ROLE("Worker", 2, "Never") "}",
         {"j-worker-1"}},
        {KUBEFLOW,
         "TFJob",
         "tfReplicaSpecs: {" ROLE("PS", 1, "Never") ", " ROLE("Worker", 3, "Never") "}",
         {"j-worker-1", "j-worker-0"}},
        {KUBEFLOW,
         "TFJob",
         "successPolicy: AllWorkers, tfReplicaSpecs: {" ROLE("Worker", 2, "Never") "}",
         {"j-worker-0", "j-worker-1"}},
        {KUBEFLOW,
         "TFJob",
         "tfReplicaSpecs: {" ROLE("Chief", 1, "Never") ", " ROLE("Worker", 1, "Never") "}",
         {"j-worker-0", "j-chief-0"}},
        {"batch.volcano.sh/v1alpha1",
         "Job",
         "minSuccess: 2, tasks: [" TASK("a", 3, "") "]",
         {"j-a-2", "j-a-0"}},
        {"batch.volcano.sh/v1alpha1",
         "Job",
         "minAvailable: 1, tasks: [" TASK("a", 2, "") "]",
         {"j-a-0", "j-a-1"}},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct world world;

        world_start(&world, 1, valid_job(cases[i].api_version, cases[i].kind, cases[i].spec));
        world_settle(&world, MINUTE);
        for (const char *const *name = cases[i].ends; *name; name++) {
            assert_int_equal(world.status.phase, PHASE_RUNNING);
            world_end_pod(&world, pod_named(&world, *name), 0);
            world_settle(&world, SECOND);
        }
        assert_int_equal(world.status.phase, PHASE_SUCCEEDED);
        world_clear(&world);
    }
}

static void a_peer_that_fails_with_a_lost_pod_costs_no_retry(void **state)
{
    struct world world;

    start(&world, 1, 0);
    world_settle(&world, MINUTE);
    world_end_pod(&world, pod_named(&world, "j-master-0"), 1);
    world_remove_pod(&world, pod_named(&world, "j-worker-3"));
    world_settle(&world, MINUTE);
    assert_true(world.status.phase == PHASE_RUNNING && world.status.restarts == 0 &&
                world.status.recoveries == 1);
    world_clear(&world);
}

static void restart_in_place(struct world *world)
{
    ARRAY_EACH(pod, world->pods, world->pod_count)
        pod->observed.restarts++;
    world->changed = true;
    world_settle(world, SECOND);
}

static void peers_that_restart_together_cost_one_retry_and_after_a_resize_none(void **state)
{
    struct world world;

    start(&world, 1, 1);
    world_settle(&world, MINUTE);
    world.job->roles[0].replicas = 3;
    world.changed = true;
    world_settle(&world, MINUTE);
    restart_in_place(&world);
    assert_true(world.status.restarts == 0 && world.status.recoveries == 0);
    restart_in_place(&world);
    assert_int_equal(world.status.restarts, 1);
    assert_int_equal(json_array_size(world.status.incidents), 2);
    assert_true(tree_is(json_array_get(world.status.incidents, 0), "reason", "PeerRemoved"));
    assert_int_equal(tree_int(json_array_get(world.status.incidents, 1), "podCount", 0), 3);
    world_clear(&world);
}

static void a_lost_container_is_the_nodes_doing_and_running_out_of_memory_never_a_peers(void **state)
{
    struct world world;

    start(&world, 1, 1);
    world_settle(&world, MINUTE);
    world_end_pod(&world, 0, 137);
    world.pods[0].observed.container_lost = true;
    world_settle(&world, MINUTE);
    assert_true(world.status.restarts == 0 && world.status.recoveries == 1);
    assert_true(tree_is(json_array_get(world.status.incidents, 0), "reason", "ContainerLost"));
    struct observed_pod *peer = &world.pods[pod_named(&world, "j-worker-1")].observed;
    peer->restarts++;
    peer->self_inflicted = world.changed = true;
    world_settle(&world, MINUTE);
    assert_true(world.status.restarts == 1 && world.status.recoveries == 1);
    world_clear(&world);
}

static void a_role_that_the_gang_does_without_stops_no_other_by_not_starting(void **state)
{
    struct world world;

    world_start(&world, 1,
                valid_job("batch.volcano.sh/v1alpha1", "Job",
                          "minAvailable: 1, tasks: [" TASK("a", 1, "minAvailable: 1") ", " TASK(
                              "b", 1, "minAvailable: 0") "]"));
    world_settle(&world, MINUTE);
    world.pods[pod_named(&world, "j-b-0")].observed.phase = POD_PENDING;
    world.now += 31 * MINUTE;
    world.changed = true;
    world_reconcile(&world);
    assert_true(tree_is(json_array_get(world.status.incidents, 0), "action", "RestartPod"));
    assert_true(world.status.round == 0 && world.status.recoveries == 0);
    world_clear(&world);
}

static void a_sweep_that_gets_on_outlasts_the_bound_on_recoveries(void **state)
{
    for (int gets_on = 0; gets_on < 2; gets_on++) {
        struct world world;

        world_start(&world, 1,
                    valid_job("batch/v1", "Job", "completions: 5, completionMode: Indexed, template: " ONCE));
        world.settings.max_recoveries = 2;
        for (world_settle(&world, MINUTE); !phase_is_final(world.status.phase);) {
            world_remove_pod(&world, world.pod_count - 1);
            world_settle(&world, MINUTE);
            if (gets_on)
                world_end_pod(&world, world.pod_count - 1, 0);
            world_settle(&world, MINUTE);
        }
        assert_string_equal(world.status.reason, gets_on ? "Succeeded" : "RecoveryLimitExceeded");
        assert_int_equal(world.status.recoveries, gets_on ? 5 : 2);
        world_clear(&world);
    }
}

static void a_long_job_outlasts_the_bound_on_recoveries(void **state)
{
    for (int64_t calm = 30 * MINUTE; calm < 120 * MINUTE; calm += 60 * MINUTE) {
        struct world world;

        start(&world, 1, 0);
        world.settings.max_recoveries = 2;
        for (int losses = 0; losses < 5 && !phase_is_final(world.status.phase); losses++) {
            world_settle(&world, calm);
            world_remove_pod(&world, 0);
            world_settle(&world, MINUTE);
        }
        assert_string_equal(world.status.reason, calm > 60 * MINUTE ? "Running" : "RecoveryLimitExceeded");
        world_clear(&world);
    }
}

static void a_gang_whose_old_pod_has_a_finalizer_gives_up_its_room_and_names_the_pod(void **state)
{
    struct world world;

    start(&world, 1, 0);
    world_settle(&world, MINUTE);
    world.pods[pod_named(&world, "j-master-0")].observed.has_finalizers = true;
    world_remove_pod(&world, pod_named(&world, "j-worker-3"));
    world_settle(&world, 30 * MINUTE);
    assert_true(world.status.yielded && world.pod_count == 1);
    assert_contains(world.status.message, "pod j-master-0 is kept in Terminating by a finalizer");
    assert_int_equal(json_array_size(world.status.incidents), 2);
    world_remove_pod(&world, 0);
    world_settle(&world, MINUTE);
    assert_true(world.status.phase == PHASE_RUNNING && world.status.recoveries == 1);
    world_clear(&world);
}

static void volcanos_max_retry_is_the_number_of_runs(void **state)
{
    struct world world;
    int runs = 0;

    world_start(&world, 1,
                valid_job("batch.volcano.sh/v1alpha1", "Job",
                          "maxRetry: 3, policies: [{event: PodFailed, action: RestartJob}], tasks: [" TASK(
                              "a", 1, "") "]"));
    for (world_settle(&world, MINUTE); world.status.phase == PHASE_RUNNING;
         world_settle(&world, MINUTE), runs++)
        world_end_pod(&world, 0, 1);
    assert_int_equal(runs, 3);
    world_clear(&world);
}

static void a_job_that_restarts_on_eviction_starts_over_in_its_next_attempt(void **state)
{
    static const char *const specs[] = {
        "tasks: [" TASK("a", 2, "") "]",
        "policies: [{event: PodEvicted, action: RestartJob}], tasks: [" TASK("a", 2, "") "]"};

    for (int restarts = 0; restarts < 2; restarts++) {
        struct world world;

        world_start(&world, 1, valid_job("batch.volcano.sh/v1alpha1", "Job", specs[restarts]));
        world_settle(&world, MINUTE);
        world_end_pod(&world, pod_named(&world, "j-a-0"), 0);
        world_settle(&world, SECOND);
        status_carry(&world.status, world.job);
        assert_int_equal(world.status.roles[0].marks[0], restarts ? SLOT_NEW : SLOT_SUCCEEDED);
        world_clear(&world);
    }
}

/* The retries wait for 10 + 20 + 40 + 80 + 160 + 320 seconds, as under the Job controller. */
static void a_jobs_six_retries_outlast_ten_minutes(void **state)
{
    struct world world;

    world_start(&world, 1, valid_job("batch/v1", "Job", "template: " ONCE));
    int64_t start = world.now;
    while (!phase_is_final(world.status.phase)) {
        if (count_pods(&world, -1, POD_RUNNING))
            world_end_pod(&world, 0, 1);
        world_settle(&world, SECOND);
    }
    assert_int_equal(world.status.restarts, 6);
    assert_in_range((world.now - start) / SECOND, 630, 650);
    world_clear(&world);
}

/* The job is suspended, and this many of its five pods turn out to have succeeded before they were deleted.
 */
static enum phase phase_after_late_successes(int count)
{
    struct world world;

    start(&world, 1, 0);
    world_settle(&world, MINUTE);
    world.job->suspend = world.changed = true;
    world_reconcile(&world);
    for (int i = 0; i < world.pod_count; i++) {
        world_end_pod(&world, i, 0);
        world.pods[i].observed.disrupted =
            count < world.pod_count && (i >= count || text_equal(world.pods[i].observed.role, "master"));
    }
    world_settle(&world, MINUTE);
    world.job->suspend = false;
    world.changed = true;
    world_settle(&world, MINUTE);
    enum phase phase = world.status.phase;
    assert_int_equal(count_pods(&world, -1, POD_RUNNING), phase == PHASE_RUNNING ? 5 : 0);
    world_clear(&world);
    return phase;
}

static void a_gang_that_finishes_as_it_is_stopped_does_not_run_again(void **state)
{
    assert_int_equal(phase_after_late_successes(5), PHASE_SUCCEEDED);
    assert_int_equal(phase_after_late_successes(4), PHASE_RUNNING);
    assert_int_equal(phase_after_late_successes(0), PHASE_RUNNING);
}

/* Every pass is by a new operator, and half of what each does is lost. */
static void a_gang_that_finishes_in_mid_deletion_does_not_run_again(void **state)
{
    for (uint64_t seed = 1; seed <= HISTORIES; seed++) {
        struct world world;
        int finished = 0;

        world_start(
            &world, seed,
            valid_job(KUBEFLOW, "PyTorchJob", "pytorchReplicaSpecs: {" ROLE("Worker", 3, "Never") "}"));
        world_settle(&world, MINUTE);
        world.job->suspend = world.changed = true;
        world.flakiness = 2;
        for (int turn = 0; turn < 3; turn++) {
            for (int i = 0; i < world.pod_count; i++) {
                const struct observed_pod *pod = &world.pods[i].observed;

                if (pod->phase == POD_RUNNING && !pod->deleted_by && draw(&world.seed, 4)) {
                    world_end_pod(&world, i, 0);
                    finished++;
                }
            }
            world_reconcile(&world);
        }
        world_settle(&world, MINUTE);
        assert_int_equal(world.status.phase, finished == 3 ? PHASE_SUCCEEDED : PHASE_SUSPENDED);
        world_clear(&world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_and_resizes_never_end_a_job_or_spend_its_retries),
        cmocka_unit_test(the_invariants_hold_whatever_happens),
        cmocka_unit_test(each_kind_succeeds_by_its_own_rule),
        cmocka_unit_test(peers_that_restart_together_cost_one_retry_and_after_a_resize_none),
        cmocka_unit_test(a_lost_container_is_the_nodes_doing_and_running_out_of_memory_never_a_peers),
        cmocka_unit_test(a_role_that_the_gang_does_without_stops_no_other_by_not_starting),
        cmocka_unit_test(a_sweep_that_gets_on_outlasts_the_bound_on_recoveries),
        cmocka_unit_test(a_long_job_outlasts_the_bound_on_recoveries),
        cmocka_unit_test(a_gang_whose_old_pod_has_a_finalizer_gives_up_its_room_and_names_the_pod),
        cmocka_unit_test(volcanos_max_retry_is_the_number_of_runs),
        cmocka_unit_test(a_job_that_restarts_on_eviction_starts_over_in_its_next_attempt),
        cmocka_unit_test(a_jobs_six_retries_outlast_ten_minutes),
        cmocka_unit_test(a_gang_that_finishes_as_it_is_stopped_does_not_run_again),
        cmocka_unit_test(a_gang_that_finishes_in_mid_deletion_does_not_run_again),
        cmocka_unit_test(a_peer_that_fails_with_a_lost_pod_costs_no_retry)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
