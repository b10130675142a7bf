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
    pass_set_cause(pass, NULL, NULL);
}

static void suspend(struct pass *pass)
{
    struct status *status = pass->status;

    stop(pass);
    /* As for a batch/v1 Job, the deadline starts over on resuming. */
    status->started_at = status->retry_at = 0;
    status->yielded = false;
    if (!pass->leaving)
        status->phase = PHASE_SUSPENDED;
    status_explain(status, "Suspended",
                   pass->leaving ? "suspended; waiting for its pods to stop" : "suspended; it holds no room");
}

static void check_deadline(struct pass *pass)
{
    if (pass->job->deadline >= 0 && pass->status->started_at &&
        pass_is_due(pass, pass->status->started_at + pass->job->deadline))
        pass_finish(
            pass, PHASE_FAILED, "DeadlineExceeded",
            FORMAT("ran for longer than its deadline of %lld s", (long long)(pass->job->deadline / SECOND)));
}

/* The gateway may by now have placed the job elsewhere, so no later renewal brings it back. */
static void check_lease(struct pass *pass)
{
    struct status *status = pass->status;

    if (!pass->input->leased_until || status->yielded || !pass_is_due(pass, pass->input->leased_until))
        return;
    pass_release_gang(pass, false);
    pass_set_cause(pass, "LeaseExpired", "the gateway did not renew its lease in time, so it was stopped");
    status->yielded = true;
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
    check_lease(pass);
    if (pass->job->suspend) {
        suspend(pass);
        return;
    }
    if (pass->status->admitted)
        failure_judge(pass);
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

/* What the role's pods run on, for the gateway's accounts. It stays as it was while they are on no node. */
static void write_seating(struct pass *pass, int index)
{
    struct role_status *role = &pass->status->roles[index];
    const char *model = NULL;
    double cost = 0;
    int pods = 0;

    for (int i = 0; i < role->size; i++) {
        const struct observed_pod *pod = pass->slots[index][i].pod;

        if (!pod || !pod->node || pod_has_ended(pod))
            continue;
        if (!model && resources_accelerators(pod->requests))
            model = pod->node->class->model;
        cost += pod->node->class->cost * node_class_share(pod->node->class, pod->requests, 1);
        pods++;
    }
    if (model)
        text_replace(&role->model, model);
    if (pods)
        role->pod_cost = (int64_t)(cost / pods * COST_ONE + 1e-3);
}

static void write_counts(struct pass *pass)
{
    struct status *status = pass->status;

    for (int i = 0; i < status->role_count; i++) {
        const struct tally *tally = &pass->tallies[i];

        status->roles[i].active = tally->live;
        status->roles[i].ready = tally->running;
        status->roles[i].succeeded = tally->succeeded;
        status->roles[i].failed = tally->failed;
        write_seating(pass, i);
    }
    status->restarts = max_int(status->restarts, status->retries + pass_container_restarts(pass));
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
    if (!is_over(&pass))
        live(&pass);

    pass_survey(&pass);
    for (size_t i = 0; i < input->pod_count; i++)
        if (input->deleting || !pass_is_current(&pass, input->pods[i]))
            pass_delete_pod(&pass, input->pods[i]);
    if (phase_is_final(status->phase) && !input->deleting)
        cleanup_finished(&pass);
    children_sync(&pass);
    status_note(status, CONDITION_RELEASED, input->deleting && has_let_go(input) ? "NothingLeft" : NULL,
                "its pods and Services are gone", input->now);
    write_counts(&pass);
    status_update_conditions(status, input->now);
    for (size_t i = 0; i < roles; i++)
        free(slots[i]);
}
