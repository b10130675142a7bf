/* What placed jobs hold. A queue is charged for a pod from before it can exist until it is confirmed gone. */
#include "gateway/schedule/policy/pass.h"

void charge_add(struct resources *charge, const struct resources *requests, const char *model, int pods)
{
    ARRAY_EACH(amount, requests->items, requests->count)
        if (!text_starts(amount->name, RESOURCE_CLAIMED))
            resources_set(
                charge, amount->name,
                quantity_add(resources_get(charge, amount->name), quantity_times(amount->value, pods)));
    if (!model || !*model)
        return;
    const char *name = FORMAT(MODEL_PREFIX "%s", model);
    resources_set(
        charge, name,
        quantity_add(resources_get(charge, name), quantity_times(resources_accelerators(requests), pods)));
}

const struct node_class *fit_class_of(const struct fit *fit, int role)
{
    for (size_t i = 0; i < fit->spot_count; i++)
        if (fit->spots[i].role == role)
            return fit->spots[i].group->class;
    return NULL;
}

static void post(const struct allocation *allocation, int sign)
{
    int64_t weight = sign * share_weight(&allocation->charge);

    allocation->shape->share->held += weight;
    allocation->shape->share->reserved += allocation->reservation ? weight : 0;
    for (struct queue *queue = allocation->shape->queue; queue; queue = queue->parent) {
        resources_add(allocation->reservation ? &queue->reserved : &queue->used, &allocation->charge, sign);
        resources_add(&queue->leaving, &allocation->leaving, sign);
    }
    allocation->shape->scheduler->queues.held_has_changed = true;
    line_reorder(allocation->shape);
}

static void recount(struct allocation *allocation)
{
    allocation->miscounted = false;
    post(allocation, -1);
    resources_clear(&allocation->charge);
    resources_clear(&allocation->leaving);
    if (!allocation->workload || (allocation->reservation && !allocation->reservation->counted))
        return;
    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        const struct role_allocation *own = &allocation->roles[i];
        int staying = own->stuck + (allocation->stopping || allocation->cut ? 0 : own->pods - own->cut);

        charge_add(&allocation->charge, &own->requests, own->model, own->held);
        /* On a silent cluster, nothing can be counted on to leave. */
        if (own->held > staying && !allocation->candidate->trouble)
            charge_add(&allocation->leaving, &own->requests, own->model, own->held - staying);
    }
    post(allocation, 1);
}

void allocation_recount(struct allocation *allocation)
{
    if (allocation->defers_count)
        allocation->miscounted = true;
    else
        recount(allocation);
}

void allocation_defer_count(struct allocation *allocation, bool defers)
{
    allocation->defers_count = defers;
    if (allocation->miscounted)
        recount(allocation);
}

/* A cap on a model holds only if the pods cannot land on another. */
static void hold_to_class(struct role_allocation *own, const struct node_class *class,
                          const struct queue *queue)
{
    own->cost = class->cost * node_class_paid_share(class, &own->requests, 1);
    own->priced = class->priced ? QUANTITY_ONE : 0;
    if (!resources_accelerators(&own->requests))
        return;
    text_replace(&own->model, class->model);
    text_replace(&own->model_label, queue_has_model_caps(queue) ? class->model_label : NULL);
}

void allocation_wish(const struct allocation *allocation, bool wishing)
{
    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        allocation->shape->gang.roles[i].wishes = allocation->roles[i].assignment.hashes;
        allocation->shape->gang.roles[i].wish_count = wishing ? allocation->roles[i].assignment.count : 0;
    }
}

void allocation_assign_nodes(struct allocation *allocation, const struct fit *fit, int first_rank)
{
    autofree int *assigned = xcalloc((size_t)fit->role_count, sizeof *assigned);

    for (size_t i = 0; i < fit->spot_count; i++) {
        const struct spot *spot = &fit->spots[i];

        assignment_set(&allocation->roles[spot->role].assignment, first_rank + assigned[spot->role],
                       spot->pods, spot->hash);
        assigned[spot->role] += spot->pods;
    }
}

char *allocation_describe_nodes(const struct allocation *allocation)
{
    struct text text = {0};

    for (int i = 0; i < allocation->shape->gang.role_count; i++)
        assignment_write(&allocation->roles[i].assignment, &text);
    return text_take(&text);
}

struct allocation *allocation_create(struct workload *workload, struct candidate *candidate, const char *key,
                                     const struct fit *fit)
{
    struct allocation *allocation = xcalloc(1, sizeof *allocation);
    struct shape *shape = workload->shape;
    struct admitted_pod *pods = admission_pods(&candidate->snapshot, &shape->gang);
    const struct node_class *with_devices = NULL;

    *allocation =
        (struct allocation){.key = xstrdup(key),
                            .workload = workload,
                            .shape = shape,
                            .candidate = candidate,
                            .revision = 1,
                            .roles = xcalloc((size_t)shape->gang.role_count, sizeof *allocation->roles)};
    shape->users++;
    for (int i = 0; fit && i < shape->gang.role_count && !with_devices; i++)
        with_devices = pods[i].wants_device ? fit_class_of(fit, i) : NULL;
    for (int i = 0; i < shape->gang.role_count; i++) {
        struct role_allocation *own = &allocation->roles[i];
        const struct node_class *class = fit ? fit_class_of(fit, i) : NULL;

        own->pods = own->held = own->wanted = shape->gang.roles[i].count;
        resources_default(&own->requests, &pods[i].requests);
        if (!class && with_devices &&
            admission_exclusion(&candidate->snapshot, &pods[i], with_devices, NULL) == NOT_EXCLUDED)
            class = with_devices;
        if (class)
            hold_to_class(own, class, shape->queue);
    }
    admission_pods_free(pods, shape->gang.role_count);
    if (fit)
        allocation_assign_nodes(allocation, fit, 0);
    HASH_ADD_KEYPTR(hh, candidate->allocations, allocation->key, strlen(allocation->key), allocation);
    return allocation;
}

void allocation_note_end(const struct allocation *allocation)
{
    struct candidate *candidate = allocation->candidate;
    int64_t end = allocation->since + allocation->run_time;

    if (allocation->run_time && (!candidate->first_end || end < candidate->first_end))
        candidate->first_end = end;
}

static struct allocation *start(struct scheduler *scheduler, struct allocation *allocation, int64_t since)
{
    struct queue *queue = allocation->shape->queue;

    queue->lowest_priority = queue->running++ ? min_int(queue->lowest_priority, allocation->shape->priority)
                                              : allocation->shape->priority;
    allocation->since = since;
    allocation->run_time = workload_run_time(allocation->workload);
    scheduler->timed += allocation->run_time > 0;
    scheduler->flexible += allocation->shape->reaches != NULL;
    scheduler->turning_over += allocation->shape->turns_over;
    allocation_note_end(allocation);
    allocation_recount(allocation);
    return allocation;
}

struct allocation *allocation_begin(struct scheduler *scheduler, const struct decision *decision,
                                    const char *key, int64_t now)
{
    struct allocation *allocation =
        allocation_create(decision->workload, decision->candidate, key, decision->fit);
    struct shape *shape = allocation->shape;

    for (int i = 0; shape->reaches && !decision->fit->new_nodes && i < shape->gang.role_count; i++)
        allocation->roles[i].wanted = shape->reaches[i].most;
    allocation->preempted_others = decision->preempted_others;
    allocation->backfilled = decision->backfills;
    placement_assume(&allocation->placement, allocation->candidate, shape, allocation, decision->fit);
    return start(scheduler, allocation, now);
}

json_t *allocation_describe(const struct allocation *allocation)
{
    json_t *roles = json_array();

    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count)
        json_array_append_new(roles,
                              json_pack("{s:i,s:i,s:o,s:o*,s:s*,s:f,s:I}", "pods", own->pods, "held",
                                        own->held, "requests", resources_to_json(&own->requests), "model",
                                        tree_string(own->model), "modelLabel", own->model_label, "cost",
                                        own->cost, "priced", (json_int_t)own->priced));
    return json_pack("{s:I,s:o,s:o*,s:o*}", "since", (json_int_t)allocation->since, "roles", roles,
                     "preemptedOthers", allocation->preempted_others ? json_true() : NULL, "backfilled",
                     allocation->backfilled ? json_true() : NULL);
}

struct allocation *allocation_restore(struct scheduler *scheduler, struct workload *workload,
                                      struct candidate *candidate, const char *key, const json_t *description)
{
    struct allocation *allocation;

    /* What is left of it from before it was given up for lost. */
    HASH_FIND_STR(candidate->allocations, key, allocation);
    if (allocation)
        allocation_destroy(scheduler, allocation);
    allocation = allocation_create(workload, candidate, key, NULL);
    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        const json_t *role = json_array_get(tree_get(description, "roles"), (size_t)i);
        struct role_allocation *own = &allocation->roles[i];

        own->pods = own->wanted = (int)tree_int(role, "pods", own->pods);
        own->held = (int)tree_int(role, "held", own->pods);
        own->model = xstrdup(tree_text(role, "model"));
        own->model_label = xstrdup(tree_text(role, "modelLabel"));
        own->cost = json_number_value(tree_get(role, "cost"));
        own->priced = tree_int(role, "priced", own->cost > 0 ? QUANTITY_ONE : 0);
        resources_auto charged = {0};
        resources_read(&charged, tree_get(role, "requests"));
        resources_raise_to(&own->requests, &charged);
    }
    allocation->preempted_others = tree_true(description, "preemptedOthers");
    allocation->backfilled = tree_true(description, "backfilled");
    placement_assume(&allocation->placement, candidate, allocation->shape, allocation, NULL);
    return start(scheduler, allocation, tree_int(description, "since", 0));
}

static void ease(struct scheduler *scheduler, struct allocation *allocation)
{
    allocation_recount(allocation);
    scheduler->eased = ++scheduler->version;
}

void allocation_set_pods(struct allocation *allocation, int role, int pods)
{
    struct role_allocation *own = &allocation->roles[role];

    /* Room may have been taken for pods that now will not come. */
    allocation->candidate->stale |= pods < own->pods;
    own->pods = pods;
    own->held = max_int(own->held, pods);
    allocation->revision++;
    allocation_recount(allocation);
}

void allocation_want(struct scheduler *scheduler, struct allocation *allocation, int role, int pods)
{
    struct role_allocation *own = &allocation->roles[role];

    if (pods > own->wanted)
        allocation->sought = 0;
    own->wanted = pods;
    if (pods >= own->pods)
        return;
    allocation_set_pods(allocation, role, pods);
    scheduler_cluster_changed(scheduler, allocation->candidate);
}

void allocation_yield_to(struct allocation *allocation, struct reservation *reservation)
{
    if (allocation->yields_to && !--allocation->yields_to->victims)
        allocation->yields_to->allocation->candidate->stale = true;
    allocation->yields_to = reservation;
    if (reservation)
        reservation->victims++;
}

void allocation_settle(struct scheduler *scheduler, struct allocation *allocation)
{
    bool shrunk = false;

    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        shrunk |= allocation->roles[i].held > allocation->roles[i].pods;
        allocation->roles[i].held = allocation->roles[i].pods;
    }
    if (!allocation->stopping)
        allocation_yield_to(allocation, NULL);
    if (!shrunk)
        return;
    allocation->revision++;
    ease(scheduler, allocation);
}

void allocation_set_cost(struct allocation *allocation, int role, double cost, int64_t priced)
{
    const double tolerance = 1e-5;
    struct role_allocation *own = &allocation->roles[role];

    if (priced == own->priced && cost <= own->cost + tolerance && cost >= own->cost - tolerance)
        return;
    own->cost = cost;
    own->priced = priced;
    allocation->revision++;
}

void allocation_locate(struct scheduler *scheduler, struct allocation *allocation, int role,
                       const char *model)
{
    struct role_allocation *own = &allocation->roles[role];

    if (!model || text_equal(model, own->model))
        return;
    text_replace(&own->model, model);
    allocation->revision++;
    ease(scheduler, allocation);
}

bool allocation_raise(struct allocation *allocation, int role, const struct resources *requests)
{
    struct role_allocation *own = &allocation->roles[role];
    resources_auto excess = {0};
    resources_auto charge = {0};

    ARRAY_EACH(real, requests->items, requests->count)
        if (real->value > resources_get(&own->requests, real->name))
            resources_set(&excess, real->name, real->value - resources_get(&own->requests, real->name));
    if (!excess.count)
        return true;
    if (allocation->miscounted)
        recount(allocation);
    charge_add(&charge, &excess, own->model, own->held);
    bool has_room = queue_room(allocation->shape->queue, &charge, COUNT_USED, NULL);
    resources_add(&own->requests, &excess, 1);
    allocation->revision++;
    allocation_recount(allocation);
    return has_room;
}

void allocation_wind_down(struct scheduler *scheduler, struct allocation *allocation, int role, int pods)
{
    struct role_allocation *own = &allocation->roles[role];

    if (own->held == pods && own->pods == pods && own->wanted == pods)
        return;
    own->pods = own->held = own->wanted = pods;
    allocation->revision++;
    allocation->candidate->stale = true;
    ease(scheduler, allocation);
}

void allocation_set_stuck(struct scheduler *scheduler, struct allocation *allocation, int role, int pods)
{
    if (allocation->roles[role].stuck == pods)
        return;
    allocation->roles[role].stuck = pods;
    ease(scheduler, allocation);
}

void allocation_stop_yielding(struct scheduler *scheduler, struct allocation *allocation)
{
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count)
        if (own->held > own->stuck + (allocation->stopping ? 0 : own->pods))
            return;
    if (!allocation->yields_to)
        return;
    allocation_yield_to(allocation, NULL);
    allocation->revision++;
    ease(scheduler, allocation);
}

void allocation_set_leftover(struct scheduler *scheduler, struct allocation *allocation)
{
    if (allocation->leftover)
        return;
    allocation->leftover = true;
    placement_forget(scheduler, &allocation->placement);
    ease(scheduler, allocation);
}

void allocation_set_stopping(struct scheduler *scheduler, struct allocation *allocation, bool stopping)
{
    if (allocation->stopping == stopping)
        return;
    allocation->stopping = stopping;
    ease(scheduler, allocation);
}

void allocation_destroy(struct scheduler *scheduler, struct allocation *allocation)
{
    allocation->workload = NULL;
    allocation_recount(allocation);
    /* The snapshot may have it as an occupant. */
    allocation->candidate->stale |= allocation->candidate->detailed;
    HASH_DEL(allocation->candidate->allocations, allocation);
    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        resources_clear(&allocation->roles[i].requests);
        free(allocation->roles[i].model);
        free(allocation->roles[i].model_label);
        free(allocation->roles[i].assignment.hashes);
    }
    shape_release(scheduler, allocation->shape);
    free(allocation->roles);
    free(allocation->key);
    free(allocation);
}

void allocation_end(struct scheduler *scheduler, struct allocation *allocation)
{
    struct candidate *candidate = allocation->candidate;

    placement_forget(scheduler, &allocation->placement);
    allocation_yield_to(allocation, NULL);
    allocation->shape->queue->running--;
    scheduler->timed -= allocation->run_time > 0;
    scheduler->flexible -= allocation->shape->reaches != NULL;
    scheduler->turning_over -= allocation->shape->turns_over;
    allocation->workload = NULL;
    allocation->stopping = true;
    ease(scheduler, allocation);
    if (allocation->shape->reaches || candidate->detailed) {
        candidate->stale = true;
        scheduler_cluster_changed(scheduler, candidate);
    }
    if (!allocation->reported)
        allocation_destroy(scheduler, allocation);
}
