/* How a gang that cannot start lets go of its room. */
#include "api/render/profile.h"
#include "operator/reconcile/pass.h"

int64_t gang_bind_timeout(const struct pass *pass)
{
    const struct reconcile_settings *settings = pass->input->settings;

    if (pass->job->bind_timeout >= 0)
        return pass->job->bind_timeout;
    /* The pods that are evicted for the gang have their grace periods. */
    for (size_t i = 0; i < pass->input->pod_count; i++)
        if (pass->input->pods[i]->nominated && !pass->input->pods[i]->gone)
            return max64(settings->gang_timeout, settings->start_timeout);
    return settings->gang_timeout;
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

/* Placeholders are sized by a dry run, and a policy may have changed since. */
static bool may_be_outdated(const struct pass *pass)
{
    ARRAY_EACH(role, pass->status->roles, pass->status->admitted ? 0 : pass->status->role_count)
        if (tree_get(role->pod_changes, "requests"))
            return true;
    return false;
}

bool gang_meet_refusal(struct pass *pass)
{
    const struct obstacle *obstacle = &pass->input->obstacle;

    if (obstacle->round != pass->status->round || obstacle->kind < OBSTACLE_REFUSED)
        return false;
    /* The fault may be a profile's, which an admin can mend and the job's owner cannot. */
    autofree char *profiles =
        json_array_size(pass->job->profiles) ? profile_names(pass->job->profiles) : NULL;
    if (profiles)
        gang_yield(pass, obstacle->reason, FORMAT("with profile %s, %s", profiles, obstacle->message));
    else if (obstacle->kind == OBSTACLE_INVALID && !may_be_outdated(pass))
        pass_finish(pass, PHASE_FAILED, obstacle->reason, obstacle->message);
    else
        gang_yield(pass, obstacle->reason, obstacle->message);
    return true;
}
