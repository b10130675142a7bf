#include "gateway/dispatch/attempt.h"

static void change(struct attempt *attempt, const struct job_update *update)
{
    intent_change(attempt->gateway, attempt->intent, update, NULL, NULL);
}

/* What the HPA or kubectl has made of the sizes is taken over, unless a resize of ours is still on its way.
 */
static json_t *sizes_in_force(const struct attempt *attempt)
{
    json_t *sizes = attempt->sizes_settled && attempt->resize_applied == attempt->resize_asked &&
                            json_object_size(tree_get(attempt->status, "roles"))
                        ? json_object()
                        : NULL;

    TREE_EACH_FIELD(role, sizes ? tree_get(attempt->status, "roles") : NULL)
        json_object_set(sizes, role.key, tree_get(role.value, "replicas"));
    return sizes;
}

static void finish(struct attempt *attempt, enum job_state state, const char *reason, const char *message)
{
    change(attempt, &(struct job_update){.state = job_state_names[state],
                                         .reason = reason,
                                         .message = message,
                                         .status = attempt->status,
                                         .outcome = job_state_names[state],
                                         .ended_at = tree_time(attempt->status, "completionTime"),
                                         .finishes = true,
                                         .logs_event = true});
}

static void rest(struct attempt *attempt, const char *reason, const char *message)
{
    int64_t wait = clock_backoff(attempt->number, SECOND, 2 * MINUTE);

    ticket_rest(attempt->gateway->scheduler, &attempt->intent->ticket, attempt->member->candidate->name,
                reason, message, clock_now() + wait);
}

void attempt_end(struct attempt *attempt, const char *reason, const char *message)
{
    enum goal goal = attempt->intent->goal;
    struct job_update update = {
        .outcome = goal_names[goal == GOAL_RUN ? GOAL_REQUEUE : goal], .reason = reason, .message = message};
    json_auto_t *status = goal >= GOAL_SUSPEND ? json_deep_copy(attempt->status) : NULL;

    TREE_EACH_FIELD(role, tree_get(status, "roles")) {
        tree_set(role.value, "active", json_integer(0));
        tree_set(role.value, "ready", json_integer(0));
    }
    /* The deadline starts over on resuming. */
    if (goal == GOAL_SUSPEND)
        json_object_del(status, "startTime");
    update.status = status;
    intent_settle(goal, &update);
    change(attempt, &update);
}

static void follow_absent(struct attempt *attempt, struct copy *occupant)
{
    enum goal goal = attempt->intent->goal;

    if (attempt->uid) {
        if (watch_version(attempt->member->jobs) < attempt->version)
            timer_within(attempt->timer, SECOND);
        /* It came of a second create, and the first may yet bring it back. */
        else if (goal != GOAL_RUN && clock_steady() < attempt->in_doubt_until)
            timer_within(attempt->timer, attempt->in_doubt_until - clock_steady());
        else if (goal != GOAL_RUN || attempt->may_be_stale)
            attempt_end(attempt, NULL, NULL);
        /* Whoever deleted it did not mean it to start again. */
        else
            finish(attempt, STATE_FAILED, "DeletedInCluster",
                   FORMAT("its MusterJob was deleted in %s, and not through the gateway",
                          attempt->member->candidate->name));
    } else if (goal != GOAL_RUN || attempt->refusal) {
        if (clock_steady() < attempt->in_doubt_until) {
            timer_within(attempt->timer, attempt->in_doubt_until - clock_steady());
            return;
        }
        if (goal == GOAL_RUN && attempt->refused_for_good) {
            finish(attempt, STATE_FAILED, attempt->refusal_reason, attempt->refusal);
            return;
        }
        if (goal == GOAL_RUN)
            rest(attempt, attempt->refusal_reason, attempt->refusal);
        attempt_end(attempt, attempt->refusal_reason, attempt->refusal);
    } else if (!occupant) {
        attempt_create(attempt);
    } else if (*occupant->job_id && occupant->fate != COPY_UNKNOWN) {
        /* An earlier job of this name, or an earlier attempt. It goes once the store has said that it ended.
         */
        text_copy(occupant->successor, sizeof occupant->successor, attempt->intent->id);
        if (occupant->fate == COPY_KEPT)
            copy_discard(attempt->member, occupant);
        timer_within(attempt->member->sweep, 0);
        timer_within(attempt->timer, occupant->fate == COPY_DISCARDED ? SECOND : SECOND / 20);
    } else {
        attempt->refusal_reason = xstrdup("NameInUse");
        attempt->refusal =
            xasprintf("a MusterJob %s that is not this gateway's is in the way", occupant->key);
        attempt_touch(attempt);
    }
}

static void on_status_stored(void *context, json_t *job, const char *failure)
{
    struct attempt *attempt = context;

    if (failure)
        attempt->status_stored = false;
    else
        text_copy(attempt->reason, sizeof attempt->reason, tree_text(job, "reason"));
    if (!failure && attempt->intent->state == STATE_PROVISIONING)
        gateway_schedule(attempt->gateway);
}

static void store_status(struct attempt *attempt)
{
    const struct intent *intent = attempt->intent;
    json_auto_t *sizes = sizes_in_force(attempt);
    struct job_update update = {
        .status = attempt->status, .sizes = sizes, .uid = attempt->uid_stored ? NULL : attempt->uid};

    if (intent->goal == GOAL_RUN && attempt->status) {
        bool returned = tree_is(attempt->status, "phase", "Returned");
        int state = returned
                        ? STATE_QUEUED
                        : text_index(tree_text(attempt->status, "phase"), job_state_names, STATE_SUCCEEDED);

        /* Suspended in the cluster, it still has its attempt there. */
        update.state = job_state_names[state < 0 || state == STATE_SUSPENDED ? STATE_STARTING : state];
        update.reason = text_or(tree_text(attempt->status, "reason"), "");
        update.message = text_or(tree_text(attempt->status, "message"), "");
        update.logs_event = !text_equal(update.state, job_state_names[intent->state]) ||
                            !text_equal(update.reason, attempt->reason);
        if (returned) {
            update.goal = goal_names[GOAL_REQUEUE];
            rest(attempt, update.reason, update.message);
        }
    }
    attempt->status_stored = true;
    intent_change(attempt->gateway, attempt->intent, &update, on_status_stored, attempt);
}

static void stop(struct attempt *attempt, const struct copy *copy)
{
    bool returned = tree_is(attempt->status, "phase", "Returned");
    /* The garbage collector would also remove the pods that show a job to have just finished. So one that may
     * run again is left to its operator to stop. */
    bool for_good = attempt->intent->goal >= GOAL_CANCEL;
    bool moving =
        attempt->intent->goal == GOAL_REQUEUE && attempt->intent->state == STATE_PROVISIONING && !returned;

    if (moving && !tree_is(attempt->status, "phase", "Provisioning")) {
        /* Its nodes came first after all. */
        promise_withdraw(attempt->gateway->scheduler, &attempt->move);
        attempt->status_stored = false;
        change(attempt, &(struct job_update){.goal = goal_names[GOAL_RUN]});
        return;
    }
    if (clock_steady() < attempt->delete_again_at)
        timer_within(attempt->timer, attempt->delete_again_at - clock_steady());
    /* A job that was given back has no pod to wait for. */
    else if (!returned && !attempt->guarded)
        attempt_guard(attempt, copy);
    else
        attempt_delete(attempt, (struct kube_deletion){.uid = attempt->uid,
                                                       .foreground = for_good && !returned,
                                                       .version = moving ? attempt->version : 0});
}

/* Whether the attempt is to be taken for gone with no word from its cluster. One that can still be reached is
 * stopped there instead, since a lease does nothing while its operator is down. */
static bool is_given_up(struct attempt *attempt)
{
    return attempt->member->lost ||
           (lease_has_run_out(attempt) && !attempt->intent->held && !member_is_current(attempt->member));
}

static void give_up(struct attempt *attempt)
{
    const char *cluster = attempt->member->candidate->name;

    if (attempt->call)
        kube_cancel(attempt->call);
    attempt->call = NULL;
    attempt->calling = false;
    attempt->gateway->tallies.failovers++;
    attempt_end(attempt, attempt->member->lost ? "ClusterLost" : "FailedOver",
                attempt->member->lost ? FORMAT("an admin declared %s lost", cluster)
                                      : FORMAT("%s was silent until the job's lease had run out", cluster));
}

void attempt_follow(struct attempt *attempt)
{
    struct member *member = attempt->member;
    enum goal goal = attempt->intent->goal;
    bool succeeded = tree_is(attempt->status, "phase", "Succeeded"),
         ended = succeeded || tree_is(attempt->status, "phase", "Failed");

    if (!(ended && goal < GOAL_CANCEL) && (attempt->call || !attempt->calling) && is_given_up(attempt)) {
        give_up(attempt);
        return;
    }
    if (attempt->calling)
        return;
    holding_observe(attempt);
    if (ended && goal < GOAL_CANCEL) {
        finish(attempt, succeeded ? STATE_SUCCEEDED : STATE_FAILED, tree_text(attempt->status, "reason"),
               tree_text(attempt->status, "message"));
        return;
    }
    if (attempt->displaced) {
        holding_store_displacement(attempt);
        return;
    }
    if (attempt->uid && (!attempt->uid_stored || (attempt->status && !attempt->status_stored))) {
        store_status(attempt);
        return;
    }
    if (attempt->stored.revision != attempt->run->revision) {
        change(attempt, &(struct job_update){0});
        return;
    }
    if (!member_is_current(member))
        return;
    if (clock_steady() < attempt->retry_at) {
        timer_within(attempt->timer, attempt->retry_at - clock_steady());
        return;
    }

    struct copy *copy = attempt->uid ? watch_find(member->jobs, attempt->uid) : NULL;
    if (!copy && attempt->intent->held)
        return;
    if (!copy)
        follow_absent(attempt, attempt->name ? copy_find(member, attempt->namespace, attempt->name) : NULL);
    else if (copy->deleting)
        return;
    else if (goal != GOAL_RUN)
        stop(attempt, copy);
    else if (lease_needs_renewing(attempt))
        attempt_renew(attempt);
    else if (lease_has_run_out(attempt))
        change(attempt, &(struct job_update){.goal = goal_names[GOAL_REQUEUE],
                                             .state = job_state_names[STATE_STOPPING],
                                             .reason = "FailedOver",
                                             .message = "its cluster was not ready for as long as its lease",
                                             .logs_event = true});
    else if (attempt->resize_applied != attempt->resize_asked)
        attempt_resize(attempt);
    else if (!holding_is_applied(attempt))
        attempt_grant(attempt);
}
