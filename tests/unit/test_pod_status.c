/* What the operator reads from a pod's status, as kubelets write it. */
#include "operator/cache/pod_status.h"
#include "tests/unit/support.h"

#define pod_auto CLEANUP(pod_status_clear) struct observed_pod
#define ENDED(code, more) "{terminated: {exitCode: " #code ", " more "}}"
#define RUNS "{running: {}}"

/* The job's own containers are `main`, `second` and the init container `fetch`. */
static struct observed_pod read_pod(const char *policy, const char *status)
{
    json_auto_t *object =
        yaml("{metadata: {annotations: {muster.dev/main-container: 'main,second,fetch', "
             "kubectl.kubernetes.io/default-container: main}}, spec: {nodeName: a, restartPolicy: %s, "
             "containers: [{name: main}, {name: second}, {name: sec}], initContainers: [{name: mesh-init}, "
             "{name: driver, restartPolicy: Always}, {name: fetch}]}, status: {%s}}",
             policy, status);
    struct observed_pod pod = {0};

    pod_status_read(&pod, object, 0);
    return pod;
}

static void a_failure_has_the_kubelets_or_the_programs_words(void **state)
{
    pod_auto absent = read_pod(
        "Never", "phase: Failed, containerStatuses: [{name: main, state: " ENDED(
                     128, "reason: StartError, message: 'exec: python: executable file not found'") "}]");
    pod_auto init = read_pod(
        "Never", "phase: Failed, initContainerStatuses: [{name: driver, state: " ENDED(
                     143, "") "}, {name: fetch, state: " ENDED(2, "message: \"no such\\nbucket\\n\"") "}]");
    pod_auto again =
        read_pod("OnFailure", "phase: Running, containerStatuses: [{name: main, restartCount: 1, state: " RUNS
                              ", lastState: " ENDED(3, "message: loss is NaN") "}]");

    assert_string_equal(absent.reason, "StartError");
    assert_string_equal(
        absent.message,
        "failed: container main could not be started: exec: python: executable file not found");
    assert_true(absent.self_inflicted);
    assert_string_equal(init.message, "failed: container fetch exited with code 2: no such bucket");
    assert_true(init.exit_code == 2 && !init.injected_failed);
    assert_string_equal(again.crash, "failed: container main exited with code 3: loss is NaN");
    assert_true(!again.reason && !again.between_runs);
}

static void only_the_jobs_own_containers_count(void **state)
{
    pod_auto restarts = read_pod(
        "OnFailure", "phase: Running, containerStatuses: [{name: second, restartCount: 1}, {name: "
                     "sec, restartCount: 10}], initContainerStatuses: [{name: driver, restartCount: 100}]");
    pod_auto half = read_pod("Never", "phase: Running, containerStatuses: [{name: main, state: " ENDED(
                                          0, "") "}, {name: second, state: " RUNS "}]");
    pod_auto done = read_pod(
        "Never", "phase: Running, containerStatuses: [{name: main, state: " ENDED(
                     0, "") "}, {name: second, state: " ENDED(0, "") "}, {name: sec, state: " RUNS "}]");
    pod_auto injected = read_pod(
        "Never", "phase: Failed, initContainerStatuses: [{name: mesh-init, state: " ENDED(1, "") "}]");

    assert_int_equal(restarts.restarts, 1);
    assert_int_equal(half.phase, POD_RUNNING);
    assert_true(done.phase == POD_SUCCEEDED && done.holds_room);
    assert_true(injected.injected_failed);

    pod_auto lost = read_pod("Never", "phase: Failed, containerStatuses: [{name: main, state: " ENDED(
                                          137, "reason: ContainerStatusUnknown") "}]");
    assert_true(lost.container_lost && !done.container_lost);

    pod_auto kept =
        read_pod("Never", "phase: Pending, initContainerStatuses: [{name: driver, restartCount: 9, state: "
                          "{waiting: {reason: CrashLoopBackOff}}, lastState: " ENDED(1, "") "}]");
    assert_true(kept.blocked && !kept.restarts);
}

static void a_pod_that_never_ran_was_rejected_whatever_the_reason(void **state)
{
    pod_auto unknown = read_pod("Never", "phase: Failed, reason: SomethingNew");
    pod_auto pressed =
        read_pod("Never", "phase: Failed, reason: Evicted, containerStatuses: [{name: main, state: " ENDED(
                              137, "reason: ContainerStatusUnknown") "}]");
    pod_auto evicted = read_pod(
        "Never",
        "phase: Failed, reason: Evicted, containerStatuses: [{name: main, state: " ENDED(137, "") "}]");
    pod_auto late = read_pod("Never", "phase: Failed, reason: DeadlineExceeded");

    assert_true(unknown.rejected && pressed.rejected);
    assert_true(!evicted.rejected && evicted.evicted);
    assert_true(!late.rejected && !late.disrupted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_has_the_kubelets_or_the_programs_words),
        cmocka_unit_test(only_the_jobs_own_containers_count),
        cmocka_unit_test(a_pod_that_never_ran_was_rejected_whatever_the_reason)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
