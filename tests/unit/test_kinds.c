/* These tests check what each kind's pods are told. The values are those that the kind's own operator
 * gives. */
#include "api/check/pod_security.h"
#include "api/render/render.h"
#include "tests/unit/support.h"

#define KUBEFLOW "kubeflow.org/v1"
#define KUBEDL "training.kubedl.io/v1alpha1"
#define VOLCANO "batch.volcano.sh/v1alpha1"
#define ROLES(first) "{" first ": {template: " POD "}, Worker: {replicas: 2, template: " POD "}}"
#define TASKS(first)                                                                                        \
    "tasks: [{name: " first ", replicas: 1, template: " POD "}, {name: worker, replicas: 2, template: " POD \
    "}]"

static const struct {
    const char *api_version, *kind, *spec, *role;
    int index;
    const char *told; /* A pod is told these variables and labels. */
    const char *children;
} cases[] = {
    {KUBEFLOW, "PyTorchJob", "nprocPerNode: 4, pytorchReplicaSpecs: " ROLES("Master"), "worker", 1,
     "{RANK: '2', PET_NODE_RANK: '2', WORLD_SIZE: '12', MASTER_ADDR: j-master-0, PET_MASTER_PORT: '23456', "
     "PET_NNODES: '3', PET_NPROC_PER_NODE: '4', PYTHONUNBUFFERED: '1', MUSTER_ATTEMPT: '1', "
     "training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: '1', "
     "training.kubeflow.org/job-name: j, muster.dev/index: '1'}",
     "Service/j-master-0 Service/j-worker-0 Service/j-worker-1"},
    {KUBEFLOW, "PyTorchJob",
     "elasticPolicy: {minReplicas: 1, maxReplicas: 3, maxRestarts: 9, rdzvId: r, rdzvConf: [{key: a, value: "
     "b}, {key: c, value: d}]}, pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: "
     "pytorch, image: i, ports: [{name: pytorchjob-port, containerPort: 99}]}]}}}}",
     "worker", 0,
     "{PET_NNODES: '1:3', PET_RDZV_ENDPOINT: 'j-worker-0:99', PET_RDZV_BACKEND: c10d, PET_MAX_RESTARTS: '9', "
     "PET_RDZV_ID: r, PET_RDZV_CONF: 'a=b,c=d', PET_NPROC_PER_NODE: auto, "
     "TORCH_DISABLE_SHARE_RDZV_TCP_STORE: '1', RANK: null}",
     "Service/j-worker-0"},
    {KUBEDL, "PyTorchJob", "pytorchReplicaSpecs: " ROLES("Master"), "master", 0,
     "{RANK: '0', WORLD_SIZE: '3', job-name: j, replica-type: master, job-role: master, group-name: "
     "training.kubedl.io}"},
    {KUBEFLOW, "TFJob", "tfReplicaSpecs: " ROLES("PS"), "worker", 1,
     "{TF_CONFIG: "
     "'{\"cluster\":{\"ps\":[\"j-ps-0.default.svc:2222\"],\"worker\":[\"j-worker-0.default.svc:2222\",\"j-"
     "worker-1.default.svc:2222\"]},\"task\":{\"type\":\"worker\",\"index\":1},\"environment\":\"cloud\"}'}"},
    {KUBEFLOW, "TFJob", "enableDynamicWorker: true, tfReplicaSpecs: " ROLES("PS"), "worker", 1,
     "{TF_CONFIG: "
     "'{\"cluster\":{\"worker\":{\"1\":\"j-worker-1.default.svc:2222\"},\"ps\":[\"j-ps-0.default.svc:2222\"]}"
     ",\"task\":{\"type\":\"worker\",\"index\":1}}'}"},
    {KUBEDL, "TFJob", "tfReplicaSpecs: {Worker: {template: " POD "}}", "worker", 0, "{TF_CONFIG: null}"},
    {KUBEFLOW, "XGBoostJob", "xgbReplicaSpecs: " ROLES("Master"), "worker", 0,
     "{RANK: '1', WORLD_SIZE: '3', MASTER_ADDR: j-master-0, MASTER_PORT: '9999', WORKER_ADDRS: "
     "'j-worker-0,j-worker-1', WORKER_PORT: '9999'}"},
    {KUBEDL, "XGBoostJob", "xgbReplicaSpecs: " ROLES("Master"), "worker", 0, "{RANK: '0'}"},
    {KUBEFLOW, "JAXJob", "jaxReplicaSpecs: {Worker: {replicas: 3, template: " POD "}}", "worker", 2,
     "{COORDINATOR_ADDRESS: j-worker-0, COORDINATOR_PORT: '6666', NUM_PROCESSES: '3', PROCESS_ID: '2'}"},
    {KUBEFLOW, "PaddleJob", "paddleReplicaSpecs: " ROLES("Master"), "master", 0,
     "{PADDLE_MASTER: '$(POD_IP_DUMMY):36543', PADDLE_NNODES: '3', PADDLE_JOB_ID: j, PADDLE_SERVER_NUM: "
     "'1'}"},
    {KUBEFLOW, "PaddleJob", "paddleReplicaSpecs: " ROLES("Master"), "worker", 0,
     "{PADDLE_MASTER: 'j-master-0:36543', PADDLE_TRAINER_NUM: '1'}"},
    {KUBEFLOW, "MPIJob", "mpiReplicaSpecs: " ROLES("Launcher"), "launcher", 0,
     "{OMPI_MCA_plm_rsh_agent: /etc/mpi/kubexec.sh, OMPI_MCA_orte_default_hostfile: /etc/mpi/hostfile, "
     "NVIDIA_VISIBLE_DEVICES: ''}",
     "ConfigMap/j-config ServiceAccount/j-launcher Role/j-launcher RoleBinding/j-launcher"},
    {"kubeflow.org/v2beta1", "MPIJob",
     "mpiImplementation: Intel, slotsPerWorker: 4, mpiReplicaSpecs: " ROLES("Launcher"), "launcher", 0,
     "{I_MPI_HYDRA_HOST_FILE: /etc/mpi/hostfile, I_MPI_PERHOST: '4', K_MPI_JOB_ROLE: launcher, "
     "OMPI_MCA_orte_default_hostfile: null, training.kubeflow.org/job-role: launcher}",
     "Service/j Secret/j-ssh-00000000 ConfigMap/j-config"},
    {VOLCANO, "Job", "plugins: {env: [], pytorch: [--port, '1234']}, " TASKS("master"), "worker", 1,
     "{VC_TASK_INDEX: '1', VK_TASK_INDEX: '1', RANK: '2', WORLD_SIZE: '3', MASTER_ADDR: j-master-0.j, "
     "MASTER_PORT: '1234', volcano.sh/task-spec: worker, volcano.sh/job-name: j}",
     "Service/j ConfigMap/j-svc NetworkPolicy/j PodGroup/j"},
    {VOLCANO, "Job", "plugins: {mpi: [], svc: [--disable-network-policy]}, " TASKS("master"), "master", 0,
     "{MPI_HOST: 'j-worker-0.j,j-worker-1.j'}", "Service/j ConfigMap/j-svc Secret/j-ssh-00000000 PodGroup/j"},
    {VOLCANO, "Job", "plugins: {tensorflow: [--ps=server]}, " TASKS("server"), "server", 0,
     "{TF_CONFIG: "
     "'{\"cluster\":{\"ps\":[\"j-server-0.j:2222\"],\"worker\":[\"j-worker-0.j:2222\",\"j-worker-1.j:2222\"]}"
     ",\"task\":{\"type\":\"ps\",\"index\":0}}'}"},
    {VOLCANO, "Job",
     "schedulerName: default-scheduler, plugins: {ray: []}, volumes: [{mountPath: /v, volumeClaim: "
     "{}}], " TASKS("head"),
     "head", 0, "{}",
     "Service/j ConfigMap/j-svc NetworkPolicy/j Service/j-head-svc PersistentVolumeClaim/j-pvc-0"},
    {"kubeflow.org/v2beta1", "MPIJob", "runLauncherAsWorker: true, mpiReplicaSpecs: " ROLES("Launcher"),
     "worker", 0, "{training.kubeflow.org/replica-index: '1', muster.dev/index: '0'}"},
    {"kubeflow.org/v2beta1", "MPIJob", "runLauncherAsWorker: true, mpiReplicaSpecs: " ROLES("Launcher"),
     "launcher", 0, "{training.kubeflow.org/replica-index: '0'}"},
    {"batch/v1", "Job",
     "completions: 3, completionMode: Indexed, template: {spec: {restartPolicy: Never, containers: [{name: "
     "a, image: i}]}}",
     "worker", 2, "{JOB_COMPLETION_INDEX: '2', batch.kubernetes.io/job-completion-index: '2', job-name: j}",
     ""},
};

static void each_kind_tells_its_pods_what_its_own_operator_would(void **state)
{
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        job_auto *job = valid_job(cases[i].api_version, cases[i].kind, cases[i].spec);
        autofree int *sizes = job_sizes(job);
        struct render render = render_preview(job, sizes);
        json_auto_t *pod = render_pod(&render, job_role(job, cases[i].role), cases[i].index, NULL);
        json_auto_t *children = render_children(&render);
        json_auto_t *expected = yaml("%s", cases[i].told);
        const json_t *env = tree_get(json_array_get(tree_get(pod, "spec.containers"), 0), "env");
        text_auto names = {0};

        TREE_EACH_FIELD(wanted, expected) {
            const char *given = text_or(tree_text(tree_find(env, "name", wanted.key), "value"),
                                        tree_entry(pod, "metadata.labels", wanted.key));
            if (!text_equal(given, json_string_value(wanted.value)))
                fail_msg("%s: %s is %s", cases[i].spec, wanted.key, text_or(given, "unset"));
        }
        TREE_EACH(child, children) {
            text_join(&names, " ", "%s/%s", tree_text(child, "kind"), tree_text(child, "metadata.name"));
            assert_tree(tree_get(child, "metadata.ownerReferences"),
                        "[{apiVersion: muster.dev/v1, kind: MusterJob, name: j, uid: "
                        "00000000-0000-0000-0000-000000000000, controller: true, blockOwnerDeletion: true}]");
        }
        if (cases[i].children)
            assert_string_equal(text_get(&names), cases[i].children);
    }
}

static void host_files_suit_the_mpi(void **state)
{
    job_auto *job = valid_job(
        "kubeflow.org/v2beta1", "MPIJob",
        "mpiImplementation: MPICH, runLauncherAsWorker: true, slotsPerWorker: 2, mpiReplicaSpecs: " ROLES(
            "Launcher"));
    struct render render = render_preview(job, (int[]){1, 1});
    json_auto_t *children = render_children(&render);

    assert_string_equal(tree_text(tree_find(children, "kind", "ConfigMap"), "data.hostfile"),
                        "j-launcher-0.j.default.svc:2\nj-worker-0.j.default.svc:2\n");
}

static void volcanos_minimum_is_shared_among_its_tasks(void **state)
{
    job_auto *job = valid_job(VOLCANO, "Job",
                              "minAvailable: 4, tasks: [{name: a, replicas: 9, template: " POD
                              "}, {name: b, replicas: 1, template: " POD
                              "}, {name: c, replicas: 5, minAvailable: 2, template: " POD "}]");

    for (int i = 0; i < 3; i++)
        assert_int_equal(role_gang_size(&job->roles[i], job->roles[i].replicas), i == 2 ? 2 : 1);
}

static void volcanos_plugins_find_the_jobs_settings_on_its_pod_group(void **state)
{
    findings_auto findings = {0};
    job_auto *job = read_job(&findings, VOLCANO, "Job",
                             "j, labels: {team: a}, annotations: {sla-waiting-time: 1h}", TASKS("master"));
    struct render render = render_preview(job, (int[]){1, 2});
    json_auto_t *children = render_children(&render);
    const json_t *group = tree_find(children, "kind", "PodGroup");

    assert_string_equal(tree_entry(group, "metadata.annotations", "sla-waiting-time"), "1h");
    assert_string_equal(tree_entry(group, "metadata.labels", "team"), "a");
    assert_tree(tree_get(group, "spec.minTaskMember"), "{master: 1, worker: 2}");
}

static void a_toleration_can_compare_numbers(void **state)
{
    static const struct {
        const char *toleration, *value;
        bool tolerated;
    } comparisons[] = {{"Gt", "951", true},
                       {"Gt", "950", false},
                       {"Gt", "high", false},
                       {"Lt", "99", true},
                       {"Lt", "950", false}};

    for (size_t i = 0; i < ARRAY_LEN(comparisons); i++) {
        job_auto *job = valid_job(
            "v1", "Pod",
            FORMAT("containers: [{name: a, image: i}], tolerations: [{key: sla, operator: %s, value: '950'}]",
                   comparisons[i].toleration));
        json_auto_t *written = yaml("[{key: sla, value: '%s', effect: NoSchedule}]", comparisons[i].value);
        struct taints tolerations = {0}, taints = {0};

        taints_read(&tolerations, tree_get(job->roles[0].template, "spec.tolerations"));
        taints_read(&taints, written);
        assert_int_equal(!taints_untolerated(&taints, &tolerations, NULL), comparisons[i].tolerated);
        taints_clear(&tolerations);
        taints_clear(&taints);
    }
}

static void proc_may_be_unmasked_only_in_a_user_namespace(void **state)
{
    for (int host_users = 0; host_users < 2; host_users++) {
        findings_auto findings = {0};
        job_auto *job = valid_job(
            "v1", "Pod",
            FORMAT("hostUsers: %s, containers: [{name: a, image: i, securityContext: {procMount: Unmasked}}]",
                   host_users ? "true" : "false"));

        pod_security_check(job, false, &findings);
        assert_int_equal(findings.errors, host_users);
    }
}

static void a_pin_narrows_each_of_the_users_own_terms(void **state)
{
#define TERMS "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
    job_auto *job = valid_job(
        "muster.dev/v1", "MusterJob",
        "roles: [{name: a, template: {spec: {containers: [{name: a, image: i}], affinity: {nodeAffinity: "
        "{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: k, "
        "operator: Exists}]}, {matchExpressions: [{key: l, operator: Exists}]}]}}}}}}]");
    struct render render = render_preview(job, (int[]){1});
    json_auto_t *pod = render_pod(&render, 0, 0, &(struct pod_place){"n1", true});

    assert_int_equal(json_array_size(tree_get(pod, "spec." TERMS)), 2);
    TREE_EACH(term, tree_get(pod, "spec." TERMS)) {
        assert_non_null(tree_get(term, "matchExpressions"));
        assert_tree(tree_get(term, "matchFields"), "[{key: metadata.name, operator: In, values: [n1]}]");
    }
}

/* Returns the fewest workers that the job runs with, or 0 if it is not elastic. */
static int fewest_workers(const char *launcher)
{
    autofree char *spec = xasprintf("mpiReplicaSpecs: {Launcher: {template: {spec: {containers: [{name: "
                                    "main, %s}]}}}, Worker: {replicas: 4, template: " POD "}}",
                                    launcher);
    job_auto *job = valid_job("kubeflow.org/v2beta1", "MPIJob", spec);
    const struct role *workers = &job->roles[job_role(job, "worker")];

    return workers->resizable ? workers->min_replicas : 0;
}

static void elastic_horovod_is_known_by_its_command_alone(void **state)
{
    assert_int_equal(
        fewest_workers("image: i, command: [horovodrun, --host-discovery-script, s, --min-np, '2']"), 2);
    assert_int_equal(fewest_workers("image: i, args: ['horovodrun --host-discovery-script s --min-np=3']"),
                     3);
    assert_int_equal(
        fewest_workers("image: i, args: [\"run /etc/mpi/discover_hosts.sh --min-np \\\\\\n  '3'\"]"), 3);
    assert_int_equal(fewest_workers("image: i, env: [{name: FLAGS, value: --host-discovery-script s}]"), 1);
    assert_int_equal(fewest_workers("image: 'discover_hosts.sh', command: [mpirun, train]"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elastic_horovod_is_known_by_its_command_alone),
        cmocka_unit_test(each_kind_tells_its_pods_what_its_own_operator_would),
        cmocka_unit_test(host_files_suit_the_mpi),
        cmocka_unit_test(volcanos_plugins_find_the_jobs_settings_on_its_pod_group),
        cmocka_unit_test(a_toleration_can_compare_numbers),
        cmocka_unit_test(proc_may_be_unmasked_only_in_a_user_namespace),
        cmocka_unit_test(volcanos_minimum_is_shared_among_its_tasks),
        cmocka_unit_test(a_pin_narrows_each_of_the_users_own_terms)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
