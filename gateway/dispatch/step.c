#include "gateway/dispatch/step.h"

#define DELETE_RETRY (5 * SECOND)

enum { RENEWALS_A_LEASE = 4 };

struct progress progress_begin(int64_t lease, int64_t stop_time, int64_t now)
{
    return (struct progress){lease, stop_time, .leased_until = now + lease};
}

struct progress progress_after_restart(int64_t lease, int64_t stop_time, bool created, int resize,
                                       int64_t now)
{
    struct progress progress = progress_begin(lease, stop_time, now);

    progress.created = progress.creation_stored = created;
    progress.resize_asked = resize;
    progress.in_doubt_until = created ? 0 : now + CREATE_DOUBT;
    return progress;
}

void progress_send(struct progress *progress, enum verb verb, int64_t now)
{
    progress->call = CALL_SENT;
    progress->sent = verb;
    if (verb != ACTION_CREATE && verb != ACTION_RENEW)
        return;
    progress->leased_until = now + progress->lease;
    progress->renew_at = now + progress->lease / RENEWALS_A_LEASE;
}

void progress_answer(struct progress *progress, enum answer answer, int64_t now)
{
    enum verb sent = progress->call == CALL_SENT ? progress->sent : ACTION_WAIT;

    progress->call = CALL_NONE;
    progress->failures = answer == ANSWER_FAILED ? progress->failures + 1 : 0;
    progress->retry_at =
        progress->failures ? now + clock_backoff(progress->failures, SECOND / 10, 10 * SECOND) : 0;
    if (answer == ANSWER_REFUSED || answer == ANSWER_INVALID)
        progress->refusal = answer == ANSWER_INVALID ? REFUSED_FOR_GOOD : REFUSED_FOR_NOW;
    if (sent == ACTION_CREATE && answer == ANSWER_FAILED)
        progress->in_doubt_until = now + CREATE_DOUBT;
    if (sent == ACTION_DELETE && answer == ANSWER_DONE)
        progress->delete_again_at = now + DELETE_RETRY;
}

bool progress_see(struct progress *progress, const struct sighting *sighting)
{
    if (sighting->version < progress->version)
        return false;
    progress->created = true;
    progress->version = sighting->version;
    progress->guarded = sighting->guarded;
    progress->cleans = sighting->cleans;
    progress->resize_applied = sighting->resize;
    if (sighting->has_new_status) {
        progress->has_status = true;
        progress->status_stored = false;
        progress->phase = sighting->phase;
    }
    return true;
}

enum job_event progress_event(const struct progress *progress)
{
    static const enum job_event events[] = {
        [PHASE_QUEUED] = EVENT_SEEN_QUEUED,
        [PHASE_PROVISIONING] = EVENT_SEEN_PROVISIONING,
        [PHASE_STARTING] = EVENT_SEEN_STARTING,
        [PHASE_RUNNING] = EVENT_SEEN_RUNNING,
        [PHASE_STOPPING] = EVENT_SEEN_STOPPING,
        [PHASE_SUSPENDED] =
            EVENT_SEEN_STARTING, /* A job that is suspended in its cluster still has its attempt there. */
        [PHASE_RETURNED] = EVENT_RETURNED,
        [PHASE_SUCCEEDED] = EVENT_SUCCEEDED,
        [PHASE_FAILED] = EVENT_FAILED,
    };

    return progress->has_status ? events[progress->phase] : EVENT_NOTED;
}

bool progress_has_finished(const struct progress *progress, struct position position)
{
    return progress->has_status && phase_is_final(progress->phase) && position.goal < GOAL_CANCEL &&
           position.state < STATE_SUCCEEDED;
}

static bool is_in_phase(const struct progress *progress, enum phase phase)
{
    return progress->has_status && progress->phase == phase;
}

static int64_t sure_to_have_stopped_at(const struct progress *progress)
{
    return progress->lease ? progress->leased_until + progress->stop_time : INT64_MAX;
}

/* An attempt that can still be reached is stopped there instead, since a lease does nothing while its
 * operator is down. */
static bool is_given_up(const struct progress *progress, const struct observed *observed, int64_t now)
{
    return observed->cluster_lost ||
           (now >= sure_to_have_stopped_at(progress) && !observed->held && !observed->cluster_current &&
            observed->position.state < STATE_SUCCEEDED);
}

static struct action step_once_gone(const struct progress *progress, const struct observed *observed,
                                    int64_t now)
{
    if (observed->watch_version < progress->version)
        return (struct action){ACTION_WAIT, now + SECOND};
    /* The operator makes no pod before it has written a status. */
    if (progress->swept_away && progress->has_status &&
        (now < progress->namesake_until + CREATE_DOUBT || observed->holds_room))
        return (struct action){ACTION_WAIT, now + SECOND};
    if (observed->position.goal == GOAL_RUN)
        return (struct action){progress->may_be_stale || progress->swept_away ? ACTION_END
                                                                              : ACTION_FAIL_DELETED};
    /* The object may have come of a second create, and the first may yet bring it back. */
    return (struct action){now < progress->in_doubt_until ? ACTION_WAIT : ACTION_END};
}

static struct action step_until_created(const struct progress *progress, const struct observed *observed,
                                        int64_t now)
{
    bool wanted = observed->position.goal == GOAL_RUN;

    if ((!wanted || progress->refusal) && now < progress->in_doubt_until)
        return (struct action){ACTION_WAIT};
    if (wanted && progress->refusal == REFUSED_FOR_GOOD)
        return (struct action){ACTION_FAIL_REFUSED};
    if (!wanted || progress->refusal)
        return (struct action){ACTION_END};
    if (observed->name == NAME_FREE)
        return (struct action){ACTION_CREATE};
    if (observed->name == NAME_OF_STRANGER)
        return (struct action){ACTION_REFUSE_NAME};
    return (struct action){ACTION_AWAIT_NAME,
                           now + (observed->name == NAME_OF_DISCARDED ? SECOND : SECOND / 20)};
}

static struct action step_to_stop(const struct progress *progress, const struct observed *observed,
                                  int64_t now)
{
    /* A job that was given back has no pod to wait for. */
    bool returned = is_in_phase(progress, PHASE_RETURNED),
         moving = position_stage(observed->position) == STAGE_MOVING && !returned;

    if (moving && !is_in_phase(progress, PHASE_PROVISIONING))
        return (struct action){ACTION_CALL_OFF_MOVE};
    if (now < progress->delete_again_at)
        return (struct action){ACTION_WAIT};
    if (!returned && !progress->guarded)
        return (struct action){ACTION_GUARD};
    /* The garbage collector would also remove the pods that show a job to have just finished. So one that may
     * run again is left to its operator to stop. */
    return (struct action){ACTION_DELETE, .foreground = observed->position.goal >= GOAL_CANCEL && !returned,
                           .at_version = moving};
}

static enum verb step_to_run(const struct progress *progress, const struct observed *observed, int64_t now)
{
    /* If its operator is down, the cluster counts as silent. */
    if (progress->lease && observed->cluster_ready && now >= progress->renew_at)
        return ACTION_RENEW;
    if (now >= sure_to_have_stopped_at(progress))
        return ACTION_REQUEUE;
    if (progress->resize_applied != progress->resize_asked)
        return ACTION_RESIZE;
    return observed->allocation_granted ? ACTION_WAIT : ACTION_GRANT;
}

/* The job's end is stored. The attempt goes on for as long as its pods hold room. */
static struct action step_while_lingering(const struct progress *progress, const struct observed *observed,
                                          int64_t now)
{
    if (observed->remote == REMOTE_ABSENT)
        return observed->holds_room ? (struct action){ACTION_WAIT, now + SECOND}
                                    : (struct action){ACTION_END};
    if (observed->position.goal == GOAL_DELETE)
        return step_to_stop(progress, observed, now);
    if (!observed->holds_room)
        return (struct action){ACTION_END};
    if (observed->position.goal == GOAL_CANCEL)
        return (struct action){progress->cleans ? ACTION_WAIT : ACTION_CLEAN};
    return (struct action){progress->lease && now >= progress->renew_at ? ACTION_RENEW : ACTION_WAIT};
}

/* All that is known is stored before anything is asked of the cluster. */
static struct action choose(const struct progress *progress, const struct observed *observed, int64_t now)
{
    enum goal goal = observed->position.goal;
    bool finished = progress_has_finished(progress, observed->position);

    if (!finished && progress->call != CALL_READING && is_given_up(progress, observed, now))
        return (struct action){ACTION_GIVE_UP};
    if (progress->call)
        return (struct action){ACTION_WAIT};
    if (finished)
        return (struct action){ACTION_FINISH};
    if (progress->displaced)
        return (struct action){ACTION_STORE_DISPLACEMENT};
    if (progress->created &&
        (!progress->creation_stored || (progress->has_status && !progress->status_stored)))
        return (struct action){ACTION_STORE_STATUS};
    if (!observed->allocation_stored)
        return (struct action){ACTION_STORE_ALLOCATION};
    if (!observed->cluster_current || now < progress->retry_at || observed->remote == REMOTE_DELETING ||
        (observed->remote == REMOTE_ABSENT && observed->held))
        return (struct action){ACTION_WAIT};
    if (observed->position.state >= STATE_SUCCEEDED)
        return step_while_lingering(progress, observed, now);
    if (observed->remote == REMOTE_ABSENT)
        return progress->created ? step_once_gone(progress, observed, now)
                                 : step_until_created(progress, observed, now);
    return goal == GOAL_RUN ? (struct action){step_to_run(progress, observed, now)}
                            : step_to_stop(progress, observed, now);
}

struct action dispatch_step(const struct progress *progress, const struct observed *observed, int64_t now)
{
    const int64_t deadlines[] = {progress->lease ? sure_to_have_stopped_at(progress) : 0, progress->renew_at,
                                 progress->retry_at, progress->delete_again_at, progress->in_doubt_until};
    struct action action = choose(progress, observed, now);

    if (observed->orders_wait &&
        (action.verb == ACTION_CREATE || action.verb == ACTION_RESIZE || action.verb == ACTION_GRANT))
        action.verb = ACTION_WAIT;
    for (size_t i = 0; i < ARRAY_LEN(deadlines); i++)
        if (deadlines[i] > now && (!action.wake_at || deadlines[i] < action.wake_at))
            action.wake_at = deadlines[i];
    return action;
}
