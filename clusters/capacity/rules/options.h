/* These options say how a fit may go about placing a gang. */
#pragma once

#include "clusters/capacity/rules/admission.h"

/* A price is what taking `pods` such pods from one node would cost those who come later. Lower is better. */
typedef double fit_price(const void *context, const struct node_group *group, const struct resources *free,
                         const struct resources *requests, int pods);

struct fit;

struct fit_options {
    bool grow;                       /* The fit may count on nodes that pools can add. */
    bool partial;                    /* The fit places what it can, and asks nothing of namespace or quota. */
    const struct node_class *beside; /* The gang keeps to this node's GPU model and topology. */
    const char *pool;                /* If this is set, the gang keeps to that pool. */
    /* If this is set, it narrows the nodes that a role may use. */
    bool (*allow)(const void *context, int role, const struct node_class *class);
    /* `allow` does not tell apart roles that ask for the same resources, in whatever amounts. */
    bool allows_alike;
    fit_price *price; /* With no price, best fit is used. */
    /* If this is set, it has the last word on the fit that each choice of profiles leads to. */
    bool (*accept)(const void *context, const struct fit *fit);
    const void *context;
    bool grow_extras; /* This is `grow` for the extra pods of a gang that allows it. */
    /* If this is set, it tells which pods will have left by the time that the fit is about. */
    bool (*is_gone)(const void *context, const struct resident *resident);
    const void *gone_context;
    /* If this is set, it gets the last constraint among pods that kept a pod off a node. */
    struct refusal *objection;
};
