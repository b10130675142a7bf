/* Bin packing places a gang on the nodes that each of its roles may use. */
#pragma once

#include "clusters/capacity/fit/fit.h"
#include "clusters/capacity/rules/peers.h"

struct ranked_group {
    size_t group;
    int turn; /* Groups with lower turns are filled first. */
};

/* A region has the groups that some pods must keep to. If `groups` is NULL, they may use all. */
struct region {
    struct ranked_group *groups;
    size_t count;
};

struct pack_problem {
    const struct snapshot *snapshot;
    const struct fit_options *options;
    const struct admitted_pod *pods;
    const int *counts, *extras; /* Each role has one of each. */
    int role_count;
    const struct gang *gang;
    /* The snapshot counts the room of the fillers below this priority as free, unless this is NULL. */
    const int64_t *lent_below;
    struct peers *peers; /* This may be NULL. */
    /* This is indexed by role, and then by group. Roles that are alike share a row. */
    const bool *const *usable;
    const bool *shunned;          /* No role may use the groups that are marked here. This may be NULL. */
    struct region within;         /* Roles with no region of their own keep to this one. */
    const struct region *regions; /* Each role has one, unless this is NULL. */
};

static inline int pack_pods_of(const struct pack_problem *problem, int role)
{
    return problem->counts[role] + problem->extras[role];
}

static inline bool pack_has_own_region(const struct pack_problem *problem, int role)
{
    return problem->regions && problem->regions[role].groups;
}

static inline struct region pack_region_of(const struct pack_problem *problem, int role)
{
    return pack_has_own_region(problem, role) ? problem->regions[role] : problem->within;
}

static inline bool pack_may_use(const struct pack_problem *problem, int role, size_t group)
{
    return problem->usable[role][group] && !(problem->shunned && problem->shunned[group]);
}

/* Fills the fit's spots and totals. Returns false if some role's count does not fit. */
bool pack(struct fit *fit, const struct pack_problem *problem);
/* Returns the roles in the order in which they are packed at first. */
int *pack_order(const struct pack_problem *problem);
/* This is `pack` within the narrowest domains that hold the gang and its roles. */
bool topology_pack(struct fit *fit, const struct pack_problem *given);
