/* Which nodes a job keeps away from, and which it says are at fault. A job that fails on any node blames
 * none.
 */
#include "operator/reconcile/pass.h"

/* Beyond twice the run that failed, so that a job which fails after a while anywhere has had its time. */
#define PROOF_TIME (10 * MINUTE)

enum { MOST_AVOIDED = 32 };

void blame_avoid(struct pass *pass, const struct observed_pod *pod)
{
    struct string_list *avoided = &pass->status->avoided;

    if (!pod->node || string_list_has(avoided, pod->node->class->name))
        return;
    if (avoided->count >= MOST_AVOIDED)
        string_list_remove(avoided, avoided->items[0]);
    string_list_add(avoided, pod->node->class->name);
}

static void tell(struct pass *pass, const char *node, const char *reason, const char *message)
{
    *APPEND(pass->plan->blames, pass->plan->blame_count) =
        (struct blame){xstrdup(node), reason, xstrdup(message)};
}

static bool is_broken(const struct observed_pod *pod)
{
    return pod->phase == POD_FAILED || (pod->restarts && !pod_has_ended(pod));
}

static const struct observed_pod *unjudged_pod(const struct pass *pass, int role, int index)
{
    return pass->status->roles[role].marks[index] < SLOT_SUCCEEDED ? pass->slots[role][index].pod : NULL;
}

bool blame_excuses(const struct pass *pass, const struct observed_pod *pod)
{
    if (!pod || !pod->node_fault || pod->phase == POD_SUCCEEDED)
        return false;
    /* The peers of a pod that hangs on a broken device may give up before it does. */
    for (int role = 0;
         role < pass->job->role_count && (pass->job->restart_gang || pass->job->roles[0].groups); role++)
        for (int index = 0; index < pass->sizes[role]; index++)
            if (unjudged_pod(pass, role, index) && is_broken(unjudged_pod(pass, role, index)))
                return true;
    return is_broken(pod);
}

static void note_rejection(struct pass *pass, const struct observed_pod *pod)
{
    struct status *status = pass->status;

    if (string_list_has(&status->avoided, pod->node->class->name))
        status->retry_at = pass->now + clock_backoff(status->recoveries, SECOND, 2 * MINUTE);
    if (pod->rejected == REJECTED_UNEXPECTEDLY)
        tell(pass, pod->node->class->name, "UnexpectedAdmissionError",
             "its kubelet has failed to admit a pod");
}

void blame_survey(struct pass *pass)
{
    for (int step = 0; step < 2; step++)
        for (int role = 0; role < pass->job->role_count; role++)
            for (int index = 0; index < pass->sizes[role]; index++) {
                const struct observed_pod *pod = unjudged_pod(pass, role, index);

                if (!pod || !pod->node)
                    continue;
                if (!step && pod->rejected)
                    note_rejection(pass, pod);
                if (step && (pod->rejected || blame_excuses(pass, pod)))
                    blame_avoid(pass, pod);
            }
}

static const struct observed_pod *first_to_fail(const struct pass *pass, const struct observed_pod *first)
{
    for (int role = 0; role < pass->job->role_count && pass->job->restart_gang; role++)
        for (int index = 0; index < pass->sizes[role]; index++) {
            const struct observed_pod *pod = pass->slots[role][index].pod;

            if (pod && pod->phase == POD_FAILED && pod->ended_at < first->ended_at)
                first = pod;
        }
    return first;
}

void blame_note_retry(struct pass *pass, const struct observed_pod *failed)
{
    struct status *status = pass->status;
    const struct observed_pod *pod =
        failed && failed->phase == POD_FAILED ? first_to_fail(pass, failed) : NULL;

    if (!pod || !pod->node || text_equal(pod->reason, "OOMKilled") || status->fails_anywhere)
        return;
    if (status->failed_on && !text_equal(status->failed_on, pod->node->class->name)) {
        string_list_remove(&status->avoided, status->failed_on);
        text_replace(&status->failed_on, NULL);
        status->fails_anywhere = true;
        return;
    }
    text_replace(&status->failed_on, pod->node->class->name);
    status->cleared_at = pass->now + 2 * max64(pass->now - pod->bound_at, 0) + PROOF_TIME;
    blame_avoid(pass, pod);
}

void blame_conclude(struct pass *pass)
{
    struct status *status = pass->status;
    bool still_there = false;

    if (!status->failed_on || !(status->phase == PHASE_SUCCEEDED ||
                                (status->phase == PHASE_RUNNING && pass_is_due(pass, status->cleared_at))))
        return;
    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        still_there |= pod->node && pod->phase != POD_FAILED && pass_is_current(pass, pod) &&
                       text_equal(pod->node->class->name, status->failed_on);
    }
    if (still_there)
        string_list_remove(&status->avoided, status->failed_on);
    else
        tell(pass, status->failed_on, "FailedFirst",
             "a job failed first there, and then ran well without it");
    text_replace(&status->failed_on, NULL);
}
