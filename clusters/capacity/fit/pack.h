/* Bin packing for fit.c: places a gang on the nodes that each of its roles may use. */
#pragma once

#include "clusters/capacity/rules/peers.h"

struct ranked_group {
    size_t group;
    int turn; /* those with lower ones are filled first */
};

/* The groups that some pods must keep to; all of them if `groups` is NULL. */
struct region {
    struct ranked_group *groups;
    size_t count;
};

struct pack_problem {
    const struct snapshot *snapshot;
    const struct fit_options *options;
    const struct admitted_pod *pods;
    const int *counts, *extras; /* by role */
    int role_count;
    const struct gang *gang;
    struct peers *peers;          /* may be NULL */
    const bool *const *usable;    /* by role, then by group; roles that are alike share a row */
    const bool *shunned;          /* by group, for all roles; may be NULL */
    struct region within;         /* for the roles with none of their own */
    const struct region *regions; /* by role; may be NULL */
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
/* The roles, in the order in which they are packed at first. */
int *pack_order(const struct pack_problem *problem);
/* topology.c: as `pack`, within the narrowest domains that hold the gang and its roles. */
bool topology_pack(struct fit *fit, const struct pack_problem *given);
