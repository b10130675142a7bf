/* The search for the cheapest set of cuts after which a job fits, node by node and within its queue's caps.
 * It is exact for a handful of cuts. For more it is bounded, and still gives a set with none to spare. */
#pragma once

#include "gateway/schedule/search/search.h"

enum { CUT_WHOLE = -1 };

/* A cut is a whole allocation, or one pod beyond its gang. A role loses its highest ranks first. */
struct cut {
    struct allocation *allocation;
    int role, rank;
    double cost;
    bool outstayed; /* The job is past its run time, so no guarantee keeps it. */
};

struct victims {
    struct candidate *candidate; /* The job then fits there, or with NULL nowhere. */
    struct cut *cuts;
    size_t count;
    double cost;
};

/* Replaces `best` if there is a cheaper way on this cluster. `cuts` come cheapest first. */
void victims_improve(struct victims *best, struct shape *shape, struct candidate *candidate,
                     const struct cut *cuts, size_t count);
/* Finds where the job would go once its victims have left. */
void victims_fit(struct fit *fit, const struct victims *victims, struct shape *shape);
