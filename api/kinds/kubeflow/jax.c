/* JAXJob: what jax.distributed.initialize needs, with worker 0 as the coordinator. */
#include "api/kinds/kubeflow/kubeflow.h"

#define PORT_NAME "jaxjob-port"

static void read_jax(struct reader *reader)
{
    static const struct kubeflow_shape shape = {"jax", PORT_NAME, {{"Worker", "Never", .required = true}}};

    kubeflow_read(reader, &shape);
    kubeflow_succeed_with(reader, "All", (const char *[]){"Worker", NULL});
}

static void check(const struct job *job, struct findings *findings)
{
    kubeflow_require_role(job, "worker", findings);
}

static void wire(const struct wiring *wiring)
{
    kubeflow_wire_port(wiring, PORT_NAME);
    wiring_env(wiring, APP_CONTAINERS, "PYTHONUNBUFFERED", "1");
    wiring_env(wiring, APP_CONTAINERS, "COORDINATOR_ADDRESS", "%s-worker-0", wiring->job->name);
    wiring_env(wiring, APP_CONTAINERS, "COORDINATOR_PORT", "%d", wiring_role_port(wiring->job, "worker"));
    wiring_env(wiring, APP_CONTAINERS, "NUM_PROCESSES", "%d", wiring_size(wiring->render, "worker"));
    wiring_env(wiring, APP_CONTAINERS, "PROCESS_ID", "%d", wiring->index);
}

static const struct framework jax = {
    .name = "jax",
    .options_type = "NoOptions",
    .port = 6666,
    .check = check,
    .wire = wire,
    .add_children = wiring_add_pod_services,
};

const struct kind kind_jax = {.api_version = KUBEFLOW_V1,
                              .name = "JAXJob",
                              .plural = "jaxjobs",
                              .spec_type = "JAXJobSpec",
                              .roles_field = "jaxReplicaSpecs",
                              .family = &family_kubeflow,
                              .framework = &jax,
                              .read = read_jax};
