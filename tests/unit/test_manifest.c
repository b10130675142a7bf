#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/manifest/manifest.h"
#include "api/render/render.h"
#include "api/schema/types.h"
#include "base/error.h"
#include "clusters/capacity/model/gang.h"
#include "tests/unit/support.h"

#define KUBEFLOW "kubeflow.org/v1"
#define VOLCANO "batch.volcano.sh/v1alpha1"
#define JOBSET "jobset.x-k8s.io/v1alpha2"
#define WORKER(fields) "pytorchReplicaSpecs: {Worker: {" fields "}}"
#define CONTAINER(fields) WORKER("template: {spec: {containers: [{name: a, image: i, " fields "}]}}")
#define IN_CONTAINER "spec.pytorchReplicaSpecs.Worker.template.spec.containers[0]."
#define TASK(fields) "{replicas: 1, template: " POD ", " fields "}"

static struct job *read_text(const char *text, struct findings *findings)
{
    manifest_list_auto list = {0};
    struct error error;

    assert_true(manifest_list_parse(&list, text, strlen(text), &error));
    assert_int_equal(list.count, 1);
    return manifest_list_read(&list, 0, &(struct manifest_options){.suffix = "abcde"}, findings);
}

static void files_as_people_write_them_give_the_same_job(void **state)
{
#define HEAD "apiVersion: kubeflow.org/v1, kind: PyTorchJob, "
#define SPEC(role, cpu, more)                                                                          \
    "spec: {pytorchReplicaSpecs: {" role ": {template: {spec: {containers: [{name: a, image: i, " more \
    "resources: {limits: {cpu: " cpu "}}}]}}}}}"
#define CLEAN HEAD "metadata: {name: j-abcde}, " SPEC("Worker", "'0.5'", "")
    static const char *const variants[] = {
        "\xef\xbb\xbf# a comment\r\n---\r\n{" CLEAN "}\r\n---\r\n",
        "{apiVersion: v1, kind: List, items: [{" CLEAN "}]}",
        "{" HEAD "metadata: {generateName: j-, labels: null}, " SPEC("wORKER", "0.5", "env: null, ") "}",
        "{" HEAD "metadata: {name: j-abcde, namespace: default, uid: u, resourceVersion: '1', managedFields: "
        "[{}], annotations: {kubectl.kubernetes.io/last-applied-configuration: x, muster.dev/state: "
        "x}}, status: {conditions: null}, " SPEC("Worker", "'0.5'", "") "}",
        "{<<: {" HEAD "}, metadata: {name: j-abcde}, " SPEC("Worker", "0.5", "<<: {args: ~}, ") "}",
    };
    findings_auto findings = {0};
    job_auto *clean = read_text("{" CLEAN "}", &findings);

    for (size_t i = 0; i < ARRAY_LEN(variants); i++) {
        job_auto *job = read_text(variants[i], &findings);

        assert_int_equal(findings.count, 0);
        assert_true(json_equal(job->object, clean->object));
    }
}

static void each_fault_is_named_by_its_field(void **state)
{
    static const struct {
        const char *api_version, *kind, *spec;
        bool refused;
        const char *field, *message;
    } cases[] = {
        {KUBEFLOW, "PyTorchJob", WORKER("replica: 2, template: " POD), true,
         "spec.pytorchReplicaSpecs.Worker.replica", "did you mean \"replicas\"?"},
        {KUBEFLOW, "PyTorchJob",
         "pytorchReplicaSpecs: {Workers: {template: " POD "}, Master: {template: " POD "}}", true,
         "spec.pytorchReplicaSpecs.Workers", "did you mean \"Worker\"?"},
        {KUBEFLOW, "PyTorchJob", "pytorchReplicaSpecs: {Master: {replicas: 2, template: " POD "}}", true,
         "spec.pytorchReplicaSpecs.Master.replicas", "must be 1"},
        {KUBEFLOW, "PyTorchJob", "elasticPolicy: {minReplicas: 2, maxReplicas: 3}, " WORKER("template: " POD),
         true, "spec.pytorchReplicaSpecs.Worker.replicas", "below the minimum of 2"},
        {KUBEFLOW, "PyTorchJob", "backoffLimit: 1, runPolicy: {backoffLimit: 2}, " WORKER("template: " POD),
         true, "spec.backoffLimit", "keep one"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("env: [{name: A, value: 1}]"), true, IN_CONTAINER "env[0].value",
         "put it in quotes"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("resources: {limits: {nvidia.com/gpu: 0.5}}"), true,
         IN_CONTAINER "resources.limits.nvidia.com/gpu", "whole number"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("resources: {requests: {nvidia.com/gpu: 1}}"), true,
         IN_CONTAINER "resources.requests.nvidia.com/gpu", "must equal its limit"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("resources: {limits: {gpu: 1}}"), true,
         IN_CONTAINER "resources.limits.gpu", "nvidia.com/gpu"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("volumeMounts: [{name: v, mountPath: /v}]"), true,
         IN_CONTAINER "volumeMounts[0].name", "no volume"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("comand: [x]"), false, IN_CONTAINER "comand",
         "did you mean \"command\"?"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("resources: {limits: {memory: 512m}}"), false,
         IN_CONTAINER "resources.limits.memory", "Mi"},
        {KUBEFLOW, "PyTorchJob", CONTAINER("env: [{name: PET_NNODES, value: '9'}]"), false,
         IN_CONTAINER "env[0]", "replaced"},
        {"kubeflow.org/v2", "PyTorchJob", "", true, "apiVersion", KUBEFLOW},
        {"kubeflow.org/v1beta2", "TFJob", "", true, "apiVersion", "backoffLimit under runPolicy"},
        {"kubeflow.org/v1alpha2", "MPIJob", "", true, "apiVersion", "mpiDistribution by mpiImplementation"},
        {"jobset.x-k8s.io/v1alpha1", "JobSet", "", true, "apiVersion", "must be " JOBSET " for a JobSet"},
        {"kubeflow.org/v2alpha1", "TrainJob", "", true, "apiVersion", "datasetConfig to initializer.dataset"},
        {KUBEFLOW, "PytorchJob", "", true, "kind", "did you mean \"PyTorchJob\"?"},
        {"apps/v1", "Deployment", "", true, "kind", "have an admin apply it in each cluster"},
        {"training.kubedl.io/v1alpha1", "TFJob",
         "cacheBackend: {}, tfReplicaSpecs: {Worker: {template: " POD "}}", true, "spec.cacheBackend",
         "does not support"},
        {VOLCANO, "Job", "tasks: [" TASK("name: a, dependsOn: {name: [a]}") "]", true,
         "spec.tasks[0].dependsOn", "cycle"},
        {VOLCANO, "Job", "tasks: [" TASK("name: a, dependsOn: {name: [b]}") "]", true,
         "spec.tasks[0].dependsOn.name", "no role \"b\""},
        {VOLCANO, "Job", "tasks: [" TASK("name: a_b") "]", true, "spec.tasks[0].name", "\"a-b\" would work"},
        {VOLCANO, "Job", "plugins: {sssh: []}, tasks: [" TASK("name: a") "]", true, "spec.plugins.sssh",
         "\"ssh\""},
        {VOLCANO, "Job", "plugins: {ssh: [--ssh-port=x]}, tasks: [" TASK("name: a") "]", true,
         "spec.plugins.ssh[0]", "must be a number"},
        {VOLCANO, "Job", "plugins: {pytorch: []}, tasks: [" TASK("name: a") "]", true, "spec.plugins.pytorch",
         "needs a task named \"master\""},
        {"v1", "Pod", "serviceAccountName: $ACCOUNT, containers: [{name: a, image: i}]", true,
         "spec.serviceAccountName", "DNS-1123"},
        {"batch/v1", "Job", "template: " POD, true, "spec.template.spec.restartPolicy", "Never or OnFailure"},
        {MUSTER_API_VERSION, "MusterJob", "framework: jax, roles: [{name: a, template: " POD "}]", true,
         "spec.roles", "needs a role named worker"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        findings_auto findings = {0};
        job_auto *job = read_job(&findings, cases[i].api_version, cases[i].kind, "j", cases[i].spec);

        if (findings.count != 1)
            fail_msg("%s gives %zu findings: %s", cases[i].spec, findings.count, findings_summary(&findings));
        assert_string_equal(findings.items[0].field, cases[i].field);
        assert_contains(findings.items[0].message, cases[i].message);
        assert_int_equal(job == NULL, cases[i].refused);
    }
}

static void a_finding_has_its_line_within_a_list(void **state)
{
    findings_auto findings = {0};

    assert_null(read_text(
        "kind: List\nitems:\n- apiVersion: " KUBEFLOW
        "\n  kind: JAXJob\n  metadata: {name: j}\n  spec:\n    jaxReplicaSpecs: {Worker: {template: " POD
        "}}\n    runPolcy: {}\n",
        &findings));
    assert_int_equal(findings.items[0].line, 8);
}

static const struct {
    const char *api_version, *kind, *before, *after;
} sized[] = {
    {KUBEFLOW, "PyTorchJob",
     "elasticPolicy: {minReplicas: 1, maxReplicas: 101}, pytorchReplicaSpecs: {Worker: {template: " POD
     ", replicas: ",
     "}}"},
    {KUBEFLOW, "TFJob",
     "tfReplicaSpecs: {Evaluator: {template: " POD "}, Worker: {template: " POD ", replicas: ", "}}"},
    {KUBEFLOW, "MPIJob",
     "mpiReplicaSpecs: {Launcher: {template: " POD "}, Worker: {template: " POD ", replicas: ", "}}"},
    {"kubeflow.org/v2beta1", "MPIJob",
     "mpiReplicaSpecs: {Launcher: {template: " POD "}, Worker: {template: " POD ", replicas: ", "}}"},
    {VOLCANO, "Job",
     "plugins: {ray: [], ssh: []}, volumes: [{mountPath: /v, volumeClaim: {}}], tasks: [{name: Head, "
     "template: " POD ", replicas: ",
     "}]"},
    {VOLCANO, "Job", "tasks: [{name: a, template: " POD ", replicas: ", "}]"},
    {"batch/v1", "Job",
     "completionMode: Indexed, template: {spec: {restartPolicy: Never, containers: [{name: a, image: i}]}}, "
     "completions: ",
     ""},
    {JOBSET, "JobSet",
     "failurePolicy: {maxRestarts: 1, rules: [{action: RestartJob, targetReplicatedJobs: [b]}]}, "
     "replicatedJobs: [{name: a, template: {spec: {template: " POD
     "}}}, {name: b, dependsOn: [{name: a, status: Complete}], template: {spec: {completions: 11, "
     "parallelism: 11, template: " POD "}}, replicas: ",
     "}]"},
    {"ray.io/v1", "RayJob",
     "entrypoint: e, shutdownAfterJobFinishes: true, rayClusterSpec: {headGroupSpec: {template: " POD
     "}, workerGroupSpecs: [{groupName: g, maxReplicas: 101, template: " POD ", replicas: ",
     "}]}"},
    {"v1", "Pod", "containers: [{name: a, image: i}], activeDeadlineSeconds: ", ""},
};

static void assert_every_name_is_valid(const struct job *job)
{
    autofree int *sizes = job_sizes(job);

    for (int role = 0; role < job->role_count; role++)
        sizes[role] = max_int(sizes[role], job->roles[role].max_replicas);
    struct render render = render_preview(job, sizes);
    json_auto_t *objects = render_children(&render);
    for (int role = 0; role < job->role_count; role++)
        json_array_append_new(objects, render_pod(&render, role, sizes[role] - 1, NULL));
    TREE_EACH(object, objects) {
        assert_true(name_is_valid(tree_text(object, "metadata.name"),
                                  tree_is(object, "kind", "Service") ? NAME_DNS_1035 : NAME_SUBDOMAIN));
        assert_true(name_is_valid(text_or(tree_text(object, "spec.hostname"), "none"), NAME_DNS_LABEL));
        assert_true(name_is_valid(text_or(tree_text(object, "spec.subdomain"), "none"), NAME_DNS_LABEL));
        TREE_EACH_FIELD(label, tree_get(object, "metadata.labels"))
            assert_true(name_is_valid(json_string_value(label.value), NAME_LABEL_VALUE));
    }
}

/* If a name is accepted, all derived names are valid. The name that a refusal suggests is accepted.
 * Conversion always works, gives the same name twice, and keeps different names apart. */
static void no_name_leads_to_an_invalid_one(void **state)
{
    json_auto_t *converted_from = json_object();
    uint64_t seed = 3;
    int refusals = 0;

    for (int i = 0; i < 700; i++) {
        int which = draw(&seed, ARRAY_LEN(sized)),
            length = draw(&seed, 2) ? 1 + draw(&seed, 6) : 48 + draw(&seed, 20);
        autofree char *spec =
            xasprintf("%s%d%s", sized[which].before, 1 + draw(&seed, 12), sized[which].after);
        char name[80] = "";
        findings_auto findings = {0};

        for (int at = 0; at < length; at++)
            name[at] = "aaabbbcccddd1-.A_"[draw(&seed, at < 2 ? 17 : 13)];
        job_auto *job =
            read_job(&findings, sized[which].api_version, sized[which].kind, FORMAT("'%s'", name), spec);
        refusals += !job;
        if (!job) {
            const char *suggestion =
                strstr(findings.items[0].message, "name the job \"") + strlen("name the job ");
            findings_auto none = {0};
            job = read_job(&none, sized[which].api_version, sized[which].kind,
                           FORMAT("%.*s", (int)strcspn(suggestion, ","), suggestion), spec);
        }
        assert_every_name_is_valid(mem_check(job));

        findings_clear(&findings);
        const char *metadata = FORMAT("'%s', annotations: {muster.dev/names: convert}", name);
        job_auto *converted =
            mem_check(read_job(&findings, sized[which].api_version, sized[which].kind, metadata, spec));
        job_auto *again =
            mem_check(read_job(&findings, sized[which].api_version, sized[which].kind, metadata, spec));
        assert_every_name_is_valid(converted);
        assert_string_equal(converted->name, again->name);
        assert_string_equal(text_or(tree_entry(converted_from, "", converted->name), name), name);
        tree_set_entry(converted_from, "", converted->name, name);
    }
    assert_in_range(refusals, 100, 600);
}

static void name_rules_are_per_kind(void **state)
{
    findings_auto findings = {0};
    job_auto *job = read_job(&findings, VOLCANO, "Job", "1.no-service", "tasks: [" TASK("name: a") "]");

    assert_non_null(job);
    assert_null(read_job(&findings, VOLCANO, "Job", "1.no-service",
                         "plugins: {svc: }, tasks: [" TASK("name: a") "]"));
}

static void mutate(json_t *value, uint64_t *seed, json_t *oddities)
{
    TREE_EACH_FIELD(field, value)
        if (draw(seed, 25))
            mutate(field.value, seed, oddities);
        else
            json_object_set_new(
                value, field.key,
                json_deep_copy(json_array_get(oddities, (size_t)draw(seed, (int)json_array_size(oddities)))));
    TREE_EACH(item, value)
        mutate(item, seed, oddities);
}

/* The operator reads a MusterJob again, so it must take whatever the gateway has. */
static void any_mangled_manifest_is_refused_or_survives_the_trip(void **state)
{
    json_auto_t *oddities =
        yaml("[null, '', x, 0, -1, 99999999999, 1.5, true, [], [null], [{}], {}, {a: {}}]");
    uint64_t seed = 4;
    int accepted = 0;

    for (int i = 0; i < 4000; i++) {
        int which = draw(&seed, ARRAY_LEN(sized));
        json_auto_t *document =
            yaml("{apiVersion: %s, kind: %s, metadata: {name: j}, spec: {%s2%s}}", sized[which].api_version,
                 sized[which].kind, sized[which].before, sized[which].after);
        findings_auto findings = {0};

        mutate(document, &seed, oddities);
        job_auto *job = manifest_read(document, &(struct manifest_options){0}, &findings);
        assert_int_equal(job == NULL, findings.errors > 0);
        if (!job)
            continue;
        job_auto *again =
            manifest_read(job->object, &(struct manifest_options){.in_cluster = true}, &findings);
        if (!again)
            fail_msg("%s: %s", tree_dump(document), findings_summary(&findings));
        autofree int *sizes = job_sizes(job);
        json_decref(gang_describe(job, sizes));
        accepted++;
    }
    assert_in_range(accepted, 500, 3500);
}

static void assert_defined(const char *type)
{
    type += strspn(type, "[]{}");
    if (*type < 'A' || *type > 'Z')
        return;
    if (!schema_type(type))
        fail_msg("%s is not defined", type);
    TREE_EACH_FIELD(field, tree_get(schema_type(type), "fields"))
        assert_defined(json_string_value(field.value));
}

static void every_type_in_the_schemas_is_defined(void **state)
{
    static const char *const roots[] = {"Manifest",     "OperatorConfig", "GatewayConfig",
                                        "ClientConfig", "ScaleRequest",   APPWRAPPER};

    for (size_t i = 0; i < ARRAY_LEN(roots); i++)
        assert_defined(roots[i]);
    for (size_t i = 0; i < kind_count; i++) {
        assert_defined(kinds[i]->spec_type);
        assert_defined(kinds[i]->framework->options_type);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(files_as_people_write_them_give_the_same_job),
                                       cmocka_unit_test(each_fault_is_named_by_its_field),
                                       cmocka_unit_test(a_finding_has_its_line_within_a_list),
                                       cmocka_unit_test(no_name_leads_to_an_invalid_one),
                                       cmocka_unit_test(name_rules_are_per_kind),
                                       cmocka_unit_test(any_mangled_manifest_is_refused_or_survives_the_trip),
                                       cmocka_unit_test(every_type_in_the_schemas_is_defined)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
