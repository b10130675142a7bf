/* When a gang that cannot start lets go of its room. */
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

/* A scheduler that has been silent for as long as a pool may take to grow is not coming back soon. */
bool gang_awaits_verdict(const struct pass *pass, const struct observed_pod *pod)
{
    return !pod->bound && (pod->untried || text_equal(pod->reason, "SchedulerError")) &&
           pass->now < pod->created_at + pass->input->settings->provisioning_timeout;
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

    if (obstacle->round != pass->status->round || obstacle->kind < OBSTACLE_QUOTA)
        return false;
    /* The fault may be a profile's, which an admin can mend and the job's owner cannot. */
    autofree char *profiles =
        json_array_size(pass->job->profiles) ? profile_names(pass->job->profiles) : NULL;
    autofree char *message =
        profiles ? xasprintf("with profile %s, %s", profiles, obstacle->message) : xstrdup(obstacle->message);
    bool is_final = obstacle->kind == OBSTACLE_INVALID && !profiles && !may_be_outdated(pass);

    respond_to(pass,
               is_final                           ? TROUBLE_INVALID
               : obstacle->kind == OBSTACLE_QUOTA ? TROUBLE_OVER_QUOTA
                                                  : TROUBLE_REFUSED,
               obstacle->reason, message);
    return true;
}
