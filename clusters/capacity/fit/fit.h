/* Finds a node for every pod of a gang. Pure: the gateway, the operator and the benchmarks all run this. */
#pragma once

#include "clusters/capacity/rules/admission.h"

/* What taking `pods` such pods from one node would cost those who come later. Lower is better. */
typedef double fit_price(const void *context, const struct node_group *group, const struct resources *free,
                         const struct resources *requests, int pods);

/* What would be left on the node, its accelerators weighing most. */
fit_price fit_best_fit;

struct fit_options {
    bool grow;                       /* may count on nodes that pools can add */
    bool partial;                    /* places what it can, and asks nothing of namespace or quota */
    const struct node_class *beside; /* keeps to this node's GPU model and topology */
    const char *pool;                /* optional: keeps to it */
    /* Optional: narrows the nodes that a role may use. */
    bool (*allow)(const void *context, int role, const struct node_class *class);
    bool allows_alike; /* that does not tell apart roles that ask for the same resources, in whatever amounts
                        */
    fit_price *price;  /* best fit if NULL */
    const void *context;
    bool grow_extras; /* as `grow`, for a gang that allows it */
    /* Optional: pods that will have left by the time that the fit is about. */
    bool (*is_gone)(const void *context, const struct resident *resident);
    const void *gone_context;
    struct refusal *objection; /* optional: gets the last constraint among pods that kept one off a node */
};

/* Some pods of one role on one node. */
struct spot {
    int role, pods;
    struct node_group *group;
    int node;      /* which of the group's nodes, from 0 */
    uint32_t hash; /* 0 if it has none */
};

struct fit {
    bool ok;
    const char
        *unproven; /* why kube-scheduler may not agree, or NULL. It is set whether or not the gang fits. */
    struct spot *spots;
    size_t spot_count;
    struct admitted_pod *pods; /* by role */
    int role_count;
    int new_nodes;
    int on_suspects; /* pods on suspect nodes */
    int wishes_met;
    int shortfall; /* for whoever compares clusters: pods beyond the gang that would find no room */
    int unpriced;  /* pods on nodes whose cost is not known, which `cost` leaves out */
    double cost;   /* an hour, of the gang's share of its nodes, or of new nodes whole */
    double price;
};
#define fit_auto CLEANUP(fit_clear) struct fit

/* Free nodes come before new ones, then sound before suspect ones, then priced before unpriced ones, then the
 * lower cost, then the lower price. The gang must outlive the fit.
 */
bool fit_gang(struct fit *fit, const struct snapshot *snapshot, const struct gang *gang,
              const struct fit_options *options);
/* Whether the fit depends on what only a snapshot that knows its nodes has. */
bool fit_needs_nodes(const struct snapshot *snapshot, const struct gang *gang);
/* What a fit of these pods has for `unproven`, whatever nodes it takes. */
const char *fit_doubt(const struct snapshot *snapshot, const struct gang *gang,
                      const struct admitted_pod *pods);
void fit_clear(struct fit *fit);
int fit_pod_count(const struct fit *fit);
/* Negative if `a` is the better of two that fit. */
int fit_compare(const struct fit *a, const struct fit *b);
/* Takes the fit's room and quota out of a snapshot that owns its groups. The fit's spots are void after.
 * With a `occupant`, the pods are noted on their nodes as its, with ranks that count up from its own. */
void fit_take(struct snapshot *snapshot, const struct gang *gang, const struct fit *fit,
              const struct occupant *occupant);

/* The deciding fact, with its numbers, for a gang that does not fit the snapshot, or with `pool` that pool.
 */
void fit_explain(struct refusal *refusal, const struct snapshot *snapshot, const struct gang *gang,
                 const char *pool);
