/* A job's life, from top to bottom. */
#include "operator/reconcile/pass.h"

static void forget_deleted_pods(struct pass *pass)
{
    struct status *status = pass->status;
    size_t kept = 0;

    for (size_t i = 0; i < status->discarded_count; i++) {
        bool exists = false;

        for (size_t j = 0; j < pass->input->pod_count && !exists; j++)
            exists = text_equal(pass->input->pods[j]->uid, status->discarded[i]) &&
                     pass->input->pods[j]->round == status->round;
        if (exists)
            status->discarded[kept++] = status->discarded[i];
        else
            free(status->discarded[i]);
    }
    status->discarded_count = kept;
}

static void stop(struct pass *pass)
{
    if (pass->status->admitted || pass->status->growth)
        pass_release_gang(pass, false);
    pass->status->phase = PHASE_STOPPING;
    trouble_meet(pass);
    pass_set_cause(pass, NULL, NULL);
}

static void suspend(struct pass *pass)
{
    struct status *status = pass->status;

    stop(pass);
    /* As for a batch/v1 Job, the deadline starts over on resuming. */
    status->started_at = status->retry_at = 0;
    /* A gateway has stopped charging for a gang that yielded, so that one goes back to it. */
    status->yielded &= pass->input->from_gateway;
    if (!pass->leaving)
        status->phase = PHASE_SUSPENDED;
    status_explain(status, "Suspended",
                   pass->leaving ? "suspended; waiting for its pods to stop" : "suspended; it holds no room");
}

static void check_deadline(struct pass *pass)
{
    if (pass->job->deadline >= 0 && pass->status->started_at &&
        pass_is_due(pass, pass->status->started_at + pass->job->deadline))
        respond_to(
            pass, TROUBLE_DEADLINE, NULL,
            FORMAT("ran for longer than its deadline of %lld s", (long long)(pass->job->deadline / SECOND)));
}

static bool is_over(const struct pass *pass)
{
    return phase_is_final(pass->status->phase) || pass->status->phase == PHASE_RETURNED;
}

static void live(struct pass *pass)
{
    if (pass->status->admitted)
        success_judge(pass);
    else
        success_judge_last_round(pass);
    if (is_over(pass))
        return;
    if (pass->input->deleting) {
        stop(pass);
        status_explain(pass->status, "Deleting", "being deleted; waiting for its pods to stop");
        return;
    }
    sizes_settle(pass);
    lease_check(pass);
    if (pass->job->suspend) {
        suspend(pass);
        return;
    }
    trouble_meet(pass);
    if (pass->status->admitted)
        success_judge(pass);
    if (!is_over(pass))
        check_deadline(pass);
    if (!is_over(pass))
        gang_advance(pass);
    /* The gang may have started only now. */
    if (!is_over(pass))
        check_deadline(pass);
}

static void write_counts(struct pass *pass)
{
    struct status *status = pass->status;

    for (int i = 0; i < status->role_count; i++) {
        const struct tally *tally = &pass->tallies[i];

        status->roles[i].active = tally->live;
        status->roles[i].ready = tally->running - tally->crashing;
        status->roles[i].succeeded = tally->succeeded;
        status->roles[i].failed = tally->failed;
    }
    status->restarts = max_int(status->restarts, status->retries);
    status->generation = pass->input->generation;
}

static bool has_let_go(const struct reconcile_input *input)
{
    for (size_t i = 0; i < input->pod_count; i++)
        if (!input->pods[i]->gone)
            return false;
    for (size_t i = 0; i < input->child_count; i++)
        if (!child_kinds[input->children[i]->type].lasting)
            return false;
    return true;
}

void reconcile(const struct reconcile_input *input, struct status *status, struct plan *plan)
{
    size_t roles = (size_t)input->job->role_count;
    autofree struct slot **slots = xcalloc(roles, sizeof *slots);
    autofree struct tally *tallies = xcalloc(roles, sizeof *tallies);
    autofree int *sizes = xcalloc(roles, sizeof *sizes);
    json_auto_t *wanted = json_array();
    struct pass pass = {.input = input,
                        .job = input->job,
                        .status = status,
                        .plan = plan,
                        .now = input->now,
                        .slots = slots,
                        .tallies = tallies,
                        .sizes = sizes,
                        .wanted = wanted};

    if (!text_equal(input->job->name, input->owner.name))
        text_replace(&status->converted_name, input->job->name);
    forget_deleted_pods(&pass);
    pass_survey(&pass);
    pass.claim_suffix = claims_choose_suffix(&pass);
    booking_recall(&pass);
    if (!is_over(&pass))
        live(&pass);

    pass_survey(&pass);
    if (status->phase == PHASE_SUCCEEDED)
        success_follow_peers(&pass);
    trouble_settle(&pass);
    avoid_conclude(&pass);
    cleanup(&pass);
    lease_extend(&pass);
    children_sync(&pass);
    status_note(status, CONDITION_RELEASED, input->deleting && has_let_go(input) ? "NothingLeft" : NULL,
                "its pods and Services are gone", input->now);
    write_counts(&pass);
    usage_write(&pass);
    status_update_conditions(status, input->now);
    for (size_t i = 0; i < roles; i++)
        free(slots[i]);
}
