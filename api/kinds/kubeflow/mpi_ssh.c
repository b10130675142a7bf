/* The MPI operator's v2beta1 MPIJob: the launcher reaches workers over SSH, with a key pair made for the job.
 */
#include "api/kinds/kubeflow/mpi.h"

/* A worker's name can take a while to resolve after it starts. */
#define SSH_RETRIES "-o ConnectionAttempts=10"

static void read_v2(struct reader *reader)
{
    static const struct kubeflow_shape shape = {
        "mpi",
        "mpi-port",
        {{"Launcher", "OnFailure", .single = true, .required = true}, {"Worker", "Never"}}};

    mpi_read(reader, &shape, tree_is(reader->from, "launcherCreationPolicy", "WaitForWorkersReady"));
    reader_copy(reader, "options.implementation", "mpiImplementation");
    reader_copy(reader, "options.runLauncherAsWorker", "runLauncherAsWorker");
    reader_copy(reader, "options.sshAuthMountPath", "sshAuthMountPath");
    /* Upstream runs the launcher as a batch Job, which retries it whatever its restart policy. */
    if (reader_role(reader, "Launcher"))
        reader_add_rule(reader, "Launcher", "PodFailed", "RestartPod");
}

static void wire_launcher(const struct wiring *wiring)
{
    static const struct {
        const char *implementation, *name, *value; /* A NULL value stands for the slots. */
    } variables[] = {
        {"OpenMPI", "OMPI_MCA_orte_keep_fqdn_hostnames", "true"},
        {"OpenMPI", "OMPI_MCA_orte_default_hostfile", MPI_HOSTFILE},
        {"OpenMPI", "OMPI_MCA_plm_rsh_args", SSH_RETRIES},
        {"OpenMPI", "OMPI_MCA_orte_set_default_slots", NULL},
        {"Intel", "I_MPI_HYDRA_HOST_FILE", MPI_HOSTFILE},
        {"Intel", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", SSH_RETRIES},
        {"Intel", "I_MPI_PERHOST", NULL},
        {"MPICH", "HYDRA_HOST_FILE", MPI_HOSTFILE},
        {"MPICH", "HYDRA_LAUNCH_EXTRA_ARGS", SSH_RETRIES},
    };

    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (text_equal(variables[i].implementation, mpi_implementation(wiring->job)))
            wiring_env(wiring, MAIN_CONTAINER, variables[i].name, "%s",
                       text_or(variables[i].value, FORMAT("%d", mpi_slots(wiring->job))));
    mpi_mount_config(wiring);
}

static void wire(const struct wiring *wiring)
{
    const struct job *job = wiring->job;

    tree_set(wiring->pod, "spec.subdomain", json_string(job->name));
    if (tree_true(wiring->pod, "spec.hostNetwork"))
        tree_set(wiring->pod, "spec.dnsPolicy", json_string("ClusterFirstWithHostNet"));
    wiring_env(wiring, MAIN_CONTAINER, "K_MPI_JOB_ROLE", "%s", job->roles[wiring->role].name);
    mpi_wire_common(wiring, "/usr/sbin/sshd", "-De");
    wiring_ssh_keys(wiring, "ssh-auth", tree_text(job->options, "sshAuthMountPath"));
    /* The launcher is then the first of the hosts. */
    if (mpi_launcher_works(job) && !job->origin->is_normal_form && !wiring_is_role(wiring, "launcher"))
        tree_set_entry(wiring->pod, "metadata.labels", "training.kubeflow.org/replica-index",
                       FORMAT("%d", wiring->index + 1));
    if (wiring_is_role(wiring, "launcher"))
        wire_launcher(wiring);
    else /* Hydra's workers call the launcher back by its bare host name. */
        json_array_append_new(tree_array(wiring->pod, "spec.dnsConfig.searches"),
                              tree_format("%s.%s.svc.cluster.local", job->name, job->namespace));
}

static void add_children(const struct render *render, json_t *children)
{
    autofree char *domain = xasprintf(".%s.%s.svc", render->job->name, render->job->namespace);

    wiring_add_job_service(render, children, mpi_launcher_works(render->job));
    wiring_add_ssh_secret(render, children, json_object());
    mpi_add_config(render, children, domain, false);
}

static const struct framework mpi_ssh = {
    .name = "mpi",
    .options_type = "MPIOptions",
    .why_fixed = MPI_WHY_FIXED,
    .adds_volumes = true,
    .check = mpi_check,
    .serves = mpi_serves,
    .hostname = job_pod_name,
    .wire = wire,
    .add_children = add_children,
};

const struct kind kind_mpi_v2 = {.api_version = "kubeflow.org/v2beta1",
                                 .name = "MPIJob",
                                 .plural = "mpijobs",
                                 .spec_type = "MPIJobV2Spec",
                                 .roles_field = "mpiReplicaSpecs",
                                 .family = &family_kubeflow,
                                 .framework = &mpi_ssh,
                                 .read = read_v2};
