/* (queues, waiting jobs, reports, promises, now) → decisions. Nothing here touches a socket, a file or the
 * clock. */
#pragma once

#include "base/clock.h"
#include "clusters/capacity/fit.h"
#include "gateway/schedule/queue.h"

/* A job's place in line: all that the scheduler keeps of it while it waits. */
struct ticket {
    int64_t seq, submitted_at;
    struct shape *shape;
    struct claim *claim;        /* may be NULL */
    struct ticket *prev, *next; /* prev is NULL unless it waits */
};

/* A cluster that gave the job back, and is not offered it again for a while. */
struct rest {
    char *cluster, *reason, *message;
    int64_t until;
};

/* How many pods one role of a flexible job could run. */
struct reach {
    int most;  /* at its present size */
    int limit; /* at any size */
};

/* Jobs with equal demand share a shape, and so one fit: a pass costs what changed, not what waits. */
struct shape {
    char *text;
    struct gang gang;
    struct resources demand; /* of the gang, before any cluster's defaults */
    struct reach *reaches;   /* by role; NULL unless it may run more pods than its gang */
    bool shrinks;            /* it survives losing those */
    int64_t lease, grace;    /* for failover; 0 if it waits for a silent cluster */
    json_t *devices;         /* the accelerators of one pod, by role */
    struct selector clusters;
    struct queue *queue;
    struct sample *samples; /* see mix.c */
    size_t sample_count;
    int priority;
    int users;
    struct ticket *waiting;
    int waiting_count;

    /* The fleet's version when the first in line last got no place, no victims, or no reservation. */
    uint64_t tried, sought, unreserved;
    bool capped;                 /* a cap kept it from some nodes then */
    int64_t seek_after, seek_at; /* victims are not sought before the one, and are at the other */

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
    struct run *run; /* NULL for a job that has yet to leave another cluster */
    char *choice;    /* of nodes; may be NULL */
    int64_t version; /* of the MusterJob when it was made; 0 until then */
    struct promise *prev, *next;
};

/* One role of a run. */
struct seat {
    int pods; /* that it may have */
    int held; /* that it may still have, and is charged for */
    int wanted;
    struct resources requests; /* of one pod */
    char *model, *model_label; /* the label is NULL unless the pods are held to the model */
    double cost;               /* of one pod for an hour */
    struct seating seating;
    int present, unplaced; /* pods that the site has, and that it had no room for */
    int cut;               /* that a search for victims supposes gone */
};

/* A placed job: what it holds of a cluster, and what its queue is charged. */
struct run {
    char *key;             /* as reports name it */
    struct ticket *ticket; /* NULL once it has ended; it is kept while a report still shows its pods */
    struct claim *claim;   /* set if this only stands in for a waiting job */
    struct shape *shape;
    struct candidate *candidate;
    struct promise promise;
    struct seat *seats;
    int64_t since;
    int revision; /* of what run_describe gives */
    bool stopping, cut;
    struct claim *yields_to;
    struct resources charge, leaving;
    const struct node_class *beside; /* one of its nodes; may be NULL */
    uint64_t sought;                 /* the fleet's version when it last had no room to grow */
    UT_hash_handle hh;
};

/* Room and quota kept for a waiting job: what victims are leaving, or else a reservation. */
struct claim {
    struct scheduler *scheduler;
    struct run *run;
    bool preempts;
    int victims;            /* that have yet to leave */
    bool counted;           /* in its queue */
    bool applied;           /* to its cluster's site */
    bool has_quota;         /* until then a reservation keeps no room idle */
    bool met, whole, sound; /* its room is free; is all its own; exists */
    int64_t doubted_at;
    uint64_t tried;
    struct claim *prev, *next;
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
    struct site site;    /* the report less promises and claims; see scheduler_refresh */
    struct site outline; /* see outline.c; it borrows all but its groups */
    struct resources total;
    bool stale;
    bool detailed; /* the site tells who is on each node, which makes a fit dearer */
    bool was_troubled;
    struct promise *promises;
    struct run *runs;
    uint64_t changed;             /* the fleet's version when it last may have gained room */
    uint64_t *suits, suits_as_of; /* see mix.c */
};

struct scheduler {
    struct candidate **candidates;
    size_t candidate_count; /* by name */
    struct queues queues;
    struct shape *shapes;
    struct claim *claims; /* the first has the first pick */
    uint64_t version;
    uint64_t eased; /* the version when a queue last gained room */
    int fruitless;  /* passes in a row that were cut short with nothing placed */
    int64_t reserve_after, min_run_time;
    struct mix *mix;
};

struct decision {
    enum {
        DECIDE_PLACE,  /* the ticket is out of line, and must be given its run_begin */
        DECIDE_RESIZE, /* the run's seats have changed */
        DECIDE_STOP,
    } verb;
    struct ticket *ticket;
    struct candidate *candidate;
    const struct fit *fit;
    const struct ticket *beneficiary; /* that a run stops or shrinks for */
};
typedef void scheduler_decide(void *context, const struct decision *decision);

/* fleet.c */
struct scheduler *scheduler_create(void);
void scheduler_destroy(struct scheduler *scheduler);
/* NULL `settings` delete the queue. */
void scheduler_set_queue(struct scheduler *scheduler, const char *name, json_t *settings);
struct candidate *scheduler_add_cluster(struct scheduler *scheduler, const char *name);
/* Every run there must have ended. */
void scheduler_remove_cluster(struct scheduler *scheduler, struct candidate *candidate);
/* After changing its labels, preference, draining or trouble. */
void scheduler_cluster_changed(struct scheduler *scheduler, struct candidate *candidate);
void scheduler_set_report(struct scheduler *scheduler, struct candidate *candidate, const json_t *status);
/* With a fit, takes just that room now; without, finds the room at the next refresh. `run` may be NULL. */
void promise_make(struct promise *promise, struct candidate *candidate, struct shape *shape, struct run *run,
                  const struct fit *fit);
void promise_set_version(struct scheduler *scheduler, struct promise *promise, int64_t version);
void promise_withdraw(struct scheduler *scheduler, struct promise *promise);

/* room.c: brings every cluster's site up to date. */
void scheduler_refresh(struct scheduler *scheduler);

/* shape.c */
char *shape_describe(const struct job *job, const int *sizes, int priority);

void shape_release(struct scheduler *scheduler, struct shape *shape);
/* Gives the ticket this shape, in place of any other. NULL leaves it none. */
void ticket_set_shape(struct scheduler *scheduler, struct ticket *ticket, const char *text);
/* The same, with the shape that such a call gave another ticket. */
void ticket_adopt_shape(struct scheduler *scheduler, struct ticket *ticket, struct shape *shape);
void ticket_wait(struct ticket *ticket);
void ticket_leave(struct ticket *ticket);
/* The job then has a shape of its own, since its trouble need not be its equals'. */
void ticket_rest(struct scheduler *scheduler, struct ticket *ticket, const char *cluster, const char *reason,
                 const char *message, int64_t until);

/* run.c */
struct run *run_begin(struct scheduler *scheduler, const struct decision *decision, const char *key,
                      int64_t now);
/* What a restart needs of a run, and back. */
json_t *run_describe(const struct run *run);
struct run *run_restore(struct scheduler *scheduler, struct ticket *ticket, struct candidate *candidate,
                        const char *key, const json_t *description);
/* The nodes that its pods are meant for, for the operator. */
char *run_describe_seating(const struct run *run);
/* A flexible job's role could now use this many pods. It gives up any more, and is granted the rest as room
 * and quota allow. */
void run_want(struct scheduler *scheduler, struct run *run, int role, int pods);
/* The cluster has confirmed that it has no more pods than it may. */
void run_settle(struct scheduler *scheduler, struct run *run);
/* Where the role's pods have turned out to be. `model` may be NULL. */
void run_locate(struct scheduler *scheduler, struct run *run, int role, const char *model, double cost);
void run_set_stopping(struct scheduler *scheduler, struct run *run, bool stopping);
void run_end(struct scheduler *scheduler, struct run *run);

/* claim.c: after a restart, has the run's room kept again for the waiting job that it was displaced for. */
void claim_restore(struct scheduler *scheduler, struct ticket *ticket, struct candidate *candidate,
                   struct run *victim);

/* pass.c: gives the queues their turns. Returns when the next pass is due though nothing changes, or 0 for
 * never. */
int64_t scheduler_pass(struct scheduler *scheduler, int64_t now, scheduler_decide *decide, void *context);

/* choose.c */
struct wish {
    struct shape *shape;
    int64_t now;
    bool only_free; /* grows no pool */
    const struct candidate *only, *except;
    uint64_t since; /* passes over clusters that are unchanged since this version */
    enum counting counting;
};

/* Whether the cluster is open to the shape at all. `refusal` may be NULL. */
bool scheduler_may_use(const struct candidate *candidate, const struct shape *shape, int64_t now,
                       struct refusal *refusal);
/* fit_gang within the caps of the shape's queue. If those are all that stops it, `refusal` (unless NULL) says
 * so. */
bool scheduler_fit(struct fit *fit, const struct candidate *candidate, struct shape *shape,
                   enum counting counting, const struct fit_options *options, struct refusal *refusal);
/* The best cluster, with its fit, or NULL. */
struct candidate *scheduler_choose(struct scheduler *scheduler, const struct wish *wish, struct fit *best);

/* verdicts.c */
/* For each cluster and pool, whether the shape fits and the fact that decides it. `chosen` may be NULL.
 * If `brief`, a large fleet has only the chosen cluster and a few others. */
json_t *scheduler_verdicts(struct scheduler *scheduler, struct shape *shape, int64_t now,
                           const struct candidate *chosen, bool brief);
/* Why the job waits, in one line, which holds until the next call. */
const struct refusal *scheduler_summary(struct scheduler *scheduler, const struct ticket *ticket,
                                        int64_t now);
/* How many of its queue's waiting jobs come before it. */
int64_t scheduler_jobs_ahead(const struct scheduler *scheduler, const struct ticket *ticket);
