/* TrainJob: what each policy tells the pods of its JobSet, and the status. */
#include "api/kinds/trainer/trainer.h"

#include "api/job/definitions.h"
#include "api/kinds/batch/jobset.h"

#define HOSTFILE_SUFFIX "-mpi-hostfile"

enum { PORT = 29500 };

static int trainer_role(const struct job *job)
{
    return job_entry_role(job, tree_text(job->options, "trainerRole"));
}

static const char *processes(const struct job *job)
{
    return text_or(tree_text(job->options, "processes"), "1");
}

static json_t *container_named(const struct wiring *wiring, const char *name)
{
    json_t *container = tree_find(tree_get(wiring->pod, "spec.containers"), "name", name);

    return container ? container : tree_find(tree_get(wiring->pod, "spec.initContainers"), "name", name);
}

/* The variables by which the nodes meet, by name. */
static json_t *describe_peers(const struct wiring *wiring, int role)
{
    const struct job *job = wiring->job;
    autofree char *first = jobset_address(job, role, 0);
    int64_t nodes = wiring->render->sizes[role], each = 1;
    const char *rank = FORMAT("%d", wiring->index);

    text_to_int(processes(job), &each);
    if (tree_is(job->options, "policy", "torch"))
        return json_pack("{s:s,s:s,s:s,s:s,s:s}", "PET_NNODES", FORMAT("%d", (int)nodes),
                         "PET_NPROC_PER_NODE", processes(job), "PET_NODE_RANK", rank, "PET_MASTER_ADDR",
                         first, "PET_MASTER_PORT", FORMAT("%d", PORT));
    if (tree_is(job->options, "policy", "jax"))
        return json_pack("{s:s,s:s,s:s}", "JAX_NUM_PROCESSES", FORMAT("%d", (int)nodes), "JAX_PROCESS_ID",
                         rank, "JAX_COORDINATOR_ADDRESS", FORMAT("%s:%d", first, PORT));
    return json_pack("{s:s,s:s,s:s,s:s}", "DMLC_TRACKER_URI", first, "DMLC_TRACKER_PORT", FORMAT("%d", PORT),
                     "DMLC_TASK_ID", rank, "DMLC_NUM_WORKER",
                     FORMAT("%lld", (long long)nodes * min64(max64(each, 1), INT32_MAX)));
}

static void tell(json_t *container, const json_t *variables)
{
    TREE_EACH_FIELD(variable, container ? variables : NULL)
        wiring_set_variable(container, json_pack("{s:s,s:O}", "name", variable.key, "value", variable.value));
}

static void wire_peers(const struct wiring *wiring, int role)
{
    json_auto_t *variables = describe_peers(wiring, role);
    json_t *node = wiring->role == role ? container_named(wiring, TRAINER_NODE) : NULL;

    tell(node, variables);
    if (node)
        wiring_port(node, "trainer", PORT);
    TREE_EACH(target, tree_get(wiring->job->options, "envTargets"))
        TREE_EACH(name, tree_is(target, "jobName", wiring->job->roles[wiring->role].title)
                            ? tree_get(target, "containerNames")
                            : NULL)
            tell(container_named(wiring, json_string_value(name)), variables);
}

static bool is_named(const struct job *job, int role, const char *name)
{
    return text_equal(job->roles[role].title, name);
}

static bool serves(const struct job *job, int role)
{
    return tree_is(job->options, "policy", "mpi") && is_named(job, role, TRAINER_NODE);
}

static void wire_mpi(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    bool launches = is_named(job, wiring->role, "launcher");

    if (launches || is_named(job, wiring->role, TRAINER_NODE))
        wiring_ssh_keys(wiring, TRAINER_KEYS_VOLUME, tree_text(job->options, "sshAuthMountPath"));
    if (!launches)
        return;
    json_auto_t *variables =
        json_pack("{s:s,s:s,s:s,s:s}", "OMPI_MCA_orte_default_hostfile", "/etc/mpi/hostfile",
                  "OMPI_MCA_orte_keep_fqdn_hostnames", "true", "OMPI_MCA_orte_set_default_slots",
                  processes(job), "OMPI_MCA_plm_rsh_args", "-o ConnectionAttempts=10");
    tell(wiring_main_container(wiring), variables);
    wiring_volume(
        wiring, MAIN_CONTAINER, TRAINER_HOSTFILE_VOLUME,
        json_pack("{s:{s:s+,s:i}}", "configMap", "name", job->name, HOSTFILE_SUFFIX, "defaultMode", 0444),
        json_pack("{s:s}", "mountPath", "/etc/mpi"));
}

static void wire(const struct wiring *wiring)
{
    const char *policy = tree_text(wiring->job->options, "policy");
    int role = trainer_role(wiring->job);

    jobset_wire(wiring);
    if (text_equal(policy, "mpi"))
        wire_mpi(wiring);
    else if (policy && role >= 0)
        wire_peers(wiring, role);
}

static void add_children(const struct render *render, json_t *children)
{
    const struct job *job = render->job;
    text_auto hosts = {0};

    jobset_add_children(render, children);
    if (!tree_is(job->options, "policy", "mpi"))
        return;
    for (int role = 0; role < job->role_count && !render->only_names; role++) {
        bool works = is_named(job, role, TRAINER_NODE) ||
                     (is_named(job, role, "launcher") && tree_true(job->options, "launcherIsNode"));

        for (int index = 0; works && index < render->sizes[role]; index++) {
            autofree char *host = jobset_address(job, role, index);

            text_printf(&hosts, "%s slots=%s\n", host, processes(job));
        }
    }
    wiring_add_ssh_secret(render, children, json_object());
    json_array_append_new(children,
                          render_child(render, CHILD_CONFIG_MAP, FORMAT("%s" HOSTFILE_SUFFIX, job->name),
                                       json_pack("{s:{s:s}}", "data", "hostfile", text_get(&hosts))));
}

static json_t *write_status(const struct status *status, const struct job *job, const char *uid)
{
    bool complete = status->phase == PHASE_SUCCEEDED;
    const char *reason = complete                        ? "AllJobsCompleted"
                         : status->phase == PHASE_FAILED ? jobset_failure(status)
                                                         : NULL;

    /* Kubeflow's SDK says that a job is running only if it has no condition. */
    return json_pack(
        "{s:[o*],s:o*}", "conditions",
        status->phase == PHASE_RUNNING
            ? NULL
            : family_condition(status, complete ? "Complete" : phase_name(status->phase), reason),
        "jobsStatus", job ? jobset_count_jobs(status, job, false) : NULL);
}

static bool is_ours(const json_t *object)
{
    return family_is_managed(object, "trainer.kubeflow.org/trainjob-controller") &&
           !json_array_size(tree_get(object, "status.conditions")) &&
           !json_array_size(tree_get(object, "status.jobsStatus"));
}

static const struct framework trainer = {.name = "trainer",
                                         .options_type = "TrainerOptions",
                                         .labels_tell_name = true,
                                         .counts_whole_restarts = true,
                                         .adds_volumes = true,
                                         .check = jobset_check,
                                         .serves = serves,
                                         .hostname = jobset_hostname,
                                         .wire = wire,
                                         .add_children = add_children};
static const struct family family_trainer = {
    .label = jobset_label, .write_status = write_status, .is_ours = is_ours};

const struct kind kind_trainjob = {.api_version = TRAINER_API_VERSION,
                                   .name = "TrainJob",
                                   .plural = "trainjobs",
                                   .spec_type = "TrainJobSpec",
                                   .family = &family_trainer,
                                   .framework = &trainer,
                                   .read = trainer_read};
