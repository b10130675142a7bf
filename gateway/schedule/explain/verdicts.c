/* What `muster why` and a dry run say. It comes from the same fit that places jobs. */
#include "api/kube/names.h"
#include "gateway/schedule/policy/pass.h"

#define UNPROVEN "Unproven"
/* Lists get the effort of one pass in this time. */
#define GLANCE_REST (SECOND / 10)

/* Every cluster is too much to work out, and to store, at each placement in a large fleet. */
enum { MOST_OTHER_CLUSTERS = 15, MOST_OTHER_GROUPS = 2048, MOST_IN_SUMMARY = 4 };

static bool keeps_room_for_others(const struct candidate *candidate, const struct shape *shape)
{
    for (const struct allocation *allocation = candidate->detailed ? candidate->allocations : NULL;
         allocation; allocation = allocation->hh.next)
        if (allocation->reservation && allocation->reservation->has_quota && allocation->shape != shape)
            return true;
    return false;
}

/* Returns whether it fits, and either way fills the refusal. */
static bool judge(const struct candidate *candidate, struct shape *shape, const char *pool,
                  enum counting counting, struct refusal *refusal)
{
    fit_auto fit = {0};

    refusal_clear(refusal);
    if (!scheduler_fit(&fit, candidate, shape, counting, &(struct fit_options){.grow = true, .pool = pool},
                       refusal)) {
        if (refusal->reason)
            return false;
        effort_count_fit(candidate->scheduler, &candidate->snapshot, &shape->gang);
        fit_explain(refusal, &candidate->snapshot, &shape->gang, pool);
        if (text_equal(refusal->reason, "NoRoom") && fit.unproven && !pool)
            refusal_set(refusal, "NoRoom", "%s; it preempts nothing on a guess, and %s", refusal->message,
                        fit.unproven);
        if (text_equal(refusal->reason, "NoRoom") && keeps_room_for_others(candidate, shape))
            refusal_set(refusal, "NoRoom", "%s, beside the room kept for a job that waits ahead",
                        refusal->message);
        return false;
    }
    const char *cost = fit.cost > 0 ? FORMAT(", at %.2f an hour%s", fit.cost,
                                             fit.unpriced ? ", without its pods in unpriced pools" : "")
                                    : "";
    if (fit.unproven)
        refusal_set(refusal, UNPROVEN, "may fit, which a trial with placeholders will tell: %s",
                    fit.unproven);
    else if (fit.new_nodes)
        refusal_set(refusal, "FitsAfterGrowing", "fits after growing by %d node%s%s", fit.new_nodes,
                    text_plural(fit.new_nodes), cost);
    else
        refusal_set(refusal, "Fits", "fits on free nodes%s%s",
                    fit.on_suspects ? ", but only with suspect ones" : "", cost);
    return true;
}

static json_t *verdict(const char *name, bool fits, const struct refusal *refusal)
{
    return json_pack("{s:s,s:b,s:s,s:o}", "name", name, "fits",
                     fits && !text_equal(refusal->reason, UNPROVEN), "reason", refusal->reason, "message",
                     tree_string(refusal->message));
}

/* Each takes a fit, and a cluster of TPU slices has a pool for each, so they end at that effort. */
static json_t *pool_verdicts(const struct candidate *candidate, struct shape *shape, enum counting counting,
                             int64_t most)
{
    json_t *pools = json_array();

    for (size_t i = 0; i < candidate->snapshot.class_count && candidate->scheduler->effort < most; i++) {
        const char *pool = candidate->snapshot.classes[i]->pool;
        refusal_auto refusal = {0};

        if (tree_find(pools, "name", pool))
            continue;
        bool fits = judge(candidate, shape, pool, counting, &refusal);
        json_array_append_new(pools, verdict(pool, fits, &refusal));
    }
    return pools;
}

json_t *scheduler_verdicts(struct scheduler *scheduler, struct shape *shape, int64_t now,
                           const struct candidate *chosen, bool brief)
{
    json_t *verdicts = json_array();
    /* A job that is being placed has passed its queue's caps, whatever is reserved behind it. */
    enum counting counting = brief ? COUNT_USED : COUNT_ALL;
    size_t others = 0, groups = 0;

    scheduler_refresh(scheduler);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        bool is_chosen = chosen && candidate == chosen;
        if (brief && !is_chosen &&
            (++others > MOST_OTHER_CLUSTERS ||
             (groups += candidate->snapshot.group_count) > MOST_OTHER_GROUPS))
            continue;
        refusal_auto refusal = {0};
        bool open = scheduler_may_use(candidate, shape, now, &refusal);
        if (open)
            room_prepare(scheduler, candidate, shape);
        int64_t most = scheduler->effort + EFFORT_OF_A_PASS;
        bool fits = open && judge(candidate, shape, NULL, counting, &refusal);

        if (fits && chosen && !is_chosen)
            refusal_set(&refusal, refusal.reason, "%s, but %s %s", refusal.message, chosen->name,
                        chosen->preference > candidate->preference ? "is preferred" : "suits it better");
        json_t *entry = verdict(candidate->name, fits, &refusal);
        tree_set(entry, "chosen", json_boolean(is_chosen));
        tree_set(entry, "pools", open ? pool_verdicts(candidate, shape, counting, most) : json_array());
        json_array_append_new(verdicts, entry);
    }
    return verdicts;
}

static void explain_reservation(const struct reservation *reservation, struct refusal *refusal)
{
    const char *cluster = reservation->allocation->candidate->name;

    if (reservation->preempts)
        refusal_set(refusal, "Preempting", "waits on %s for the pods of the jobs that it displaces to stop",
                    cluster);
    else if (reservation->has_quota)
        refusal_set(refusal, "Reserved", "has room reserved on %s, and waits for the jobs there to end",
                    cluster);
    else
        refusal_set(refusal, "Reserved", "has quota reserved, and waits for jobs under the same cap to end");
}

/* Counts from both ends of the line at once, since people mostly ask about the first jobs and the last. */
static int older_than(const struct shape *shape, int64_t seq)
{
    const struct workload *front = shape->waiting, *back = front ? front->prev : NULL;

    for (int steps = 0; front; steps++, front = front->next, back = back->prev) {
        if (front->seq >= seq)
            return steps;
        if (back->seq < seq)
            return shape->waiting_count - steps;
    }
    return 0;
}

/* Where submitters share the queue, they are taken to take turns, a job each. */
int64_t scheduler_jobs_ahead(const struct scheduler *scheduler, const struct workload *workload)
{
    const struct shape *own = workload->shape;
    json_auto_t *others = json_object(); /* by submitter: how many wait, and whether they go first */
    int64_t ahead = 0, older = 0;

    for (const struct shape *shape = scheduler->shapes; shape; shape = shape->hh.next) {
        if (shape->queue != own->queue || shape->priority < own->priority)
            continue;
        if (shape->priority > own->priority)
            ahead += shape->waiting_count;
        else if (!own->queue->by_submitter || shape->share == own->share)
            older += older_than(shape, workload->seq);
        else
            json_object_set_new(
                others, shape->share->submitter,
                json_pack(
                    "{s:I,s:b}", "waiting",
                    (json_int_t)tree_int(json_object_get(others, shape->share->submitter), "waiting", 0) +
                        shape->waiting_count,
                    "first", share_goes_before(shape, own)));
    }
    TREE_EACH_FIELD(other, others)
        ahead += min64(tree_int(other.value, "waiting", 0), older + tree_true(other.value, "first"));
    return ahead + older;
}

/* Returns whether the job could start there now. */
static bool explain_cluster(struct scheduler *scheduler, struct candidate *candidate, struct shape *shape,
                            int64_t now, struct refusal *refusal)
{
    room_prepare(scheduler, candidate, shape);
    return scheduler_may_use(candidate, shape, now, refusal) &&
           judge(candidate, shape, NULL, COUNT_ALL, refusal);
}

static void explain_home(struct scheduler *scheduler, struct shape *shape, int64_t now)
{
    refusal_auto there = {0};

    refusal_set(&there, "VolumesElsewhere", "is no longer a cluster of this gateway's");
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        if (shape_is_at_home(shape, scheduler->candidates[i]) &&
            explain_cluster(scheduler, scheduler->candidates[i], shape, now, &there)) {
            refusal_set(&shape->summary, "Placing", "about to be placed");
            return;
        }
    }
    refusal_set(&shape->summary, "WaitingForVolumes",
                "its volumes are on %s, so it runs only there (%s: %s); to let it run where its claims may "
                "hold other data or none, annotate it with " ANNOTATION_VOLUMES "=any-cluster",
                shape->home.cluster, shape->home.cluster, there.message);
}

static void explain_fleet(struct scheduler *scheduler, struct shape *shape, int64_t now)
{
    size_t told = (size_t)min64((int64_t)scheduler->candidate_count, MOST_IN_SUMMARY);
    const char *reason = "NoClusters";
    text_auto message = {0};

    for (size_t i = 0; i < told; i++) {
        refusal_auto refusal = {0};

        if (explain_cluster(scheduler, scheduler->candidates[i], shape, now, &refusal)) {
            refusal_set(&shape->summary, "Placing", "about to be placed");
            return;
        }
        reason = i == 0 || text_equal(reason, refusal.reason) ? refusal.reason : "NoClusterFits";
        text_join(&message, "; ", "%s: %s", scheduler->candidates[i]->name, refusal.message);
    }
    if (!told)
        text_printf(&message, "the gateway has no cluster; add one with `muster cluster add`");
    if (told < scheduler->candidate_count)
        text_printf(&message, "; `muster why` tells of %zu more", scheduler->candidate_count - told);
    refusal_set(&shape->summary, told < scheduler->candidate_count ? "NoClusterFits" : reason, "%s",
                message.data);
}

/* The first thing that a pod asks more of than any node has, or NULL. `most` gets how much the largest has.
 */
static const struct amount *find_excess(const struct scheduler *scheduler, const struct resources *requests,
                                        int64_t *most)
{
    ARRAY_EACH(asked, requests->items, requests->count) {
        *most = 0;
        for (size_t i = 0; i < scheduler->candidate_count && *most < asked->value; i++)
            *most = max64(*most, scheduler->candidates[i]->largest.count
                                     ? resources_get(&scheduler->candidates[i]->largest, asked->name)
                                     : INT64_MAX);
        if (*most < asked->value && scheduler->candidate_count)
            return asked;
    }
    return NULL;
}

bool scheduler_is_outgrown(struct scheduler *scheduler, const struct shape *shape, struct refusal *refusal)
{
    scheduler_refresh(scheduler);
    ARRAY_EACH(role, shape->gang.roles, shape->gang.role_count) {
        resources_auto requests = {0};
        int64_t most;

        demand_total(&role->demand, (struct demand_defaults){0}, &requests, NULL);
        const struct amount *excess = role->count ? find_excess(scheduler, &requests, &most) : NULL;
        if (!excess)
            continue;
        autofree char *wanted = resource_describe(excess->name, excess->value);
        refusal_set(
            refusal, "LargerThanAnyNode",
            "each %s pod needs %s, and the largest node of any cluster or pool has %s, so it can never fit "
            "as the fleet is; spread it over more pods",
            role->name, wanted, quantity_format(most).text);
        return true;
    }
    return false;
}

bool scheduler_could_hold(struct scheduler *scheduler, struct shape *shape, int64_t now,
                          struct refusal *refusal)
{
    text_auto reasons = {0};

    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        refusal_auto own = {0};
        fit_auto fit = {0};

        if (scheduler_may_use(candidate, shape, now, &own)) {
            room_detail(scheduler, candidate);
            room_prepare(scheduler, candidate, shape);
            if (room_foresee(&fit, candidate, shape, ONCE_BARE, COUNT_NOTHING))
                return true;
            judge(candidate, shape, NULL, COUNT_NOTHING, &own);
        }
        if (!candidate->draining && i <= MOST_IN_SUMMARY)
            text_join(&reasons, "; ", "%s: %s", candidate->name, own.message);
    }
    refusal_set(refusal, "NoClusterFits", "no other cluster could hold it%s%s", reasons.length ? ": " : "",
                text_get(&reasons));
    return false;
}

const struct refusal *scheduler_summary(struct scheduler *scheduler, struct workload *workload, int64_t now)
{
    workload_heed_needs(scheduler, workload);
    struct shape *shape = workload->shape;
    refusal_auto outgrown = {0};

    if (workload->reservation)
        explain_reservation(workload->reservation, &shape->summary);
    if (workload->reservation || !queue_room(shape->queue, &shape->demand, COUNT_NOTHING, &shape->summary) ||
        !queue_room(shape->queue, &shape->demand, COUNT_ALL, &shape->summary)) {
        shape->summarized = 0;
    } else if (shape->summarized == scheduler->version) {
        return &shape->summary;
    } else {
        scheduler_refresh(scheduler);
        (shape->home.cluster ? explain_home : explain_fleet)(scheduler, shape, now);
        if (scheduler_is_outgrown(scheduler, shape, &outgrown))
            refusal_set(&shape->summary, shape->summary.reason, "%s; %s", shape->summary.message,
                        outgrown.message);
        shape->summarized = scheduler->version;
    }
    if (shape->seek_at > now && !workload->reservation && !outgrown.reason)
        refusal_set(&shape->summary, shape->summary.reason,
                    "%s; it may preempt from %s, when a job that it outranks has run for minRunTime (%s)",
                    shape->summary.message, clock_format(shape->seek_at).text,
                    clock_format_age(scheduler->min_run_time).text);
    if (shape->seek_at > now)
        shape->summarized = 0;
    if (shape_is_barred(scheduler, shape))
        refusal_set(&shape->summary, shape->summary.reason,
                    "%s; it preempts nothing until it is edited or the nodes of %s change, since it was "
                    "given back there: %s",
                    shape->summary.message, shape->bar.cluster, shape->bar.message);
    return &shape->summary;
}

const struct refusal *scheduler_glance(struct scheduler *scheduler, struct workload *workload, int64_t now)
{
    static const struct refusal unknown = {"Waiting", "waits for room or quota; `muster why` tells which"};
    int64_t before = scheduler->effort;

    if (llabs(now - scheduler->glanced_at) > GLANCE_REST)
        scheduler->glance_effort = 0;
    if (scheduler->glance_effort > EFFORT_OF_A_PASS && !workload->reservation)
        return workload->shape->summary.reason ? &workload->shape->summary : &unknown;
    const struct refusal *summary = scheduler_summary(scheduler, workload, now);
    if (!scheduler->glance_effort)
        scheduler->glanced_at = now;
    scheduler->glance_effort += scheduler->effort - before;
    return summary;
}
