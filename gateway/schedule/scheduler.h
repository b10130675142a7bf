/* (queues, waiting jobs, reports, assumed placements, now) → decisions. Nothing here touches a socket, a file
 * or the clock. */
#pragma once

#include "base/clock.h"
#include "clusters/capacity/report/report.h"
#include "gateway/schedule/queue.h"

#define DEFAULT_RESERVE_AFTER (5 * MINUTE)
#define DEFAULT_MIN_RUN_TIME MINUTE

/* A job as the scheduler sees it: its place in line is all that is kept of it while it waits. */
struct workload {
    int64_t seq;
    int64_t overtakable_since; /* Its `reserve_after` counts from this, which at first is its submission. */
    struct shape *shape;
    struct reservation *reservation; /* may be NULL */
    struct workload *prev, *next;    /* prev is NULL unless it waits */
    char *needs;                     /* see needs.c; may be NULL */
    bool frozen;                     /* it keeps its place and its reservation, but is not placed */
    int run_time;                    /* its own, in seconds; 0 if it has none */
};

/* A cluster that did not take the job, and is not offered it again for a while. */
struct rest {
    char *cluster, *reason, *message;
    int64_t until;
    int count;   /* of the times that it has not */
    char *facts; /* if set, it also ends once the cluster's digest is no longer this */
};

/* The cluster that has a job's volumes. */
struct home {
    char *cluster;  /* NULL if the job may run anywhere */
    char *identity; /* may be NULL */
};

/* A cluster gave the job back, so it stops no other job while that cluster's nodes are as they were. */
struct bar {
    char *cluster; /* NULL if there is none */
    char *nodes;   /* their digest */
    char *message;
};

/* How many pods one role of a flexible job could run. */
struct reach {
    int most;  /* at its present size */
    int limit; /* at any size */
};

/* Jobs with equal demand share a shape, and so one fit: a pass costs what changed, not what waits. */
struct shape {
    struct scheduler *scheduler;
    char *text;
    struct gang gang;
    struct resources demand;  /* of the gang, before any cluster's defaults */
    struct resources largest; /* the most of each that one of those pods asks for */
    struct reach *reaches;    /* by role; NULL unless it may run more pods than its gang */
    bool shrinks;             /* it survives losing those */
    bool turns_over;          /* Its pods end one by one, and further indexes take their place. */
    int64_t lease, grace;     /* for failover; 0 if it waits for a silent cluster */
    int64_t *accelerators;    /* of one pod, by role, in thousandths */
    struct selector clusters;
    struct home home;
    struct bar bar;
    struct queue *queue;
    struct share *share;
    int jobs;
    struct sample *samples; /* see mix.c */
    size_t sample_count;
    int priority;
    int users;
    struct workload *waiting;
    int waiting_count;
    bool in_line;
    int64_t line_seq;    /* of its first job, while it is in line */
    struct shape **list; /* the sweep's list that it is in, or NULL */
    struct shape *prev, *next;

    /* The fleet's version when the first in line last got none of each. */
    uint64_t no_place_at;
    uint64_t no_victims_at;
    uint64_t no_reservation_at;
    uint64_t no_place_aside_at; /* with the reservations that it outranks set aside */
    bool capped;                /* a cap kept it from some nodes then */
    int64_t seek_after;         /* victims are not sought before this */
    int64_t seek_at;            /* and are sought again then */
    int64_t backfill_horizon;   /* a job that ends later finds nothing to borrow */
    uint64_t backfill_as_of;

    struct rest *rests;
    size_t rest_count;
    bool shared;
    struct refusal summary;
    uint64_t summarized; /* the fleet's version then */
    UT_hash_handle hh;
};

/* Room given to a job, and taken out of its cluster's reports until one shows that the operator has seen it.
 */
struct assumed_placement {
    struct candidate *candidate; /* NULL once a report shows it, or it is forgotten */
    struct shape *shape;
    struct allocation *allocation; /* NULL for a job that has yet to leave another cluster */
    char *choice;                  /* of nodes; may be NULL */
    int64_t version;               /* of the MusterJob when it was made; 0 until then */
    struct assumed_placement *prev, *next;
};

/* One role of an allocation. */
struct role_allocation {
    int pods; /* that it may have */
    int held; /* that it may still have, and is charged for */
    int wanted;
    int stuck;                 /* of those held, the ones that will not stop */
    struct resources requests; /* of one pod */
    char *model, *model_label; /* the label is NULL unless the pods are held to the model */
    double cost;               /* of one pod for an hour */
    int64_t priced;            /* the thousandths of its pods that this cost covers */
    struct node_assignment assignment;
    int present;  /* pods that the snapshot has */
    int unplaced; /* pods that it had no room for */
    int cut;      /* that a search for victims supposes gone */
};

/* A placed job: what it holds of a cluster, and what its queue is charged. */
struct allocation {
    char *key;                 /* as reports name it */
    struct workload *workload; /* NULL once it has ended; it is kept while a report still shows its pods */
    struct reservation *reservation; /* set if this only stands in for a waiting job */
    struct shape *shape;
    struct candidate *candidate;
    struct assumed_placement placement;
    struct role_allocation *roles;
    int64_t since;
    int64_t run_time; /* 0 if it is not known */
    bool backfilled;  /* it was placed on what was reserved for another */
    int revision;     /* of what allocation_describe gives */
    bool stopping;
    bool leftover;                 /* its job has finished */
    bool preempted_others;         /* and has yet to run */
    bool cut;                      /* a search for victims supposes it gone */
    bool reported;                 /* its cluster's report shows pods of it */
    bool defers_count, miscounted; /* see allocation_defer_count */
    /* Its operator is to start no pod, and to let those that it has finish: see pause.c. */
    bool paused;
    bool in_the_way;    /* Its cluster's snapshot shows a reservation waiting for it to pause. */
    int64_t paused_for; /* This is the seq of the last job that it was in the way of. */
    uint64_t turn_in;   /* This is the number of the last sweep that gave it a turn. */
    struct reservation *yields_to;
    struct resources charge, leaving;
    const struct node_class *beside; /* one of its nodes; may be NULL */
    uint64_t sought;                 /* the fleet's version when it last had no room to grow */
    UT_hash_handle hh;
};

/* Room and quota kept for a waiting job: what its victims are leaving, or what others will leave when they
 * end. */
struct reservation {
    struct scheduler *scheduler;
    struct allocation *allocation;
    bool preempts;
    int victims;    /* that have yet to leave */
    bool counted;   /* in its queue */
    bool applied;   /* to its cluster's snapshot */
    bool has_quota; /* until then, one that preempts nothing keeps no room idle */
    bool room_is_free;
    bool room_is_uncontested; /* no earlier reservation needs any of it */
    bool room_exists;
    int64_t
        ready_at; /* by run times: when its room will be free, or until it has its quota, when that will */
    bool lent;    /* to the job that a fit is being made for */
    uint64_t reclaimed; /* the state of things when overdue jobs were last not all that is in its way */
    int64_t doubted_at;
    int64_t waits_since; /* for its victims */
    uint64_t tried;
    struct reservation *prev, *next;
};

/* A cluster, as the scheduler sees it. */
struct candidate {
    struct scheduler *scheduler;
    char *name;
    char *identity; /* NULL if it is not known */
    struct labels labels;
    int preference;
    bool draining;
    bool leaving;  /* its removal is being written */
    char *trouble; /* why it is not ready, or NULL */
    struct cluster_report report;
    struct snapshot snapshot; /* the report less assumed placements and reservations; see scheduler_refresh */
    struct snapshot coarse;   /* see coarse.c; it borrows all but its groups */
    struct resources most_free; /* see coarse.c */
    struct resources total;
    struct resources largest; /* the most of each that any one node has, or could have */
    bool stale;
    bool detailed; /* the snapshot tells who is on each node, which makes a fit dearer */
    bool expanded; /* and has each node by itself, which does so more */
    char *digest;  /* see room_digest; NULL until it is asked for */
    bool was_troubled;
    int64_t first_end; /* about the earliest of its jobs, by their run times; 0 if none has one */
    struct assumed_placement *assumed;
    struct allocation *allocations;
    uint64_t changed;             /* the fleet's version when it last may have gained room */
    uint64_t *suits, suits_as_of; /* see mix.c */
};

/* One walk through all the lines, which may take several passes. See pass.c. */
struct sweep {
    uint64_t as_of; /* the state of things when it began; 0 has another begin */
    int64_t next;   /* when another is due though nothing changes; 0 for never */
    uint64_t number;
    int64_t passes, passed_over;
    int fruitless;  /* sweeps in a row that were given up with nothing placed */
    bool under_way; /* a pass is */
    bool done;
    bool in_doubt;    /* a job that it passed over might fit by now */
    bool for_placing; /* it was begun for that doubt, which then holds up no job again */
    struct resources fleet;
    struct shape *overtaken;  /* passed over, with a first job that has waited long enough */
    struct shape *latecomers; /* got in line where it had been already */
};

struct scheduler {
    struct candidate **candidates;
    size_t candidate_count; /* by name */
    struct queues queues;
    struct shape *shapes;
    json_t *shape_weights;            /* This has what scheduler_weight_of returns, by namespace. */
    struct reservation *reservations; /* the first has the first pick */
    uint64_t version;
    uint64_t eased; /* the version when a queue last gained room */
    struct share *lines;
    struct sweep sweep;
    int64_t effort;                    /* so far, in about tenths of a microsecond */
    int64_t glanced_at, glance_effort; /* see scheduler_glance */
    uint64_t reservations_made;
    int timed;                  /* allocations that have a run time */
    int flexible;               /* and those that may run more pods than their gangs */
    int turning_over;           /* This many of those turn their pods over. */
    struct estimate *estimates; /* see estimate.c */
    size_t estimate_count;
    int64_t estimated_at;
    int64_t reserve_after, min_run_time;
    bool checks; /* DECIDE_CHECK comes before any victim is touched */
    struct mix *mix;
    const json_t
        *companions; /* see struct snapshot; whoever changes it must say that the clusters have changed */
    void (*wake)(void *context);
    void *wake_context;
};

struct decision {
    enum {
        DECIDE_PLACE,  /* the workload is out of line, and must be given its allocation_begin */
        DECIDE_RESIZE, /* the allocation's pods have changed, or whether it is paused */
        DECIDE_STOP,   /* With no beneficiary, the job has made way until it had no pod, and finds no room. */
        DECIDE_CHECK,  /* ask whether the cluster would take the workload, and then call scheduler_checked */
    } verb;
    struct workload *workload;
    struct candidate *candidate;
    const struct fit *fit;
    const struct workload *beneficiary; /* that an allocation stops or shrinks for */
    bool preempted_others;
    bool backfills;
    bool outstayed; /* it is stopped for that */
};
typedef void scheduler_decide(void *context, const struct decision *decision);

/* fleet.c */
struct scheduler *scheduler_create(void);
void scheduler_destroy(struct scheduler *scheduler);
/* Whoever changes what a pass looks at calls scheduler_wake, which tells whoever makes the passes. */
void scheduler_on_wake(struct scheduler *scheduler, void (*wake)(void *context), void *context);
void scheduler_wake(const struct scheduler *scheduler);
/* A job of this shape was submitted, so more are likely to be. */
void scheduler_expect(struct scheduler *scheduler, struct shape *shape);
/* NULL `settings` delete the queue. */
void scheduler_set_queue(struct scheduler *scheduler, const char *name, json_t *settings);
struct candidate *scheduler_add_cluster(struct scheduler *scheduler, const char *name);
/* Every allocation there must have ended. */
void scheduler_remove_cluster(struct scheduler *scheduler, struct candidate *candidate);
/* After changing its labels, preference, draining or trouble. */
void scheduler_cluster_changed(struct scheduler *scheduler, struct candidate *candidate);
/* Takes either of a cluster's reports: the whole one, or its changes. */
void scheduler_set_report(struct scheduler *scheduler, struct candidate *candidate, const json_t *status);
/* With a fit, takes just that room now; without, finds the room at the next refresh. `allocation` may be
 * NULL. */
void placement_assume(struct assumed_placement *placement, struct candidate *candidate, struct shape *shape,
                      struct allocation *allocation, const struct fit *fit);
void placement_set_version(struct scheduler *scheduler, struct assumed_placement *placement, int64_t version);
void placement_forget(struct scheduler *scheduler, struct assumed_placement *placement);

/* room.c: brings every cluster's snapshot up to date. */
void scheduler_refresh(struct scheduler *scheduler);

/* Has the cluster's snapshot tell all that a fit of the shape needs. Earlier fits on that cluster are then
 * void. */
void room_prepare(struct scheduler *scheduler, struct candidate *candidate, struct shape *shape);
/* Of its nodes, volumes and devices. It holds until the next report. */
const char *room_digest(struct scheduler *scheduler, struct candidate *candidate);

/* shape.c */
char *shape_describe(const struct job *job, const int *sizes, int priority, const char *submitter);
/* Returns about how many bytes of memory the shapes of the namespace's jobs take. */
int64_t scheduler_weight_of(const struct scheduler *scheduler, const char *namespace);
/* Counts the unfinished jobs of a namespace. */
int scheduler_jobs_in(const struct scheduler *scheduler, const char *namespace);

void shape_release(struct scheduler *scheduler, struct shape *shape);
/* Gives the workload this shape, in place of any other. NULL leaves it none. */
void workload_set_shape(struct scheduler *scheduler, struct workload *workload, const char *text);
/* The same, with the text that such a call gave another workload. */
void workload_copy_shape(struct scheduler *scheduler, struct workload *workload,
                         const struct workload *other);
/* The same, for a job that its owner has not changed: its rests go on. */
void workload_amend_shape(struct scheduler *scheduler, struct workload *workload, const char *text);
void workload_wait(struct workload *workload);
void workload_leave(struct workload *workload);
void workload_freeze(struct workload *workload, bool frozen);
/* If some cluster lacks an object that the job names, gives it a shape that says so, and returns true. */
bool workload_heed_needs(struct scheduler *scheduler, struct workload *workload);
/* The job then has a shape of its own, since its trouble need not be its equals'. Its `until` is for the
 * caller to set. */
struct rest *workload_rest(struct scheduler *scheduler, struct workload *workload, const char *cluster,
                           const char *reason, const char *message);

/* lessons.c: what a job's attempts have taught is kept in its shape's text, and so is stored with it. */
struct lessons {
    bool used_volumes; /* pods of it may have written to its claims */
    bool ran;
    const char *vain_because; /* why it was given back, if that would happen again; may be NULL */
    bool dearer;              /* its pods ask for more than its shape says */
};
/* NULL if the shape stays as it is. `identity` is that of the allocation's cluster, and may be NULL. */
char *shape_learn(struct scheduler *scheduler, const struct allocation *allocation, const char *identity,
                  struct lessons lessons);
/* Whether its job, once it has run in a cluster, can run only there. */
bool shape_stays_with_volumes(const struct shape *shape);
/* The text of a job's new shape, with what no edit undoes of its old one. */
char *shape_inherit(const char *text, const struct shape *old);

/* allocation.c */
struct allocation *allocation_begin(struct scheduler *scheduler, const struct decision *decision,
                                    const char *key, int64_t now);
/* What a restart needs of an allocation, and back. */
json_t *allocation_describe(const struct allocation *allocation);
struct allocation *allocation_restore(struct scheduler *scheduler, struct workload *workload,
                                      struct candidate *candidate, const char *key,
                                      const json_t *description);
/* The nodes that its pods are meant for, for the operator. */
char *allocation_describe_nodes(const struct allocation *allocation);
/* A flexible job's role could now use this many pods. It gives up any more, and is granted the rest as room
 * and quota allow. */
void allocation_want(struct scheduler *scheduler, struct allocation *allocation, int role, int pods);
/* The role may have just this many pods, whatever room and quota there are. */
void allocation_set_pods(struct allocation *allocation, int role, int pods);
/* The cluster has confirmed that it has no more pods than it may. */
void allocation_settle(struct scheduler *scheduler, struct allocation *allocation);
/* Where the role's pods have turned out to be. `model` may be NULL. */
void allocation_locate(struct scheduler *scheduler, struct allocation *allocation, int role,
                       const char *model);
void allocation_set_cost(struct allocation *allocation, int role, double cost, int64_t priced);
/* What one pod of the role has turned out to ask for. Returns false if its queue's caps have no room for the
 * excess. */
bool allocation_raise(struct allocation *allocation, int role, const struct resources *requests);
/* For a change to each of many roles. Until it is called with false, the queues may have the charge as it
 * was. */
void allocation_defer_count(struct allocation *allocation, bool defers);
/* For an allocation that makes no more pods: it is charged for just these. */
void allocation_wind_down(struct scheduler *scheduler, struct allocation *allocation, int role, int pods);
/* This many of the role's pods will not stop, so no job waits for them. */
void allocation_set_stuck(struct scheduler *scheduler, struct allocation *allocation, int role, int pods);
/* Lets the job that it was displaced for go on, if all that it has left to give up is stuck. */
void allocation_stop_yielding(struct scheduler *scheduler, struct allocation *allocation);
void allocation_set_leftover(struct scheduler *scheduler, struct allocation *allocation);
void allocation_set_stopping(struct scheduler *scheduler, struct allocation *allocation, bool stopping);
void allocation_end(struct scheduler *scheduler, struct allocation *allocation);

/* pause.c */
/* For a paused allocation, once its operator knows: this many of the role's pods are left. */
void allocation_drain(struct scheduler *scheduler, struct allocation *allocation, int role, int pods);

/* reservation.c: after a restart, has the allocation's room kept again for the waiting job that it was
 * displaced for. */
void reservation_restore(struct scheduler *scheduler, struct workload *workload, struct candidate *candidate,
                         struct allocation *victim);

/* preempt.c: ends the DECIDE_CHECK of a job in this queue. */
void scheduler_checked(struct scheduler *scheduler, struct queue *queue, bool passed, int64_t now);

/* pass.c: gives the queues their turns, for a few milliseconds at most. Returns when the next pass is due
 * though nothing changes, or 0 for never. */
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

/* shares.c: what was used before the start, for the queues that have this half-life. */
struct past_use {
    const char *queue, *submitter;
    double gpu_hours;
    int64_t age, half_life;
};
void scheduler_recall(struct scheduler *scheduler, const struct past_use *use);

/* grow.c: why a job that runs there has fewer pods than it wants. Returns false if it has not. */
bool candidate_explain_size(const struct candidate *candidate, const struct workload *workload,
                            struct refusal *refusal);

/* estimate.c: 0 if no time can be given. */
int64_t scheduler_estimate_start(struct scheduler *scheduler, const struct workload *workload, int64_t now);

/* verdicts.c */
/* For each cluster and pool, whether the shape fits and the fact that decides it. `chosen` may be NULL.
 * If `brief`, a large fleet has only the chosen cluster and a few others. */
json_t *scheduler_verdicts(struct scheduler *scheduler, struct shape *shape, int64_t now,
                           const struct candidate *chosen, bool brief);
/* Why the job waits, in one line, which holds until the next call. */
const struct refusal *scheduler_summary(struct scheduler *scheduler, struct workload *workload, int64_t now);
/* The same for one job of a list. Once such calls have taken long, it gives what was last found. */
const struct refusal *scheduler_glance(struct scheduler *scheduler, struct workload *workload, int64_t now);
/* Whether any cluster that is open to it would hold it, with none of the gateway's jobs there. */
bool scheduler_could_hold(struct scheduler *scheduler, struct shape *shape, int64_t now,
                          struct refusal *refusal);
/* Whether one pod of it asks for more than any node has, or that any pool could add. */
bool scheduler_is_outgrown(struct scheduler *scheduler, const struct shape *shape, struct refusal *refusal);
/* How many of its queue's waiting jobs come before it. */
int64_t scheduler_jobs_ahead(const struct scheduler *scheduler, const struct workload *workload);
