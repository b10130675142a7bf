/* A cluster's room as it will be once some of its occupants have gone. */
#include "api/objects/profile.h"
#include "clusters/capacity/model/fillers.h"
#include "gateway/schedule/search/search.h"

/* Past this, each spot of a gang is taken to have a node to itself. */
enum { MOST_SPOTS_MERGED = 512 };

/* Returns how many of a role's pods from `rank` on will have gone. */
static int leavers(const struct allocation *allocation, int role, int rank, int pods, enum outlook outlook)
{
    const struct role_allocation *own = &allocation->roles[role];

    if (allocation->reservation)
        return outlook == ONCE_BARE || (outlook == ONCE_LENT && allocation->reservation->lent) ? pods : 0;
    if (outlook == ONCE_LENT)
        return 0;
    if (outlook != ONCE_LEFT || allocation_is_stopping(allocation) || allocation->cut)
        return pods;
    return rank < 0 ? 0 : max_int(min_int(rank + pods - (own->pods - own->cut), pods), 0);
}

static void add_leavers(struct resources *room, const struct node_group *group, enum outlook outlook,
                        int sign)
{
    for (size_t i = 0; i < group->occupant_count; i++) {
        const struct occupant *occupant = &group->occupants[i];
        const struct allocation *allocation = occupant->holder;
        int pods = leavers(allocation, occupant->role, occupant->rank, occupant->pods, outlook);

        if (pods)
            resources_add(room, &allocation->roles[occupant->role].requests, (int64_t)sign * pods);
    }
}

static void lend_quota(struct snapshot *snapshot, const struct allocation *allocation, enum outlook outlook,
                       int sign)
{
    json_auto_t *profiles = profiles_named(snapshot->companions, allocation->profiles);
    struct gang own = allocation->shape->gang, *gang = &own;

    own.profiles.chosen = profiles;
    struct admitted_pod *pods = admission_pods(snapshot, gang);
    bool present = false;

    for (int i = 0; i < gang->role_count; i++) {
        present |= allocation->roles[i].present > 0;
        snapshot_charge(snapshot, gang->namespace, &pods[i].scopes, &pods[i].charge,
                        -sign * leavers(allocation, i, 0, allocation->roles[i].present, outlook));
    }
    if (present && leavers(allocation, 0, -1, 1, outlook))
        snapshot_charge(snapshot, gang->namespace, &(struct labels){0}, &gang->objects, -sign);
    admission_pods_free(pods, gang->role_count);
}

/* Only the ResourceQuotas of the shape's own namespace matter to it. */
static void lend(struct candidate *candidate, const struct shape *shape, enum outlook outlook, int sign)
{
    const struct snapshot_namespace *namespace =
        snapshot_namespace(&candidate->snapshot, shape->gang.namespace);

    for (size_t i = 0; i < candidate->snapshot.group_count; i++)
        add_leavers(&candidate->snapshot.groups[i]->free, candidate->snapshot.groups[i], outlook, sign);
    for (const struct allocation *allocation = candidate->allocations;
         namespace && namespace->quota_count && allocation; allocation = allocation->hh.next)
        if (text_equal(allocation->shape->gang.namespace, namespace->name))
            lend_quota(&candidate->snapshot, allocation, outlook, sign);
}

static bool lacks_any(const struct resources *lacking)
{
    for (size_t i = 0; i < lacking->count; i++)
        if (lacking->items[i].value > 0)
            return true;
    return false;
}

static int64_t leaves_at(const struct occupant *occupant, enum outlook outlook)
{
    const struct allocation *allocation = occupant->holder;

    return allocation->reservation && outlook == ONCE_BARE ? 0 : allocation_ends_at(allocation);
}

/* Returns when enough of a node's occupants will have left to make up for what is `lacking`, which it
 * changes. */
static int64_t vacated_at(const struct node_group *group, struct resources *lacking, enum outlook outlook)
{
    int64_t moment = -1;

    while (moment != NEVER && lacks_any(lacking)) {
        int64_t next = NEVER;

        for (size_t i = 0; i < group->occupant_count; i++)
            if (leaves_at(&group->occupants[i], outlook) > moment)
                next = min64(next, leaves_at(&group->occupants[i], outlook));
        moment = next;
        ARRAY_EACH(each, group->occupants, group->occupant_count)
            if (leaves_at(each, outlook) == moment)
                resources_add(lacking, &((const struct allocation *)each->holder)->roles[each->role].requests,
                              -each->pods);
    }
    return max64(moment, 0);
}

bool spot_is_short(const struct fit *fit, const struct spot *spot, struct resources *lacking)
{
    bool merges = fit->role_count > 1 && fit->spot_count <= MOST_SPOTS_MERGED;

    for (const struct spot *each = merges ? fit->spots : spot; each <= spot; each++)
        if (each->group == spot->group && each->node == spot->node)
            resources_add(lacking, &fit->pods[each->role].requests, each->pods);
    resources_auto fillers = {0};
    fillers_below(&spot->group->free, fit->pods[spot->role].priority, &fillers);
    resources_add(lacking, &fillers, -1);
    resources_add(lacking, &spot->group->free, -1);
    return lacks_any(lacking);
}

int64_t room_ready_at(const struct fit *fit, enum outlook outlook)
{
    int64_t ready_at = 0;

    for (size_t i = 0; i < fit->spot_count && ready_at != NEVER; i++) {
        resources_auto lacking = {0};

        if (spot_is_short(fit, &fit->spots[i], &lacking))
            ready_at = max64(ready_at, vacated_at(fit->spots[i].group, &lacking, outlook));
    }
    return ready_at;
}

struct foresight {
    enum outlook outlook;
    int64_t first_end; /* This is the cluster's, or 0 if run times are not to count. */
};

/* The price is how much of the node must yet be vacated. Nodes whose time is known come before all others,
 * the soonest first. */
static double price_wait(const void *context, const struct node_group *group, const struct resources *free,
                         const struct resources *requests, int pods)
{
    const double tie_break = 1e-6, decisive = 1e3, day = 24.0 * 60 * MINUTE;
    const struct foresight *foresight = context;
    resources_auto lacking = {0};

    resources_add(&lacking, requests, pods);
    add_leavers(&lacking, group, foresight->outlook, 1);
    resources_add(&lacking, free, -1);
    double share = node_class_share(group->class, &lacking, 1),
           waste = tie_break * fit_best_fit(NULL, group, free, requests, pods);
    int64_t at = foresight->first_end ? vacated_at(group, &lacking, foresight->outlook) : NEVER;
    if (at == NEVER)
        return share + waste;
    double soon = at ? day / (day + (double)max64(at - foresight->first_end, 0)) : 2;
    return tie_break * (share + waste) - decisive * soon * pods;
}

static struct foresight foresight_of(const struct candidate *candidate, enum outlook outlook)
{
    return (struct foresight){outlook, outlook == ONCE_LEFT ? 0 : candidate->first_end};
}

/* Pods that are shrunk away one by one are taken to stay. */
static bool has_left(const void *outlook, const struct resident *resident)
{
    return resident->holder && leavers(resident->holder, 0, -1, 1, *(const enum outlook *)outlook);
}

bool room_foresee(struct fit *fit, struct candidate *candidate, struct shape *shape, enum outlook outlook,
                  enum counting counting)
{
    struct foresight foresight = foresight_of(candidate, outlook);

    lend(candidate, shape, outlook, 1);
    bool fits = scheduler_fit(fit, candidate, shape, counting,
                              &(struct fit_options){.grow = true,
                                                    .price = price_wait,
                                                    .context = &foresight,
                                                    .is_gone = has_left,
                                                    .gone_context = &outlook},
                              NULL);
    lend(candidate, shape, outlook, -1);
    return fits;
}

bool room_borrow(struct fit *fit, struct candidate *candidate, struct shape *shape,
                 const struct fit_options *options)
{
    const enum outlook outlook = ONCE_LENT;
    struct fit_options own = *options;

    own.is_gone = has_left;
    own.gone_context = &outlook;
    lend(candidate, shape, outlook, 1);
    bool fits = scheduler_fit(fit, candidate, shape, COUNT_ALL, &own, NULL);
    lend(candidate, shape, outlook, -1);
    return fits;
}

void room_foresee_part(struct fit *fit, struct candidate *candidate, struct shape *shape,
                       enum outlook outlook)
{
    struct foresight foresight = foresight_of(candidate, outlook);

    lend(candidate, shape, outlook, 1);
    fit_gang(fit, &candidate->snapshot, &shape->gang,
             &(struct fit_options){.partial = true,
                                   .price = price_wait,
                                   .context = &foresight,
                                   .is_gone = has_left,
                                   .gone_context = &outlook});
    lend(candidate, shape, outlook, -1);
}
