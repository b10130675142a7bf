/* What is done about one thing that has gone wrong. Every retry is counted and bounded, and what the cluster
 * does to a pod is a recovery, which is counted apart from the user's retries. */
#include "operator/reconcile/failure.h"

bool failure_recover(struct pass *pass, const char *reason, const char *message)
{
    if (pass->status->recoveries >= pass->input->settings->max_recoveries) {
        autofree char *told =
            xasprintf("gave up after %d recoveries; the last time, %s", pass->status->recoveries, message);
        pass_finish(pass, PHASE_FAILED, "RecoveryLimitExceeded", told);
        return false;
    }
    pass->status->recoveries++;
    pass_set_cause(pass, reason, message);
    return true;
}

void failure_exhaust(struct pass *pass, int limit, const char *message)
{
    autofree char *told = xasprintf("%s, with no retry left of %d", message, limit);

    pass_finish(pass, PHASE_FAILED, "BackoffLimitExceeded", told);
}

static bool count_restart(struct pass *pass, const struct incident *incident)
{
    struct status *status = pass->status;

    if (incident->uncounted)
        status->retry_at = pass->now + clock_backoff(status->recoveries + 1, SECOND / 2, MINUTE);
    if (!incident->users_fault || incident->uncounted)
        return failure_recover(pass, incident->reason, incident->message);
    int limit =
        max_int(pass->job->backoff_limit, incident->for_kubelet ? pass->job->container_restart_limit : 0);
    if (status->retries + pass_container_restarts(pass) >= limit) {
        failure_exhaust(pass, limit, incident->message);
        return false;
    }
    blame_note_retry(pass, incident->pod);
    status->retry_at = status->retries ? pass->now + clock_backoff(status->retries, SECOND, MINUTE) : 0;
    status->retries++;
    pass_set_cause(pass, incident->reason, incident->message);
    return true;
}

void failure_renew_slot(struct pass *pass, int role, int index)
{
    if (pass->slots[role][index].pod)
        pass_discard(pass, pass->slots[role][index].pod);
    pass->slots[role][index].pod = NULL;
    pass->status->roles[role].marks[index] = SLOT_NEW;
}

void failure_act(struct pass *pass, enum rule_action action, const struct incident *incident)
{
    uint8_t *mark = &pass->status->roles[incident->role].marks[incident->index];
    bool restarts = action == DO_RESTART_POD || action == DO_RESTART_ROLE || action == DO_RESTART_JOB;

    if (incident->pod && incident->pod->phase == POD_FAILED)
        *mark = SLOT_FAILED;
    if (restarts && !count_restart(pass, incident))
        return;
    switch (action) {
    case DO_RESTART_POD:
        failure_renew_slot(pass, incident->role, incident->index);
        break;
    case DO_RESTART_ROLE:
        room_remember_nodes(pass);
        for (int index = 0; index < pass->sizes[incident->role]; index++)
            failure_renew_slot(pass, incident->role, index);
        status_refresh_role(&pass->status->roles[incident->role]);
        pass->status->roles[incident->role].restarts += pass->job->roles[incident->role].groups > 0;
        break;
    case DO_RESTART_JOB:
        room_remember_nodes(pass);
        pass_release_gang(pass, true);
        break;
    case DO_SUCCEED_JOB:
        pass_finish(pass, PHASE_SUCCEEDED, "Succeeded", incident->message);
        break;
    case DO_FAIL_JOB:
        pass_finish(pass, PHASE_FAILED, incident->reason, incident->message);
        break;
    case DO_IGNORE:
        if (incident->pod && !pod_has_ended(incident->pod))
            failure_renew_slot(pass, incident->role, incident->index);
        *mark = SLOT_FAILED;
        pass_set_cause(pass, incident->reason, incident->message);
        break;
    }
}

char *failure_find_loss(struct pass *pass, int role, int index, const char **reason)
{
    const struct observed_pod *pod = pass->slots[role][index].pod;
    bool node_lost =
        pod && !pod_has_ended(pod) && pod->bound && pod->node_lost_at && pass_is_due(pass, pod->node_lost_at);

    bool ending = pod && pod->node_notice && pod->phase != POD_SUCCEEDED, excused = blame_excuses(pass, pod);

    if (pod ? !pod->disrupted && !node_lost && !ending && !excused
            : pass->status->roles[role].marks[index] != SLOT_STARTED)
        return NULL;
    autofree char *name = job_pod_name(pass->job, role, index);
    if (pod && !node_lost && (ending || excused) && !pod->disrupted) {
        *reason = ending ? NODE_ENDING : NODE_FAULT;
        return xasprintf(ending ? "the node %s of pod %s announces its end with %s"
                                : "the node %s of pod %s has the fault %s",
                         pod->node ? pod->node->class->name : "", name,
                         ending ? pod->node_notice : pod->node_fault);
    }
    *reason = node_lost ? "NodeLost" : pod ? text_or(pod->reason, "PodDeleted") : "PodDeleted";
    return node_lost ? xasprintf("pod %s lost its node", name)
                     : xasprintf("pod %s %s", name, text_or(pod ? pod->message : NULL, "was deleted"));
}
