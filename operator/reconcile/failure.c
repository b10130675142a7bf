/* Finds what has gone wrong with a job's pods. What the cluster has done is looked at first, since peers
 * often fail because of it. */
#include "operator/reconcile/failure.h"

#include "api/kube/names.h"

/* Shells report death by signal N as 128 + N. */
enum { FIRST_RETRYABLE_CODE = 128 };

static const struct rule *find_rule(const struct job *job, int role, enum rule_event event, int exit_code)
{
    for (size_t i = 0; i < job->rule_count; i++) {
        const struct rule *rule = &job->rules[i];

        if (rule_applies(job, rule, role, event) && (!rule->exit_code || rule->exit_code == exit_code))
            return rule;
    }
    return NULL;
}

static enum rule_action plain_restart(const struct job *job)
{
    return job->restart_gang ? DO_RESTART_JOB : DO_RESTART_POD;
}

static void judge_loss(struct pass *pass, int role, int index, const struct observed_pod *pod)
{
    const char *reason = NULL;
    autofree char *message = failure_find_loss(pass, role, index, &reason);
    const struct rule *rule = message ? find_rule(pass->job, role, ON_POD_EVICTED, 0) : NULL;

    if (message)
        failure_act(pass, rule ? rule->action : plain_restart(pass->job),
                    &(struct incident){role, index, pod, reason, message});
}

static void judge_failure(struct pass *pass, int role, int index, const struct observed_pod *pod)
{
    const struct job *job = pass->job;

    if (!pod || pod->phase != POD_FAILED)
        return;
    enum restart_policy policy = job->roles[role].restart;
    bool for_kubelet = pod->fenced_at && (policy == RESTART_ON_FAILURE || policy == RESTART_ALWAYS);
    const struct rule *rule = for_kubelet ? NULL : find_rule(job, role, ON_POD_FAILED, pod->exit_code);
    bool retry =
        policy == RESTART_EXIT_CODE ? pod->exit_code >= FIRST_RETRYABLE_CODE : policy != RESTART_NEVER;
    autofree char *message = xasprintf("pod %s %s", pod->name, text_or(pod->message, "failed"));

    if (!rule || !rule->after || pod->gone || pass_is_due(pass, pod->ended_at + rule->after))
        failure_act(pass,
                    rule    ? rule->action
                    : retry ? plain_restart(job)
                            : DO_FAIL_JOB,
                    &(struct incident){role, index, pod, text_or(pod->reason, "PodFailed"), message, true,
                                       for_kubelet, rule && rule->uncounted});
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
        failure_act(pass, slow->action, &incident);
    else if (crashing && pod->restarts >= crashing->restarts)
        failure_act(pass, crashing->action, &incident);
    else if (pod->restarts &&
             (own_limit ? pod->restarts > job->container_restart_limit
                        : pass->status->retries + pass_container_restarts(pass) > job->backoff_limit))
        failure_exhaust(pass, own_limit ? job->container_restart_limit : job->backoff_limit, message);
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
        failure_act(pass, rule->action,
                    &(struct incident){role, 0, NULL, "RoleSucceeded",
                                       FORMAT("every %s pod succeeded", pass->job->roles[role].name), true});
}

static void judge_silence(struct pass *pass)
{
    if (!failure_recover(
            pass, "Stalled",
            FORMAT("no pod wrote any output for %s", job_annotation(pass->job, ANNOTATION_STALL))))
        return;
    room_remember_nodes(pass);
    pass_release_gang(pass, false);
}

/* With no pod left, it seeks admission anew, and so may grow a pool or go to another cluster. */
static void release_if_turned_away(struct pass *pass, int recoveries)
{
    if (pass->status->recoveries == recoveries || !text_equal(pass->status->cause_reason, NODE_REJECTED))
        return;
    for (int role = 0; role < pass->job->role_count; role++)
        if (pass->tallies[role].live)
            return;
    pass_release_gang(pass, false);
}

void failure_judge(struct pass *pass)
{
    static void (*const judges[])(struct pass *, int, int,
                                  const struct observed_pod *) = {judge_loss, judge_failure, judge_live_pod};
    const struct status *status = pass->status;
    int recoveries = status->recoveries;

    blame_survey(pass);
    for (int role = 0; role < pass->job->role_count && status->admitted; role++)
        judge_role(pass, role);
    if (status->admitted)
        batch_judge(pass);
    for (size_t i = 0; i < ARRAY_LEN(judges); i++)
        for (int role = 0; role < pass->job->role_count; role++)
            for (int index = 0; index < pass->sizes[role] && status->admitted; index++)
                if (status->roles[role].marks[index] < SLOT_SUCCEEDED &&
                    !pass->job->roles[role].batch.applies)
                    judges[i](pass, role, index, pass->slots[role][index].pod);
    pass_survey(pass);
    if (status->admitted && pass->input->stalled)
        judge_silence(pass);
    if (status->admitted)
        release_if_turned_away(pass, recoveries);
}
