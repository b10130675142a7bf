/* Why a job waits, in one line. */
#include "api/kube/names.h"
#include "gateway/schedule/explain/explain.h"

/* Lists get the effort of one pass in this time. */
#define GLANCE_REST (SECOND / 10)

static void explain_reservation(const struct reservation *reservation, struct refusal *refusal)
{
    const char *cluster = reservation->allocation->candidate->facts.name;

    if (reservation_preempts(reservation))
        refusal_set(refusal, "Preempting", "waits on %s for the pods of the jobs that it displaces to stop",
                    cluster);
    else if (reservation_has_quota(reservation))
        refusal_set(refusal, "Reserved", "has room reserved on %s, and waits for the jobs there to end",
                    cluster);
    else
        refusal_set(refusal, "Reserved", "has quota reserved, and waits for jobs under the same cap to end");
}

/* Returns whether the job could start there now. */
static bool explain_cluster(struct candidate *candidate, struct shape *shape, int64_t now,
                            struct refusal *refusal)
{
    room_prepare(candidate, shape);
    return scheduler_may_use(candidate, shape, now, refusal) &&
           verdict_judge(candidate, shape, NULL, COUNT_ALL, refusal);
}

static void explain_home(struct scheduler *scheduler, struct shape *shape, int64_t now)
{
    refusal_auto there = {0};

    refusal_set(&there, "VolumesElsewhere", "is no longer a cluster of this gateway's");
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        if (shape_is_at_home(shape, scheduler->candidates[i]) &&
            explain_cluster(scheduler->candidates[i], shape, now, &there)) {
            refusal_set(&shape->summary, "Placing", "about to be placed");
            return;
        }
    }
    refusal_set(&shape->summary, "WaitingForVolumes",
                "its volumes are on %s, so it runs only there (%s: %s); to let it run where its claims may "
                "hold other data or none, annotate it with " ANNOTATION_VOLUMES "=any-cluster",
                shape->terms.home.cluster, shape->terms.home.cluster, there.message);
}

static void explain_fleet(struct scheduler *scheduler, struct shape *shape, int64_t now)
{
    size_t told = (size_t)min64((int64_t)scheduler->candidate_count, MOST_IN_SUMMARY);
    const char *reason = "NoClusters";
    text_auto message = {0};

    for (size_t i = 0; i < told; i++) {
        refusal_auto refusal = {0};

        if (explain_cluster(scheduler->candidates[i], shape, now, &refusal)) {
            refusal_set(&shape->summary, "Placing", "about to be placed");
            return;
        }
        reason = i == 0 || text_equal(reason, refusal.reason) ? refusal.reason : "NoClusterFits";
        text_join(&message, "; ", "%s: %s", scheduler->candidates[i]->facts.name, refusal.message);
    }
    if (!told)
        text_printf(&message, "the gateway has no cluster; add one with `muster cluster add`");
    if (told < scheduler->candidate_count)
        text_printf(&message, "; `muster why` tells of %zu more", scheduler->candidate_count - told);
    refusal_set(&shape->summary, told < scheduler->candidate_count ? "NoClusterFits" : reason, "%s",
                message.data);
}

const struct refusal *workload_summary(struct workload *workload, int64_t now)
{
    workload_heed_needs(workload);
    struct shape *shape = workload->shape;
    struct scheduler *scheduler = shape->scheduler;
    refusal_auto outgrown = {0};

    shape_weigh(shape);
    if (workload->reservation)
        explain_reservation(workload->reservation, &shape->summary);
    if (workload->reservation ||
        !queue_room(shape->queue, &shape->demand.total, COUNT_NOTHING, &shape->summary) ||
        !queue_room(shape->queue, &shape->demand.total, COUNT_ALL, &shape->summary)) {
        shape->summarized = 0;
    } else if (shape->summarized == scheduler->version) {
        return &shape->summary;
    } else {
        scheduler_refresh(scheduler);
        if (shape_home(shape))
            explain_home(scheduler, shape, now);
        else
            explain_fleet(scheduler, shape, now);
        if (workload_is_outgrown(workload, &outgrown))
            refusal_set(&shape->summary, shape->summary.reason, "%s; %s", shape->summary.message,
                        outgrown.message);
        shape->summarized = scheduler->version;
    }
    if (shape->tried.seek_at > now && !workload->reservation && !outgrown.reason)
        refusal_set(&shape->summary, shape->summary.reason,
                    "%s; it may preempt from %s, when a job that it outranks has run for minRunTime (%s)",
                    shape->summary.message, clock_format(shape->tried.seek_at).text,
                    clock_format_age(scheduler->min_run_time).text);
    if (shape->tried.seek_at > now)
        shape->summarized = 0;
    if (shape_is_banned(shape))
        refusal_set(&shape->summary, shape->summary.reason,
                    "%s; it preempts nothing until it is edited or the nodes of %s change, since it was "
                    "given back there: %s",
                    shape->summary.message, shape->terms.ban.cluster, text_or(shape->terms.ban.message, ""));
    return &shape->summary;
}

const struct refusal *workload_glance(struct workload *workload, int64_t now)
{
    static const struct refusal unknown = {"Waiting", "waits for room or quota; `muster why` tells which"};
    struct scheduler *scheduler = workload->shape->scheduler;
    int64_t before = scheduler->effort;

    if (llabs(now - scheduler->glanced_at) > GLANCE_REST)
        scheduler->glance_effort = 0;
    if (scheduler->glance_effort > EFFORT_OF_A_PASS && !workload->reservation)
        return workload->shape->summary.reason ? &workload->shape->summary : &unknown;
    const struct refusal *summary = workload_summary(workload, now);
    if (!scheduler->glance_effort)
        scheduler->glanced_at = now;
    scheduler->glance_effort += scheduler->effort - before;
    return summary;
}

void scheduler_forget_summaries(struct scheduler *scheduler)
{
    scheduler->version++;
}
