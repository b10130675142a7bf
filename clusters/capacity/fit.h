/* Finds a node for every pod of a gang. Pure: the gateway, the operator and the benchmarks all run this. */
#pragma once

#include "clusters/capacity/admission.h"

/* What taking `pods` such pods from one node would cost those who come later. Lower is better. */
typedef double fit_price(const void *context, const struct node_group *group, const struct resources *free,
                         const struct resources *requests, int pods);

/* What would be left on the node, its accelerators weighing most. */
fit_price fit_best_fit;

struct fit_options {
    bool grow;                       /* may count on nodes that pools can add */
    bool partial;                    /* places what it can, and asks nothing of namespace or quota */
    const struct node_class *beside; /* keeps to this node's GPU model and topology */
    /* Optional: narrows the nodes that a role may use. */
    bool (*allow)(const void *context, int role, const struct node_class *class);
    fit_price *price; /* best fit if NULL */
    const void *context;
};

/* Some pods of one role on one node. */
struct spot {
    int role, pods;
    struct node_group *group;
    int node;      /* which of the group's nodes, from 0 */
    uint32_t mark; /* 0 if it has none */
};

struct fit {
    bool ok;
    struct spot *spots;
    size_t spot_count;
    struct admitted_pod *pods; /* by role */
    int role_count;
    int new_nodes;
    int wishes_met;
    double cost; /* an hour, of the gang's share of its nodes, or of new nodes whole */
    double price;
};
#define fit_auto CLEANUP(fit_clear) struct fit

/* Free nodes come before new ones, then the lower cost, then the lower price. The gang must outlive the fit.
 */
bool fit_gang(struct fit *fit, const struct site *site, const struct gang *gang,
              const struct fit_options *options);
void fit_clear(struct fit *fit);
int fit_pod_count(const struct fit *fit);
/* Negative if `a` is the better of two that fit. */
int fit_compare(const struct fit *a, const struct fit *b);
/* Takes the fit's room and quota out of a site that owns its groups. The fit's spots are void after.
 * With a `tenant`, the pods are noted on their nodes as its, with ranks that count up from its own. */
void fit_take(struct site *site, const struct gang *gang, const struct fit *fit, const struct tenant *tenant);

/* The deciding fact, with its numbers, for a gang that does not fit the site, or with `pool` that pool. */
void fit_explain(struct refusal *refusal, const struct site *site, const struct gang *gang, const char *pool);
