/* PyTorchJob: the variables that torch.distributed and torchrun read. */
#include "api/kinds/kubeflow/kubeflow.h"

#define PORT_NAME "pytorchjob-port"

static const char *const deciding_roles[] = {"Master", "Worker", NULL};

static void read_nproc(struct reader *reader)
{
    static const char *const words[] = {"auto", "cpu", "gpu", "xpu"};
    const char *word = tree_text(reader->from, "nprocPerNode");
    int64_t count = tree_int(reader->from, "nprocPerNode", 1);
    bool older = tree_get(reader->from, "elasticPolicy.nProcPerNode");

    if (older && tree_get(reader->from, "nprocPerNode"))
        findings_error(reader->findings, "spec.elasticPolicy.nProcPerNode",
                       "is also set as spec.nprocPerNode; keep that one");
    if ((word && text_index(word, words, ARRAY_LEN(words)) < 0 && !text_to_int(word, &count)) || count < 1 ||
        count > 1 << 16)
        findings_error(reader->findings, "spec.nprocPerNode",
                       "must be a positive number, auto, cpu, gpu or xpu");
    tree_set(reader->to, "options.nprocPerNode", json_string("auto"));
    reader_copy(reader, "options.nprocPerNode", older ? "elasticPolicy.nProcPerNode" : "nprocPerNode");
    if (json_is_integer(tree_get(reader->to, "options.nprocPerNode")))
        tree_set(reader->to, "options.nprocPerNode",
                 tree_format("%lld", (long long)tree_int(reader->to, "options.nprocPerNode", 1)));
}

static void read_kubeflow(struct reader *reader)
{
    static const struct kubeflow_shape shape = {
        "pytorch", PORT_NAME, {{"Master", "OnFailure", .single = true}, {"Worker", "OnFailure"}}};
    static const char *const rendezvous[] = {"rdzvBackend", "rdzvHost",   "rdzvPort",   "rdzvId",
                                             "rdzvConf",    "standalone", "maxRestarts"};
    bool elastic = tree_get(reader->from, "elasticPolicy");

    kubeflow_read(reader, &shape);
    kubeflow_read_elastic(reader);
    read_nproc(reader);
    /* Elastic workers finish together, and any may have joined too late to take part. */
    kubeflow_succeed_with(reader, elastic && !reader_role(reader, "Master") ? "Any" : "All", deciding_roles);
    if (!elastic)
        return;
    tree_object(reader->to, "options.rendezvous");
    for (size_t i = 0; i < ARRAY_LEN(rendezvous); i++)
        reader_copy(reader, FORMAT("options.rendezvous.%s", rendezvous[i]),
                    FORMAT("elasticPolicy.%s", rendezvous[i]));
}

static void read_kubedl(struct reader *reader)
{
    static const struct kubeflow_shape shape = {
        "pytorch",
        PORT_NAME,
        {{"Master", "ExitCode", .single = true, .required = true}, {"Worker", "OnFailure"}}};

    kubeflow_read(reader, &shape);
    kubeflow_succeed_with(reader, "All", deciding_roles);
}

static void check(const struct job *job, struct findings *findings)
{
    if (tree_get(job->options, "rendezvous") || job_role(job, "master") < 0)
        kubeflow_require_role(job, "worker", findings);
}

static void wire_master(const struct wiring *wiring, int64_t processes)
{
    autofree char *address = job_pod_name(wiring->job, job_role(wiring->job, "master"), 0);
    int port = wiring_role_port(wiring->job, "master");
    int rank = wiring_is_role(wiring, "master") ? 0 : wiring->index + 1;

    wiring_env(wiring, APP_CONTAINERS, "MASTER_ADDR", "%s", address);
    wiring_env(wiring, APP_CONTAINERS, "MASTER_PORT", "%d", port);
    wiring_env(wiring, APP_CONTAINERS, "PET_MASTER_ADDR", "%s", address);
    wiring_env(wiring, APP_CONTAINERS, "PET_MASTER_PORT", "%d", port);
    wiring_env(wiring, APP_CONTAINERS, "WORLD_SIZE", "%lld",
               (long long)processes * wiring_total(wiring->render));
    wiring_env(wiring, APP_CONTAINERS, "RANK", "%d", rank);
    wiring_env(wiring, APP_CONTAINERS, "PET_NODE_RANK", "%d", rank);
    if (rank)
        wiring_wait_for(wiring, address);
}

static void wire_rendezvous(const struct wiring *wiring, const json_t *rendezvous)
{
    const struct job *job = wiring->job;
    int worker = job_role(job, "worker"), size = wiring->render->sizes[worker];
    const struct role *workers = &job->roles[worker];
    autofree char *first = job_pod_name(job, worker, 0);
    text_auto settings = {0};

    wiring_env(wiring, APP_CONTAINERS, "PET_RDZV_BACKEND", "%s",
               text_or(tree_text(rendezvous, "rdzvBackend"), "c10d"));
    wiring_env(wiring, APP_CONTAINERS, "PET_RDZV_ENDPOINT", "%s:%d",
               text_or(tree_text(rendezvous, "rdzvHost"), first),
               (int)tree_int(rendezvous, "rdzvPort", workers->port));
    wiring_env(wiring, APP_CONTAINERS, "PET_NNODES", "%d:%d",
               workers->resizable ? workers->min_replicas : size,
               !workers->resizable         ? size
               : workers->max_replicas < 0 ? JOB_MOST_PODS
                                           : workers->max_replicas);
    if (tree_get(rendezvous, "maxRestarts"))
        wiring_env(wiring, APP_CONTAINERS, "PET_MAX_RESTARTS", "%d",
                   (int)tree_int(rendezvous, "maxRestarts", 0));
    if (tree_get(rendezvous, "rdzvId"))
        wiring_env(wiring, APP_CONTAINERS, "PET_RDZV_ID", "%s", tree_text(rendezvous, "rdzvId"));
    TREE_EACH(setting, tree_get(rendezvous, "rdzvConf"))
        text_join(&settings, ",", "%s=%s", tree_text(setting, "key"), tree_text(setting, "value"));
    if (settings.length)
        wiring_env(wiring, APP_CONTAINERS, "PET_RDZV_CONF", "%s", settings.data);
    /* Otherwise rank 0 announces its address only in its first round, and a worker that joins later hangs. */
    if (workers->resizable)
        wiring_env_default(wiring, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1");
    /* torchrun reads this one with int(), so it must not be empty. */
    if (tree_true(rendezvous, "standalone"))
        wiring_env(wiring, APP_CONTAINERS, "PET_STANDALONE", "1");
}

static void wire(const struct wiring *wiring)
{
    const json_t *options = wiring->job->options, *rendezvous = tree_get(options, "rendezvous");
    const char *nproc = tree_text(options, "nprocPerNode");
    int64_t processes = tree_int(options, "nprocPerNode", 0);

    text_to_int(nproc, &processes);
    processes = min64(processes, 1 << 16);
    kubeflow_wire_port(wiring, PORT_NAME);
    wiring_env(wiring, APP_CONTAINERS, "PYTHONUNBUFFERED", "1");
    if (job_role(wiring->job, "master") >= 0)
        wire_master(wiring, max64(processes, 1));
    wiring_env(wiring, APP_CONTAINERS, "PET_NPROC_PER_NODE", "%s",
               processes ? FORMAT("%lld", (long long)processes) : text_or(nproc, "auto"));
    if (rendezvous)
        wire_rendezvous(wiring, rendezvous);
    else
        wiring_env(wiring, APP_CONTAINERS, "PET_NNODES", "%d", wiring_total(wiring->render));
}

static const struct framework pytorch = {
    .name = "pytorch",
    .options_type = "PyTorchOptions",
    .port = 23456,
    .why_fixed = "PyTorch fixes its world size at the start, and only Worker under an elasticPolicy with "
                 "minReplicas and maxReplicas can change",
    .check = check,
    .wire = wire,
    .add_children = wiring_add_pod_services,
};

const struct kind kind_pytorch = {.api_version = KUBEFLOW_V1,
                                  .name = "PyTorchJob",
                                  .plural = "pytorchjobs",
                                  .spec_type = "PyTorchJobSpec",
                                  .roles_field = "pytorchReplicaSpecs",
                                  .family = &family_kubeflow,
                                  .framework = &pytorch,
                                  .read = read_kubeflow};
const struct kind kind_kubedl_pytorch = {.api_version = KUBEDL_V1,
                                         .name = "PyTorchJob",
                                         .plural = "pytorchjobs",
                                         .spec_type = "KubeDLPyTorchJobSpec",
                                         .roles_field = "pytorchReplicaSpecs",
                                         .family = &family_kubedl,
                                         .framework = &pytorch,
                                         .read = read_kubedl};
