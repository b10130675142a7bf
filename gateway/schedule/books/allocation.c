/* An allocation's beginning, its changes of state and of size, and its end. */
#include "api/render/profile.h"
#include "clusters/capacity/model/gpu_sharing.h"
#include "gateway/schedule/books/books.h"

const struct node_class *fit_class_of(const struct fit *fit, int role)
{
    for (size_t i = 0; i < fit->spot_count; i++)
        if (fit->spots[i].role == role)
            return fit->spots[i].group->class;
    return NULL;
}

/* A role on nodes that divide their GPUs differently cannot be held to either sort, so it may get whole ones.
 */
int fit_gpu_part(const struct fit *fit, int role)
{
    const struct node_class *first = fit && fit->pods[role].wants_device ? fit_class_of(fit, role) : NULL;
    int largest = first ? admission_gpu_part(&fit->pods[role], first) : QUANTITY_ONE;
    json_auto_t *division = largest < QUANTITY_ONE ? gpu_division_labels(first) : NULL;

    for (size_t i = 0; first && largest < QUANTITY_ONE && i < fit->spot_count; i++) {
        const struct node_class *class = fit->spots[i].group->class;

        if (fit->spots[i].role != role || class == first)
            continue;
        json_auto_t *other = gpu_division_labels(class);
        largest = division == other || json_equal(division, other)
                      ? max_int(largest, admission_gpu_part(&fit->pods[role], class))
                      : QUANTITY_ONE;
    }
    return largest;
}

/* A cap on a model holds only if the pods cannot land on another, and a charge for parts of GPUs only if they
 * cannot get whole ones. */
static void hold_to_class(struct role_allocation *own, const struct node_class *class,
                          const struct queue *queue)
{
    own->cost = class->cost * node_class_paid_share(class, &own->requests, 1);
    own->priced = class->priced ? QUANTITY_ONE : 0;
    if (!resources_accelerators(&own->requests))
        return;
    own->division = own->gpu_part < QUANTITY_ONE ? gpu_division_labels(class) : NULL;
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

struct allocation *allocation_create(struct workload *workload, struct candidate *candidate, const char *key,
                                     const struct fit *fit)
{
    struct allocation *allocation = xcalloc(1, sizeof *allocation);
    struct shape *shape = workload->shape;
    struct gang gang = shape->gang;

    gang.profiles.chosen = fit ? fit->profiles : NULL;
    struct admitted_pod *pods = admission_pods(&candidate->snapshot, &gang);
    const struct node_class *with_devices = NULL;

    *allocation =
        (struct allocation){.key = xstrdup(key),
                            .workload = workload,
                            .shape = shape,
                            .candidate = candidate,
                            .profiles = gang.profiles.chosen ? profile_names(gang.profiles.chosen) : NULL,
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
        own->gpu_part = fit_gpu_part(fit, i);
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

void allocation_start(struct allocation *allocation, int64_t since)
{
    const struct shape *shape = allocation->shape;
    struct scheduler *scheduler = shape->scheduler;
    struct queue_books *books = shape->queue->books;

    books->lowest_priority = shape->queue->running++ ? min_int(books->lowest_priority, shape->terms.priority)
                                                     : shape->terms.priority;
    allocation->state = ALLOCATION_RUNNING;
    allocation->since = since;
    allocation->run_time = workload_run_time(allocation->workload);
    scheduler->timed += allocation->run_time > 0;
    scheduler->flexible += shape->terms.reaches != NULL;
    scheduler->turning_over += shape->terms.turns_over;
    allocation_note_end(allocation);
    allocation_recount(allocation);
}

struct allocation *allocation_begin(const struct decision *decision, const char *key, int64_t now)
{
    struct allocation *allocation =
        allocation_create(decision->workload, decision->candidate, key, decision->fit);
    struct shape *shape = allocation->shape;

    for (int i = 0; shape->terms.reaches && !decision->fit->new_nodes && i < shape->gang.role_count; i++)
        allocation->roles[i].wanted = shape->terms.reaches[i].most;
    allocation->preempted_others = decision->preempted_others;
    allocation->backfilled = decision->backfills;
    placement_assume(&allocation->placement, allocation->candidate, shape, allocation, decision->fit);
    allocation_start(allocation, now);
    return allocation;
}

void allocation_ease(struct allocation *allocation)
{
    allocation_recount(allocation);
    allocation->shape->scheduler->eased = ++allocation->shape->scheduler->version;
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

void allocation_lower_grant(struct allocation *allocation, int role, int pods)
{
    if (pods >= allocation->roles[role].pods)
        return;
    allocation_set_pods(allocation, role, pods);
    candidate_changed(allocation->candidate);
}

void allocation_want(struct allocation *allocation, int role, int pods)
{
    struct role_allocation *own = &allocation->roles[role];

    if (pods > own->wanted)
        allocation->sought = 0;
    own->wanted = pods;
    allocation_lower_grant(allocation, role, pods);
}

void allocation_yield_to(struct allocation *allocation, struct reservation *reservation)
{
    if (allocation->yields_to && !--allocation->yields_to->victims)
        allocation->yields_to->allocation->candidate->stale = true;
    allocation->yields_to = reservation;
    if (reservation)
        reservation->victims++;
}

void allocation_settle(struct allocation *allocation)
{
    bool shrunk = false;

    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        shrunk |= allocation->roles[i].held > allocation->roles[i].pods;
        allocation->roles[i].held = allocation->roles[i].pods;
    }
    if (!allocation_is_stopping(allocation))
        allocation_yield_to(allocation, NULL);
    if (!shrunk)
        return;
    allocation->revision++;
    allocation_ease(allocation);
}

void allocation_locate(struct allocation *allocation, int role, const char *model, int gpu_part)
{
    struct role_allocation *own = &allocation->roles[role];

    /* The pods of a role that is not held to divided GPUs may next be on whole ones. */
    if (!own->division && own->gpu_part == QUANTITY_ONE && allocation->shape->scheduler->has_divided_gpus)
        gpu_part = QUANTITY_ONE;
    if (!model || (text_equal(model, own->model) && gpu_part == own->gpu_part))
        return;
    own->gpu_part = gpu_part;
    text_replace(&own->model, model);
    allocation->revision++;
    allocation_ease(allocation);
}

void allocation_linger(struct allocation *allocation)
{
    if (allocation_is_leftover(allocation))
        return;
    allocation->state = allocation_is_stopping(allocation) ? ALLOCATION_CLEARING : ALLOCATION_LINGERING;
    placement_forget(&allocation->placement);
    allocation_ease(allocation);
}

void allocation_set_stopping(struct allocation *allocation, bool stopping)
{
    if (allocation_is_stopping(allocation) == stopping)
        return;
    if (allocation_is_leftover(allocation))
        allocation->state = stopping ? ALLOCATION_CLEARING : ALLOCATION_LINGERING;
    else
        allocation->state = stopping ? ALLOCATION_STOPPING : ALLOCATION_RUNNING;
    allocation_ease(allocation);
}

void allocation_destroy(struct allocation *allocation)
{
    allocation->workload = NULL;
    allocation_recount(allocation);
    /* The snapshot may have the allocation as an occupant. */
    allocation->candidate->stale |= allocation->candidate->detailed;
    HASH_DEL(allocation->candidate->allocations, allocation);
    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        resources_clear(&allocation->roles[i].requests);
        json_decref(allocation->roles[i].pod_changes);
        free(allocation->roles[i].model);
        free(allocation->roles[i].model_label);
        json_decref(allocation->roles[i].division);
        free(allocation->roles[i].assignment.hashes);
    }
    shape_release(allocation->shape);
    free(allocation->roles);
    free(allocation->profiles);
    free(allocation->key);
    free(allocation);
}

void allocation_end(struct allocation *allocation)
{
    struct candidate *candidate = allocation->candidate;
    struct scheduler *scheduler = candidate->scheduler;

    placement_forget(&allocation->move);
    placement_forget(&allocation->placement);
    allocation_yield_to(allocation, NULL);
    allocation->shape->queue->running--;
    scheduler->timed -= allocation->run_time > 0;
    scheduler->flexible -= allocation->shape->terms.reaches != NULL;
    scheduler->turning_over -= allocation->shape->terms.turns_over;
    allocation->workload = NULL;
    allocation->state = ALLOCATION_ENDED;
    allocation_ease(allocation);
    if (allocation->shape->terms.reaches || candidate->detailed) {
        candidate->stale = true;
        candidate_changed(candidate);
    }
    if (!allocation->reported)
        allocation_destroy(allocation);
}
