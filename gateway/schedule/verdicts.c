/* What `muster why` and a dry run say. It comes from the same fit that places jobs. */
#include "gateway/schedule/scheduler.h"

/* Every pool of every cluster is too much to work out, and to store, at each placement in a large fleet. */
enum { MOST_CLUSTERS_IN_DETAIL = 16, MOST_IN_SUMMARY = 4 };

static bool in_pool(const void *pool, int role, const struct node_class *class)
{
    return text_equal(class->pool, pool);
}

/* Returns whether it fits, and either way fills the refusal. */
static bool judge(const struct candidate *candidate, const struct shape *shape, const char *pool,
                  struct refusal *refusal)
{
    fit_auto fit = {0};

    if (!fit_gang(&fit, &candidate->site, &shape->gang,
                  &(struct fit_options){.grow = true, .allow = pool ? in_pool : NULL, .context = pool})) {
        fit_explain(refusal, &candidate->site, &shape->gang, pool);
        return false;
    }
    const char *cost = fit.cost > 0 ? FORMAT(", at %.2f an hour", fit.cost) : "";
    if (fit.new_nodes)
        refusal_set(refusal, "FitsAfterGrowing", "fits after growing by %d node%s%s", fit.new_nodes,
                    text_plural(fit.new_nodes), cost);
    else
        refusal_set(refusal, "Fits", "fits on free nodes%s", cost);
    return true;
}

static json_t *verdict(const char *name, bool fits, const struct refusal *refusal)
{
    return json_pack("{s:s,s:b,s:s,s:o}", "name", name, "fits", fits, "reason", refusal->reason, "message",
                     tree_string(refusal->message));
}

static json_t *pool_verdicts(const struct candidate *candidate, const struct shape *shape)
{
    json_t *pools = json_array();

    for (size_t i = 0; i < candidate->site.class_count; i++) {
        const char *pool = candidate->site.classes[i]->pool;
        refusal_auto refusal = {0};

        if (tree_find(pools, "name", pool))
            continue;
        bool fits = judge(candidate, shape, pool, &refusal);
        json_array_append_new(pools, verdict(pool, fits, &refusal));
    }
    return pools;
}

json_t *scheduler_verdicts(struct scheduler *scheduler, const struct shape *shape, int64_t now,
                           const struct candidate *chosen, bool brief)
{
    json_t *verdicts = json_array();

    scheduler_refresh(scheduler);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        const struct candidate *candidate = scheduler->candidates[i];
        bool is_chosen = chosen && candidate == chosen;
        refusal_auto refusal = {0};
        bool open = scheduler_may_use(candidate, shape, now, &refusal),
             fits = open && judge(candidate, shape, NULL, &refusal);
        bool in_detail =
            open && (!brief || is_chosen || scheduler->candidate_count <= MOST_CLUSTERS_IN_DETAIL);

        if (fits && chosen && !is_chosen)
            refusal_set(&refusal, refusal.reason, "%s, but %s %s", refusal.message, chosen->name,
                        chosen->preference > candidate->preference ? "is preferred" : "suits it better");
        json_t *entry = verdict(candidate->name, fits, &refusal);
        tree_set(entry, "chosen", json_boolean(is_chosen));
        tree_set(entry, "pools", in_detail ? pool_verdicts(candidate, shape) : json_array());
        json_array_append_new(verdicts, entry);
    }
    return verdicts;
}

const struct refusal *scheduler_summary(struct scheduler *scheduler, struct shape *shape, int64_t now)
{
    size_t told = (size_t)min64((int64_t)scheduler->candidate_count, MOST_IN_SUMMARY);
    const char *reason = "NoClusters";
    text_auto message = {0};

    if (shape->summarized == scheduler->version)
        return &shape->summary;
    scheduler_refresh(scheduler);
    for (size_t i = 0; i < told; i++) {
        refusal_auto refusal = {0};

        if (scheduler_may_use(scheduler->candidates[i], shape, now, &refusal) &&
            judge(scheduler->candidates[i], shape, NULL, &refusal)) {
            refusal_set(&shape->summary, "Placing", "about to be placed");
            return &shape->summary;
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
    shape->summarized = scheduler->version;
    return &shape->summary;
}
