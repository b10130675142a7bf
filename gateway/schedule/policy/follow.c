/* What a cluster's word on a placed job does to its allocation: how many pods the job wants, and what it is
 * charged. Nothing is taken off a charge until the cluster confirms that the pods are gone. */
#include "gateway/schedule/policy/policy.h"

static void set_cost(struct allocation *allocation, int role, double cost, int64_t priced)
{
    const double tolerance = 1e-5;
    struct role_allocation *own = &allocation->roles[role];

    if (priced == own->priced && cost <= own->cost + tolerance && cost >= own->cost - tolerance)
        return;
    own->cost = cost;
    own->priced = priced;
    allocation->revision++;
}

/* Notes what one pod of the role has turned out to ask for. Returns false if the queue's caps have no room
 * for the excess. */
static bool raise_requests(struct allocation *allocation, int role, const struct resources *requests)
{
    struct role_allocation *own = &allocation->roles[role];
    resources_auto excess = {0};
    resources_auto charge = {0};

    ARRAY_EACH(real, requests->items, requests->count)
        if (real->value > resources_get(&own->requests, real->name))
            resources_set(&excess, real->name, real->value - resources_get(&own->requests, real->name));
    if (!excess.count)
        return true;
    /* The caps must be weighed against the whole charge so far. */
    allocation_defer_count(allocation, true);
    charge_add(&charge, &excess, own->model, own->gpu_part, own->held);
    bool has_room = queue_room(allocation->shape->queue, &charge, COUNT_USED, NULL);
    resources_add(&own->requests, &excess, 1);
    if (!has_room)
        admitted_remember_requests(allocation->candidate, &allocation->shape->gang, role, requests);
    allocation->revision++;
    allocation_recount(allocation);
    return has_room;
}

/* A job that runs on tells the same again and again, which must not undo what later ones have told. */
static void learn_changes(struct allocation *allocation, int role, json_t *changes)
{
    struct role_allocation *own = &allocation->roles[role];

    if (!changes || json_equal(changes, own->pod_changes))
        return;
    json_decref(own->pod_changes);
    own->pod_changes = json_incref(changes);
    admitted_remember(allocation->candidate, &allocation->shape->gang.roles[role], changes);
}

/* A job that makes no more pods is charged for just these. */
static void wind_down(struct allocation *allocation, int role, int pods)
{
    struct role_allocation *own = &allocation->roles[role];

    if (own->held == pods && own->pods == pods && own->wanted == pods)
        return;
    own->pods = own->held = own->wanted = pods;
    allocation->revision++;
    allocation->candidate->stale = true;
    allocation_ease(allocation);
}

static void set_stuck(struct allocation *allocation, int role, int pods)
{
    if (allocation->roles[role].stuck == pods)
        return;
    allocation->roles[role].stuck = pods;
    allocation_ease(allocation);
}

/* Lets the job that this one was displaced for go on, if all that is left to give up is stuck. */
static void stop_yielding(struct allocation *allocation)
{
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count)
        if (own->held > own->stuck + (allocation_is_stopping(allocation) ? 0 : own->pods))
            return;
    if (!allocation->yields_to)
        return;
    allocation_yield_to(allocation, NULL);
    allocation->revision++;
    allocation_ease(allocation);
}

/* A webhook, or an API server that drops a field, can make a pod dearer than its manifest says. */
static bool follow_pods(struct allocation *allocation, const struct allocation_news *news)
{
    bool within_caps = true;

    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        const struct role_report *role = &news->roles[i];

        learn_changes(allocation, i, role->pod_changes);
        allocation_locate(allocation, i, role->model, role->gpu_part ? role->gpu_part : QUANTITY_ONE);
        if (role->knows_cost)
            set_cost(allocation, i, role->cost, role->priced);
        set_stuck(allocation, i, role->stuck);
        if (news->makes_no_more_pods)
            wind_down(allocation, i, role->holding);
        within_caps &= raise_requests(allocation, i, role->requests);
    }
    if (news->has_stuck_pod)
        stop_yielding(allocation);
    return within_caps;
}

static void follow_sizes(struct allocation *allocation, const struct allocation_news *news)
{
    const struct shape *shape = allocation->shape;
    const struct reach *reaches = allocation_reaches(allocation);
    bool idle = shape->terms.shrinks;

    for (int i = 0; i < shape->gang.role_count; i++)
        idle &= !allocation->roles[i].pods || !news->roles[i].unfinished;
    for (int i = 0; i < shape->gang.role_count; i++) {
        const struct role_report *role = &news->roles[i];
        int size = min_int(role->replicas, reaches[i].limit), useful = size;

        if (news->provisioning)
            useful = min_int(allocation->roles[i].pods, size);
        else if (shape->terms.shrinks)
            useful = min_int(role->unfinished, size);
        /* A restart may bring finished pods back, so the gang's room is kept, unless the job has nothing
         * else. */
        allocation_want(allocation, i,
                        idle ? useful : max_int(useful, min_int(shape->gang.roles[i].count, size)));
        if (allocation->turnover.paused && role->kept >= 0)
            allocation_lower_grant(allocation, i, role->holding);
    }
}

bool allocation_is_granted(const struct allocation *allocation, const struct role_report *roles)
{
    for (int i = 0; allocation->shape->terms.reaches && i < allocation->shape->gang.role_count; i++) {
        struct allocation_role own = allocation_role(allocation, i);

        if (!roles || roles[i].granted != own.parallelism ||
            roles[i].kept != (allocation->turnover.paused ? own.pods : -1))
            return false;
    }
    return true;
}

static bool has_only_granted_pods(const struct allocation *allocation, const struct allocation_news *news)
{
    for (int i = 0; i < allocation->shape->gang.role_count; i++)
        if (news->roles[i].holding > allocation->roles[i].pods)
            return false;
    return allocation_is_granted(allocation, news->roles) && !news->discarding;
}

bool allocation_follow(struct allocation *allocation, const struct allocation_news *news)
{
    const struct scheduler *scheduler = allocation->shape->scheduler;
    uint64_t version = scheduler->version, sought = allocation->sought;
    bool lacks = false;

    if (allocation->preempted_others && news->has_run) {
        allocation->preempted_others = false;
        allocation->revision++;
    }
    allocation_defer_count(allocation, true);
    allocation_set_stopping(allocation, news->stops);
    if (news->finished)
        allocation_linger(allocation);
    bool within_caps = !news->roles || follow_pods(allocation, news);
    if (news->roles && news->sizes_are_settled && allocation->shape->terms.reaches &&
        allocation->state == ALLOCATION_RUNNING) {
        follow_sizes(allocation, news);
        if (has_only_granted_pods(allocation, news))
            allocation_settle(allocation);
    }
    allocation_defer_count(allocation, false);
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count)
        lacks |= own->pods < own->wanted;
    if (scheduler->version != version || (lacks && (!allocation->sought || allocation->sought != sought)))
        scheduler_wake(scheduler);
    return within_caps;
}

void allocation_adopt_grants(struct allocation *allocation, const struct role_report *roles)
{
    for (int i = 0; allocation->shape->terms.reaches && i < allocation->shape->gang.role_count; i++) {
        int pods = roles[i].kept >= 0 ? roles[i].kept : roles[i].granted;

        if (pods < 0)
            continue;
        allocation_set_pods(allocation, i, pods);
        allocation_want(allocation, i, pods);
    }
}

void allocation_set_version(struct allocation *allocation, int64_t version)
{
    struct assumed_placement *placement = &allocation->placement;

    if (!version)
        placement->version = 0;
    if (!version || !placement->candidate)
        return;
    placement_set_version(placement, version);
    if (!placement->candidate)
        scheduler_wake(allocation->shape->scheduler);
}

void allocation_restart_clock(struct allocation *allocation, int64_t now)
{
    allocation->since = now;
}
