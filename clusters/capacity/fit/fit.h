/* The fit finds a node for every pod of a gang. It is pure: the gateway, the operator and the benchmarks all
 * run it. */
#pragma once

#include "clusters/capacity/rules/options.h"

/* This price is what would be left on the node, with its accelerators weighing most. */
fit_price fit_best_fit;

/* A spot is some pods of one role on one node. */
struct spot {
    int role, pods;
    struct node_group *group;
    int node;      /* This counts the group's nodes from 0. */
    uint32_t hash; /* This is 0 if the node has no hash. */
};

struct fit {
    bool ok;
    const char
        /* This says why kube-scheduler may not agree, or is NULL. It is set whether or not the gang fits. */
        *unproven;
    struct spot *spots;
    size_t spot_count;
    struct admitted_pod *pods; /* Each role has one. */
    int role_count;
    json_t *profiles; /* The gang gets these, unless this is NULL. */
    int new_nodes;
    bool displaces;  /* The gang needs room that fillers have. */
    int on_suspects; /* This many pods are on suspect nodes. */
    int wishes_met;
    /* Whoever compares clusters notes here how many pods beyond the gang would find no room. */
    int shortfall;
    int unpriced; /* This many pods are on nodes whose cost is not known, and `cost` leaves them out. */
    double cost;  /* This is the hourly cost of the gang's share of its nodes, or of new nodes whole. */
    double price;
};
#define fit_auto CLEANUP(fit_clear) struct fit

/* Free room comes before fillers' room, and that before new nodes. Then come sound before suspect ones, then
 * priced before unpriced ones, then the lower cost, then the lower price. The gang must outlive the fit.
 */
bool fit_gang(struct fit *fit, const struct snapshot *snapshot, const struct gang *gang,
              const struct fit_options *options);
/* Returns whether the fit depends on what only a snapshot that knows its nodes has. */
bool fit_needs_nodes(const struct snapshot *snapshot, const struct gang *gang);
/* Returns what a fit of these pods has for `unproven`, whatever nodes it takes. */
const char *fit_doubt(const struct snapshot *snapshot, const struct gang *gang,
                      const struct admitted_pod *pods);
void fit_clear(struct fit *fit);
int fit_pod_count(const struct fit *fit);
/* Returns a negative number if `a` is the better of two that fit. */
int fit_compare(const struct fit *a, const struct fit *b);
/* Takes the fit's room and quota out of a snapshot that owns its groups. The fit's spots are void afterwards.
 * With an `occupant`, the pods are noted on their nodes as that occupant's, with ranks that count up from its
 * own. */
void fit_take(struct snapshot *snapshot, const struct gang *gang, const struct fit *fit,
              const struct occupant *occupant);

/* Gives the deciding fact, with its numbers, for a gang that does not fit the snapshot, or with `pool` that
 * pool. */
void fit_explain(struct refusal *refusal, const struct snapshot *snapshot, const struct gang *gang,
                 const char *pool);

/* Exchanges two fits, so that the worse is cleared in place of the better. */
static inline void fit_swap(struct fit *a, struct fit *b)
{
    struct fit other = *a;

    *a = *b;
    *b = other;
}
