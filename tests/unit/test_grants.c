/* These tests check what each grant allows, and what it does not. */
#include "api/check/pod_security.h"
#include "api/kube/names.h"
#include "tests/unit/support.h"

#define MAIN(fields) "containers: [{name: a, image: i, " fields "}]"
#define MOUNTING(source, mount)              \
    "volumes: [{name: v, hostPath: {" source \
    "}}], " MAIN("volumeMounts: [{name: v, mountPath: /v, " mount "}]")
#define PRIVILEGED "securityContext: {privileged: true}, "

static char *needs_of(const struct job *job)
{
    json_auto_t *needs = json_array();

    pod_security_needs(job, NULL, needs);
    return grants_as_flags(needs);
}

static bool admits(const json_t *grants, const struct job *job)
{
    findings_auto findings = {0};

    pod_security_enforce(job, grants, &findings);
    return !findings.errors;
}

static void each_grant_has_one_spelling(void **state)
{
    static const char *const cases[][2] = {
        {"capability=cap_ipc_lock", "capability=IPC_LOCK"},
        {"host-path=//dev/./infiniband/", "host-path=/dev/infiniband"},
        {"host-path=/data/:ro", "host-path=/data:ro"},
        {"host-path=/.", "host-path=/"},
        {"host-port=080", "host-port=80"},
        {"host-network", "host-network"},
        {"privileged-image=r.example:5000/a@sha256:12", "privileged-image=r.example:5000/a@sha256:12"},
        {GRANT_EVERYTHING},
        {""},
        {"host"},
        {"host-network=no"},
        {"host-path"},
        {"host-path="},
        {"host-path=data"},
        {"host-path=/data/../etc"},
        {"host-path=/data:ro/"},
        {"host-path=/a b"},
        {"host-path=/$(id)"},
        {"capability=CAP_"},
        {"capability=A.B"},
        {"host-port=0"},
        {"host-port=65536"},
        {"privileged-image=--privileged"},
        {"privileged-image=i+12"},
        {"sysctl=x"},
        {"lift=sec"}};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error error = {""};
        autofree char *grant = grant_read(cases[i][0], &error);

        assert_string_equal(text_or(grant, "refused"), text_or(cases[i][1], "refused"));
        assert_true(grant || *error.text);
    }
}

static void a_job_needs_the_narrowest_grants_that_admit_it(void **state)
{
    static const char *const cases[][2] = {
        {MAIN("securityContext: {capabilities: {add: [CHOWN, IPC_LOCK, ipc_lock]}}"),
         "--capability IPC_LOCK"},
        {"hostIPC: true, hostPID: true, " MAIN(""), "--host-pid --host-ipc"},
        {MAIN("ports: [{containerPort: 1, hostPort: 22}]"), "--host-port 22"},
        {"hostNetwork: true, " MAIN("ports: [{containerPort: 22, hostPort: 22}]"), "--host-network"},
        {MAIN("securityContext: {seccompProfile: {type: Unconfined}, procMount: Unmasked}"),
         "--lift seccomp --lift proc-mount"},
        {"securityContext: {appArmorProfile: {type: Unconfined}, seLinuxOptions: {type: spc_t}}, " MAIN(""),
         "--lift apparmor --lift selinux"},
        {"securityContext: {sysctls: [{name: net.core.somaxconn, value: '1'}]}, " MAIN(""),
         "--sysctl net.core.somaxconn"},
        {"priorityClassName: system-node-critical, terminationGracePeriodSeconds: 9999, " MAIN(""),
         "--lift system-priority --lift grace-period"},
        {MAIN("livenessProbe: {tcpSocket: {host: h, port: 1}}"), "--lift probe-host"},
        {MAIN(PRIVILEGED "args: [], resources: {limits: {cpu: 1}}"), "--privileged-image i"},
        {"containers: [{name: a, image: <yours>, " PRIVILEGED "}]", "--privileged"},
        {"containers: [{name: a, image: i+0123456789abcdef0123456789abcdef, " PRIVILEGED "}]",
         "--privileged"},
        {MOUNTING("path: /data/, type: Directory", "readOnly: true"), "--host-path /data:ro"},
        {MOUNTING("path: /data", "readOnly: true, mountPropagation: None"), "--host-path /data:ro"},
        {MOUNTING("path: /data", ""), "--host-path /data"},
        {MOUNTING("path: /data", "subPath: a..b"), "--host-path /data"},
        {MOUNTING("path: /data", "readOnly: true, subPath: a"), "--host-path /data"},
        {MOUNTING("path: /data", "readOnly: true, subPathExpr: $(A)"), "--host-path /data"},
        {MOUNTING("path: /data", "readOnly: true, mountPropagation: HostToContainer"), "--host-path /data"},
        {MOUNTING("path: /data, type: DirectoryOrCreate", "readOnly: true"), "--host-path /data"},
        {MOUNTING("path: /data, type: FileOrCreate", "readOnly: true"), "--host-path /data"},
        {"initContainers: [{name: b, image: i, volumeMounts: [{name: v, mountPath: /v}]}], " MOUNTING(
             "path: /data", "readOnly: true"),
         "--host-path /data"},
        {"volumes: [{name: r, hostPath: {path: /data}}, {name: v, hostPath: {path: /data}}], " MAIN(
             "volumeMounts: [{name: v, mountPath: /v}]"),
         "--host-path /data"}};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        job_auto *job = valid_job("v1", "Pod", cases[i][0]);
        autofree char *flags = needs_of(job);
        json_auto_t *needs = json_array();

        assert_string_equal(flags, cases[i][1]);
        pod_security_needs(job, NULL, needs);
        assert_true(admits(needs, job));
        json_array_remove(needs, 0);
        assert_false(admits(needs, job));
    }
}

static void a_path_grant_allows_that_path_alone(void **state)
{
    static const char *const refused[] = {MOUNTING("path: /data/../etc", ""),
                                          MOUNTING("path: /data/x/..", ""),
                                          MOUNTING("path: /database", ""),
                                          MOUNTING("path: /data/link", ""),
                                          MOUNTING("path: /", "subPath: data"),
                                          MOUNTING("path: data", ""),
                                          MOUNTING("path: /data", "subPath: ../etc"),
                                          MOUNTING("path: /data", "subPath: /etc"),
                                          MOUNTING("path: /data", "subPathExpr: $(A)/.."),
                                          MOUNTING("path: /topology", ""),
                                          MOUNTING("path: '/topology:ro'", ""),
                                          MOUNTING("path: '/data:ro'", "readOnly: true")};
    json_auto_t *grants = json_pack("[s,s]", "host-path=/data", "host-path=/topology:ro");
    json_auto_t *everything = json_pack("[s]", GRANT_EVERYTHING);
    job_auto *reader = valid_job("v1", "Pod", MOUNTING("path: /data", "readOnly: true"));

    assert_true(admits(grants, reader));
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        job_auto *job = valid_job("v1", "Pod", refused[i]);

        assert_false(admits(grants, job));
        assert_true(admits(everything, job));
    }
}

static void an_image_grant_allows_one_way_to_run_it(void **state)
{
    static const char *const ways[] = {
        MAIN(PRIVILEGED),
        "containers: [{name: a, image: i2, " PRIVILEGED "}]",
        MAIN(PRIVILEGED "command: [sh]"),
        MAIN(PRIVILEGED "command: [bash]"),
        MAIN(PRIVILEGED "args: [sh]"),
        MAIN(PRIVILEGED "workingDir: /tmp"),
        MAIN(PRIVILEGED "stdin: true"),
        MAIN(PRIVILEGED "env: [{name: LD_PRELOAD, value: /a}]"),
        MAIN(PRIVILEGED "envFrom: [{configMapRef: {name: c}}]"),
        MAIN(PRIVILEGED "startupProbe: {exec: {command: [sh]}}"),
        MAIN(PRIVILEGED "lifecycle: {preStop: {exec: {command: [sh]}}}"),
        MAIN(PRIVILEGED "terminationMessagePath: /etc/ld.so.preload"),
        MAIN(PRIVILEGED "fieldOfALaterKubernetes: 1"),
        "volumes: [{name: v, emptyDir: {}}], " MAIN(PRIVILEGED "volumeMounts: [{name: v, mountPath: /bin}]"),
        "volumes: [{name: v, configMap: {name: c}}], " MAIN(PRIVILEGED
                                                            "volumeMounts: [{name: v, mountPath: /bin}]"),
        "shareProcessNamespace: true, " MAIN(PRIVILEGED),
        "hostAliases: [{ip: 127.0.0.1, hostnames: [updates]}], " MAIN(PRIVILEGED)};
    json_auto_t *any = json_pack("[s]", GRANT_PRIVILEGED);

    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        job_auto *granted = valid_job("v1", "Pod", ways[i]);
        json_auto_t *grants = json_array();

        pod_security_needs(granted, NULL, grants);
        assert_true(admits(any, granted));
        for (size_t j = 0; j < ARRAY_LEN(ways); j++) {
            job_auto *job = valid_job("v1", "Pod", ways[j]);

            assert_int_equal(admits(grants, job), i == j);
        }
    }
}

/* Returns whether two jobs that differ in the word between `before` and `after` need different grants. */
static bool needs_follow(const char *api_version, const char *kind, const char *before, const char *after)
{
    job_auto *one = valid_job(api_version, kind, FORMAT("%sone%s", before, after));
    job_auto *other = valid_job(api_version, kind, FORMAT("%sother%s", before, after));
    autofree char *first = needs_of(one);
    autofree char *second = needs_of(other);

    return !text_equal(first, second);
}

static void an_image_grant_covers_what_a_kind_runs_in_the_container(void **state)
{
    static const char *const launcher = "mpiReplicaSpecs: {Worker: {template: {spec: {" MAIN(
        PRIVILEGED) "}}}, "
                    "Launcher: {template: {spec: {containers: [{name: a, image: i, args: [";

    assert_true(needs_follow("kubeflow.org/v1", "MPIJob", launcher, "]}]}}}}"));
    assert_true(needs_follow("kubeflow.org/v2beta1", "MPIJob", launcher, "]}]}}}}"));
    assert_true(
        needs_follow("ray.io/v1", "RayJob",
                     "rayClusterSpec: {headGroupSpec: {template: {spec: {" MAIN(PRIVILEGED) "}}}}, "
                                                                                            "entrypoint: ",
                     ""));
    assert_false(needs_follow(
        "kubeflow.org/v1", "PyTorchJob",
        "pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: a, image: i, " PRIVILEGED
        "}, {name: pytorch, image: i, args: [",
        "]}]}}}}"));
}

static void an_image_grant_does_not_cover_a_jobs_code(void **state)
{
    json_auto_t *grants = json_pack("[s]", "privileged-image=i");
    job_auto *job = valid_job("v1", "Pod", MAIN(PRIVILEGED));

    assert_true(admits(grants, job));
    tree_set_entry(job->object, "metadata.annotations", ANNOTATION_CODE, "digest");
    assert_false(admits(grants, job));
}

static void some_grants_amount_to_control_of_a_node(void **state)
{
    static const char *const narrow[] = {"capability=IPC_LOCK",
                                         "host-path=/dev/infiniband",
                                         "host-path=/dev/nvidia0",
                                         "host-path=/data",
                                         "host-path=/etcetera",
                                         "host-path=/opt/topology.xml:ro",
                                         "host-path=/home/kubernetes/bin/nvidia:ro",
                                         "host-ipc",
                                         "host-port=22",
                                         "lift=seccomp"};
    static const char *const wide[] = {"capability=SYS_ADMIN",
                                       "capability=ALL",
                                       "capability=OF_A_LATER_LINUX",
                                       "host-path=/:ro",
                                       "host-path=/dev",
                                       "host-path=/dev/sda",
                                       "host-path=/home:ro",
                                       "host-path=/var/lib/kubelet:ro",
                                       "host-path=/run/containerd/containerd.sock:ro",
                                       "host-path=/usr/bin",
                                       "host-path=/var/lib/tcpx",
                                       "host-path=/home/kubernetes/bin/nvidia",
                                       "host-pid",
                                       "host-network",
                                       "privileged",
                                       "privileged-image=i",
                                       "lift=proc-mount"};

    for (size_t i = 0; i < ARRAY_LEN(narrow) + ARRAY_LEN(wide); i++) {
        bool is_wide = i >= ARRAY_LEN(narrow);
        json_auto_t *added = json_pack("[s]", is_wide ? wide[i - ARRAY_LEN(narrow)] : narrow[i]);
        json_auto_t *dangers = grants_dangers(NULL, added);

        assert_int_equal(json_object_size(dangers), is_wide);
    }
}

static void a_path_below_a_writable_one_is_a_danger_in_either_order(void **state)
{
    json_auto_t *above = json_pack("[s]", "host-path=/data");
    json_auto_t *below = json_pack("[s]", "host-path=/data/sets:ro");
    json_auto_t *one = grants_dangers(above, below);
    json_auto_t *other = grants_dangers(below, above);

    assert_contains(json_string_value(json_object_get(one, "host-path=/data/sets:ro")), "link");
    assert_true(json_equal(one, other));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_grant_has_one_spelling),
        cmocka_unit_test(a_job_needs_the_narrowest_grants_that_admit_it),
        cmocka_unit_test(a_path_grant_allows_that_path_alone),
        cmocka_unit_test(an_image_grant_allows_one_way_to_run_it),
        cmocka_unit_test(an_image_grant_covers_what_a_kind_runs_in_the_container),
        cmocka_unit_test(an_image_grant_does_not_cover_a_jobs_code),
        cmocka_unit_test(some_grants_amount_to_control_of_a_node),
        cmocka_unit_test(a_path_below_a_writable_one_is_a_danger_in_either_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
