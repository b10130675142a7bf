/* What an attempt holds. The scheduler decides it, the store then records it, and only then is the cluster
 * told. Nothing is taken off a queue's charge until the cluster's status confirms that the pods are gone. */
#include "gateway/dispatch/attempt.h"

static const enum job_event displacement_events[] = {
    [SHRUNK] = EVENT_SHRUNK,       [PREEMPTED] = EVENT_PREEMPTED, [OUTSTAYED] = EVENT_OUTSTAYED,
    [EVACUATED] = EVENT_EVACUATED, [GAVE_WAY] = EVENT_GAVE_WAY,   [OVER_CAP] = EVENT_OVER_CAP};

void attempt_decided(struct attempt *attempt, const struct decision *decision)
{
    if (decision->outstayed)
        attempt->progress.displaced = OUTSTAYED;
    else if (decision->verb == DECIDE_STOP)
        attempt->progress.displaced = decision->beneficiary ? PREEMPTED : GAVE_WAY;
    else if (decision->beneficiary)
        attempt->progress.displaced = SHRUNK;
    if (decision->beneficiary) {
        text_copy(attempt->yields_to, sizeof attempt->yields_to, intent_id(intent_of(decision->beneficiary)));
        text_replace(&attempt->yields_on, decision->beneficiary_cluster);
    }
    attempt_touch(attempt);
}

void attempt_describe(struct attempt *attempt, enum job_state state, json_t **description, json_t **usage)
{
    struct allocation *allocation = attempt->allocation;
    struct allocation_view view = allocation_view(allocation);
    bool metered =
        state >= STATE_STOPPING ? attempt->stored.metered : state == STATE_STARTING || state == STATE_RUNNING;

    attempt->storing = (struct allocation_record){.revision = view.revision, .metered = metered};
    if (view.revision == attempt->stored.revision && metered == attempt->stored.metered)
        return;
    /* The wait for new nodes is no run time. */
    if (metered && !attempt->stored.metered)
        allocation_restart_clock(allocation, clock_now());
    *description = allocation_describe(allocation);
    *usage = metered ? allocation_describe_usage(allocation) : json_object();
    tree_set(*description, "metered", json_boolean(metered));
    tree_set(*description, "clusterIdentity", tree_string(attempt->cluster_identity));
    if (view.yields) {
        tree_set(*description, "yieldsTo", json_string(attempt->yields_to));
        tree_set(*description, "yieldsOn", tree_string(attempt->yields_on));
    }
}

void attempt_restore_allocation(struct attempt *attempt, const json_t *description)
{
    attempt->allocation =
        allocation_restore(intent_workload(attempt->intent), member_candidate(attempt->member),
                           FORMAT("%s.%d", intent_id(attempt->intent), attempt->number), description);
    attempt->stored.metered = tree_true(description, "metered");
    attempt->cluster_identity = xstrdup(tree_text(description, "clusterIdentity"));
    member_remember_identity(attempt->member, attempt->cluster_identity);
    text_copy(attempt->yields_to, sizeof attempt->yields_to, text_or(tree_text(description, "yieldsTo"), ""));
    attempt->yields_on = xstrdup(tree_text(description, "yieldsOn"));
}

void attempt_restore_reservation(struct attempt *attempt)
{
    const struct dispatch *dispatch = attempt->dispatch;
    struct intent *waiting = lifecycle_find(dispatch->uses.lifecycle, attempt->yields_to);
    const struct member *member = members_find(dispatch->uses.members, attempt->yields_on);

    if (waiting && intent_is_in_line(waiting) && member)
        allocation_restore_yield(attempt->allocation, intent_workload(waiting), member_candidate(member));
}

static void note_identity(struct attempt *attempt)
{
    if (attempt->cluster_identity || !member_identity(attempt->member) || !member_is_current(attempt->member))
        return;
    attempt->cluster_identity = xstrdup(member_identity(attempt->member));
    /* The identity is stored with the allocation, which never has this revision. */
    attempt->stored.revision = 0;
}

void attempt_update_allocation(struct attempt *attempt)
{
    const struct report *report = &attempt->report;
    struct position position = intent_position(attempt->intent);
    bool has_stuck_pod = status_condition(&report->read, CONDITION_POD_STUCK) != NULL;
    struct allocation_news news = {
        .stops = position.goal != GOAL_RUN || attempt->progress.displaced >= PREEMPTED,
        .finished = position.state >= STATE_SUCCEEDED,
        .roles = report->status ? report->roles : NULL,
        .has_run = report->has_run,
        .has_stuck_pod = has_stuck_pod,
        .provisioning = attempt->progress.phase == PHASE_PROVISIONING,
        .makes_no_more_pods = report->read.finished_at || ((report->deleting || report->read.yielded) &&
                                                           report->settled && has_stuck_pod),
        .sizes_are_settled = report->settled && !report->read.finished_at,
        .discarding = report->read.discarded_count > 0};

    note_identity(attempt);
    if (!allocation_follow(attempt->allocation, &news) && !news.stops && !report->read.finished_at)
        attempt->progress.displaced = OVER_CAP;
}

/* A job may be preempted while its shrinking is being written. That is then still to be stored. */
static void on_displacement_stored(void *context, const struct store_result *result)
{
    struct attempt *attempt = context;

    if (result->job && (attempt->progress.displaced == SHRUNK || result->job->goal != GOAL_RUN))
        attempt->progress.displaced = NOT_DISPLACED;
}

static void on_beneficiary(void *context, const struct store_result *result)
{
    struct attempt *attempt = context;
    struct allocation_view view = allocation_view(attempt->allocation);
    const struct job_row *other = result->job ? result->job : &(struct job_row){.queue = "another"};
    struct change change = {
        displacement_events[attempt->progress.displaced],
        {.other_id = other->id,
         .other_namespace = other->namespace,
         .other_name = other->name,
         .other_queue = text_equal(other->queue, view.queue->name) ? NULL : other->queue}};

    attempt->progress.call = CALL_NONE;
    if (intent_is_busy(attempt->intent))
        return;
    /* An evacuation may have come meanwhile. */
    if (attempt->progress.displaced > OUTSTAYED) {
        attempt_touch(attempt);
        return;
    }
    if (position_after(intent_position(attempt->intent), change.event).verdict != VERDICT_MADE) {
        attempt->progress.displaced = NOT_DISPLACED;
        attempt_touch(attempt);
        return;
    }
    /* The run time is forgotten, or the job would borrow again on the same word. */
    const int unknown = 0;
    change.amends.run_time = change.event == EVENT_OUTSTAYED ? &unknown : NULL;
    for (int i = 0; change.event == EVENT_SHRUNK && i < view.role_count; i++)
        change.reason.to += allocation_role(attempt->allocation, i).pods;
    attempt_change(attempt, &change, on_displacement_stored);
}

/* Stores a stop that is for no other job. */
static void store_stop(struct attempt *attempt)
{
    bool over_cap = attempt->progress.displaced == OVER_CAP;
    struct change change = {displacement_events[attempt->progress.displaced],
                            {.cluster = over_cap ? NULL : member_name(attempt->member)}};

    if (position_after(intent_position(attempt->intent), change.event).verdict == VERDICT_MADE) {
        attempt_change(attempt, &change, on_displacement_stored);
        return;
    }
    attempt->progress.displaced = NOT_DISPLACED;
    attempt_touch(attempt);
}

void attempt_store_displacement(struct attempt *attempt)
{
    if (attempt->progress.displaced >= EVACUATED) {
        store_stop(attempt);
        return;
    }
    attempt->progress.call = CALL_READING;
    store_find_job(attempt->dispatch->uses.store, &(struct job_key){attempt->yields_to}, JOB_ALONE,
                   on_beneficiary, attempt);
}
