/* The labels and the status that Kubeflow's and KubeDL's operators give their jobs. */
#include "api/kinds/kubeflow/kubeflow.h"

static void set_label(const struct wiring *wiring, const char *prefix, const char *key, const char *value)
{
    tree_set_entry(wiring->pod, "metadata.labels", FORMAT("%s%s", prefix, key), value);
}

static void label_replica(const struct wiring *wiring, const char *prefix)
{
    const struct job *job = wiring->job;
    bool leads = wiring->role == job->success.role && wiring->index == 0;

    set_label(wiring, prefix, "job-name", job->name);
    set_label(wiring, prefix, "replica-type", job->roles[wiring->role].name);
    set_label(wiring, prefix, "replica-index", FORMAT("%d", wiring->index));
    set_label(wiring, prefix, "job-role", leads ? "master" : NULL);
}

static void label_kubeflow(const struct wiring *wiring)
{
    const char *const prefix = "training.kubeflow.org/";
    autofree char *kind = text_lower(wiring->job->origin->name);
    bool mpi_operator = !text_equal(wiring->job->origin->api_version, KUBEFLOW_V1);

    label_replica(wiring, prefix);
    set_label(wiring, prefix, "operator-name", mpi_operator ? "mpi-operator" : FORMAT("%s-controller", kind));
    set_label(wiring, prefix, "job-role", mpi_operator ? wiring->job->roles[wiring->role].name : NULL);
}

static void label_kubedl(const struct wiring *wiring)
{
    label_replica(wiring, "");
    set_label(wiring, "", "group-name", "training.kubedl.io");
}

static json_t *write_status(const struct status *status, const struct job *job, const char *uid)
{
    json_t *object =
        json_pack("{s:o,s:{}}", "conditions", json_deep_copy(status->conditions), "replicaStatuses");

    TREE_EACH(condition, tree_get(object, "conditions"))
        tree_copy(condition, "lastUpdateTime", condition, "lastTransitionTime");
    for (int i = 0; job && i < job->role_count; i++) {
        const struct role_status *role = &status->roles[i];
        autofree char *selector =
            job->origin->family == &family_kubeflow ? status_selector(uid, role->name) : NULL;

        json_object_set_new(tree_get(object, "replicaStatuses"), job->roles[i].title,
                            json_pack("{s:i,s:i,s:i,s:s*}", "active", role->active, "succeeded",
                                      role->succeeded, "failed", role->failed, "selector", selector));
    }
    tree_set(object, "startTime", tree_moment(status->started_at));
    tree_set(object, "completionTime", tree_moment(status->finished_at));
    return object;
}

static bool is_ours(const json_t *object)
{
    static const char *const replaced[] = {MANAGED_BY_MUSTER, "kubeflow.org/training-operator",
                                           "kubeflow.org/mpi-operator", ""};
    const char *manager = text_or(tree_text(object, "spec.runPolicy.managedBy"),
                                  text_or(tree_text(object, "spec.managedBy"), ""));

    return text_index(manager, replaced, ARRAY_LEN(replaced)) >= 0 &&
           !json_array_size(tree_get(object, "status.conditions"));
}

const struct family family_kubeflow = {
    .label = label_kubeflow, .write_status = write_status, .is_ours = is_ours};
const struct family family_kubedl = {.label = label_kubedl, .write_status = write_status, .is_ours = is_ours};
