/* What keeps a job from a size or a place: the largest node, its volumes, its queue's caps, or room. */
#include "api/kube/names.h"
#include "gateway/schedule/explain/explain.h"

/* Returns the first thing that a pod asks more of than any node has, or NULL. `most` gets how much the
 * largest node has. */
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

bool workload_is_outgrown(const struct workload *workload, struct refusal *refusal)
{
    const struct shape *shape = workload->shape;
    struct scheduler *scheduler = shape->scheduler;

    scheduler_refresh(scheduler);
    ARRAY_EACH(role, shape->gang.roles, shape->gang.role_count) {
        resources_auto requests = {0};
        int64_t most;

        demand_total(&role->demand, (struct demand_defaults){0}, &requests, NULL);
        ARRAY_EACH(amount, requests.items, requests.count)
            if (gang_role_may_leave_unlisted(role, amount->name))
                amount->value = 0;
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

bool workload_could_move(const struct workload *workload, bool used_volumes, int64_t now,
                         struct refusal *refusal)
{
    struct shape *shape = workload->shape;
    const struct scheduler *scheduler = shape->scheduler;
    text_auto reasons = {0};

    if (used_volumes && shape->stays_with_volumes) {
        refusal_set(refusal, "WaitingForVolumes",
                    "its volumes are here; if they hold the same data in every cluster, annotate it "
                    "with " ANNOTATION_VOLUMES "=any-cluster");
        return false;
    }
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        refusal_auto own = {0};
        fit_auto fit = {0};

        if (scheduler_may_use(candidate, shape, now, &own)) {
            room_detail(candidate);
            room_prepare(candidate, shape);
            if (room_foresee(&fit, candidate, shape, ONCE_BARE, COUNT_NOTHING))
                return true;
            verdict_judge(candidate, shape, NULL, COUNT_NOTHING, &own);
        }
        if (!candidate->facts.draining && i <= MOST_IN_SUMMARY)
            text_join(&reasons, "; ", "%s: %s", candidate->facts.name, own.message);
    }
    refusal_set(refusal, "NoClusterFits", "no other cluster could hold it%s%s", reasons.length ? ": " : "",
                text_get(&reasons));
    return false;
}

bool workload_explain_size(const struct workload *workload, const struct candidate *candidate,
                           struct refusal *refusal)
{
    const struct allocation *allocation = workload->shape->terms.reaches ? candidate->allocations : NULL;

    while (allocation && allocation->workload != workload)
        allocation = allocation->hh.next;
    if (allocation && allocation->turnover.paused && !allocation_is_stopping(allocation)) {
        refusal_set(
            refusal, "MakingWay",
            "its pods may finish, but it starts no other until a job that has room reserved has started");
        return true;
    }
    for (int role = 0;
         allocation && !allocation_is_stopping(allocation) && role < allocation->shape->gang.role_count;
         role++) {
        const struct role_allocation *own = &allocation->roles[role];
        resources_auto charge = {0};

        if (own->pods >= own->wanted)
            continue;
        charge_add(&charge, &own->requests, own->model, own->gpu_part, 1);
        if (own->held > own->pods)
            refusal_set(refusal, "Shrinking", "waits for the pods that it gave up to stop");
        else if (queue_room(allocation->shape->queue, &charge, COUNT_ALL, refusal))
            refusal_set(refusal, "NoRoom", "finds no room on %s%s%s, and a running job stays on its cluster",
                        candidate->facts.name, own->model && *own->model ? " with the model " : "",
                        text_or(own->model, ""));
        refusal_set(refusal, refusal->reason, "it has %d of the %d %s pods that it wants; one more %s",
                    own->pods, own->wanted, allocation->shape->gang.roles[role].name, refusal->message);
        return true;
    }
    return false;
}
