/* Kubeflow's v1 and KubeDL's MPIJob: the launcher reaches workers by `kubectl exec`, so images need no sshd.
 */
#include "api/kinds/kubeflow/mpi.h"
#include "api/kube/resources.h"
#include "base/embed.h"

EMBED(kubexec_script, "api/kinds/kubeflow/kubexec.sh");
EMBED(deliver_kubectl_script, "api/kinds/kubeflow/deliver-kubectl.sh");

#define KUBEXEC MPI_FOLDER "/kubexec.sh"

static bool asks_for_gpu(const json_t *role)
{
    TREE_EACH(container, tree_get(role, "template.spec.containers"))
        TREE_EACH_FIELD(limit, tree_get(container, "resources.limits")) {
            int64_t amount;

            if (strstr(limit.key, "gpu") && quantity_parse(json_string_value(limit.value), &amount) &&
                amount > 0)
                return true;
        }
    return false;
}

static void read_with(struct reader *reader, const char *clean_policy)
{
    const struct kubeflow_shape shape = {
        "mpi",
        "mpi-port",
        {{"Launcher", "Never", .single = true, .required = true}, {"Worker", "Never"}},
        clean_policy};
    const char *container = text_or(tree_text(reader->from, "mainContainer"), "");

    mpi_read(reader, &shape, true);
    if (*container && reader_role(reader, "Worker"))
        tree_set(reader_role(reader, "Worker"), "container", json_string(container));
    if (asks_for_gpu(reader_role(reader, "Launcher")))
        tree_set(reader->to, "options.runLauncherAsWorker", json_true());
}

static void read_kubeflow(struct reader *reader)
{
    read_with(reader, NULL);
}

static void read_kubedl(struct reader *reader)
{
    const char *distribution = tree_text(reader->from, "mpiDistribution");

    read_with(reader, "Running");
    tree_set(reader->to, "options.implementation",
             tree_string(text_equal(distribution, "IntelMPI") ? "Intel" : distribution));
}

static const char *own_service_account(const struct job *job)
{
    const json_t *template = job->roles[max_int(job_role(job, "launcher"), 0)].template;

    return text_or(tree_text(template, "spec.serviceAccountName"),
                   tree_text(template, "spec.serviceAccount"));
}

static void wire(const struct wiring *wiring)
{
    mpi_wire_common(wiring, "sleep", "365d");
    /* Open MPI's daemons start one another, so workers look for the agent too. */
    mpi_mount_config(wiring);
    if (!wiring_is_role(wiring, "launcher"))
        return;
    wiring_env(wiring, MAIN_CONTAINER, "OMPI_MCA_plm_rsh_agent", KUBEXEC);
    wiring_env(wiring, MAIN_CONTAINER, "OMPI_MCA_orte_default_hostfile", MPI_HOSTFILE);
    wiring_env_default(wiring, "OMPI_MCA_plm_rsh_no_tree_spawn", "1");
    wiring_env_default(wiring, "I_MPI_HYDRA_BOOTSTRAP", "rsh");
    wiring_env_default(wiring, "I_MPI_HYDRA_BOOTSTRAP_EXEC", KUBEXEC);
    wiring_env_default(wiring, "I_MPI_HYDRA_HOST_FILE", MPI_HOSTFILE);
    wiring_env_default(wiring, "HYDRA_LAUNCHER", "rsh");
    wiring_env_default(wiring, "HYDRA_LAUNCHER_EXEC", KUBEXEC);
    wiring_env_default(wiring, "HYDRA_HOST_FILE", MPI_HOSTFILE);

    json_t *mount = json_pack("{s:s}", "mountPath", "/opt/kube");
    tree_set(
        wiring_helper(wiring, "kubectl-delivery", wiring->render->images.kubectl, deliver_kubectl_script),
        "volumeMounts", json_pack("[O]", mount));
    wiring_volume(wiring, MAIN_CONTAINER, "mpi-job-kubectl", json_pack("{s:{}}", "emptyDir"), mount);
    if (!own_service_account(wiring->job))
        tree_set(wiring->pod, "spec.serviceAccountName", tree_format("%s-launcher", wiring->job->name));
}

/* The launcher may read and enter its own workers, and no other pod. */
static json_t *launcher_rules(const struct render *render)
{
    json_auto_t *pods = json_array();

    for (int i = 0; i < wiring_size(render, "worker") && !render->only_names; i++)
        json_array_append_new(pods, tree_format("%s-worker-%d", render->job->name, i));
    /* With no names, a rule would cover every pod. */
    if (!json_array_size(pods))
        return json_array();
    return json_pack("[{s:[s],s:[s],s:[s],s:O},{s:[s],s:[s],s:[s,s],s:O}]", "apiGroups", "", "resources",
                     "pods", "verbs", "get", "resourceNames", pods, "apiGroups", "", "resources", "pods/exec",
                     "verbs", "create", "get", "resourceNames", pods);
}

static void add_children(const struct render *render, json_t *children)
{
    autofree char *name = xasprintf("%s-launcher", render->job->name);
    const char *account = own_service_account(render->job);

    json_object_set_new(mpi_add_config(render, children, "", true), "kubexec.sh",
                        json_string(kubexec_script));
    if (!account)
        json_array_append_new(children, render_child(render, CHILD_SERVICE_ACCOUNT, name, json_object()));
    json_array_append_new(children, render_child(render, CHILD_ROLE, name,
                                                 json_pack("{s:o}", "rules", launcher_rules(render))));
    json_array_append_new(
        children, render_child(render, CHILD_ROLE_BINDING, name,
                               json_pack("{s:{s:s,s:s,s:s},s:[{s:s,s:s,s:s}]}", "roleRef", "apiGroup",
                                         "rbac.authorization.k8s.io", "kind", "Role", "name", name,
                                         "subjects", "kind", "ServiceAccount", "name", text_or(account, name),
                                         "namespace", render->job->namespace)));
}

static const struct framework mpi_exec = {
    .name = "mpi-exec",
    .options_type = "MPIOptions",
    .why_fixed = MPI_WHY_FIXED,
    .adds_volumes = true,
    .check = mpi_check,
    .serves = mpi_serves,
    .wire = wire,
    .add_children = add_children,
};

const struct kind kind_mpi = {.api_version = KUBEFLOW_V1,
                              .name = "MPIJob",
                              .plural = "mpijobs",
                              .spec_type = "MPIJobSpec",
                              .roles_field = "mpiReplicaSpecs",
                              .family = &family_kubeflow,
                              .framework = &mpi_exec,
                              .read = read_kubeflow};
const struct kind kind_kubedl_mpi = {.api_version = KUBEDL_V1,
                                     .name = "MPIJob",
                                     .plural = "mpijobs",
                                     .spec_type = "KubeDLMPIJobSpec",
                                     .roles_field = "mpiReplicaSpecs",
                                     .family = &family_kubedl,
                                     .framework = &mpi_exec,
                                     .read = read_kubedl};
