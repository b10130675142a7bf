/* This takes the room of a fit out of a snapshot. */
#include "clusters/capacity/fit/fit.h"

/* Returns a group of just the spot's node. */
static struct node_group *single_out(struct snapshot *snapshot, const struct spot *spot)
{
    struct node_group *group = spot->group;

    if (group->class->invented || (snapshot->knows_nodes && node_state_is_real(group->class->state)))
        return group;
    struct node_group *own = snapshot_add_group(snapshot, group->class, &group->free, 1);
    for (size_t i = 0; i < group->occupant_count; i++)
        node_group_add_occupant(own, group->occupants[i]);
    node_group_move_hash(group, own, spot->hash);
    /* A node that a pool has yet to add is taken whole. */
    own->count = node_state_is_real(group->class->state);
    snapshot_take_headroom(snapshot, group, 1);
    return own;
}

void fit_take(struct snapshot *snapshot, const struct gang *gang, const struct fit *fit,
              const struct occupant *occupant)
{
    int rank = occupant ? occupant->rank : -1;
    autofree struct node_group **own = xcalloc(fit->spot_count, sizeof *own);
    json_auto_t *firsts = json_object(); /* This has the first spot of each group and node. */
    size_t first_new = snapshot->group_count;

    for (size_t i = 0; i < fit->spot_count; i++) {
        const struct spot *spot = &fit->spots[i];
        const struct admitted_pod *pod = &fit->pods[spot->role];
        const uintptr_t node[] = {(uintptr_t)spot->group, (uintptr_t)spot->node};
        const json_t *first = json_object_getn(firsts, (const char *)node, sizeof node);

        own[i] = first ? own[json_integer_value(first)] : single_out(snapshot, spot);
        if (!first)
            json_object_setn_new_nocheck(firsts, (const char *)node, sizeof node,
                                         json_integer((json_int_t)i));
        if (occupant)
            node_group_add_occupant(own[i], (struct occupant){.job = occupant->job,
                                                              .holder = occupant->holder,
                                                              .role = spot->role,
                                                              .pods = spot->pods,
                                                              .rank = rank});
        if (snapshot->knows_nodes) {
            struct resident *resident = arena_alloc(&snapshot->arena, sizeof *resident);

            *resident = (struct resident){gang->roles[spot->role].sort, spot->pods,
                                          .holder = occupant ? occupant->holder : NULL};
            node_group_add_resident(own[i], resident);
            snapshot->has_unlisted_repellers |= resident->sort->repel_count > 0;
        }
        rank += rank < 0 ? 0 : spot->pods;
        resources_add(&own[i]->free, &pod->requests, -spot->pods);
        snapshot_charge(snapshot, gang->namespace, &pod->scopes, &pod->charge, spot->pods);
    }
    snapshot_charge(snapshot, gang->namespace, &(struct labels){0}, &gang->objects, 1);
    snapshot_regroup(snapshot, first_new);
}
