/* The books of what is held: allocations for placed jobs, and reservations for waiting ones. */
#pragma once

#include "gateway/schedule/books/fleet.h"

#define NEVER INT64_MAX

/* A placed job's allocation begins as RUNNING. allocation_set_stopping moves it between RUNNING and STOPPING,
 * or between LINGERING and CLEARING, and allocation_linger from the first pair to the second. */
enum allocation_state {
    ALLOCATION_RESERVED, /* The allocation only stands in for a waiting job, and has no other state. */
    ALLOCATION_RUNNING,
    ALLOCATION_LINGERING, /* The job has finished, and pods of it still hold room. */
    ALLOCATION_STOPPING,
    ALLOCATION_CLEARING, /* The pods that a finished job has left are being stopped. */
    ALLOCATION_ENDED, /* The allocation has no workload, and is kept while a report still shows its pods. */
};

/* A change to each of many roles would otherwise have the queues charged anew for each. */
enum recounting { RECOUNT_AT_ONCE, RECOUNT_DEFERRED, RECOUNT_OWED };

struct role_allocation {
    int pods; /* The role may have this many. */
    int held; /* The role may still have this many, and is charged for them. */
    int wanted;
    int stuck;    /* This many of those held will not stop. */
    int present;  /* The snapshot has this many. */
    int unplaced; /* The snapshot had no room for this many. */
    int cut;      /* A search for victims supposes this many gone. */

    struct resources requests; /* One pod asks for this. */
    json_t *pod_changes;       /* The job's status last had these. */
    char *model, *model_label; /* The label is NULL unless the pods are held to the model. */
    int gpu_part;              /* See gpu_part_of. */
    json_t *division;          /* The pods are held to nodes with these labels, unless this is NULL. */
    double cost;               /* One pod costs this for an hour. */
    int64_t priced;            /* The cost covers this many thousandths of the pods. */
    struct node_assignment assignment;
};

/* Only a job that turns its pods over has these. */
struct turnover {
    bool paused;        /* The operator is to start no pod, and to let those that it has finish. */
    bool in_the_way;    /* The snapshot shows a reservation waiting for the job to pause. */
    int64_t paused_for; /* This is the seq of the last job that it was in the way of. */
    uint64_t turn_in;   /* This is the number of the last sweep that gave the job a turn. */
};

struct allocation {
    char *key;
    enum allocation_state state;
    struct workload *workload;
    struct reservation *reservation; /* Only ALLOCATION_RESERVED has one. */
    struct shape *shape;
    struct candidate *candidate;
    struct role_allocation *roles;
    char *profiles; /* The job's pods have those of these names, unless this is NULL. */
    int revision;

    int64_t since;
    int64_t run_time;      /* 0 means that it is not known. */
    bool backfilled;       /* The job was placed on what was reserved for another. */
    bool preempted_others; /* Other jobs were stopped for this one, and it has not run since. */
    struct reservation *yields_to;
    struct turnover turnover;

    struct resources charge, leaving;
    enum recounting recounting;
    bool cut; /* A search supposes the whole job gone. */

    struct assumed_placement placement;
    struct assumed_placement move;   /* Another cluster keeps this room while the job leaves its own. */
    bool reported;                   /* The cluster's report shows pods of the job. */
    const struct node_class *beside; /* This is one of the job's nodes, or NULL. */
    /* The job last found no room to grow, and last looked for room elsewhere, at these versions of the fleet.
     */
    uint64_t sought, sought_elsewhere;
    UT_hash_handle hh;
};

static inline bool allocation_is_stopping(const struct allocation *allocation)
{
    return allocation->state >= ALLOCATION_STOPPING;
}

static inline bool allocation_is_leftover(const struct allocation *allocation)
{
    return allocation->state == ALLOCATION_LINGERING || allocation->state == ALLOCATION_CLEARING;
}

/* Tells whether the job is placed, and nobody is stopping its pods. */
static inline bool allocation_is_staying(const struct allocation *allocation)
{
    return allocation->state == ALLOCATION_RUNNING || allocation->state == ALLOCATION_LINGERING;
}

/* reservation_set_quota moves a reservation between the first two states. The third is for good. */
enum reservation_state {
    RESERVATION_AWAITS_QUOTA, /* Jobs under the same cap must end first, so no room is kept idle yet. */
    RESERVATION_AWAITS_ROOM,  /* The job gets what others leave when they end. */
    RESERVATION_PREEMPTS,     /* The job gets what its victims are leaving. */
};

/* A search may lift a reservation for a moment, to see what would fit without it. */
enum reservation_force { KEEPS_NOTHING, KEEPS_ONLY_ROOM, KEEPS_ROOM_AND_QUOTA };

/* Each state of a reservation's room is better than the one before. */
enum reserved_room {
    ROOM_GONE,
    ROOM_CONTESTED, /* An earlier reservation needs some of it. */
    ROOM_COMING,
    ROOM_FREE,
};

struct reservation {
    struct scheduler *scheduler;
    struct allocation *allocation;
    enum reservation_state state;
    enum reservation_force force;
    enum reserved_room room; /* Each new snapshot tells this. */
    int victims;             /* This many have yet to leave. */
    int64_t ready_at;        /* By run times, what the reservation awaits will be free then. */
    bool lent;               /* The job that a fit is being made for may use it. */

    int64_t doubted_at;
    int64_t waits_for_victims_since;
    uint64_t tried;     /* The job last tried other clusters at this version of the fleet. */
    uint64_t reclaimed; /* At this state of things, overdue jobs were not all that is in the way. */
    struct reservation *prev, *next;
};

static inline bool reservation_preempts(const struct reservation *reservation)
{
    return reservation->state == RESERVATION_PREEMPTS;
}

static inline bool reservation_has_quota(const struct reservation *reservation)
{
    return reservation->state != RESERVATION_AWAITS_QUOTA;
}

/* charge.c */
/* Adds what a queue is charged for these pods. `gpu_part` is from gpu_part_of. */
void charge_add(struct resources *charge, const struct resources *requests, const char *model, int gpu_part,
                int pods);
/* Returns the accelerators of that charge. */
int64_t charge_accelerators(const struct resources *requests, int gpu_part, int pods);
/* Charges the queue anew. Call this after any change to the allocation. */
void allocation_recount(struct allocation *allocation);
/* Until this is called with false, the queues may have the charge as it was. */
void allocation_defer_count(struct allocation *allocation, bool defers);
/* Has the queues count the whole job as leaving, or no longer. */
void allocation_suppose_gone(struct allocation *allocation, bool gone);

/* ends.c */
/* Returns the job's own run time within its queue's limit, or 0 if it has neither. */
int64_t workload_run_time(const struct workload *workload);
/* Returns NEVER if the end is not known. */
int64_t allocation_ends_at(const struct allocation *allocation);
/* Keeps the cluster's `first_end`. */
void allocation_note_end(const struct allocation *allocation);
/* Returns the allocations whose ends are known, the earliest first, in a new array. */
struct allocation **ends_in_order(const struct scheduler *scheduler, size_t *count);
/* Returns when the shape will fit under its caps, or NEVER. */
int64_t ends_quota_at(const struct scheduler *scheduler, const struct shape *shape);

/* allocation.c */
/* Returns the class of the role's first node, or NULL. */
const struct node_class *fit_class_of(const struct fit *fit, int role);
/* Returns the part of a GPU that each of the role's is charged as. */
int fit_gpu_part(const struct fit *fit, int role);
/* The new allocation is ALLOCATION_RESERVED, and is not yet charged. `fit` may be NULL. */
struct allocation *allocation_create(struct workload *workload, struct candidate *candidate, const char *key,
                                     const struct fit *fit);
/* Makes it ALLOCATION_RUNNING, and charges its queue. */
void allocation_start(struct allocation *allocation, int64_t since);
void allocation_set_stopping(struct allocation *allocation, bool stopping);
void allocation_linger(struct allocation *allocation);
void allocation_destroy(struct allocation *allocation);
/* Charges the queue anew after a change that may leave it more quota. */
void allocation_ease(struct allocation *allocation);
void allocation_yield_to(struct allocation *allocation, struct reservation *reservation);
/* Has fits of the allocation's shape wish for the allocation's own nodes, until it is called with false. */
void allocation_wish(const struct allocation *allocation, bool wishing);
/* Notes the fit's nodes as those of each role's pods from this rank on. */
void allocation_assign_nodes(struct allocation *allocation, const struct fit *fit, int first_rank);
/* The role may have just this many pods, whatever room and quota there are. */
void allocation_set_pods(struct allocation *allocation, int role, int pods);
/* Lowers the role's grant to this many pods, if it is higher. */
void allocation_lower_grant(struct allocation *allocation, int role, int pods);
/* Returns the reaches that hold now, since an edit may have changed a placed Job's parallelism. */
const struct reach *allocation_reaches(const struct allocation *allocation);
/* A flexible job's role could now use this many pods. It gives up any more, and is granted the rest as room
 * and quota allow. */
void allocation_want(struct allocation *allocation, int role, int pods);
/* The cluster has confirmed that the job has no more pods than it may. */
void allocation_settle(struct allocation *allocation);
/* Notes the GPUs that the role's pods have turned out to be on. With no `model`, nothing is known of them. */
void allocation_locate(struct allocation *allocation, int role, const char *model, int gpu_part);

/* reservation.c */
struct reservation *reservation_make(struct workload *workload, struct candidate *candidate,
                                     const struct fit *fit, bool preempts);
void reservation_drop(struct reservation *reservation);
void reservation_set_force(struct reservation *reservation, enum reservation_force force);
/* Sets the force of this reservation and of all that come after it. */
void reservations_set_force(struct reservation *first, enum reservation_force force);
void reservation_set_quota(struct reservation *reservation, bool has_quota);
/* Works out when a reservation that awaits quota will have it. */
void reservation_time_quota(struct reservation *reservation);
/* Returns until when the reservation can be lent, or NEVER if it cannot. */
int64_t reservation_ready_at(const struct reservation *reservation);
/* Lends the reservations that can be lent until then, and with NEVER takes all back. Returns whether it lends
 * any quota. */
bool reservations_lend(struct scheduler *scheduler, int64_t until);
bool reservation_is_outranked_by(const struct reservation *reservation, const struct shape *shape);
bool reservations_are_outranked(const struct scheduler *scheduler, const struct shape *shape);
/* Sets aside the reservations that the shape outranks. */
void reservations_set_aside(struct scheduler *scheduler, const struct shape *shape);
/* Drops what was set aside, or puts it back. */
void reservations_resolve(struct scheduler *scheduler, bool drop);
