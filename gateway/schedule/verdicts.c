/* What `muster why` and a dry run say. It comes from the same fit that places jobs. */
#include "gateway/schedule/scheduler.h"

/* Every cluster is too much to work out, and to store, at each placement in a large fleet. */
enum { MOST_OTHER_CLUSTERS = 15, MOST_OTHER_GROUPS = 2048, MOST_IN_SUMMARY = 4 };

static bool in_pool(const void *pool, int role, const struct node_class *class)
{
    return text_equal(class->pool, pool);
}

static bool keeps_room_for_others(const struct candidate *candidate, const struct shape *shape)
{
    for (const struct run *run = candidate->detailed ? candidate->runs : NULL; run; run = run->hh.next)
        if (run->claim && run->claim->has_quota && run->shape != shape)
            return true;
    return false;
}

/* Returns whether it fits, and either way fills the refusal. */
static bool judge(const struct candidate *candidate, struct shape *shape, const char *pool,
                  enum counting counting, struct refusal *refusal)
{
    fit_auto fit = {0};

    refusal_clear(refusal);
    if (!scheduler_fit(&fit, candidate, shape, counting,
                       &(struct fit_options){.grow = true, .allow = pool ? in_pool : NULL, .context = pool},
                       refusal)) {
        if (refusal->reason)
            return false;
        fit_explain(refusal, &candidate->site, &shape->gang, pool);
        if (text_equal(refusal->reason, "NoRoom") && keeps_room_for_others(candidate, shape))
            refusal_set(refusal, "NoRoom", "%s, beside the room kept for a job that waits ahead",
                        refusal->message);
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

static json_t *pool_verdicts(const struct candidate *candidate, struct shape *shape, enum counting counting)
{
    json_t *pools = json_array();

    for (size_t i = 0; i < candidate->site.class_count; i++) {
        const char *pool = candidate->site.classes[i]->pool;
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
        const struct candidate *candidate = scheduler->candidates[i];
        bool is_chosen = chosen && candidate == chosen;
        if (brief && !is_chosen &&
            (++others > MOST_OTHER_CLUSTERS || (groups += candidate->site.group_count) > MOST_OTHER_GROUPS))
            continue;
        refusal_auto refusal = {0};
        bool open = scheduler_may_use(candidate, shape, now, &refusal),
             fits = open && judge(candidate, shape, NULL, counting, &refusal);

        if (fits && chosen && !is_chosen)
            refusal_set(&refusal, refusal.reason, "%s, but %s %s", refusal.message, chosen->name,
                        chosen->preference > candidate->preference ? "is preferred" : "suits it better");
        json_t *entry = verdict(candidate->name, fits, &refusal);
        tree_set(entry, "chosen", json_boolean(is_chosen));
        tree_set(entry, "pools", open ? pool_verdicts(candidate, shape, counting) : json_array());
        json_array_append_new(verdicts, entry);
    }
    return verdicts;
}

static void explain_claim(const struct claim *claim, struct refusal *refusal)
{
    const char *cluster = claim->run->candidate->name;

    if (claim->preempts)
        refusal_set(refusal, "Preempting", "waits on %s for the pods of the jobs that it displaces to stop",
                    cluster);
    else if (claim->has_quota)
        refusal_set(refusal, "Reserved", "has room reserved on %s, and waits for the jobs there to end",
                    cluster);
    else
        refusal_set(refusal, "Reserved", "has quota reserved, and waits for jobs under the same cap to end");
}

/* Counts from both ends of the line at once, since people mostly ask about the first jobs and the last. */
static int older_than(const struct shape *shape, int64_t seq)
{
    const struct ticket *front = shape->waiting, *back = front ? front->prev : NULL;

    for (int steps = 0; front; steps++, front = front->next, back = back->prev) {
        if (front->seq >= seq)
            return steps;
        if (back->seq < seq)
            return shape->waiting_count - steps;
    }
    return 0;
}

int64_t scheduler_jobs_ahead(const struct scheduler *scheduler, const struct ticket *ticket)
{
    int64_t ahead = 0;

    for (const struct shape *shape = scheduler->shapes; shape; shape = shape->hh.next) {
        if (shape->queue != ticket->shape->queue || shape->priority < ticket->shape->priority)
            continue;
        ahead +=
            shape->priority > ticket->shape->priority ? shape->waiting_count : older_than(shape, ticket->seq);
    }
    return ahead;
}

const struct refusal *scheduler_summary(struct scheduler *scheduler, const struct ticket *ticket, int64_t now)
{
    struct shape *shape = ticket->shape;
    size_t told = (size_t)min64((int64_t)scheduler->candidate_count, MOST_IN_SUMMARY);
    const char *reason = "NoClusters";
    text_auto message = {0};

    if (ticket->claim)
        explain_claim(ticket->claim, &shape->summary);
    if (ticket->claim || !queue_room(shape->queue, &shape->demand, COUNT_NOTHING, &shape->summary) ||
        !queue_room(shape->queue, &shape->demand, COUNT_ALL, &shape->summary)) {
        shape->summarized = 0;
        return &shape->summary;
    }
    if (shape->summarized == scheduler->version)
        return &shape->summary;
    scheduler_refresh(scheduler);
    for (size_t i = 0; i < told; i++) {
        refusal_auto refusal = {0};

        if (scheduler_may_use(scheduler->candidates[i], shape, now, &refusal) &&
            judge(scheduler->candidates[i], shape, NULL, COUNT_ALL, &refusal)) {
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
