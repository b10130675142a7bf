#include "api/kinds/kubeflow/mpi.h"

#include "api/kube/names.h"

/* Elastic Horovod is known by its flags. Returns the fewest processes that it runs with, or 0 if fixed. */
static int64_t elastic_processes(const struct reader *reader)
{
    const char *declared = tree_entry(reader->manifest, "metadata.annotations", ANNOTATION_ELASTIC);
    text_auto line = {0};

    /* The flags may be in a shell's script, or in a variable that the command expands. */
    TREE_EACH(container, tree_get(reader_role(reader, "Launcher"), "template.spec.containers")) {
        wiring_add_command_line(container, &line);
        TREE_EACH(variable, tree_get(container, "env"))
            text_join(&line, " ", "%s", text_or(tree_text(variable, "value"), ""));
    }
    const char *launcher = text_get(&line), *minimum = strstr(launcher, "--min-np");
    bool discovers = strstr(launcher, "discover_hosts.sh") || strstr(launcher, "--host-discovery-script");
    if (declared ? !text_equal(declared, "true") : !discovers)
        return 0;
    if (!minimum)
        return 1;
    minimum += strlen("--min-np");
    return max64(1, min64(strtoll(minimum + strspn(minimum, "=\"' \t\n\\"), NULL, 10), INT32_MAX));
}

void mpi_read(struct reader *reader, const struct kubeflow_shape *shape, bool wait_for_workers)
{
    kubeflow_read(reader, shape);
    kubeflow_succeed_with(reader, "All", (const char *[]){"Launcher", NULL});
    reader_copy(reader, "options.slotsPerWorker", "slotsPerWorker");

    json_t *launcher = reader_role(reader, "Launcher"), *workers = reader_role(reader, "Worker");
    int64_t processes = elastic_processes(reader), slots = tree_int(reader->from, "slotsPerWorker", 1);
    if (!launcher || !workers)
        return;
    if (wait_for_workers)
        tree_set(launcher, "dependsOn.roles", json_pack("[s]", "Worker"));
    if (!processes)
        return;
    tree_set(workers, "minReplicas", json_integer(min64((processes + slots - 1) / slots, JOB_MOST_PODS)));
    reader_add_rule(reader, "Worker", "PodFailed", "RestartPod");
}

bool mpi_serves(const struct job *job, int role)
{
    return role == job_role(job, "worker");
}

void mpi_check(const struct job *job, struct findings *findings)
{
    kubeflow_require_role(job, "launcher", findings);
}

int mpi_slots(const struct job *job)
{
    return (int)tree_int(job->options, "slotsPerWorker", 1);
}

const char *mpi_implementation(const struct job *job)
{
    return text_or(tree_text(job->options, "implementation"), "OpenMPI");
}

bool mpi_launcher_works(const struct job *job)
{
    return tree_true(job->options, "runLauncherAsWorker");
}

json_t *mpi_add_config(const struct render *render, json_t *children, const char *domain,
                       bool slots_in_discovery)
{
    const struct job *job = render->job;
    const char *separator = text_equal(mpi_implementation(job), "OpenMPI") ? " slots=" : ":";
    text_auto hosts = {0};
    text_auto discovery = {0};

    text_printf(&discovery, "#!/bin/sh\n");
    for (int role = 0; role < job->role_count && !render->only_names; role++) {
        bool launcher = text_equal(job->roles[role].name, "launcher");

        for (int index = 0; index < render->sizes[role] && (!launcher || mpi_launcher_works(job)); index++) {
            autofree char *pod = job_pod_name(job, role, index);

            text_printf(&hosts, "%s%s%s%d\n", pod, domain, separator, mpi_slots(job));
            if (launcher || !render->is_up || render->is_up(render->context, role, index))
                text_printf(&discovery, "echo %s%s%s\n", pod, domain,
                            slots_in_discovery ? FORMAT(":%d", mpi_slots(job)) : "");
        }
    }
    autofree char *name = xasprintf("%s-config", job->name);
    json_t *config = render_child(render, CHILD_CONFIG_MAP, name,
                                  json_pack("{s:{s:s,s:s}}", "data", "hostfile", text_get(&hosts),
                                            "discover_hosts.sh", discovery.data));
    json_array_append_new(children, config);
    return tree_get(config, "data");
}

void mpi_mount_config(const struct wiring *wiring)
{
    wiring_volume(
        wiring, MAIN_CONTAINER, "mpi-job-config",
        json_pack("{s:{s:s+,s:i}}", "configMap", "name", wiring->job->name, "-config", "defaultMode", 0555),
        json_pack("{s:s}", "mountPath", MPI_FOLDER));
}

void mpi_wire_common(const struct wiring *wiring, const char *command, const char *argument)
{
    json_t *container = wiring_main_container(wiring);

    if (!wiring_is_role(wiring, "launcher")) {
        if (!json_array_size(tree_get(container, "command")) && !json_array_size(tree_get(container, "args")))
            tree_set(container, "command", json_pack("[s,s]", command, argument));
    } else if (!mpi_launcher_works(wiring->job)) {
        /* A CUDA image would otherwise see every GPU of its node without having asked for one. */
        wiring_env(wiring, MAIN_CONTAINER, "NVIDIA_VISIBLE_DEVICES", "%s", "");
        wiring_env(wiring, MAIN_CONTAINER, "NVIDIA_DRIVER_CAPABILITIES", "%s", "");
    }
}
