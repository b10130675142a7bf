/* XGBoostJob: a tracker on the master, and the worker list that LightGBM reads. */
#include "api/kinds/kubeflow/kubeflow.h"

#define PORT_NAME "xgboostjob-port"

static void read_with(struct reader *reader, const char *container)
{
    const struct kubeflow_shape shape = {
        container, PORT_NAME, {{"Master", "Never", .single = true, .required = true}, {"Worker", "Never"}}};

    kubeflow_read(reader, &shape);
    kubeflow_succeed_with(reader, "All", (const char *[]){"Master", NULL});
}

static void read_kubeflow(struct reader *reader)
{
    read_with(reader, "xgboost");
}

static void read_kubedl(struct reader *reader)
{
    enum { DEFAULT_TTL_SECONDS = 100 };

    tree_set(reader->to, "ttlSecondsAfterFinished", json_integer(DEFAULT_TTL_SECONDS));
    tree_set(reader->to, "options.ranksPerRole", json_true());
    read_with(reader, "xgboostjob");
}

static void check(const struct job *job, struct findings *findings)
{
    kubeflow_require_role(job, "master", findings);
}

static void wire(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    bool after_master = !wiring_is_role(wiring, "master") && !tree_true(job->options, "ranksPerRole");
    text_auto workers = {0};

    kubeflow_wire_port(wiring, PORT_NAME);
    wiring_env(wiring, APP_CONTAINERS, "MASTER_ADDR", "%s-master-0", job->name);
    wiring_env(wiring, APP_CONTAINERS, "MASTER_PORT", "%d", wiring_role_port(job, "master"));
    wiring_env(wiring, APP_CONTAINERS, "WORLD_SIZE", "%d", wiring_total(wiring->render));
    wiring_env(wiring, APP_CONTAINERS, "RANK", "%d", wiring->index + after_master);
    wiring_env(wiring, APP_CONTAINERS, "PYTHONUNBUFFERED", "1");
    for (int i = 0; i < wiring_size(wiring->render, "worker"); i++)
        text_join(&workers, ",", "%s-worker-%d", job->name, i);
    if (!workers.length)
        return;
    wiring_env(wiring, APP_CONTAINERS, "WORKER_ADDRS", "%s", workers.data);
    wiring_env(wiring, APP_CONTAINERS, "WORKER_PORT", "%d", wiring_role_port(job, "worker"));
}

static const struct framework xgboost = {
    .name = "xgboost",
    .options_type = "XGBoostOptions",
    .port = 9999,
    .check = check,
    .wire = wire,
    .add_children = wiring_add_pod_services,
};

const struct kind kind_xgboost = {.api_version = KUBEFLOW_V1,
                                  .name = "XGBoostJob",
                                  .plural = "xgboostjobs",
                                  .spec_type = "XGBoostJobSpec",
                                  .roles_field = "xgbReplicaSpecs",
                                  .family = &family_kubeflow,
                                  .framework = &xgboost,
                                  .read = read_kubeflow};
const struct kind kind_kubedl_xgboost = {.api_version = KUBEDL_V1,
                                         .name = "XGBoostJob",
                                         .plural = "xgboostjobs",
                                         .spec_type = "KubeDLXGBoostJobSpec",
                                         .roles_field = "xgbReplicaSpecs",
                                         .family = &family_kubedl,
                                         .framework = &xgboost,
                                         .read = read_kubedl};
