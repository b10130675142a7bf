#include "operator/reconcile/pass.h"

/* With no cleanPodPolicy, pods that outlast a success get this long to end, and then give their GPUs back. */
#define LINGER MINUTE

static bool must_go(struct pass *pass, const struct observed_pod *pod)
{
    const struct status *status = pass->status;
    /* A limit that left the pods running would limit nothing. */
    bool past_limit = text_ends(status->reason, "Exceeded");

    if (pass->job->clean == CLEAN_ALL || pod_has_ended(pod))
        return pass->job->clean == CLEAN_ALL;
    if (pass->job->clean == CLEAN_RUNNING || past_limit || !pod->bound || pod->deleted_by)
        return true;
    return pass->job->clean == CLEAN_UNSET &&
           (status->phase == PHASE_FAILED || pass_is_due(pass, status->finished_at + LINGER));
}

void cleanup_finished(struct pass *pass)
{
    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];
        if (pass_is_current(pass, pod) && must_go(pass, pod))
            pass_delete_pod(pass, pod);
    }
    /* A gateway deletes its own jobs, once it has stored how they ended. */
    pass->plan->delete_job = pass->job->ttl >= 0 && !pass->input->from_gateway &&
                             pass_is_due(pass, pass->status->finished_at + pass->job->ttl);
}
