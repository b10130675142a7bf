/* What a job's pods hold and where, whatever the job makes of them. A gateway charges its queue by this. */
#include "clusters/capacity/model/gpu_sharing.h"
#include "operator/reconcile/pass.h"

/* What is written stays as it was while the role's pods are on no node. */
static void write_nodes(struct pass *pass, int index)
{
    struct role_status *role = &pass->status->roles[index];
    const char *model = NULL;
    double cost = 0;
    int pods = 0, priced = 0, gpu_part = 0;

    for (int i = 0; i < role->size; i++) {
        const struct observed_pod *pod = pass->slots[index][i].pod;

        if (!pod || !pod->node || pod_has_ended(pod))
            continue;
        if (!model && resources_accelerators(pod->requests))
            model = pod->node->class->model;
        if (model && gpu_part < QUANTITY_ONE)
            gpu_part = max_int(gpu_part, gpu_part_of(pod->node->class, pod->requests));
        cost += pod->node->class->cost * node_class_paid_share(pod->node->class, pod->requests, 1);
        priced += pod->node->class->priced;
        pods++;
    }
    if (model) {
        text_replace(&role->model, model);
        role->gpu_part = gpu_part % QUANTITY_ONE;
    }
    if (!pods)
        return;
    role->pod_cost = (int64_t)(cost / pods * COST_ONE + 1e-3);
    role->priced = max64(priced * QUANTITY_ONE / pods, priced > 0);
}

static void note_stuck(struct pass *pass)
{
    const struct observed_pod *first = NULL;

    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (!pod->stuck_at || pod->gone || !pass_is_due(pass, pod->stuck_at))
            continue;
        pass->plan->stuck_pods++;
        if (!first || strcmp(pod->name, first->name) < 0)
            first = pod;
    }
    status_note(
        pass->status, CONDITION_POD_STUCK, first ? CONDITION_POD_STUCK : NULL,
        first ? FORMAT("pod %s is stuck in Terminating; an admin should look at its node and its finalizers",
                       first->name)
              : NULL,
        pass->now);
}

void usage_write(struct pass *pass)
{
    struct status *status = pass->status;

    for (int i = 0; i < status->role_count; i++) {
        status->roles[i].holding = status->roles[i].stuck = 0;
        resources_clear(&status->roles[i].requests);
        write_nodes(pass, i);
    }
    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];
        int index = job_role(pass->job, pod->role);

        status->pods_bound |= pod->bound && !pod->placeholder;
        if (index < 0 || !pod->holds_room)
            continue;
        status->roles[index].holding++;
        status->roles[index].stuck += pod_is_stuck(pod, pass->now);
        resources_raise_to(&status->roles[index].requests, pod->requests);
    }
    note_stuck(pass);
}
