/* Gathers what the step needs, and carries out what it says. */
#include "gateway/dispatch/attempt.h"

/* The cluster is not offered the job again for a while. */
static void back_off(struct attempt *attempt, const struct reason *reason)
{
    struct workload *workload = intent_workload(attempt->intent);
    autofree char *message = xasprintf("gave the job back: %s", reason->text);
    struct backoff_order order = {.cluster = member_name(attempt->member),
                                  .reason = reason->word,
                                  .message = message,
                                  .until = clock_now() + clock_backoff(attempt->number, SECOND, 2 * MINUTE)};

    /* Other pods may have been what a trial failed on, so it is not remembered for ever. */
    if (text_equal(reason->word, "TrialFailed")) {
        order.until = clock_now() +
                      clock_backoff(workload_backoff_count(workload, order.cluster) + 1, MINUTE, 30 * MINUTE);
        order.digest = candidate_digest(member_candidate(attempt->member));
    }
    workload_back_off(workload, &order);
}

static struct reason refusal_of(const struct attempt *attempt)
{
    return attempt->progress.refusal && !attempt->progress.created
               ? (struct reason){CAUSE_REPORTED, attempt->refusal_word, attempt->refusal_text}
               : (struct reason){CAUSE_NONE};
}

/* Returns why the job was given back if preempting for it would be in vain, and else NULL. A missing object
 * is no such reason, since a check finds those, and a lease that ran out says nothing of the job. */
static const char *find_vain_cause(const struct attempt *attempt)
{
    bool returned = progress_event(&attempt->progress) == EVENT_RETURNED;
    struct reason why = returned ? attempt->report.reason : refusal_of(attempt);

    if (text_equal(why.word, "GangTimeout") || text_equal(why.word, "StartTimeout"))
        return why.text;
    if (text_equal(why.word, "LeaseExpired") || text_equal(why.word, "MissingObject"))
        return NULL;
    return allocation_view(attempt->allocation).preempted_others ? why.text : NULL;
}

/* With `unseen`, anything may have happened in the cluster since it was last heard. */
static void store_end(struct attempt *attempt, struct reason reason, bool unseen, store_done *done)
{
    struct position position = intent_position(attempt->intent);
    const struct report *report = &attempt->report;
    json_auto_t *status = report_last_status(report, position.goal);
    struct lessons lessons = {.used_volumes =
                                  report->had_nodes ||
                                  (unseen && progress_event(&attempt->progress) != EVENT_RETURNED) ||
                                  (attempt->progress.created && !report->status),
                              .ran = report->has_run,
                              .vain_because = find_vain_cause(attempt)};
    autofree char *shape = position.goal < GOAL_CANCEL && position.state < STATE_SUCCEEDED
                               ? allocation_learn(attempt->allocation, attempt->cluster_identity, lessons)
                               : NULL;

    intent_change(attempt->dispatch->uses.lifecycle, attempt->intent,
                  &(struct change){EVENT_GONE, reason, .amends.status = status, .amends.shape = shape}, done,
                  attempt->dispatch);
}

void attempt_end(struct attempt *attempt, struct reason reason)
{
    store_end(attempt, reason, false, NULL);
}

static void finish(struct attempt *attempt, enum job_event event, struct reason reason, bool leaves_pods)
{
    if (leaves_pods)
        event = event == EVENT_SUCCEEDED ? EVENT_SUCCEEDED_LEAVING_PODS : EVENT_FAILED_LEAVING_PODS;
    text_copy(attempt->logged_reason, sizeof attempt->logged_reason, reason_word(&reason));
    attempt_change(attempt,
                   &(struct change){event, reason, .amends.status = attempt->report.status,
                                    .amends.ended_at = leaves_pods ? 0 : attempt->report.read.finished_at},
                   NULL);
}

static void end(struct attempt *attempt)
{
    struct reason refusal = refusal_of(attempt);

    if (refusal.cause && intent_position(attempt->intent).goal == GOAL_RUN)
        back_off(attempt, &refusal);
    attempt_end(attempt, refusal);
}

static void on_given_up(void *dispatch, const struct store_result *result)
{
    ((struct dispatch *)dispatch)->tallies.failovers += !result->failure;
}

static void give_up(struct attempt *attempt)
{
    if (attempt->call) {
        kube_cancel(attempt->call);
        attempt->call = NULL;
        progress_answer(&attempt->progress, ANSWER_FAILED, clock_steady());
    }
    store_end(attempt,
              (struct reason){attempt_cluster_is_replaced(attempt) ? CAUSE_CLUSTER_REPLACED
                              : member_is_lost(attempt->member)    ? CAUSE_CLUSTER_LOST
                                                                   : CAUSE_FAILED_OVER,
                              .cluster = member_name(attempt->member)},
              true, on_given_up);
}

static void on_status_stored(void *context, const struct store_result *result)
{
    struct attempt *attempt = context;

    if (!result->job) {
        attempt->progress.status_stored = false;
        return;
    }
    attempt->progress.creation_stored = true;
    const char *word =
        result->job->finished_at ? job_row_status(result->job)->reason : reason_word(&result->job->reason);
    text_copy(attempt->logged_reason, sizeof attempt->logged_reason, word);
    if (result->job->state == STATE_PROVISIONING)
        scheduler_wake(attempt->dispatch->uses.scheduler);
}

static void store_status(struct attempt *attempt)
{
    struct progress *progress = &attempt->progress;
    const struct report *report = &attempt->report;
    /* What the HPA or kubectl has made of the sizes is taken over, unless a resize of ours is on its way. */
    bool has_sizes = report->settled && progress->resize_applied == progress->resize_asked;
    /* An end comes here only for a job that is being cancelled, or has that end stored. */
    enum job_event event = !phase_is_final(progress->phase)                 ? progress_event(progress)
                           : status_reason_is_of_peers(report->reason.word) ? EVENT_PEER_UNFINISHED
                                                                            : EVENT_NOTED;
    /* Of a job's peers, the first to fail or be stopped is an event, and so is the final count. */
    bool is_old_news = text_equal(report->reason.word, attempt->logged_reason) &&
                       (event != EVENT_PEER_UNFINISHED || report_holds_room(attempt));

    if (event == EVENT_RETURNED && intent_position(attempt->intent).goal == GOAL_RUN)
        back_off(attempt, &report->reason);
    progress->status_stored = true;
    attempt_change(attempt,
                   &(struct change){event, report->reason, .is_old_news = is_old_news,
                                    .amends.status = report->status,
                                    .amends.sizes = has_sizes ? report->sizes : (struct role_sizes){0},
                                    .amends.uid = progress->creation_stored ? NULL : attempt->uid},
                   on_status_stored);
}

static void call_off_move(struct attempt *attempt)
{
    allocation_call_off_move(attempt->allocation);
    attempt->progress.status_stored = false;
    attempt_change(attempt, &(struct change){EVENT_NODES_CAME}, NULL);
}

/* Once its MusterJob is gone, only its cluster's report can still show its pods. */
static bool holds_room(const struct attempt *attempt, bool has_remote_job)
{
    return has_remote_job ? report_holds_room(attempt)
                          : allocation_view(attempt->allocation).reported && member_is_live(attempt->member);
}

/* Returns whether the attempt is to wait if it has no remote job. */
static bool recovery_holds(const struct attempt *attempt)
{
    return intent_is_held(attempt->intent) ||
           (store_awaits_release(attempt->dispatch->uses.store) && !attempt->progress.created &&
            intent_position(attempt->intent).goal == GOAL_RUN);
}

static enum name_use name_use(const struct remote_job *holder)
{
    if (!holder)
        return NAME_FREE;
    if (!*holder->job_id || holder->fate == FATE_LEFT_ALONE)
        return NAME_OF_STRANGER;
    return holder->fate == FATE_DISCARDED ? NAME_OF_DISCARDED : NAME_OF_PREDECESSOR;
}

/* `remote` is the attempt's own remote job, or else the one that has its name. */
static struct observed observe(const struct attempt *attempt, const struct remote_job **remote)
{
    const struct member *member = attempt->member;
    const struct remote_job *own = member_job_with_uid(member, attempt->uid),
                            *other = own ? NULL : member_job_named(member, attempt->namespace, attempt->name);

    *remote = own ? own : other;
    return (struct observed){
        .position = intent_position(attempt->intent),
        .held = recovery_holds(attempt),
        .cluster_lost = member_is_lost(member) || attempt_cluster_is_replaced(attempt),
        .cluster_current = member_is_current(member),
        .cluster_ready = member_is_live(member),
        .orders_wait = !member_takes_orders(member, own),
        .watch_version = member_jobs_version(member),
        .remote = !own            ? REMOTE_ABSENT
                  : own->deleting ? REMOTE_DELETING
                                  : REMOTE_PRESENT,
        .name = name_use(other),
        .holds_room = holds_room(attempt, own),
        .allocation_stored = attempt->stored.revision == allocation_view(attempt->allocation).revision,
        .allocation_granted = allocation_is_granted(attempt->allocation, attempt->report.roles)};
}

static void carry_out(struct attempt *attempt, const struct action *action, const struct remote_job *remote)
{
    switch (action->verb) {
    case ACTION_WAIT:
        break;
    case ACTION_STORE_STATUS:
        store_status(attempt);
        break;
    case ACTION_STORE_ALLOCATION:
        attempt_change(attempt, &(struct change){EVENT_NOTED}, NULL);
        break;
    case ACTION_STORE_DISPLACEMENT:
        attempt_store_displacement(attempt);
        break;
    case ACTION_FINISH:
        finish(attempt, progress_event(&attempt->progress), attempt->report.reason,
               report_holds_room(attempt));
        break;
    case ACTION_FAIL_DELETED:
        finish(attempt, EVENT_FAILED,
               (struct reason){CAUSE_DELETED_IN_CLUSTER, .cluster = member_name(attempt->member)},
               holds_room(attempt, false));
        break;
    case ACTION_FAIL_REFUSED:
        finish(attempt, EVENT_FAILED, refusal_of(attempt), false);
        break;
    case ACTION_END:
        end(attempt);
        break;
    case ACTION_GIVE_UP:
        give_up(attempt);
        break;
    case ACTION_REQUEUE:
        attempt_change(attempt, &(struct change){EVENT_LEASE_EXPIRED}, NULL);
        break;
    case ACTION_CALL_OFF_MOVE:
        call_off_move(attempt);
        break;
    case ACTION_AWAIT_NAME:
        attempt->progress.namesake_until = clock_steady() + CREATE_DOUBT;
        member_await_name(attempt->member, remote, intent_id(attempt->intent));
        break;
    case ACTION_REFUSE_NAME:
        attempt_refuse(attempt, ANSWER_REFUSED, "NameInUse",
                       FORMAT("a MusterJob %s that is not this gateway's is in the way", remote->key));
        break;
    default:
        attempt_request(attempt, action, remote);
    }
}

void attempt_follow(struct attempt *attempt)
{
    const struct remote_job *remote;

    if (!attempt->progress.call)
        attempt_update_allocation(attempt);
    struct observed observed = observe(attempt, &remote);
    int64_t now = clock_steady();
    struct action action = dispatch_step(&attempt->progress, &observed, now);
    /* As any finished job's, its MusterJob goes at its TTL, or for a later job of its name. */
    if (observed.position.state >= STATE_SUCCEEDED && observed.remote == REMOTE_PRESENT &&
        remote->fate == FATE_UNJUDGED)
        member_set_fate(attempt->member, remote, FATE_KEPT, 0);
    if (action.wake_at)
        timer_within(attempt->timer, action.wake_at - now);
    carry_out(attempt, &action, remote);
}
