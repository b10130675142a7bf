/* Stores what the table says of a change, and has it take effect once that is committed. */
#include "base/telemetry/log.h"
#include "gateway/lifecycle/intent.h"

/* A job is left alone for this long after a write of the gateway's own has failed, so that a full disk is not
 * met in a tight loop. */
#define PAUSE SECOND

struct job_write {
    struct lifecycle *lifecycle;
    struct intent *intent;
    store_done *done;
    void *context;
    enum job_event event;
    struct transition transition;
    int begins;
    char *shape;
    bool resizes, by_caller, adopted;
    int run_time; /* -1 leaves the run time as it is. */
};

/* The job is known by its id, since it may end meanwhile. */
struct job_pause {
    struct lifecycle *lifecycle;
    char id[JOB_ID_LENGTH + 1];
    struct timer *timer;
};

static void intent_destroy(struct lifecycle *lifecycle, struct intent *intent)
{
    if (intent->awaits_others)
        dependencies_forget(lifecycle, intent);
    workload_set_shape(lifecycle->scheduler, &intent->workload, NULL);
    free(intent);
}

static void on_added(void *context, const struct store_result *result)
{
    autofree struct job_write *write = context;
    struct intent *intent = write->intent;

    if (!result->seq) {
        intent_destroy(write->lifecycle, intent);
        write->done(write->context, result);
        return;
    }
    workload_set_order(&intent->workload, result->seq, result->at);
    intent_list(write->lifecycle, intent);
    for (size_t i = 0; i < result->count; i++)
        dependencies_add(write->lifecycle, &result->dependencies[i]);
    if (write->adopted)
        intent_hold(write->lifecycle, intent);
    else
        workload_expect_more(&intent->workload);
    write->done(write->context, result);
    intent_act(write->lifecycle, intent);
}

void lifecycle_add(struct lifecycle *lifecycle, const struct new_job *job, const struct audit_record *audit,
                   store_done *done, void *context)
{
    struct job_write *write = xcalloc(1, sizeof *write);
    struct intent *intent = xcalloc(1, sizeof *intent);

    *intent = (struct intent){.state = job->row.state, .goal = job->row.goal};
    text_copy(intent->id, sizeof intent->id, job->row.id);
    workload_set_run_time(&intent->workload, job->run_time);
    workload_set_shape(lifecycle->scheduler, &intent->workload, job->shape);
    *write = (struct job_write){
        .lifecycle = lifecycle, .intent = intent, .done = done, .context = context, .adopted = job->adopted};
    store_add_job(lifecycle->store, job, audit, on_added, write);
}

static void end_pause(void *context)
{
    autofree struct job_pause *wait = context;
    struct intent *intent = lifecycle_find(wait->lifecycle, wait->id);

    timer_free(wait->timer);
    if (!intent)
        return;
    intent->pausing = false;
    intent_act(wait->lifecycle, intent);
}

static void take_back(const struct job_write *write, const char *failure)
{
    struct intent *intent = write->intent;

    log_warn("cannot store a change to job %s: %s", intent->id, failure);
    if (write->begins) {
        write->lifecycle->hooks->destroy(intent->attempt);
        intent->attempt = NULL;
    }
    if (write->by_caller)
        return;
    struct job_pause *wait = xcalloc(1, sizeof *wait);
    *wait = (struct job_pause){write->lifecycle, .timer = timer_new(write->lifecycle->loop, end_pause, wait)};
    text_copy(wait->id, sizeof wait->id, intent->id);
    intent->pausing = true;
    timer_set(wait->timer, PAUSE);
}

static void take_effect(const struct job_write *write)
{
    struct lifecycle *lifecycle = write->lifecycle;
    struct intent *intent = write->intent;
    struct position to = write->transition.to;
    bool ends = intent->state < STATE_SUCCEEDED && to.state >= STATE_SUCCEEDED;

    lifecycle->counts[intent->state]--;
    lifecycle->counts[to.state]++;
    intent->state = to.state;
    intent->goal = to.goal;
    intent->attempt_count = max_int(intent->attempt_count, write->begins);
    if (position_stage(to) != STAGE_WAITING)
        workload_leave(&intent->workload);
    if (to.placed) {
        lifecycle->hooks->stored(intent->attempt, write->event, write->resizes);
    } else if (intent->attempt) {
        lifecycle->hooks->destroy(intent->attempt);
        intent->attempt = NULL;
    }
    if (write->shape && write->by_caller)
        workload_set_shape(lifecycle->scheduler, &intent->workload, write->shape);
    else if (write->shape)
        workload_amend_shape(&intent->workload, write->shape);
    if (write->run_time >= 0)
        workload_set_run_time(&intent->workload, write->run_time);
    /* A job that waited for others has been found to run, after a restore from a backup. */
    if (to.placed && intent->awaits_others)
        dependencies_forget(lifecycle, intent);
    if (!ends)
        return;
    json_auto_t *dependents = dependencies_note_end(
        lifecycle, intent->id, write->transition.removes ? "Deleted" : job_state_names[to.state]);
    TREE_EACH_FIELD(dependent, dependents)
        intent_act(lifecycle, lifecycle_find(lifecycle, dependent.key));
}

static void on_changed(void *context, const struct store_result *result)
{
    autofree struct job_write *write = context;
    struct lifecycle *lifecycle = write->lifecycle;
    struct intent *intent = write->intent;

    if (result->failure || result->answer == STORE_STALE)
        take_back(write, text_or(result->failure, "it has changed"));
    else
        take_effect(write);
    free(write->shape);
    if (intent->state >= STATE_SUCCEEDED && !intent->attempt) {
        lifecycle->counts[intent->state]--;
        HASH_DEL(lifecycle->intents, intent);
        intent_destroy(lifecycle, intent);
        intent = NULL;
    }
    if (write->done)
        write->done(write->context, result);
    if (!intent)
        return;
    intent->writing = false;
    intent_act(lifecycle, intent);
}

static struct job_update update_for(struct position from, const struct change *change,
                                    const struct transition *transition, struct reason *reason)
{
    *reason = change->reason;
    /* Facts that came with a cause of their own are not those of the table's. */
    if (transition->cause != CAUSE_REPORTED && reason->cause)
        *reason = (struct reason){0};
    if (transition->cause != CAUSE_REPORTED)
        reason->cause = transition->cause;
    return (struct job_update){
        .state = transition->to.state,
        .goal = transition->to.goal,
        .reason = reason->cause ? reason : NULL,
        .logs_event = transition->logs_event && !(change->is_old_news && transition->to.state == from.state),
        .amends = change->amends,
        .cluster = change->amends.begins ? change->reason.cluster : NULL,
        .outcome = transition->outcome,
        .leaves_cluster = !transition->to.placed && transition->to.state < STATE_SUCCEEDED,
        .lingers = transition->to.placed && transition->to.state >= STATE_SUCCEEDED};
}

/* Returns the details of an incident, in an operator's form, if the gateway interrupts a job for this cause.
 */
static json_t *incident_of(enum cause cause)
{
    static const struct {
        const char *culprit, *action;
    } incidents[CAUSE_COUNT] = {
        [CAUSE_PREEMPTED] = {"Nobody", "Requeue"},
        [CAUSE_SHRUNK] = {"Nobody", "Shrink"},
        [CAUSE_GAVE_WAY] = {"Nobody", "Requeue"},
        [CAUSE_OUTSTAYED] = {"Job", "Requeue"},
        [CAUSE_OVER_CAP] = {"Job", "Requeue"},
        [CAUSE_EVACUATED] = {"Cluster", "Requeue"},
        [CAUSE_LEASE_EXPIRED] = {"Cluster", "Requeue"},
        [CAUSE_FAILED_OVER] = {"Cluster", "Requeue"},
        [CAUSE_CLUSTER_LOST] = {"Cluster", "Requeue"},
        [CAUSE_CLUSTER_REPLACED] = {"Cluster", "Requeue"},
        [CAUSE_DELETED_IN_CLUSTER] = {"Cluster", "FailJob"},
    };

    return incidents[cause].action ? json_pack("{s:s,s:s,s:s}", "culprit", incidents[cause].culprit, "action",
                                               incidents[cause].action, "spent", "Nothing")
                                   : NULL;
}

/* The terms set a caller's change apart from the gateway's own. */
struct terms {
    int64_t version;
    const struct audit_record *audit;
    enum job_detail detail;
};

static void store_change(struct lifecycle *lifecycle, const char *id, struct position from,
                         const struct change *change, struct terms terms, store_done *done, void *context)
{
    struct transition transition = position_after(from, change->event);
    const struct intent *intent = lifecycle_find(lifecycle, id);
    struct reason reason;
    struct job_update update = update_for(from, change, &transition, &reason);
    json_auto_t *incident = from.state < STATE_SUCCEEDED ? incident_of(reason.cause) : NULL;
    json_auto_t *allocation = NULL;
    json_auto_t *usage = NULL;

    if (transition.verdict != VERDICT_MADE || (transition.to.placed && !from.placed) != !!change->attempt) {
        done(context, &(struct store_result){.failure = FORMAT("event %d cannot come at stage %d",
                                                               change->event, position_stage(from))});
        return;
    }
    if (transition.removes) {
        store_remove_job(lifecycle->store, id, terms.version, terms.audit, done, context);
        return;
    }
    if (transition.to.placed)
        lifecycle->hooks->describe(intent->attempt, transition.to.state, &allocation, &usage);
    update.incident = incident;
    update.runs_on = reason.cause == CAUSE_SHRUNK;
    update.allocation = allocation;
    update.usage = usage;
    update.version = terms.version;
    update.detail = terms.detail;
    store_update_job(lifecycle->store, id, &update, terms.audit, done, context);
}

static void change_unfinished(struct lifecycle *lifecycle, struct intent *intent, const struct change *change,
                              struct terms terms, store_done *done, void *context)
{
    struct job_write *write = xcalloc(1, sizeof *write);
    struct position from = intent_position(intent);

    *write = (struct job_write){.lifecycle = lifecycle,
                                .intent = intent,
                                .done = done,
                                .context = context,
                                .event = change->event,
                                .transition = position_after(from, change->event),
                                .begins = change->amends.begins,
                                .shape = xstrdup(change->amends.shape),
                                .resizes = change->amends.resizes,
                                .by_caller = terms.audit != NULL,
                                .run_time = change->amends.run_time ? *change->amends.run_time : -1};
    intent->writing = true;
    workload_freeze(&intent->workload, true);
    if (change->attempt)
        intent->attempt = change->attempt;
    store_change(lifecycle, intent->id, from, change, terms, on_changed, write);
}

void intent_change(struct lifecycle *lifecycle, struct intent *intent, const struct change *change,
                   store_done *done, void *context)
{
    change_unfinished(lifecycle, intent, change, (struct terms){0}, done, context);
}

struct position lifecycle_position(const struct job_row *job)
{
    return (struct position){job->state, job->goal, job->lingers || (job->cluster && !job->finished_at)};
}

void lifecycle_change(struct lifecycle *lifecycle, const struct job_row *job, const struct change *change,
                      const struct audit_record *audit, enum job_detail detail, store_done *done,
                      void *context)
{
    struct intent *intent = lifecycle_find(lifecycle, job->id);
    struct terms terms = {job->version, audit, detail};

    if (intent)
        change_unfinished(lifecycle, intent, change, terms, done, context);
    else
        store_change(lifecycle, job->id, lifecycle_position(job), change, terms, done, context);
}

void intent_act(struct lifecycle *lifecycle, struct intent *intent)
{
    workload_freeze(&intent->workload, intent_is_busy(intent));
    if (intent_is_busy(intent))
        return;
    if (intent->attempt) {
        lifecycle->hooks->follow(intent->attempt);
    } else if (intent->awaits_others) {
        struct change failure = {.event = EVENT_DEPENDENCY_FAILED};

        if (!intent->held && dependencies_find_failure(lifecycle, intent, &failure.reason))
            intent_change(lifecycle, intent, &failure, NULL, NULL);
    } else if (intent_may_get_in_line(lifecycle, intent)) {
        workload_wait(&intent->workload);
        scheduler_wake(lifecycle->scheduler);
    }
}

void lifecycle_act_on_all(struct lifecycle *lifecycle)
{
    struct intent *intent, *next;

    HASH_ITER(hh, lifecycle->intents, intent, next) {
        intent->held &= lifecycle->recovering;
        intent_act(lifecycle, intent);
    }
}

void lifecycle_end_recovery(struct lifecycle *lifecycle)
{
    lifecycle->recovering = false;
    lifecycle_act_on_all(lifecycle);
}

bool lifecycle_restore_dependencies(struct lifecycle *lifecycle, struct error *error)
{
    if (!store_load_dependencies(lifecycle->store, dependencies_add, lifecycle, error))
        return false;
    TREE_EACH_FIELD(job, lifecycle->awaited)
        intent_act(lifecycle, lifecycle_find(lifecycle, job.key));
    return true;
}
