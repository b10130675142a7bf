/* For each cluster and pool, whether a job fits there, and the fact that decides it. */
#include "api/render/profile.h"
#include "gateway/schedule/explain/explain.h"

#define UNPROVEN "Unproven"

/* Every cluster is too much to work out, and to store, at each placement in a large fleet. */
enum { MOST_OTHER_CLUSTERS = 15, MOST_OTHER_GROUPS = 2048 };

static bool keeps_room_for_others(const struct candidate *candidate, const struct shape *shape)
{
    for (const struct allocation *allocation = candidate->detailed ? candidate->allocations : NULL;
         allocation; allocation = allocation->hh.next)
        if (allocation->reservation && reservation_has_quota(allocation->reservation) &&
            allocation->shape != shape)
            return true;
    return false;
}

/* `profiles` gets the names of those that the job would have there, if it fits with any. */
static bool judge(const struct candidate *candidate, struct shape *shape, const char *pool,
                  enum counting counting, struct refusal *refusal, char **profiles)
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
    const char *proviso = fit.unpriced ? ", without its pods in unpriced pools" : "";
    const char *cost = fit.cost > 0 ? FORMAT(", at %.2f an hour%s", fit.cost, proviso) : "";
    if (fit.unproven)
        refusal_set(refusal, UNPROVEN, "may fit, which a trial with placeholders will tell: %s",
                    fit.unproven);
    else if (fit.new_nodes)
        refusal_set(refusal, "FitsAfterGrowing", "fits after growing by %d node%s%s", fit.new_nodes,
                    text_plural(fit.new_nodes), cost);
    else
        refusal_set(refusal, "Fits", "fits %s%s%s",
                    fit.displaces ? "in place of pods of lower priority" : "on free nodes",
                    fit.on_suspects ? ", but only with suspect ones" : "", cost);
    *profiles = fit.profiles ? profile_names(fit.profiles) : NULL;
    if (*profiles)
        refusal_set(refusal, refusal->reason, "%s, with profile %s", refusal->message, *profiles);
    return true;
}

bool verdict_judge(const struct candidate *candidate, struct shape *shape, const char *pool,
                   enum counting counting, struct refusal *refusal)
{
    autofree char *profiles = NULL;

    return judge(candidate, shape, pool, counting, refusal, &profiles);
}

static json_t *verdict(const char *name, bool fits, const struct refusal *refusal)
{
    return json_pack("{s:s,s:b,s:s,s:o}", "name", name, "fits",
                     fits && !text_equal(refusal->reason, UNPROVEN), "reason", refusal->reason, "message",
                     tree_string(refusal->message));
}

/* Each verdict takes a fit, and a cluster of TPU slices has a pool for each slice, so the list ends at that
 * effort. */
static json_t *pool_verdicts(const struct candidate *candidate, struct shape *shape, enum counting counting,
                             int64_t most)
{
    json_t *pools = json_array();

    for (size_t i = 0; i < candidate->snapshot.class_count && candidate->scheduler->effort < most; i++) {
        const char *pool = candidate->snapshot.classes[i]->pool;
        refusal_auto refusal = {0};

        if (tree_find(pools, "name", pool))
            continue;
        bool fits = verdict_judge(candidate, shape, pool, counting, &refusal);
        json_array_append_new(pools, verdict(pool, fits, &refusal));
    }
    return pools;
}

static json_t *fleet_verdicts(struct shape *shape, int64_t now, const struct candidate *chosen,
                              const struct fit *placement)
{
    json_auto_t *none = json_array();
    bool brief = placement != NULL;
    struct scheduler *scheduler = shape->scheduler;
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
            room_prepare(candidate, shape);
        int64_t most = scheduler->effort + EFFORT_OF_A_PASS;
        autofree char *profiles = NULL;
        /* Another fit than the placement's own might choose other profiles. */
        if (is_chosen && placement)
            shape->gang.profiles.chosen = placement->profiles ? placement->profiles : none;
        bool fits = open && judge(candidate, shape, NULL, counting, &refusal, &profiles);
        shape->gang.profiles.chosen = NULL;

        if (fits && chosen && !is_chosen)
            refusal_set(&refusal, refusal.reason, "%s, but %s %s", refusal.message, chosen->facts.name,
                        chosen->facts.preference > candidate->facts.preference ? "is preferred"
                                                                               : "suits it better");
        json_t *entry = verdict(candidate->facts.name, fits, &refusal);
        if (is_chosen && placement && placement->profiles && !profiles)
            profiles = profile_names(placement->profiles);
        tree_set(entry, "profile", tree_string(profiles));
        tree_set(entry, "chosen", json_boolean(is_chosen));
        tree_set(entry, "pools", open ? pool_verdicts(candidate, shape, counting, most) : json_array());
        json_array_append_new(verdicts, entry);
    }
    return verdicts;
}

json_t *workload_verdicts(struct workload *workload, int64_t now, const struct candidate *chosen)
{
    workload_heed_needs(workload);
    return fleet_verdicts(workload->shape, now, chosen, NULL);
}

json_t *decision_verdicts(const struct decision *decision, int64_t now)
{
    return fleet_verdicts(decision->workload->shape, now, decision->candidate, decision->fit);
}
