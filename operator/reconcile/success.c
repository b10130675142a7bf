#include "api/job/batch_policy.h"
#include "api/kinds/kinds.h"
#include "operator/reconcile/pass.h"

/* A program that exits with 0 when it is told to stop has not finished its work. */
static bool has_done_its_work(const struct observed_pod *pod)
{
    return pod && pod->phase == POD_SUCCEEDED && !pod->disrupted;
}

/* Returns whether an index that has succeeded never runs again. */
static bool keeps_successes(const struct pass *pass)
{
    ARRAY_EACH(rule, pass->job->rules, pass->job->rule_count)
        if (rule->action == DO_RESTART_ROLE || rule->action == DO_RESTART_JOB ||
            rule->event == ON_GROUP_FAILED)
            return false;
    return !pass_has_peers(pass) && !pass->job->restart_gang;
}

static void record_success(struct pass *pass, struct role_status *role, int index)
{
    /* A long sweep meets more trouble than maxRecoveries, and is still healthy while it gets on. */
    if (role->marks[index] != SLOT_SUCCEEDED && pass->status->recoveries && keeps_successes(pass))
        pass->status->recoveries_forgiven = pass->status->recoveries;
    /* As for the Job controller, a success ends the wait that failures have built up. */
    if (role->streak && role->marks[index] != SLOT_SUCCEEDED)
        pass->status->retry_at = role->streak = 0;
    role->marks[index] = SLOT_SUCCEEDED;
}

/* The slot stays marked as started, so that the pod counts as stopped once the job has succeeded. */
static void cut_short(struct pass *pass, struct role_status *role, const struct observed_pod *pod)
{
    pass_discard(pass, pod);
    if (pod->bound)
        role->marks[pod->index] = SLOT_STARTED;
}

static void record_successes(struct pass *pass)
{
    for (int role = 0; role < pass->job->role_count; role++) {
        struct role_status *own = &pass->status->roles[role];

        for (int index = 0; index < pass->sizes[role]; index++)
            if (has_done_its_work(pass->slots[role][index].pod))
                record_success(pass, own, index);
        for (int index = batch_meets_success_rule(&pass->job->roles[role], own) ? 0 : own->size;
             index < own->size; index++)
            if (pass->slots[role][index].pod && own->marks[index] < SLOT_SUCCEEDED)
                cut_short(pass, own, pass->slots[role][index].pod);
    }
    pass_survey(pass);
}

static void judge_by_roles(struct pass *pass)
{
    int deciding = 0, complete = 0, size = 0, succeeded = 0;

    for (int role = 0; role < pass->job->role_count; role++) {
        if (!pass->job->roles[role].decides)
            continue;
        deciding++;
        complete += pass->tallies[role].complete;
        size += pass->sizes[role];
        succeeded += pass->tallies[role].succeeded;
    }
    if (complete >= (pass->job->success.count ? min_int(pass->job->success.count, deciding) : deciding))
        pass_finish(pass, PHASE_SUCCEEDED, "Succeeded",
                    FORMAT("%d of %d pod%s succeeded", succeeded, size, text_plural(size)));
}

void success_judge(struct pass *pass)
{
    const struct success_policy *policy = &pass->job->success;
    int size = 0, succeeded = 0, failed = 0;
    bool each_role_has_enough = true, met = false;

    record_successes(pass);
    for (int role = 0; role < pass->job->role_count; role++) {
        if (policy->role != JOB_ANY_ROLE && policy->role != role)
            continue;
        size += pass->sizes[role];
        succeeded += pass->tallies[role].succeeded;
        failed += pass->tallies[role].failed;
        each_role_has_enough &=
            pass->tallies[role].succeeded >= min_int(pass->job->roles[role].min_succeeded, pass->sizes[role]);
    }
    bool all_ended = succeeded + failed == size;
    switch (policy->when) {
    case SUCCESS_ALL:
        met = succeeded == size;
        break;
    case SUCCESS_ANY:
        met = succeeded >= min_int(policy->count, size);
        break;
    case SUCCESS_FIRST:
        met = (size && pass->status->roles[policy->role].marks[0] == SLOT_SUCCEEDED) ||
              (all_ended && succeeded);
        break;
    case SUCCESS_ENDED:
        met = all_ended && succeeded >= min_int(policy->count, size) && each_role_has_enough;
        break;
    case SUCCESS_COMPLETE:
        judge_by_roles(pass);
        return;
    }
    const char *role = policy->role == JOB_ANY_ROLE ? "" : FORMAT("%s ", pass->job->roles[policy->role].name);
    const char *count = FORMAT("%d of %d %spod%s succeeded", succeeded, size, role, text_plural(size));
    if (met && succeeded)
        pass_finish(pass, PHASE_SUCCEEDED, "Succeeded", count);
    else if (all_ended && failed)
        pass_finish(pass, PHASE_FAILED, text_or(pass->status->failure_reason, "PodFailed"),
                    FORMAT("only %s; %s", count, text_or(pass->status->failure, "the others failed")));
}

/* A gang can finish between the decision to stop it and the deletion of its pods. It must not run again. */
void success_judge_last_round(struct pass *pass)
{
    autofree uint8_t **credited = NULL;
    size_t count = 0;

    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];
        int role = job_role(pass->job, pod->role);

        if (pod->round != pass->status->round - 1 || pod->placeholder || !has_done_its_work(pod) ||
            !pass_has_slot(pass, role, pod->index))
            continue;
        uint8_t *mark = &pass->status->roles[role].marks[pod->index];
        if (*mark == SLOT_NEW) {
            *mark = SLOT_SUCCEEDED;
            *APPEND(credited, count) = mark;
        }
    }
    if (!count)
        return;
    success_judge(pass);
    /* Short of the end, the next round starts over. */
    for (size_t i = 0; i < count && !phase_is_final(pass->status->phase); i++)
        *credited[i] = SLOT_NEW;
    pass_survey(pass);
}

/* The pods that have not finished in one way, and which of them comes first. */
struct unfinished {
    int count, role, index;
};

static void count_unfinished(struct unfinished *pods, int role, int index)
{
    if (!pods->count++)
        *pods = (struct unfinished){1, role, index};
}

static void describe_unfinished(struct text *text, const struct job *job, struct unfinished pods,
                                const char *fate)
{
    if (!pods.count)
        return;
    autofree char *name = job_pod_name(job, pods.role, pods.index);
    text_join(text, ", and ", "pod %s%s %s", name,
              pods.count > 1 ? FORMAT(" and %d more", pods.count - 1) : "", fate);
}

static enum slot_mark mark_of_peer(const struct observed_pod *pod)
{
    return has_done_its_work(pod)                        ? SLOT_SUCCEEDED
           : pod->phase == POD_FAILED && !pod->disrupted ? SLOT_FAILED
                                                         : SLOT_STARTED;
}

void success_follow_peers(struct pass *pass)
{
    const struct job *job = pass->job;
    struct unfinished failed = {0}, stopped = {0};
    int size = 0, succeeded = 0;
    text_auto fates = {0};

    for (int role = 0; role < job->role_count; role++) {
        bool serves = job->framework->serves && job->framework->serves(job, role);

        for (int index = 0; index < pass->sizes[role]; index++, size++) {
            const struct observed_pod *pod = pass->slots[role][index].pod;
            uint8_t *mark = &pass->status->roles[role].marks[index];

            if (pod && *mark < SLOT_SUCCEEDED)
                *mark = mark_of_peer(pod);
            succeeded += *mark == SLOT_SUCCEEDED;
            if (*mark == SLOT_FAILED)
                count_unfinished(&failed, role, index);
            else if (*mark == SLOT_STARTED && !serves && (!pod || pod->gone || pod_has_ended(pod)))
                count_unfinished(&stopped, role, index);
        }
    }
    describe_unfinished(&fates, job, failed, "failed");
    describe_unfinished(&fates, job, stopped,
                        stopped.count > 1 ? "were stopped before they finished"
                                          : "was stopped before it finished");
    if (fates.length)
        status_explain(pass->status, failed.count ? REASON_PEER_FAILED : REASON_PEER_STOPPED,
                       "%d of %d pods succeeded, which meets the job's rule, but %s", succeeded, size,
                       fates.data);
    pass_survey(pass);
}
