/* How attempts begin and are taken apart. */
#include "gateway/dispatch/attempt.h"

#include <utlist.h>

static void on_timer(void *context)
{
    struct attempt *attempt = context;

    intent_act(attempt->dispatch->uses.lifecycle, attempt->intent);
}

static struct attempt *create(struct dispatch *dispatch, struct intent *intent, const char *cluster,
                              int number)
{
    struct attempt *attempt = xcalloc(1, sizeof *attempt);
    struct workload_view job = workload_view(intent_workload(intent));

    *attempt = (struct attempt){
        .dispatch = dispatch,
        .intent = intent,
        .member = members_get(dispatch->uses.members, cluster),
        .number = number,
        .progress = progress_begin(job.lease, job.grace + dispatch->failover_margin, clock_steady()),
        .timer = timer_new(dispatch->uses.loop, on_timer, attempt)};
    member_count_attempt(attempt->member, 1);
    DL_APPEND(dispatch->attempts, attempt);
    return attempt;
}

static void store_beginning(struct attempt *attempt, enum job_event event, const json_t *verdicts)
{
    attempt_change(attempt,
                   &(struct change){event,
                                    {.cluster = member_name(attempt->member)},
                                    .attempt = attempt,
                                    .amends.begins = attempt->number,
                                    .amends.verdicts = verdicts},
                   NULL);
}

void attempt_begin(struct dispatch *dispatch, const struct decision *decision)
{
    struct intent *intent = intent_of(decision->workload);
    struct attempt *attempt = create(dispatch, intent, candidate_facts(decision->candidate)->name,
                                     intent_attempt_count(intent) + 1);
    json_auto_t *verdicts = decision_verdicts(decision, clock_now());

    attempt->allocation =
        allocation_begin(decision, FORMAT("%s.%d", intent_id(intent), attempt->number), clock_now());
    attempt->cluster_identity = xstrdup(member_identity(attempt->member));
    attempt->preferred = xstrdup(allocation_view(attempt->allocation).choice);
    /* The job may have more pods to be granted. */
    if (allocation_view(attempt->allocation).flexible)
        scheduler_wake(dispatch->uses.scheduler);
    store_beginning(attempt, decision->fit->new_nodes ? EVENT_PLACED_ON_NEW_NODES : EVENT_PLACED, verdicts);
}

void attempt_restore(struct dispatch *dispatch, struct intent *intent, const struct stored_job *stored)
{
    struct attempt *attempt = create(dispatch, intent, stored->cluster, stored->attempt);
    json_auto_t *description = tree_parse(stored->allocation);

    intent_restore_attempt(intent, attempt);
    attempt->namespace = xstrdup(stored->namespace);
    attempt->name = xstrdup(stored->name);
    attempt->uid = xstrdup(stored->uid);
    attempt->progress = progress_after_restart(attempt->progress.lease, attempt->progress.stop_time,
                                               stored->uid != NULL, stored->resize, clock_steady());
    attempt_restore_allocation(attempt, description);
    attempt->stored.revision = allocation_view(attempt->allocation).revision;
    allocation_follow(attempt->allocation,
                      &(struct allocation_news){.stops = stored->goal != GOAL_RUN,
                                                .finished = stored->state >= STATE_SUCCEEDED});
    attempt_touch(attempt);
}

/* The job is held, so it takes its sizes from the object as that is first seen. */
void attempt_adopt(struct dispatch *dispatch, struct intent *intent, struct member *member, int number,
                   const json_t *object)
{
    struct attempt *attempt = create(dispatch, intent, member_name(member), number);
    json_auto_t *verdicts = json_array();
    json_auto_t *description = json_pack("{s:I}", "since", (json_int_t)clock_now());

    attempt->namespace = xstrdup(tree_text(object, "metadata.namespace"));
    attempt->name = xstrdup(tree_text(object, "metadata.name"));
    attempt_restore_allocation(attempt, description);
    seen_job_auto seen = seen_job_read(object);
    attempt_observe(attempt, &seen);
    store_beginning(attempt, EVENT_ADOPTED, verdicts);
}

void attempt_destroy(struct attempt *attempt)
{
    struct dispatch *dispatch = attempt->dispatch;
    char *strings[] = {
        attempt->namespace,    attempt->name,         attempt->preferred, attempt->uid,
        attempt->refusal_word, attempt->refusal_text, attempt->yields_on, attempt->cluster_identity};

    delivery_abandon(attempt->delivery);
    allocation_end(attempt->allocation);
    scheduler_wake(dispatch->uses.scheduler);
    member_count_attempt(attempt->member, -1);
    DL_DELETE(dispatch->attempts, attempt);
    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        free(strings[i]);
    json_decref(attempt->copy_names);
    json_decref(attempt->copies);
    report_clear(&attempt->report);
    timer_free(attempt->timer);
    free(attempt);
}

/* A trial on nodes that exist mostly ends within seconds, which is sooner than a move. */
#define TRIAL_PATIENCE (10 * SECOND)

void attempt_seek_free_room(struct attempt *attempt, int64_t now)
{
    const struct status *status = &attempt->report.read;

    if (position_stage(intent_position(attempt->intent)) != STAGE_PROVISIONING ||
        intent_is_busy(attempt->intent) || !member_is_current(attempt->member) ||
        progress_event(&attempt->progress) != EVENT_SEEN_PROVISIONING)
        return;
    int64_t patience_left = status->waiting_since + TRIAL_PATIENCE - now;
    if (!tree_int(status->growth, "nodesNeeded", 0) && patience_left > 0) {
        timer_within(attempt->dispatch->pass, patience_left);
        return;
    }
    const char *other = allocation_seek_free_room(attempt->allocation, now);
    if (other)
        attempt_change(attempt, &(struct change){EVENT_ROOM_ELSEWHERE, {.cluster = other}}, NULL);
}
