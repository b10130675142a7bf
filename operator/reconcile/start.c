/* A pod that has a node and does not start holds its own room and its gang's. That wait has an end. */
#include "operator/reconcile/pass.h"

enum { MOST_START_FAILURES = 3 };

static int64_t start_timeout(const struct pass *pass)
{
    int64_t timeout = pass->input->settings->start_timeout;

    return pass->job->bind_timeout >= 0 ? min64(pass->job->bind_timeout, timeout) : timeout;
}

/* The time that init containers take is the job's own run time. */
static bool is_overdue(struct pass *pass, const struct observed_pod *pod)
{
    return pod && pod->phase == POD_PENDING && pod->bound && !pod->initializing && !pod->disrupted &&
           pass_is_due(pass, max64(pod->bound_at, pod->ended_at) + start_timeout(pass));
}

/* Where the same containers run on another node, the cause is not the job's. */
static bool is_jobs_fault(struct pass *pass, int role, const struct observed_pod *pod)
{
    const struct tally *tally = &pass->tallies[role];

    return pod->blocked && !tally->running && !tally->succeeded &&
           (pod->blocked == BLOCKED_BY_SPEC || ++pass->status->start_failures >= MOST_START_FAILURES);
}

static void give_up_on(struct pass *pass, int role, const struct observed_pod *pod)
{
    const struct tally *tally = &pass->tallies[role];
    bool is_extra = tally->running + tally->succeeded + tally->failed >=
                    max_int(role_gang_size(&pass->job->roles[role], pass->sizes[role]), 1);
    autofree char *message =
        xasprintf("pod %s did not start within %s on node %s%s%s", pod->name,
                  clock_format_age(start_timeout(pass)).text, pod->node ? pod->node->class->name : "(gone)",
                  pod->message ? ": it " : "", text_or(pod->message, ""));

    if (is_jobs_fault(pass, role, pod)) {
        pass_finish(pass, PHASE_FAILED, pod->reason, message);
        /* Whatever its cleanPodPolicy, pods that wait for one that never starts must go. */
        pass->status->round++;
    } else if (!is_extra) {
        gang_yield(pass, "StartTimeout", message);
    } else if (failure_recover(pass, "StartTimeout", message)) {
        pass_discard(pass, pod);
    }
    pass_survey(pass);
}

bool start_enforce(struct pass *pass)
{
    for (int role = 0; role < pass->job->role_count; role++)
        for (int index = 0; index < pass->sizes[role]; index++)
            if (is_overdue(pass, pass->slots[role][index].pod))
                blame_avoid(pass, pass->slots[role][index].pod);
    for (int role = 0; role < pass->job->role_count; role++)
        for (int index = 0; index < pass->sizes[role] && pass->status->admitted; index++)
            if (is_overdue(pass, pass->slots[role][index].pod))
                give_up_on(pass, role, pass->slots[role][index].pod);
    return pass->status->admitted;
}
