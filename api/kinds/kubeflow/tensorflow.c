/* TFJob: TF_CONFIG, in its full form or the sparse one that lets workers come and go. */
#include "api/kinds/kubeflow/kubeflow.h"

#define PORT_NAME "tfjob-port"

static void read_with(struct reader *reader, const char *restart, const char *clean_policy)
{
    const struct kubeflow_shape shape = {"tensorflow",
                                         PORT_NAME,
                                         {{"Chief", restart, .single = true},
                                          {"Master", restart, .single = true},
                                          {"PS", restart},
                                          {"Worker", restart},
                                          {"Evaluator", restart}},
                                         clean_policy};
    bool dynamic = tree_true(reader->from, "enableDynamicWorker");

    kubeflow_read(reader, &shape);
    json_t *workers = reader_role(reader, "Worker");
    if (reader_role(reader, "Chief") && reader_role(reader, "Master"))
        findings_error(reader->findings, "spec.tfReplicaSpecs.Master",
                       "is another name for Chief; keep one of them");
    if (!kubeflow_succeed_with(reader, "All", (const char *[]){"Chief", "Master", NULL}))
        kubeflow_succeed_with(reader, tree_is(reader->from, "successPolicy", "AllWorkers") ? "All" : "First",
                              (const char *[]){"Worker", NULL});
    /* Workers reconnect to parameter servers, but an all-reduce ring does not mend. */
    tree_set(reader->to, "restartScope", json_string(dynamic || reader_role(reader, "PS") ? "Pod" : "Gang"));
    if (!dynamic || !workers)
        return;
    tree_set(reader->to, "options.sparse", json_true());
    tree_set(workers, "minReplicas", json_integer(1));
    if (tree_is(workers, "restartPolicy", "Never"))
        reader_add_rule(reader, "Worker", "PodFailed", "Ignore");
}

static void read_kubeflow(struct reader *reader)
{
    read_with(reader, "Never", NULL);
}

static void read_kubedl(struct reader *reader)
{
    read_with(reader, "ExitCode", "Running");
}

static json_t *address(const struct job *job, int role, int index)
{
    autofree char *pod = job_pod_name(job, role, index);

    return tree_format("%s.%s.svc:%d", pod, job->namespace, job->roles[role].port);
}

/* In the sparse form a pod is told of no worker but itself. */
static json_t *cluster_spec(const struct wiring *wiring, bool sparse)
{
    const struct job *job = wiring->job;
    json_t *cluster = sparse ? json_pack("{s:{},s:[]}", "worker", "ps") : json_object();

    for (int role = 0; role < job->role_count; role++) {
        const char *name = job->roles[role].name;
        bool own = role == wiring->role;

        if (sparse && text_equal(name, "worker")) {
            if (own)
                tree_set(cluster, FORMAT("worker.%d", wiring->index), address(job, role, wiring->index));
        } else if (!sparse || own || text_equal(name, "ps")) {
            for (int index = 0; index < wiring->render->sizes[role]; index++)
                json_array_append_new(tree_array(cluster, name), address(job, role, index));
        }
    }
    return cluster;
}

static void wire(const struct wiring *wiring)
{
    bool sparse = tree_true(wiring->job->options, "sparse");

    kubeflow_wire_port(wiring, PORT_NAME);
    /* A lone pod trains locally, which TensorFlow does only when TF_CONFIG is unset. */
    if (wiring_total(wiring->render) == 1 && !sparse)
        return;
    json_auto_t *config = json_pack("{s:o,s:{s:s,s:i},s:s*}", "cluster", cluster_spec(wiring, sparse), "task",
                                    "type", wiring->job->roles[wiring->role].name, "index", wiring->index,
                                    "environment", sparse ? NULL : "cloud");
    autofree char *text = tree_dump(config);
    wiring_env(wiring, MAIN_CONTAINER, "TF_CONFIG", "%s", text);
}

static bool serves(const struct job *job, int role)
{
    return role == job_role(job, "ps");
}

static const struct framework tensorflow = {
    .name = "tensorflow",
    .options_type = "TensorFlowOptions",
    .port = 2222,
    .why_fixed = "every pod's TF_CONFIG lists it, and only Worker with enableDynamicWorker: true can change",
    .serves = serves,
    .wire = wire,
    .add_children = wiring_add_pod_services,
};

const struct kind kind_tensorflow = {.api_version = KUBEFLOW_V1,
                                     .name = "TFJob",
                                     .plural = "tfjobs",
                                     .spec_type = "TFJobSpec",
                                     .roles_field = "tfReplicaSpecs",
                                     .family = &family_kubeflow,
                                     .framework = &tensorflow,
                                     .read = read_kubeflow};
const struct kind kind_kubedl_tensorflow = {.api_version = KUBEDL_V1,
                                            .name = "TFJob",
                                            .plural = "tfjobs",
                                            .spec_type = "KubeDLTFJobSpec",
                                            .roles_field = "tfReplicaSpecs",
                                            .family = &family_kubedl,
                                            .framework = &tensorflow,
                                            .read = read_kubedl};
