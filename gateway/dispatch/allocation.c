/* What an attempt holds. The scheduler decides it, the store then records it, and only then is the cluster
 * told. Nothing is taken off a queue's charge until the cluster's status confirms that the pods are gone. */
#include "gateway/dispatch/attempt.h"

void attempt_decided(struct attempt *attempt, const struct decision *decision)
{
    if (decision->beneficiary) {
        attempt->progress.displaced = decision->outstayed             ? OUTSTAYED
                                      : decision->verb == DECIDE_STOP ? PREEMPTED
                                                                      : SHRUNK;
        text_copy(attempt->yields_to, sizeof attempt->yields_to, intent_id(intent_of(decision->beneficiary)));
        text_replace(&attempt->yields_on, decision->beneficiary->reservation->allocation->candidate->name);
        attempt->allocation->revision++;
    } else if (decision->verb == DECIDE_STOP) {
        attempt->progress.displaced = GAVE_WAY;
    }
    attempt_touch(attempt);
}

static json_t *describe_usage(const struct allocation *allocation)
{
    json_t *usage = json_object();
    const char *main_model = "";

    for (int i = allocation->shape->gang.role_count; i-- > 0;)
        main_model = text_or(allocation->roles[i].model, main_model);
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count) {
        /* A launcher's cost goes with the model that its workers are on. */
        const char *model = text_or(own->model, main_model);
        const json_t *before = json_object_get(usage, model);
        json_int_t gpus = quantity_times(resources_accelerators(&own->requests), own->held),
                   unpriced = quantity_times(gpus, QUANTITY_ONE - own->priced) / QUANTITY_ONE,
                   unpriced_pods = gpus ? 0 : own->held * (QUANTITY_ONE - own->priced),
                   cost = (json_int_t)(own->cost * own->held * COST_ONE);

        if (gpus || cost || unpriced_pods)
            json_object_set_new(usage, model,
                                json_pack("{s:I,s:I,s:I,s:I}", "unpricedPods",
                                          unpriced_pods + tree_int(before, "unpricedPods", 0), "gpus",
                                          gpus + tree_int(before, "gpus", 0), "unpriced",
                                          unpriced + tree_int(before, "unpriced", 0), "cost",
                                          cost + tree_int(before, "cost", 0)));
    }
    return usage;
}

void attempt_describe(struct attempt *attempt, enum job_state state, json_t **description, json_t **usage)
{
    struct allocation *allocation = attempt->allocation;
    bool metered =
        state >= STATE_STOPPING ? attempt->stored.metered : state == STATE_STARTING || state == STATE_RUNNING;

    attempt->storing = (struct allocation_record){allocation->revision, metered};
    if (allocation->revision == attempt->stored.revision && metered == attempt->stored.metered)
        return;
    /* The wait for new nodes is no run time. */
    if (metered && !attempt->stored.metered)
        allocation->since = clock_now();
    *description = allocation_describe(allocation);
    *usage = metered ? describe_usage(allocation) : json_object();
    tree_set(*description, "metered", json_boolean(metered));
    tree_set(*description, "clusterIdentity", tree_string(attempt->cluster_identity));
    if (allocation->yields_to) {
        tree_set(*description, "yieldsTo", json_string(attempt->yields_to));
        tree_set(*description, "yieldsOn", tree_string(attempt->yields_on));
    }
}

void attempt_restore_allocation(struct attempt *attempt, const json_t *description)
{
    attempt->allocation =
        allocation_restore(attempt->dispatch->uses.scheduler, intent_workload(attempt->intent),
                           member_candidate(attempt->member),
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
        reservation_restore(dispatch->uses.scheduler, intent_workload(waiting), member_candidate(member),
                            attempt->allocation);
}

int attempt_parallelism(const struct attempt *attempt, int role)
{
    return attempt->allocation->paused ? 0 : attempt->allocation->roles[role].pods;
}

bool attempt_is_granted(const struct attempt *attempt)
{
    const struct allocation *allocation = attempt->allocation;

    for (int i = 0; allocation->shape->reaches && i < allocation->shape->gang.role_count; i++)
        if (!attempt->report.roles || attempt->report.roles[i].granted != attempt_parallelism(attempt, i) ||
            attempt->report.roles[i].kept != (allocation->paused ? allocation->roles[i].pods : -1))
            return false;
    return true;
}

static void follow_sizes(struct attempt *attempt)
{
    struct allocation *allocation = attempt->allocation;
    const struct shape *shape = allocation->shape;
    const struct role_report *roles = attempt->report.roles;
    /* An edit may have changed a Job's parallelism since it was placed. */
    const struct shape *edited =
        allocation->workload && allocation->workload->shape ? allocation->workload->shape : shape;
    const struct reach *reaches = edited->reaches && edited->gang.role_count == shape->gang.role_count
                                      ? edited->reaches
                                      : shape->reaches;
    bool idle = shape->shrinks;

    for (int i = 0; i < shape->gang.role_count; i++)
        idle &= !allocation->roles[i].pods || !roles[i].unfinished;
    for (int i = 0; i < shape->gang.role_count; i++) {
        int size = min_int(roles[i].replicas, reaches[i].limit),
            gang = min_int(shape->gang.roles[i].count, size);
        int useful = attempt->progress.phase == PHASE_PROVISIONING ? min_int(allocation->roles[i].pods, size)
                     : shape->shrinks                              ? min_int(roles[i].unfinished, size)
                                                                   : size;

        /* A restart may bring finished pods back, so the gang's room is kept, unless that is all that it has.
         */
        allocation_want(attempt->dispatch->uses.scheduler, allocation, i,
                        idle ? useful : max_int(useful, gang));
        /* A request that is under way may be letting it go on. */
        if (allocation->paused && roles[i].kept >= 0 && !attempt->progress.call)
            allocation_drain(attempt->dispatch->uses.scheduler, allocation, i, roles[i].holding);
    }
}

/* A webhook, or an API server that drops a field, can make a pod dearer than its manifest says. */
static void follow_pods(struct attempt *attempt)
{
    struct scheduler *scheduler = attempt->dispatch->uses.scheduler;
    struct allocation *allocation = attempt->allocation;
    const struct report *report = &attempt->report;
    bool makes_no_more =
        report->finished_at || (report->deleting && report->settled && report->has_stuck_pod);

    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        const struct role_report *role = &report->roles[i];

        allocation_locate(scheduler, allocation, i, role->model);
        if (role->knows_cost)
            allocation_set_cost(allocation, i, role->cost, role->priced);
        allocation_set_stuck(scheduler, allocation, i, role->stuck);
        if (makes_no_more)
            allocation_wind_down(scheduler, allocation, i, role->holding);
        if (!allocation_raise(allocation, i, role->requests) && !allocation->stopping && !report->finished_at)
            attempt->progress.displaced = OVER_CAP;
    }
    if (report->has_stuck_pod)
        allocation_stop_yielding(scheduler, allocation);
}

static bool has_only_granted_pods(const struct attempt *attempt)
{
    for (int i = 0; i < attempt->allocation->shape->gang.role_count; i++)
        if (attempt->report.roles[i].holding > attempt->allocation->roles[i].pods)
            return false;
    return attempt_is_granted(attempt) && !attempt->report.discarding;
}

static void note_facts(struct attempt *attempt)
{
    struct allocation *allocation = attempt->allocation;

    if (!attempt->cluster_identity && member_identity(attempt->member) &&
        member_is_current(attempt->member)) {
        attempt->cluster_identity = xstrdup(member_identity(attempt->member));
        allocation->revision++;
    }
    if (allocation->preempted_others && attempt->report.has_run) {
        allocation->preempted_others = false;
        allocation->revision++;
    }
}

void attempt_update_allocation(struct attempt *attempt)
{
    struct scheduler *scheduler = attempt->dispatch->uses.scheduler;
    struct allocation *allocation = attempt->allocation;
    const struct report *report = &attempt->report;
    struct position position = intent_position(attempt->intent);
    uint64_t version = scheduler->version, sought = allocation->sought;
    bool lacks = false;

    note_facts(attempt);
    allocation_defer_count(allocation, true);
    allocation_set_stopping(scheduler, allocation,
                            position.goal != GOAL_RUN || attempt->progress.displaced >= PREEMPTED);
    if (position.state >= STATE_SUCCEEDED)
        allocation_set_leftover(scheduler, allocation);
    if (report->status)
        follow_pods(attempt);
    if (allocation->shape->reaches && report->settled && !allocation->stopping && !allocation->leftover &&
        !report->finished_at) {
        follow_sizes(attempt);
        if (has_only_granted_pods(attempt))
            allocation_settle(scheduler, allocation);
    }
    allocation_defer_count(allocation, false);
    for (int i = 0; i < allocation->shape->gang.role_count; i++)
        lacks |= allocation->roles[i].pods < allocation->roles[i].wanted;
    if (scheduler->version != version || (lacks && (!allocation->sought || allocation->sought != sought)))
        scheduler_wake(scheduler);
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
    const struct allocation *allocation = attempt->allocation;
    const struct job_row *other = result->job ? result->job : &(struct job_row){.queue = "another"};
    struct change change = {
        attempt->progress.displaced == PREEMPTED   ? EVENT_PREEMPTED
        : attempt->progress.displaced == OUTSTAYED ? EVENT_OUTSTAYED
                                                   : EVENT_SHRUNK,
        {.other_id = other->id,
         .other_namespace = other->namespace,
         .other_name = other->name,
         .other_queue = text_equal(other->queue, allocation->shape->queue->name) ? NULL : other->queue}};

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
    /* Or it would borrow again, on the same word. */
    const int unknown = 0;
    change.run_time = change.event == EVENT_OUTSTAYED ? &unknown : NULL;
    for (int i = 0; change.event == EVENT_SHRUNK && i < allocation->shape->gang.role_count; i++)
        change.reason.to += allocation->roles[i].pods;
    attempt_change(attempt, &change, on_displacement_stored);
}

/* For a stop that is for no other job. */
static void store_stop(struct attempt *attempt)
{
    bool over_cap = attempt->progress.displaced == OVER_CAP;
    autofree char *shape = over_cap ? shape_learn(attempt->dispatch->uses.scheduler, attempt->allocation,
                                                  NULL, (struct lessons){.dearer = true})
                                    : NULL;
    struct change change = {over_cap                                  ? EVENT_OVER_CAP
                            : attempt->progress.displaced == GAVE_WAY ? EVENT_GAVE_WAY
                                                                      : EVENT_EVACUATED,
                            {.cluster = over_cap ? NULL : member_name(attempt->member)},
                            .shape = shape};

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
