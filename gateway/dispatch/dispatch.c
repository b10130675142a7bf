/* Ties the attempts to the scheduler, the life cycle and the members. */
#include "base/telemetry/log.h"
#include "gateway/dispatch/attempt.h"

#include <utlist.h>

static void on_decision(void *context, const struct decision *decision)
{
    struct dispatch *dispatch = context;

    dispatch->tallies.placements += decision->verb == DECIDE_PLACE;
    dispatch->tallies.preemptions += decision->verb == DECIDE_STOP;
    if (decision->verb == DECIDE_PLACE)
        attempt_begin(dispatch, decision);
    else if (decision->verb == DECIDE_CHECK || decision->verb == DECIDE_DRY_RUN)
        check_begin(dispatch, decision);
    else
        attempt_decided(intent_attempt(intent_of(decision->workload)), decision);
}

static void run_pass(void *context)
{
    struct dispatch *dispatch = context;
    int64_t now = clock_now(), next = scheduler_pass(dispatch->uses.scheduler, now, on_decision, dispatch);

    if (next)
        timer_within(dispatch->pass, next - now);
    if (next == now || !lifecycle_count(dispatch->uses.lifecycle, STATE_PROVISIONING))
        return;
    for (struct attempt *attempt = dispatch->attempts; attempt; attempt = attempt->next)
        attempt_seek_free_room(attempt, now);
}

static void ask_for_pass(void *context)
{
    timer_within(((struct dispatch *)context)->pass, 0);
}

static void on_stored(struct attempt *attempt, enum job_event event, bool resized)
{
    attempt->stored = attempt->storing;
    attempt->changed_since_read = true;
    attempt->progress.resize_asked += resized;
    /* The operator's next word is then logged, whatever it is. */
    if (event == EVENT_RESIZE)
        *attempt->logged_reason = '\0';
}

static bool follows(void *dispatch, const struct member *member, const struct remote_job *remote)
{
    return remote->is_check ? check_is_open(dispatch, remote)
                            : dispatch_attempt_of(dispatch, member, remote) != NULL;
}

static bool needs(void *dispatch, const struct member *member, const struct remote_job *remote)
{
    const struct attempt *attempt = dispatch_attempt_of(dispatch, member, remote);

    return attempt && progress_has_finished(&attempt->progress, intent_position(attempt->intent));
}

static void tell_pod_followers(const struct dispatch *dispatch, const struct member *member,
                               const struct remote_job *remote, const struct seen_job *seen)
{
    logs_notice_job(dispatch->uses.logs, member, remote, seen);
    code_notice_job(dispatch->uses.companions, member, remote, seen);
}

static void on_seen(void *dispatch, struct member *member, const struct remote_job *remote,
                    const struct seen_job *seen, bool is_new)
{
    struct attempt *attempt = dispatch_attempt_of(dispatch, member, remote);

    tell_pod_followers(dispatch, member, remote, seen);
    if (attempt) {
        recovery_notice_creation(attempt, seen);
        attempt_observe(attempt, seen);
    } else if (remote->is_check) {
        check_observe(dispatch, remote, seen);
    } else if (is_new) {
        recovery_notice(dispatch, remote);
    }
}

static void on_gone(void *context, struct member *member, const struct remote_job *remote,
                    const struct seen_job *last, const char *successor)
{
    struct dispatch *dispatch = context;
    struct attempt *attempt = dispatch_attempt_of(dispatch, member, remote);
    const struct intent *waiting = lifecycle_find(dispatch->uses.lifecycle, successor);

    tell_pod_followers(dispatch, member, remote, NULL);
    if (attempt && last)
        attempt_observe(attempt, last);
    if (attempt) {
        attempt->progress.swept_away = clock_steady() < attempt->progress.namesake_until &&
                                       intent_position(attempt->intent).goal == GOAL_RUN;
        attempt_touch(attempt);
    }
    if (waiting && intent_attempt(waiting))
        attempt_touch(intent_attempt(waiting));
}

static void judge(void *dispatch, struct member *member, const struct remote_job *remote)
{
    recovery_judge(dispatch, member, remote);
}

static void on_member_changed(void *context, struct member *member)
{
    struct attempt *attempt;

    DL_FOREACH(((struct dispatch *)context)->attempts, attempt)
        if (attempt->member == member)
            attempt_touch(attempt);
}

static void on_member_listing(void *context, struct member *member)
{
    struct attempt *attempt;

    DL_FOREACH(((struct dispatch *)context)->attempts, attempt)
        if (attempt->member == member) {
            attempt->progress.version = 0;
            allocation_set_version(attempt->allocation, 0);
        }
}

static void on_tail(void *dispatch, struct member *member, const struct remote_tail *tail)
{
    logs_notice_tail(((struct dispatch *)dispatch)->uses.logs, member, tail);
}

static enum log_safety secure_logs(void *dispatch, const struct remote_job *remote)
{
    return logs_secure(((struct dispatch *)dispatch)->uses.logs, remote);
}

struct dispatch *dispatch_create(const struct dispatch_options *options)
{
    static const struct attempt_hooks hooks = {attempt_describe, on_stored, attempt_destroy, attempt_follow};
    struct dispatch *dispatch = xcalloc(1, sizeof *dispatch);

    *dispatch = (struct dispatch){.uses = *options, .pass = timer_new(options->loop, run_pass, dispatch)};
    scheduler_set_driver(
        dispatch->uses.scheduler,
        (struct scheduler_driver){.wake = ask_for_pass, .context = dispatch, .checks = true});
    lifecycle_set_hooks(dispatch->uses.lifecycle, &hooks);
    members_observe(dispatch->uses.members,
                    &(struct member_observer){follows, needs, on_seen, on_gone, judge, on_member_changed,
                                              on_member_listing, on_tail, secure_logs, dispatch});
    return dispatch;
}

static void restore_job(void *context, const struct stored_job *stored)
{
    struct dispatch *dispatch = context;
    struct intent *intent = lifecycle_restore(dispatch->uses.lifecycle, stored);

    if (stored->cluster)
        attempt_restore(dispatch, intent, stored);
}

void dispatch_configure(struct dispatch *dispatch, int64_t failover_margin, const json_t *priority_classes)
{
    dispatch->failover_margin = failover_margin;
    dispatch->priority_classes = priority_classes;
}

bool dispatch_restore(struct dispatch *dispatch, struct error *error)
{
    struct attempt *attempt;

    if (!store_load_jobs(dispatch->uses.store, restore_job, dispatch, error) ||
        !lifecycle_restore_dependencies(dispatch->uses.lifecycle, error))
        return false;
    DL_FOREACH(dispatch->attempts, attempt)
        attempt_restore_reservation(attempt);
    if (store_awaits_release(dispatch->uses.store))
        log_warn("no job starts, and only admins are admitted, until `muster restore --release`");
    ask_for_pass(dispatch);
    return true;
}

struct dispatch_tallies dispatch_tallies(const struct dispatch *dispatch)
{
    return dispatch->tallies;
}
