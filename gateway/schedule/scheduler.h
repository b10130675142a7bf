/* (waiting jobs, reports, promises, now) → decisions. Nothing here touches a socket, a file or the clock. */
#pragma once

#include "clusters/capacity/fit.h"

/* A job's place in line: all that the scheduler keeps of it. */
struct ticket {
    int64_t seq;
    struct shape *shape;
    struct ticket *prev, *next; /* prev is NULL unless it waits */
};

/* A cluster that gave the job back, and is not offered it again for a while. */
struct rest {
    char *cluster, *reason, *message;
    int64_t until;
};

/* Jobs with equal demand share a shape, and so one fit: a pass costs what changed, not what waits. */
struct shape {
    char *text;
    struct gang gang;
    struct selector clusters;
    int priority;
    int users;
    struct ticket *waiting;
    uint64_t tried; /* the fleet's version when the first in line last fitted nowhere */
    struct rest *rests;
    size_t rest_count;
    bool shared;
    struct refusal summary;
    uint64_t summarized; /* the fleet's version then */
    UT_hash_handle hh;
};

/* Room given to a job, and taken out of its cluster's reports until one shows that the operator has seen it.
 */
struct promise {
    struct candidate *candidate; /* NULL once it is kept or withdrawn */
    struct shape *shape;
    int64_t version; /* of the MusterJob when it was made; 0 until then */
    struct promise *prev, *next;
};

/* A cluster, as the scheduler sees it. */
struct candidate {
    char *name;
    struct labels labels;
    int preference;
    bool draining;
    char *trouble; /* why it is not ready, or NULL */
    char *report;  /* as JSON text */
    int64_t jobs_version;
    struct site site; /* the report less the promises; see scheduler_refresh */
    bool stale;
    struct promise *promises;
    uint64_t changed;             /* the fleet's version when it last may have gained room */
    uint64_t *suits, suits_as_of; /* see mix.c */
};

struct scheduler {
    struct candidate **candidates;
    size_t candidate_count; /* by name */
    struct shape *shapes;
    uint64_t version;
    struct mix *mix;
};

struct decision {
    struct ticket *ticket;
    struct candidate *candidate;
    const struct fit *fit;
};

/* fleet.c */
struct scheduler *scheduler_create(void);
void scheduler_destroy(struct scheduler *scheduler);
struct candidate *scheduler_add_cluster(struct scheduler *scheduler, const char *name);
void scheduler_remove_cluster(struct scheduler *scheduler, struct candidate *candidate);
/* After changing its labels, preference, draining or trouble. */
void scheduler_cluster_changed(struct scheduler *scheduler, struct candidate *candidate);
void scheduler_set_report(struct scheduler *scheduler, struct candidate *candidate, const json_t *status);
/* Brings every cluster's site up to date. */
void scheduler_refresh(struct scheduler *scheduler);
/* With a fit, takes just that room now; without, finds the room at the next refresh. */
void promise_make(struct promise *promise, struct candidate *candidate, struct shape *shape,
                  const struct fit *fit);
void promise_set_version(struct scheduler *scheduler, struct promise *promise, int64_t version);
void promise_withdraw(struct scheduler *scheduler, struct promise *promise);

/* shape.c */
char *shape_describe(const struct job *job, const int *sizes);
void shape_release(struct scheduler *scheduler, struct shape *shape);
/* Gives the ticket this shape, in place of any other. NULL leaves it none. */
void ticket_set_shape(struct scheduler *scheduler, struct ticket *ticket, const char *text);
void ticket_wait(struct ticket *ticket);
void ticket_leave(struct ticket *ticket);
/* The job then has a shape of its own, since its trouble need not be its equals'. */
void ticket_rest(struct scheduler *scheduler, struct ticket *ticket, const char *cluster, const char *reason,
                 const char *message, int64_t until);

/* place.c */
/* Goes through the waiting jobs by priority, then age. `decide` gets each that fits, already out of line,
 * and must make its promise. Returns when the next pass is due though nothing changes, or 0 for never. */
int64_t scheduler_pass(struct scheduler *scheduler, int64_t now,
                       void (*decide)(void *context, const struct decision *decision), void *context);
/* Whether the cluster is open to the shape at all. `refusal` may be NULL. */
bool scheduler_may_use(const struct candidate *candidate, const struct shape *shape, int64_t now,
                       struct refusal *refusal);
/* The best cluster, with its fit, or NULL. Passes over `except`, and those unchanged since version `since`.
 */
struct candidate *scheduler_choose(struct scheduler *scheduler, const struct shape *shape, int64_t now,
                                   bool grow, const struct candidate *except, uint64_t since,
                                   struct fit *best);

/* verdicts.c */
/* For each cluster and pool, whether the shape fits and the fact that decides it. `chosen` may be NULL.
 * If `brief`, a large fleet's pools are left out. */
json_t *scheduler_verdicts(struct scheduler *scheduler, const struct shape *shape, int64_t now,
                           const struct candidate *chosen, bool brief);
/* Why jobs of this shape wait, in one line. */
const struct refusal *scheduler_summary(struct scheduler *scheduler, struct shape *shape, int64_t now);
