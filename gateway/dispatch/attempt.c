#include "gateway/dispatch/attempt.h"

#include "api/names.h"

#include <utlist.h>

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
                                /* After a restart, a renewal may have gone out at the last moment. */
                                .leased_until = clock_steady() + intent->ticket.shape->lease,
                                .timer = timer_new(gateway->loop, on_timer, attempt)};
    attempt->member->attempt_count++;
    DL_APPEND(gateway->attempts, attempt);
    return attempt;
}

void attempt_begin(struct gateway *gateway, const struct decision *decision)
{
    struct intent *intent = (struct intent *)decision->ticket;
    const char *cluster = decision->candidate->name;
    struct attempt *attempt = create(gateway, intent, cluster, intent->attempt_count + 1);
    json_auto_t *verdicts =
        scheduler_verdicts(gateway->scheduler, intent->ticket.shape, clock_now(), decision->candidate, true);
    enum job_state state = decision->fit->new_nodes ? STATE_PROVISIONING : STATE_STARTING;

    attempt->run =
        run_begin(gateway->scheduler, decision, FORMAT("%s.%d", intent->id, attempt->number), clock_now());
    attempt->preferred = xstrdup(attempt->run->promise.choice);
    /* It may have more pods to be granted. */
    if (attempt->run->shape->reaches)
        gateway_schedule(gateway);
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
    json_auto_t *holding = tree_parse(stored->holding);

    attempt->namespace = xstrdup(stored->namespace);
    attempt->name = xstrdup(stored->name);
    attempt->uid = xstrdup(stored->uid);
    attempt->uid_stored = stored->uid != NULL;
    attempt->resize_asked = stored->resize;
    attempt->in_doubt_until = stored->uid ? 0 : clock_steady() + CREATE_DOUBT;
    attempt->run = run_restore(gateway->scheduler, &intent->ticket, attempt->member->candidate,
                               FORMAT("%s.%d", intent->id, attempt->number), holding);
    attempt->stored = (struct holding_mark){attempt->run->revision, tree_true(holding, "metered")};
    text_copy(attempt->yields_to, sizeof attempt->yields_to, text_or(tree_text(holding, "yieldsTo"), ""));
    attempt->yields_on = xstrdup(tree_text(holding, "yieldsOn"));
    run_set_stopping(gateway->scheduler, attempt->run, intent->goal != GOAL_RUN);
    attempt_touch(attempt);
}

void attempt_adopt(struct gateway *gateway, struct intent *intent, struct member *member, int number,
                   const json_t *object)
{
    const char *cluster = member->candidate->name;
    struct attempt *attempt = create(gateway, intent, cluster, number);
    json_auto_t *verdicts = json_array();
    json_auto_t *holding = json_pack("{s:I,s:[]}", "since", (json_int_t)clock_now(), "roles");

    TREE_EACH(role, intent->ticket.shape->reaches ? tree_get(object, "spec.roles") : NULL)
        json_array_append_new(tree_get(holding, "roles"),
                              json_pack("{s:O*}", "pods", tree_get(role, "parallelism")));
    attempt->namespace = xstrdup(tree_text(object, "metadata.namespace"));
    attempt->name = xstrdup(tree_text(object, "metadata.name"));
    attempt->run = run_restore(gateway->scheduler, &intent->ticket, member->candidate,
                               FORMAT("%s.%d", intent->id, number), holding);
    attempt_observe(attempt, object);
    attempt->resize_asked = attempt->resize_applied;
    intent_change(gateway, intent,
                  &(struct job_update){.state = job_state_names[STATE_STARTING],
                                       .goal = goal_names[GOAL_RUN],
                                       .reason = "Recovered",
                                       .message = FORMAT("found on %s, and taken back", cluster),
                                       .cluster = cluster,
                                       .verdicts = verdicts,
                                       .skipped = number - intent->attempt_count - 1,
                                       .logs_event = true},
                  NULL, NULL);
}

void attempt_destroy(struct attempt *attempt)
{
    struct gateway *gateway = attempt->gateway;
    char *strings[] = {attempt->namespace,      attempt->name,    attempt->preferred, attempt->uid,
                       attempt->refusal_reason, attempt->refusal, attempt->yields_on};

    promise_withdraw(gateway->scheduler, &attempt->move);
    run_end(gateway->scheduler, attempt->run);
    free(attempt->grants);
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
    attempt->guarded = tree_has_text(tree_get(object, "metadata.finalizers"), FINALIZER_RELEASE);
    text_to_int(tree_entry(object, "metadata.annotations", ANNOTATION_RESIZE), &applied);
    attempt->resize_applied = (int)applied;
    attempt->sizes_settled =
        tree_int(status, "observedGeneration", -1) == tree_int(object, "metadata.generation", 0);
    if (status && !json_equal(status, attempt->status)) {
        json_decref(attempt->status);
        attempt->status = json_incref(status);
        attempt->status_stored = false;
    }
    if (!attempt->grants)
        attempt->grants = xcalloc((size_t)attempt->run->shape->gang.role_count, sizeof *attempt->grants);
    for (int i = 0; i < attempt->run->shape->gang.role_count; i++)
        attempt->grants[i] =
            (int)tree_int(json_array_get(tree_get(object, "spec.roles"), (size_t)i), "parallelism", -1);
    if (attempt->run->promise.candidate) {
        /* After a restart the version at creation is not known, but any report counts a job that runs. */
        promise_set_version(attempt->gateway->scheduler, &attempt->run->promise,
                            tree_is(status, "phase", "Running") ? 1 : attempt->version);
        if (!attempt->run->promise.candidate)
            gateway_schedule(attempt->gateway);
    }
    attempt_touch(attempt);
}

void attempt_stored(struct attempt *attempt, bool resized, bool with_uid, struct holding_mark holding)
{
    attempt->stored = holding;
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
            attempt->run->stopping || attempt->run->promise.candidate ||
            !member_is_current(attempt->member) || !tree_is(attempt->status, "phase", "Provisioning"))
            continue;
        struct candidate *other = scheduler_choose(
            gateway->scheduler,
            &(struct wish){intent->ticket.shape, now, .only_free = true, .except = attempt->member->candidate,
                           .since = attempt->sought, .counting = COUNT_NOTHING},
            &fit);
        attempt->sought = gateway->scheduler->version;
        if (!other)
            continue;
        promise_withdraw(gateway->scheduler, &attempt->move);
        promise_make(&attempt->move, other, intent->ticket.shape, NULL, &fit);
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
