/* What an attempt holds. The scheduler decides it, the store then records it, and only then is the cluster
 * told. Nothing is taken off a queue's charge until the cluster's status confirms that the pods are gone. */
#include "api/status.h"
#include "gateway/dispatch/attempt.h"

#include <utlist.h>

void holding_decided(struct attempt *attempt, const struct decision *decision)
{
    if (decision->beneficiary) {
        attempt->displaced = decision->verb == DECIDE_STOP ? PREEMPTED : SHRUNK;
        text_copy(attempt->yields_to, sizeof attempt->yields_to,
                  ((const struct intent *)decision->beneficiary)->id);
        text_replace(&attempt->yields_on, decision->beneficiary->claim->run->candidate->name);
        attempt->run->revision++;
    }
    attempt_touch(attempt);
}

static json_t *describe_usage(const struct run *run)
{
    json_t *usage = json_object();
    const char *main_model = "";

    for (int i = run->shape->gang.role_count; i-- > 0;)
        main_model = text_or(run->seats[i].model, main_model);
    for (const struct seat *seat = run->seats; seat < run->seats + run->shape->gang.role_count; seat++) {
        /* A launcher's cost goes with the model that its workers are on. */
        const char *model = text_or(seat->model, main_model);
        const json_t *before = json_object_get(usage, model);
        json_int_t gpus = resources_accelerators(&seat->requests) / QUANTITY_ONE * seat->held,
                   cost = (json_int_t)(seat->cost * seat->held * COST_ONE);

        if (gpus || cost)
            json_object_set_new(usage, model,
                                json_pack("{s:I,s:I}", "gpus", gpus + tree_int(before, "gpus", 0), "cost",
                                          cost + tree_int(before, "cost", 0)));
    }
    return usage;
}

struct holding_mark holding_describe(const struct attempt *attempt, enum job_state state, json_t **holding,
                                     json_t **usage)
{
    struct run *run = attempt->run;
    struct holding_mark mark = {run->revision, state == STATE_STOPPING
                                                   ? attempt->stored.metered
                                                   : state == STATE_STARTING || state == STATE_RUNNING};

    if (mark.revision == attempt->stored.revision && mark.metered == attempt->stored.metered)
        return mark;
    /* The wait for new nodes is no run time. */
    if (mark.metered && !attempt->stored.metered)
        run->since = clock_now();
    *holding = run_describe(run);
    *usage = mark.metered ? describe_usage(run) : json_object();
    tree_set(*holding, "metered", json_boolean(mark.metered));
    if (run->yields_to) {
        tree_set(*holding, "yieldsTo", json_string(attempt->yields_to));
        tree_set(*holding, "yieldsOn", tree_string(attempt->yields_on));
    }
    return mark;
}

bool holding_is_applied(const struct attempt *attempt)
{
    const struct run *run = attempt->run;

    for (int i = 0; run->shape->reaches && i < run->shape->gang.role_count; i++)
        if (!attempt->grants || attempt->grants[i] != run->seats[i].pods)
            return false;
    return true;
}

static const json_t *role_status(const struct attempt *attempt, int role)
{
    return json_object_get(tree_get(attempt->status, "roles"), attempt->run->shape->gang.roles[role].name);
}

static int unfinished(const json_t *role)
{
    return (int)max64(
        tree_int(role, "replicas", 0) - tree_int(role, "succeeded", 0) - tree_int(role, "failed", 0), 0);
}

static void follow_sizes(struct attempt *attempt)
{
    struct run *run = attempt->run;
    const struct shape *shape = run->shape;
    bool provisioning = tree_is(attempt->status, "phase", "Provisioning"), idle = shape->shrinks;

    for (int i = 0; i < shape->gang.role_count; i++)
        idle &= !run->seats[i].pods || !unfinished(role_status(attempt, i));
    for (int i = 0; i < shape->gang.role_count; i++) {
        const json_t *role = role_status(attempt, i);
        int size = (int)min64(tree_int(role, "replicas", 0), shape->reaches[i].limit),
            gang = min_int(shape->gang.roles[i].count, size);
        int useful = provisioning     ? min_int(run->seats[i].pods, size)
                     : shape->shrinks ? min_int(unfinished(role), size)
                                      : size;

        /* A restart may bring finished pods back, so the gang's room is kept, unless that is all that it has.
         */
        run_want(attempt->gateway->scheduler, run, i, idle ? useful : max_int(useful, gang));
    }
}

void holding_observe(struct attempt *attempt)
{
    struct scheduler *scheduler = attempt->gateway->scheduler;
    struct run *run = attempt->run;
    uint64_t version = scheduler->version, sought = run->sought;
    bool settled = attempt->sizes_settled && json_object_size(tree_get(attempt->status, "roles")),
         lacks = false;

    run_set_stopping(scheduler, run, attempt->intent->goal != GOAL_RUN || attempt->displaced == PREEMPTED);
    for (int i = 0; i < run->shape->gang.role_count && attempt->status; i++) {
        const json_t *role = role_status(attempt, i);

        run_locate(scheduler, run, i, tree_text(role, "model"),
                   (double)tree_int(role, "podCost", 0) / COST_ONE);
    }
    if (run->shape->reaches && settled && !run->stopping && !tree_get(attempt->status, "completionTime")) {
        follow_sizes(attempt);
        if (holding_is_applied(attempt) && !tree_get(attempt->status, "discardedPods"))
            run_settle(scheduler, run);
    }
    for (int i = 0; i < run->shape->gang.role_count; i++)
        lacks |= run->seats[i].pods < run->seats[i].wanted;
    if (scheduler->version != version || (lacks && (!run->sought || run->sought != sought)))
        gateway_schedule(attempt->gateway);
}

static void on_displacement_stored(void *context, json_t *job, const char *failure)
{
    struct attempt *attempt = context;

    if (!failure && (attempt->displaced == SHRUNK || attempt->intent->goal != GOAL_RUN))
        attempt->displaced = NOT_DISPLACED;
}

static void on_beneficiary(void *context, json_t *row, const char *failure)
{
    struct attempt *attempt = context;
    struct intent *intent = attempt->intent;
    const struct run *run = attempt->run;
    bool stops = attempt->displaced == PREEMPTED;
    int pods = 0;

    attempt->calling = false;
    if (intent->busy)
        return;
    if (intent->goal != GOAL_RUN) {
        attempt->displaced = NOT_DISPLACED;
        attempt_touch(attempt);
        return;
    }
    for (int i = 0; i < run->shape->gang.role_count; i++)
        pods += run->seats[i].pods;
    /* jobs_conceal relies on this form. */
    const char *who =
        row ? FORMAT("%s/%s (%s)", tree_text(row, "namespace"), tree_text(row, "name"), attempt->yields_to)
            : "that has ended since";
    const char *why =
        tree_is(row, "queue", run->shape->queue->name)
            ? "which has a higher priority"
            : FORMAT("to restore the guarantee of queue %s", text_or(tree_text(row, "queue"), "another"));
    intent_change(attempt->gateway, intent,
                  &(struct job_update){.goal = stops ? goal_names[GOAL_REQUEUE] : NULL,
                                       .state = stops ? job_state_names[STATE_STOPPING] : NULL,
                                       .reason = stops ? "Preempted" : "Shrunk",
                                       .message = stops ? FORMAT("stopped for job %s, %s", who, why)
                                                        : FORMAT("shrunk to %d pod%s for job %s, %s", pods,
                                                                 text_plural(pods), who, why),
                                       .logs_event = true},
                  on_displacement_stored, attempt);
}

void holding_store_displacement(struct attempt *attempt)
{
    attempt->calling = true;
    store_find_job(attempt->gateway->store, attempt->yields_to, NULL, JOB_ALONE, on_beneficiary, attempt);
}

void holdings_restore_claims(struct gateway *gateway)
{
    struct attempt *attempt;

    DL_FOREACH(gateway->attempts, attempt) {
        struct intent *waiting = intent_find(gateway, attempt->yields_to);
        const struct member *member = member_find(gateway, attempt->yields_on);

        if (waiting && waiting->ticket.prev && member)
            claim_restore(gateway->scheduler, &waiting->ticket, member->candidate, attempt->run);
    }
}
