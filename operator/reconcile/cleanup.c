/* Which pods go, and in what order. */
#include "operator/reconcile/pass.h"

/* Containers that outlast a success get this long to end, and then give their GPUs back. */
#define LINGER MINUTE
/* Those that the manifest did not name have nothing of the job's to finish. */
#define SHORT_LINGER (5 * SECOND)

/* Returns whether all the containers that the manifest named have ended, and another still runs. */
static bool is_kept_by_strangers(struct pass *pass, const struct observed_pod *pod)
{
    const struct role *role = &pass->job->roles[job_role(pass->job, pod->role)];

    return pod->holds_room && pod_has_ended(pod) && !pod->placeholder &&
           (!role->names_container || json_array_size(tree_get(role->template, "spec.containers")) == 1) &&
           pass_is_due(pass, pod->ended_at + SHORT_LINGER);
}

static bool goes_with_finished_job(struct pass *pass, const struct observed_pod *pod)
{
    const struct status *status = pass->status;
    /* A limit that left the pods running would limit nothing. */
    bool past_limit = text_ends(status->reason, "Exceeded");

    if (pass->job->clean == CLEAN_ALL || !pod->holds_room)
        return pass->job->clean == CLEAN_ALL;
    if (pass->job->clean == CLEAN_RUNNING || past_limit || !pod->bound || pod->deleted_by ||
        is_kept_by_strangers(pass, pod))
        return true;
    if (pass->job->clean_after >= 0 && pass_is_due(pass, status->finished_at + pass->job->clean_after))
        return true;
    /* The pod that failed has the log that says why. */
    return pass->job->clean == CLEAN_UNSET && ((status->phase == PHASE_FAILED && !pod_has_ended(pod)) ||
                                               pass_is_due(pass, status->finished_at + LINGER));
}

/* Returns whether a helper keeps the pod running after its main container has ended. A gang that restarts
 * whole keeps its room anyway. */
static bool has_outlived_its_work(struct pass *pass, const struct observed_pod *pod)
{
    int role = job_role(pass->job, pod->role);

    return pod->holds_room && pod_has_ended(pod) && !pod->placeholder &&
           pass->status->roles[role].marks[pod->index] >= SLOT_SUCCEEDED &&
           (!pass->job->restart_gang || pass->job->roles[role].parallelism < pass->sizes[role]) &&
           (is_kept_by_strangers(pass, pod) || pass_is_due(pass, pod->ended_at + LINGER));
}

static bool may_yet_finish_last_round(const struct pass *pass, const struct observed_pod *pod)
{
    return pod->round == pass->status->round - 1 && !pod->placeholder && !pod->disrupted && !pod->gone &&
           !phase_is_final(pass->status->phase);
}

/* A gang can finish while it is being stopped, and must then not run again, whenever this operator dies. So a
 * pod that runs is deleted only if it still runs, and those that have succeeded stay as evidence until no
 * other can follow. */
static void delete_unwanted(struct pass *pass)
{
    const struct reconcile_input *input = pass->input;
    bool undecided = false;

    for (size_t i = 0; i < input->pod_count; i++)
        undecided |= may_yet_finish_last_round(pass, input->pods[i]) && !pod_has_ended(input->pods[i]);
    for (size_t i = 0; i < input->pod_count; i++) {
        const struct observed_pod *pod = input->pods[i];
        bool counts = may_yet_finish_last_round(pass, pod);

        if ((input->deleting || !pass_is_current(pass, pod)) &&
            !(counts && undecided && pod->phase == POD_SUCCEEDED))
            pass_delete_pod(pass, pod, counts && pod->bound && !pod_has_ended(pod));
    }
}

void cleanup(struct pass *pass)
{
    bool finished = phase_is_final(pass->status->phase);

    delete_unwanted(pass);
    if (pass->input->deleting)
        return;
    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (pass_is_current(pass, pod) &&
            (finished ? goes_with_finished_job(pass, pod) : has_outlived_its_work(pass, pod)))
            pass_delete_pod(pass, pod, false);
    }
    /* A gateway deletes its own jobs, once it has stored how they ended. */
    pass->plan->delete_job = finished && pass->job->ttl >= 0 && !pass->input->from_gateway &&
                             pass_is_due(pass, pass->status->finished_at + pass->job->ttl);
}
