/* A cluster's coarse snapshot: its nodes grouped only by class and free accelerators, each group with the
 * most that any of its nodes has of the rest. Its size does not grow with the nodes, and what has no room
 * there has none in the cluster. */
#include "clusters/capacity/model/fillers.h"
#include "gateway/schedule/search/search.h"

/* Up to here, a fit on every cluster takes a millisecond or two. */
enum { MOST_GROUPS_IN_SMALL_FLEET = 2048 };

bool coarse_is_needed(const struct scheduler *scheduler)
{
    size_t groups = 0;

    for (size_t i = 0; i < scheduler->candidate_count; i++)
        groups += scheduler->candidates[i]->snapshot.group_count;
    return groups > MOST_GROUPS_IN_SMALL_FLEET;
}

/* Groups of one class are side by side, so the search ends at another class's. */
static struct node_group *find_like(const struct snapshot *coarse, const int64_t *devices,
                                    const struct node_class *class, int64_t own)
{
    for (size_t i = coarse->group_count; i-- > 0 && coarse->groups[i]->class == class;)
        if (devices[i] == own)
            return coarse->groups[i];
    return NULL;
}

const struct snapshot *coarse_snapshot(struct candidate *candidate)
{
    struct snapshot *coarse = &candidate->coarse;

    if (coarse->groups)
        return coarse;
    /* This has the free accelerators of each coarse group. */
    autofree int64_t *devices = xcalloc(candidate->snapshot.group_count, sizeof *devices);
    *coarse = candidate->snapshot;
    coarse->groups = NULL;
    coarse->group_count = 0;
    for (size_t i = 0; i < candidate->snapshot.group_count; i++) {
        const struct node_group *group = candidate->snapshot.groups[i];
        int64_t own = resources_accelerators(&group->free);
        struct node_group *like = group->count > 0 ? find_like(coarse, devices, group->class, own) : NULL;

        if (like) {
            resources_raise_to(&like->free, &group->free);
            like->count = (int)min64((int64_t)like->count + group->count, INT32_MAX);
        } else if (group->count > 0) {
            devices[coarse->group_count] = own;
            snapshot_add_group(coarse, group->class, &group->free, group->count);
        }
    }
    return coarse;
}

bool coarse_may_hold(struct candidate *candidate, const struct gang *gang)
{
    const struct snapshot *coarse = coarse_snapshot(candidate);
    struct gang alone = *gang;
    bool holds = true;

    /* Packing one role finds room if there is any. Packing several may not, so that would prove nothing. */
    alone.role_count = 1;
    for (int i = 0; i < gang->role_count && holds; i++) {
        fit_auto fit = {0};

        alone.roles = &gang->roles[i];
        holds = fit_gang(&fit, coarse, &alone, &(struct fit_options){.grow = true});
    }
    return holds;
}

bool coarse_has_node_for(struct candidate *candidate, const struct shape *shape)
{
    if (!candidate->most_free.count) {
        const struct snapshot *snapshot = coarse_snapshot(candidate);

        resources_set(&candidate->most_free, "pods", 0);
        for (size_t i = 0; i < snapshot->group_count; i++)
            if (snapshot->groups[i]->count > 0)
                resources_raise_to(&candidate->most_free, &snapshot->groups[i]->free);
        resources_auto fillers = {0};
        fillers_below(&candidate->most_free, INT64_MAX, &fillers);
        resources_add(&candidate->most_free, &fillers, 1);
    }
    return admission_slots(&candidate->most_free, &shape->demand.largest) > 0;
}
