/* Every retry is counted and bounded. What the cluster does to a pod is a recovery, counted apart from the
 * user's retries, and is looked at first, since peers often fail because of it. */
#include "operator/reconcile/pass.h"

/* Shells report death by signal N as 128 + N. */
enum { FIRST_RETRYABLE_CODE = 128 };

struct incident {
    int role, index;
    const struct observed_pod *pod;
    const char *reason, *message;
    bool users_fault;
};

static const struct rule *find_rule(const struct job *job, int role, enum rule_event event, int exit_code)
{
    for (size_t i = 0; i < job->rule_count; i++) {
        const struct rule *rule = &job->rules[i];

        if (rule->event == event && (rule->role == JOB_ANY_ROLE || rule->role == role) &&
            (!rule->exit_code || rule->exit_code == exit_code))
            return rule;
    }
    return NULL;
}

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

static void exhaust(struct pass *pass, int limit, const char *message)
{
    autofree char *told = xasprintf("%s, with no retry left of %d", message, limit);

    pass_finish(pass, PHASE_FAILED, "BackoffLimitExceeded", told);
}

static bool count_restart(struct pass *pass, const struct incident *incident)
{
    struct status *status = pass->status;

    if (!incident->users_fault)
        return failure_recover(pass, incident->reason, incident->message);
    if (status->retries + pass_container_restarts(pass) >= pass->job->backoff_limit) {
        exhaust(pass, pass->job->backoff_limit, incident->message);
        return false;
    }
    status->retries++;
    status->retry_at = pass->now + clock_backoff(status->retries, SECOND / 2, MINUTE);
    pass_set_cause(pass, incident->reason, incident->message);
    return true;
}

static void renew_slot(struct pass *pass, int role, int index)
{
    if (pass->slots[role][index].pod)
        pass_discard(pass, pass->slots[role][index].pod);
    pass->slots[role][index].pod = NULL;
    pass->status->roles[role].marks[index] = SLOT_NEW;
}

static void act(struct pass *pass, enum rule_action action, const struct incident *incident)
{
    uint8_t *mark = &pass->status->roles[incident->role].marks[incident->index];
    bool restarts = action == DO_RESTART_POD || action == DO_RESTART_ROLE || action == DO_RESTART_JOB;

    if (incident->pod && incident->pod->phase == POD_FAILED)
        *mark = SLOT_FAILED;
    if (restarts && !count_restart(pass, incident))
        return;
    switch (action) {
    case DO_RESTART_POD:
        renew_slot(pass, incident->role, incident->index);
        break;
    case DO_RESTART_ROLE:
        for (int index = 0; index < pass->sizes[incident->role]; index++)
            renew_slot(pass, incident->role, index);
        break;
    case DO_RESTART_JOB:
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
            renew_slot(pass, incident->role, incident->index);
        *mark = SLOT_FAILED;
        pass_set_cause(pass, incident->reason, incident->message);
        break;
    }
}

static enum rule_action plain_restart(const struct job *job)
{
    return job->restart_gang ? DO_RESTART_JOB : DO_RESTART_POD;
}

static void judge_loss(struct pass *pass, int role, int index, const struct observed_pod *pod)
{
    bool node_lost =
        pod && !pod_has_ended(pod) && pod->bound && pod->node_lost_at && pass_is_due(pass, pod->node_lost_at);

    if (pod ? !pod->disrupted && !node_lost : pass->status->roles[role].marks[index] != SLOT_STARTED)
        return;
    const struct rule *rule = find_rule(pass->job, role, ON_POD_EVICTED, 0);
    autofree char *name = job_pod_name(pass->job, role, index);
    const char *reason = node_lost ? "NodeLost" : pod ? text_or(pod->reason, "PodDeleted") : "PodDeleted";
    autofree char *message =
        node_lost ? xasprintf("pod %s lost its node", name)
                  : xasprintf("pod %s %s", name, text_or(pod ? pod->message : NULL, "was deleted"));
    act(pass, rule ? rule->action : plain_restart(pass->job),
        &(struct incident){role, index, pod, reason, message});
}

static void judge_failure(struct pass *pass, int role, int index, const struct observed_pod *pod)
{
    const struct job *job = pass->job;

    if (!pod || pod->phase != POD_FAILED)
        return;
    const struct rule *rule = find_rule(job, role, ON_POD_FAILED, pod->exit_code);
    enum restart_policy policy = job->roles[role].restart;
    bool retry =
        policy == RESTART_EXIT_CODE ? pod->exit_code >= FIRST_RETRYABLE_CODE : policy != RESTART_NEVER;
    autofree char *message = xasprintf("pod %s %s", pod->name, text_or(pod->message, "failed"));

    if (!rule || !rule->after || pod->gone || pass_is_due(pass, pod->ended_at + rule->after))
        act(pass,
            rule    ? rule->action
            : retry ? plain_restart(job)
                    : DO_FAIL_JOB,
            &(struct incident){role, index, pod, text_or(pod->reason, "PodFailed"), message, true});
}

static void judge_live_pod(struct pass *pass, int role, int index, const struct observed_pod *pod)
{
    const struct job *job = pass->job;

    if (!pod || pod_has_ended(pod))
        return;
    const struct rule *slow = pod->phase == POD_PENDING ? find_rule(job, role, ON_POD_PENDING, 0) : NULL;
    const struct rule *crashing = pod->restarts ? find_rule(job, role, ON_ROLE_FAILED, 0) : NULL;
    bool own_limit = job->container_restart_limit >= 0;
    autofree char *message =
        xasprintf("pod %s %s", pod->name,
                  text_or(pod->message, pod->restarts ? "keeps restarting" : "did not start in time"));
    struct incident incident = {role, index, pod, text_or(pod->reason, "PodFailed"), message, true};

    if (pod->bound)
        pass->status->roles[role].marks[index] = SLOT_STARTED;
    if (slow && pass_is_due(pass, pod->created_at + slow->after))
        act(pass, slow->action, &incident);
    else if (crashing && pod->restarts >= crashing->restarts)
        act(pass, crashing->action, &incident);
    else if (pod->restarts &&
             (own_limit ? pod->restarts > job->container_restart_limit
                        : pass->status->retries + pass_container_restarts(pass) > job->backoff_limit))
        exhaust(pass, own_limit ? job->container_restart_limit : job->backoff_limit, message);
}

static void judge_role(struct pass *pass, int role)
{
    const struct rule *rule = find_rule(pass->job, role, ON_ROLE_SUCCEEDED, 0);
    int64_t last_end = 0;

    if (!rule || rule->action == DO_IGNORE || !pass->sizes[role] ||
        pass->tallies[role].succeeded < pass->sizes[role])
        return;
    for (int index = 0; index < pass->sizes[role]; index++)
        if (pass->slots[role][index].pod)
            last_end = max64(last_end, pass->slots[role][index].pod->ended_at);
    if (!rule->after || pass_is_due(pass, last_end + rule->after))
        act(pass, rule->action,
            &(struct incident){role, 0, NULL, "RoleSucceeded",
                               FORMAT("every %s pod succeeded", pass->job->roles[role].name), true});
}

void failure_judge(struct pass *pass)
{
    static void (*const judges[])(struct pass *, int, int,
                                  const struct observed_pod *) = {judge_loss, judge_failure, judge_live_pod};
    const struct status *status = pass->status;

    for (int role = 0; role < pass->job->role_count && status->admitted; role++)
        judge_role(pass, role);
    for (size_t i = 0; i < ARRAY_LEN(judges); i++)
        for (int role = 0; role < pass->job->role_count; role++)
            for (int index = 0; index < pass->sizes[role] && status->admitted; index++)
                if (status->roles[role].marks[index] < SLOT_SUCCEEDED)
                    judges[i](pass, role, index, pass->slots[role][index].pod);
    pass_survey(pass);
}
