/* PaddleJob: collective training among workers, or parameter servers if there is a Master role. */
#include "api/kinds/kubeflow/kubeflow.h"

#define PORT_NAME "master"

static void read_paddle(struct reader *reader)
{
    static const struct kubeflow_shape shape = {
        "paddle", PORT_NAME, {{"Master", "OnFailure"}, {"Worker", "OnFailure"}}};

    kubeflow_read(reader, &shape);
    kubeflow_read_elastic(reader);
    kubeflow_succeed_with(reader, "All", (const char *[]){"Master", "Worker", NULL});
}

static void check(const struct job *job, struct findings *findings)
{
    if (job_role(job, "master") < 0)
        kubeflow_require_role(job, "worker", findings);
}

static void wire(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    bool servers = job_role(job, "master") >= 0;
    const char *first = servers ? "master" : "worker";
    int port = wiring_role_port(job, first);

    kubeflow_wire_port(wiring, PORT_NAME);
    wiring_env(wiring, APP_CONTAINERS, "PYTHONUNBUFFERED", "1");
    wiring_env(wiring, APP_CONTAINERS, "PADDLE_JOB_ID", "%s", job->name);
    wiring_env(wiring, APP_CONTAINERS, "PADDLE_NNODES", "%d", wiring_total(wiring->render));
    /* Paddle's launcher takes the lead only if PADDLE_MASTER is its own address. */
    if (wiring_is_role(wiring, first) && wiring->index == 0) {
        wiring_env_entry(wiring, APP_CONTAINERS,
                         json_pack("{s:s,s:{s:{s:s}}}", "name", "POD_IP_DUMMY", "valueFrom", "fieldRef",
                                   "fieldPath", "status.podIP"));
        wiring_env(wiring, APP_CONTAINERS, "PADDLE_MASTER", "$(POD_IP_DUMMY):%d", port);
    } else {
        wiring_env(wiring, APP_CONTAINERS, "PADDLE_MASTER", "%s-%s-0:%d", job->name, first, port);
    }
    if (servers)
        wiring_env(wiring, APP_CONTAINERS,
                   wiring_is_role(wiring, "master") ? "PADDLE_SERVER_NUM" : "PADDLE_TRAINER_NUM", "1");
}

static const struct framework paddle = {
    .name = "paddle",
    .options_type = "NoOptions",
    .port = 36543,
    .why_fixed = "only Worker under an elasticPolicy with minReplicas and maxReplicas can change",
    .check = check,
    .wire = wire,
    .add_children = wiring_add_pod_services,
};

const struct kind kind_paddle = {.api_version = KUBEFLOW_V1,
                                 .name = "PaddleJob",
                                 .plural = "paddlejobs",
                                 .spec_type = "PaddleJobSpec",
                                 .roles_field = "paddleReplicaSpecs",
                                 .family = &family_kubeflow,
                                 .framework = &paddle,
                                 .read = read_paddle};
