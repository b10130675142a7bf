/* Which nodes a job keeps away from, and which it says are at fault. A job that fails on any node blames
 * none.
 */
#include "operator/reconcile/pass.h"

/* Beyond twice the run that failed, so that a job which fails after a while anywhere has had its time. */
#define PROOF_TIME (10 * MINUTE)

enum { MOST_AVOIDED = 32 };

void avoid_node(struct pass *pass, const struct observed_pod *pod)
{
    struct string_list *avoided = &pass->status->avoided;

    if (!pod->node || string_list_has(avoided, pod->node->class->name))
        return;
    if (avoided->count >= MOST_AVOIDED)
        string_list_remove(avoided, avoided->items[0]);
    string_list_add(avoided, pod->node->class->name);
}

void avoid_tell(struct pass *pass, const char *node, const char *reason, const char *message)
{
    *APPEND(pass->plan->blames, pass->plan->blame_count) =
        (struct blame){xstrdup(node), reason, xstrdup(message)};
}

void avoid_note_retry(struct pass *pass, const struct observed_pod *pod)
{
    struct status *status = pass->status;

    if (!pod || pod->phase != POD_FAILED || !pod->node || text_equal(pod->reason, "OOMKilled") ||
        status->fails_anywhere)
        return;
    if (status->failed_on && !text_equal(status->failed_on, pod->node->class->name)) {
        string_list_remove(&status->avoided, status->failed_on);
        text_replace(&status->failed_on, NULL);
        status->fails_anywhere = true;
        return;
    }
    text_replace(&status->failed_on, pod->node->class->name);
    status->cleared_at = pass->now + 2 * max64(pass->now - pod->bound_at, 0) + PROOF_TIME;
    avoid_node(pass, pod);
}

void avoid_conclude(struct pass *pass)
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
        avoid_tell(pass, status->failed_on, "FailedFirst",
                   "a job failed first there, and then ran well without it");
    text_replace(&status->failed_on, NULL);
}
