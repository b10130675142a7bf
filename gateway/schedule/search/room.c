/* A cluster's room: its report, less what has been placed, granted and reserved since. */
#include "api/objects/profile.h"
#include "clusters/capacity/model/gpu_sharing.h"
#include "gateway/schedule/search/search.h"

#include <utlist.h>

enum { EFFORT_OF_A_GROUP = 4 };

static bool has_role_model(const void *context, int role, const struct node_class *class)
{
    const struct role_allocation *own = &((const struct allocation *)context)->roles[role];

    return labels_include(&class->labels, own->division) &&
           (!own->model_label || text_equal(class->model, own->model));
}

int room_take_extras(struct allocation *allocation, int role, int first_rank, int pods)
{
    struct gang gang = allocation->shape->gang;
    autofree struct gang_role *roles = xcalloc((size_t)gang.role_count, sizeof *roles);
    fit_auto fit = {0};

    for (int i = 0; i < gang.role_count; i++) {
        roles[i] = gang.roles[i];
        roles[i].count = 0;
        roles[i].extra = i == role ? pods : 0;
        roles[i].beside = allocation->beside;
    }
    const struct node_assignment *assignment = &allocation->roles[role].assignment;
    /* Pods that were granted before keep to their nodes. */
    if (first_rank < min_int(assignment->count, allocation->roles[role].pods)) {
        roles[role].wishes = assignment->hashes + first_rank;
        roles[role].wish_count = assignment->count - first_rank;
    }
    json_auto_t *profiles = profiles_named(allocation->shape->scheduler->companions, allocation->profiles);
    gang.profiles.chosen = profiles;
    gang.roles = roles;
    gang.objects = (struct resources){0};
    if (!fit_gang(&fit, &allocation->candidate->snapshot, &gang,
                  &(struct fit_options){.beside = allocation->beside,
                                        .allow = has_role_model,
                                        .context = allocation,
                                        .grow_extras = true}))
        return 0;
    int found = fit_pod_count(&fit);
    if (!roles[role].wish_count)
        allocation_assign_nodes(allocation, &fit, first_rank);
    candidate_take_room(allocation->candidate, &gang, &fit, allocation, first_rank);
    return found;
}

static bool meet(void *context, struct occupant *occupant, const struct node_class *class, int nodes)
{
    const struct candidate *candidate = context;
    struct allocation *allocation;

    HASH_FIND_STR(candidate->allocations, occupant->job, allocation);
    if (!allocation || allocation->reservation || occupant->role >= allocation->shape->gang.role_count)
        return false;
    struct role_allocation *own = &allocation->roles[occupant->role];
    own->present = (int)min64(own->present + (int64_t)occupant->pods * nodes, JOB_MOST_PODS);
    if (!allocation->beside || resources_accelerators(&own->requests))
        allocation->beside = class;
    occupant->job = allocation->key;
    occupant->holder = allocation;
    return candidate->detailed;
}

static void keep_assumed(struct candidate *candidate, const struct assumed_placement *placement)
{
    fit_auto fit = {0};

    /* The report has the job's pods already. */
    if (placement->allocation && placement->allocation->beside)
        return;
    if (placement->allocation)
        allocation_wish(placement->allocation, true);
    /* If the room has shrunk since, what is left of it is still spoken for. */
    if (fit_gang(
            &fit, &candidate->snapshot, &placement->shape->gang,
            &(struct fit_options){
                .grow = true, .partial = true, .price = report_price_choice, .context = placement->choice}))
        candidate_take_room(candidate, &placement->shape->gang, &fit, placement->allocation, -1);
    if (placement->allocation)
        allocation_wish(placement->allocation, false);
}

static void keep_grant(struct allocation *allocation)
{
    for (int i = 0; allocation->shape->terms.reaches && allocation_is_staying(allocation) &&
                    i < allocation->shape->gang.role_count;
         i++) {
        struct role_allocation *own = &allocation->roles[i];
        /* Between two of its pods, a job that turns them over lacks even its gang. */
        int first = allocation->shape->terms.turns_over
                        ? own->present
                        : max_int(own->present, allocation->shape->gang.roles[i].count),
            missing = own->pods - first;

        if (missing > 0)
            own->unplaced = missing - room_take_extras(allocation, i, first, missing);
    }
}

static enum reserved_room foresee_reservation(struct fit *fit, struct candidate *candidate,
                                              const struct reservation *reservation)
{
    struct shape *shape = reservation->allocation->shape;
    enum outlook outlook = reservation_preempts(reservation) ? ONCE_LEFT : ONCE_ENDED;
    fit_auto now = {0};

    if (!room_foresee(fit, candidate, shape, outlook, COUNT_NOTHING)) {
        bool exists = !reservation_preempts(reservation) &&
                      room_foresee(fit, candidate, shape, ONCE_BARE, COUNT_NOTHING);

        room_foresee_part(fit, candidate, shape, outlook);
        return exists ? ROOM_CONTESTED : ROOM_GONE;
    }
    /* Room that is free sooner on other nodes than the job wishes for may be a later reservation's. */
    if (reservation->victims ||
        !scheduler_fit(&now, candidate, shape, COUNT_NOTHING, &(struct fit_options){.grow = true}, NULL) ||
        now.wishes_met < fit->wishes_met)
        return ROOM_COMING;
    fit_swap(fit, &now);
    return ROOM_FREE;
}

/* A preemption keeps to the nodes that it frees. A reservation moves to whichever are nearest to holding it.
 */
static void keep_reservation(struct candidate *candidate, struct reservation *reservation)
{
    fit_auto fit = {0};
    fit_auto paused = {0};

    allocation_wish(reservation->allocation, reservation_preempts(reservation));
    reservation->room = foresee_reservation(&fit, candidate, reservation);
    bool awaits_pauses = reservation_has_quota(reservation) && reservation->room != ROOM_FREE &&
                         !(reservation_preempts(reservation) && reservation->room == ROOM_COMING) &&
                         turnover_foresee(&paused, reservation);
    allocation_wish(reservation->allocation, false);
    if (awaits_pauses)
        fit_swap(&fit, &paused);
    if (reservation_has_quota(reservation))
        reservation->ready_at =
            fit.ok && candidate->first_end && !reservation_preempts(reservation) && !awaits_pauses
                ? room_ready_at(&fit, ONCE_ENDED)
                : NEVER;
    if (fit.ok && reservation_has_quota(reservation))
        candidate_take_room(candidate, &reservation->allocation->shape->gang, &fit, reservation->allocation,
                            -1);
}

static const void *find_holder(void *context, const char *job)
{
    struct allocation *allocation;

    HASH_FIND_STR(((struct candidate *)context)->allocations, job, allocation);
    return allocation;
}

/* Tells whether the allocation gets a fit that needs each node, when the snapshot is built or when it grows.
 */
static bool needs_nodes(const struct candidate *candidate, const struct allocation *allocation)
{
    return (allocation->reservation || allocation->placement.candidate ||
            (allocation->shape->terms.reaches && !allocation_is_stopping(allocation))) &&
           fit_needs_nodes(&candidate->snapshot, &allocation->shape->gang);
}

static void read_report(struct candidate *candidate)
{
    candidate->first_end = 0;
    for (struct allocation *allocation = candidate->allocations; allocation;
         allocation = allocation->hh.next) {
        allocation->beside = NULL;
        allocation->turnover.in_the_way = false;
        allocation_note_end(allocation);
        candidate->detailed |= allocation->reservation != NULL;
        for (int i = 0; i < allocation->shape->gang.role_count; i++)
            allocation->roles[i].present = allocation->roles[i].unplaced = 0;
    }
    candidate->detailed |= candidate->expanded;
    candidate_forget_coarse(candidate);
    snapshot_clear(&candidate->snapshot);
    report_read(&candidate->snapshot, &candidate->report, meet, candidate);
    candidate->scheduler->effort +=
        EFFORT_OF_A_GROUP * (int64_t)(candidate->snapshot.group_count + HASH_COUNT(candidate->allocations) +
                                      HASH_COUNT(candidate->snapshot.namespaces));
    if (!candidate->expanded)
        return;
    report_read_detail(&candidate->snapshot, &candidate->report, find_holder, candidate);
    ARRAY_EACH(group, candidate->snapshot.groups, candidate->snapshot.group_count)
        ARRAY_EACH(occupant, (*group)->occupants, (*group)->occupant_count) {
            struct allocation *allocation = occupant->holder;

            if (allocation->beside && allocation->beside->position == (*group)->class->position)
                allocation->beside = (*group)->class;
        }
}

static void add_up_nodes(struct resources *total, const struct snapshot *snapshot)
{
    int64_t nodes = 0;

    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct node_class *class = snapshot->groups[i]->class;

        nodes += snapshot_own_nodes((const struct node_group *const *)snapshot->groups, i);
        if (i + 1 < snapshot->group_count && snapshot->groups[i + 1]->class == class)
            continue;
        if (class->state == NODE_READY || (class->state == NODE_OBTAINABLE && !class->invented))
            resources_add(total, &class->allocatable, nodes);
        nodes = 0;
    }
}

static void rebuild(struct candidate *candidate)
{
    const struct scheduler *scheduler = candidate->scheduler;
    struct assumed_placement *placement;
    struct reservation *reservation;

    read_report(candidate);
    for (const struct allocation *allocation = candidate->allocations; allocation && !candidate->expanded;
         allocation = allocation->hh.next)
        if (needs_nodes(candidate, allocation)) {
            candidate->expanded = true;
            read_report(candidate);
        }
    candidate->stale = false;
    candidate->suits_as_of = 0;
    candidate->snapshot.cluster = candidate->facts.name;
    candidate->snapshot.companions = scheduler->companions;
    candidate->snapshot.pod_changes = candidate->admitted.changes;
    resources_clear(&candidate->total);
    resources_clear(&candidate->largest);
    for (size_t i = 0; i < candidate->snapshot.class_count; i++) {
        resources_raise_to(&candidate->largest, &candidate->snapshot.classes[i]->allocatable);
        candidate->scheduler->has_divided_gpus |= gpu_is_divided(candidate->snapshot.classes[i]);
    }
    add_up_nodes(&candidate->total, &candidate->snapshot);
    DL_FOREACH(candidate->assumed, placement)
        keep_assumed(candidate, placement);
    for (struct allocation *allocation = candidate->allocations; allocation; allocation = allocation->hh.next)
        keep_grant(allocation);
    DL_FOREACH(scheduler->reservations, reservation)
        if (reservation->allocation->candidate == candidate && reservation->force != KEEPS_NOTHING)
            keep_reservation(candidate, reservation);
}

void room_detail(struct candidate *candidate)
{
    candidate->stale |= !candidate->detailed;
    candidate->detailed = true;
    scheduler_refresh(candidate->scheduler);
}

void room_prepare(struct candidate *candidate, struct shape *shape)
{
    if (!candidate->expanded && fit_needs_nodes(&candidate->snapshot, &shape->gang)) {
        candidate->expanded = true;
        rebuild(candidate);
    }
}

const struct snapshot *candidate_snapshot(struct candidate *candidate)
{
    if (candidate->stale)
        scheduler_refresh(candidate->scheduler);
    return &candidate->snapshot;
}

const char *candidate_digest(struct candidate *candidate)
{
    if (!candidate->digest)
        candidate->digest = report_digest_nodes(candidate_snapshot(candidate));
    return candidate->digest;
}

void scheduler_refresh(struct scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler->candidates[i]->stale)
            rebuild(scheduler->candidates[i]);
}
