/* A gateway's job that may fail over runs only while its lease does. */
#include "api/render/fence.h"
#include "operator/reconcile/pass.h"

/* The gateway may by now have placed the job elsewhere, so no later renewal brings it back. */
void lease_check(struct pass *pass)
{
    if (pass->input->leased_until && !pass->status->yielded && pass_is_due(pass, pass->input->leased_until))
        respond_to(pass, TROUBLE_LEASE_EXPIRED, NULL,
                   "the gateway did not renew its lease in time, so it was stopped");
}

void lease_extend(struct pass *pass)
{
    int64_t moment = fence_moment(pass->input->leased_until);

    for (size_t i = 0; i < pass->input->pod_count && pass->input->leased_until && !pass->input->deleting;
         i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (!pod->fenced_at || pod->fenced_at >= moment || !pod->holds_room || pod->deleted_by ||
            !pass_is_current(pass, pod))
            continue;
        json_t *patch = json_object();
        fence_set(patch, moment);
        *APPEND(pass->plan->actions, pass->plan->action_count) =
            (struct child_action){ACTION_UPDATE, CHILD_POD, xstrdup(pod->name), xstrdup(pod->uid), patch};
    }
}
