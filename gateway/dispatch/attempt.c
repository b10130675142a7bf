#include "gateway/dispatch/attempt.h"

#include "api/names.h"
#include "clusters/capacity/report.h"

#include <inttypes.h>
#include <utlist.h>

/* More would make the annotation large, and a gang that big has little choice anyway. */
enum { MOST_PREFERRED = 64 };

static void on_timer(void *context)
{
    struct attempt *attempt = context;

    intent_act(attempt->gateway, attempt->intent);
}

void attempt_touch(struct attempt *attempt)
{
    timer_within(attempt->timer, 0);
}

static struct attempt *create(struct gateway *gateway, struct intent *intent, const char *cluster, int number)
{
    struct attempt *attempt = intent->attempt = xcalloc(1, sizeof *attempt);

    *attempt = (struct attempt){.gateway = gateway,
                                .intent = intent,
                                .member = member_get(gateway, cluster),
                                .number = number,
                                .timer = timer_new(gateway->loop, on_timer, attempt)};
    attempt->member->attempt_count++;
    DL_APPEND(gateway->attempts, attempt);
    return attempt;
}

static char *describe_choice(const struct fit *fit)
{
    struct text keys = {0};

    for (size_t i = 0; i < fit->spot_count && i < MOST_PREFERRED; i++)
        if (!i || fit->spots[i].group != fit->spots[i - 1].group)
            text_join(&keys, ",", "%016" PRIx64, report_group_key(fit->spots[i].group));
    return text_take(&keys);
}

void attempt_begin(struct gateway *gateway, const struct decision *decision)
{
    struct intent *intent = (struct intent *)decision->ticket;
    const char *cluster = decision->candidate->name;
    struct attempt *attempt = create(gateway, intent, cluster, intent->attempt_count + 1);
    json_auto_t *verdicts =
        scheduler_verdicts(gateway->scheduler, intent->ticket.shape, clock_now(), decision->candidate, true);
    enum job_state state = decision->fit->new_nodes ? STATE_PROVISIONING : STATE_STARTING;

    attempt->preferred = describe_choice(decision->fit);
    promise_make(&attempt->promise, decision->candidate, intent->ticket.shape, decision->fit);
    intent_change(gateway, intent,
                  &(struct job_update){.state = job_state_names[state],
                                       .reason = "Placed",
                                       .message = FORMAT("placed on %s", cluster),
                                       .cluster = cluster,
                                       .verdicts = verdicts,
                                       .logs_event = true},
                  NULL, NULL);
}

void attempt_restore(struct gateway *gateway, struct intent *intent, const struct stored_job *stored)
{
    struct attempt *attempt = create(gateway, intent, stored->cluster, stored->attempt);

    attempt->namespace = xstrdup(stored->namespace);
    attempt->name = xstrdup(stored->name);
    attempt->uid = xstrdup(stored->uid);
    attempt->uid_stored = stored->uid != NULL;
    attempt->resize_asked = stored->resize;
    attempt->in_doubt_until = clock_steady() + CREATE_DOUBT;
    promise_make(&attempt->promise, attempt->member->candidate, intent->ticket.shape, NULL);
}

void attempt_destroy(struct attempt *attempt)
{
    struct gateway *gateway = attempt->gateway;
    char *strings[] = {attempt->namespace, attempt->name,           attempt->preferred,
                       attempt->uid,       attempt->refusal_reason, attempt->refusal};

    promise_withdraw(gateway->scheduler, &attempt->promise);
    gateway_schedule(gateway);
    timer_within(attempt->member->sweep, SECOND / 10);
    attempt->member->attempt_count--;
    attempt->intent->attempt = NULL;
    DL_DELETE(gateway->attempts, attempt);
    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        free(strings[i]);
    json_decref(attempt->status);
    timer_free(attempt->timer);
    free(attempt);
}

void attempt_observe(struct attempt *attempt, const json_t *object)
{
    json_t *status = tree_get(object, "status.phase") ? tree_get(object, "status") : NULL;
    int64_t applied = 0;

    if (kube_version(object) < attempt->version)
        return;
    if (!attempt->uid)
        attempt->uid = xstrdup(tree_text(object, "metadata.uid"));
    attempt->version = kube_version(object);
    text_to_int(tree_entry(object, "metadata.annotations", ANNOTATION_RESIZE), &applied);
    attempt->resize_applied = (int)applied;
    attempt->sizes_settled =
        tree_int(status, "observedGeneration", -1) == tree_int(object, "metadata.generation", 0);
    if (status && !json_equal(status, attempt->status)) {
        json_decref(attempt->status);
        attempt->status = json_incref(status);
        attempt->status_stored = false;
    }
    /* While it moves, the promise is for the cluster that it moves to. */
    if (attempt->promise.candidate == attempt->member->candidate) {
        /* After a restart the version at creation is not known, but any report counts a job that already
         * runs. */
        promise_set_version(attempt->gateway->scheduler, &attempt->promise,
                            tree_is(status, "phase", "Running") ? 1 : attempt->version);
        if (!attempt->promise.candidate)
            gateway_schedule(attempt->gateway);
    }
    attempt_touch(attempt);
}

void attempt_stored(struct attempt *attempt, bool resized, bool with_uid)
{
    attempt->resize_asked += resized;
    attempt->uid_stored |= with_uid;
}

void attempts_seek_free_room(struct gateway *gateway, int64_t now)
{
    struct attempt *attempt;

    DL_FOREACH(gateway->attempts, attempt) {
        struct intent *intent = attempt->intent;
        fit_auto fit = {0};

        if (intent->state != STATE_PROVISIONING || intent->goal != GOAL_RUN || intent->busy ||
            attempt->promise.candidate || !member_is_current(attempt->member) ||
            !tree_is(attempt->status, "phase", "Provisioning"))
            continue;
        struct candidate *other = scheduler_choose(gateway->scheduler, intent->ticket.shape, now, false,
                                                   attempt->member->candidate, attempt->sought, &fit);
        attempt->sought = gateway->scheduler->version;
        if (!other)
            continue;
        promise_make(&attempt->promise, other, intent->ticket.shape, &fit);
        intent_change(
            gateway, intent,
            &(struct job_update){
                .goal = goal_names[GOAL_REQUEUE],
                .reason = "RoomElsewhere",
                .message = FORMAT("%s has free room, so it no longer waits for a pool to grow", other->name),
                .logs_event = true},
            NULL, NULL);
    }
}
