/* How a gang that cannot start lets go of its room. */
#include "operator/reconcile/pass.h"

int64_t gang_bind_timeout(const struct pass *pass)
{
    return pass->job->bind_timeout >= 0 ? pass->job->bind_timeout : pass->input->settings->gang_timeout;
}

void gang_yield(struct pass *pass, const char *reason, const char *message)
{
    struct status *status = pass->status;

    if (!failure_recover(pass, reason, message))
        return;
    pass_release_gang(pass, false);
    status->yielded = true;
    text_replace(&status->last_nodes, NULL);
    status->retry_at = pass->now + clock_backoff(status->recoveries, 2 * SECOND, 5 * MINUTE);
}

bool gang_meet_refusal(struct pass *pass)
{
    const struct obstacle *obstacle = &pass->input->obstacle;

    if (obstacle->round != pass->status->round || obstacle->kind < OBSTACLE_REFUSED)
        return false;
    if (obstacle->kind == OBSTACLE_INVALID)
        pass_finish(pass, PHASE_FAILED, obstacle->reason, obstacle->message);
    else
        gang_yield(pass, obstacle->reason, obstacle->message);
    return true;
}
