/* One run of a job on one cluster. It is committed before its MusterJob is made, and that object names it,
 * so a repeated create is harmless. The next attempt begins only once this one is confirmed gone. */
#pragma once

#include "gateway/dispatch/member.h"

/* How long after a create with no answer the object is taken to be able to appear. One that comes later still
 * is deleted on sight. */
#define CREATE_DOUBT (5 * SECOND)

/* Which state of an attempt's holding is in the store. */
struct holding_mark {
    int revision;
    bool metered;
};

struct attempt {
    struct gateway *gateway;
    struct intent *intent;
    struct member *member;
    int number;
    char *namespace, *name; /* NULL until the job has been read from the store */
    char *preferred;
    struct run *run;
    struct holding_mark stored;
    int *grants;                                         /* each role's `parallelism` in the MusterJob */
    enum { NOT_DISPLACED, SHRUNK, PREEMPTED } displaced; /* by a decision that has yet to be stored */
    char yields_to[JOB_ID_LENGTH + 1];
    char *yields_on;     /* the cluster where that job has its claim */
    struct promise move; /* of room in another cluster, while it leaves this one */
    uint64_t sought;     /* the fleet's version when free room was last looked for elsewhere */

    char *uid;
    bool uid_stored, guarded;
    int64_t version; /* of the MusterJob, when we last wrote or saw it */
    json_t *status;
    bool status_stored;
    char reason[64];    /* the last one logged as an event */
    bool sizes_settled; /* the status speaks of the present spec */
    int resize_asked, resize_applied;

    bool calling;           /* a request or a read is under way */
    struct kube_call *call; /* that request */
    int64_t leased_until, renew_at;
    bool may_be_stale; /* it is from a backup, so its copy may have gone in good order since */
    int failures;
    int64_t retry_at;
    int64_t delete_again_at; /* if by then the watch has not shown a deletion that succeeded */
    int64_t in_doubt_until;  /* a create may yet take effect */
    char *refusal_reason, *refusal;
    bool refused_for_good;

    struct timer *timer;
    struct attempt *prev, *next;
};

/* attempt.c */
void attempt_begin(struct gateway *gateway, const struct decision *decision);
void attempt_restore(struct gateway *gateway, struct intent *intent, const struct stored_job *stored);
/* For a copy of a later attempt than the store knows. The job must have no attempt, and not be busy. */
void attempt_adopt(struct gateway *gateway, struct intent *intent, struct member *member, int number,
                   const json_t *object);
void attempt_destroy(struct attempt *attempt);
void attempt_observe(struct attempt *attempt, const json_t *object);
/* A change to its job has been committed. */
void attempt_stored(struct attempt *attempt, bool resized, bool with_uid, struct holding_mark holding);
/* Has attempt_follow run soon. */
void attempt_touch(struct attempt *attempt);
/* Calls off the attempts that wait for a pool to grow, where another cluster now has the room free. */
void attempts_seek_free_room(struct gateway *gateway, int64_t now);

/* follow.c: takes the one next step that the job's goal and the cluster's state call for. */
void attempt_follow(struct attempt *attempt);
/* For an attempt that is confirmed gone, or that never came to be. */
void attempt_end(struct attempt *attempt, const char *reason, const char *message);

/* lease.c */
/* Returns the time to send. From this call on, the job may run until then. */
struct clock_text lease_extend(struct attempt *attempt);
/* These have the attempt followed again when their answer changes. */
bool lease_needs_renewing(struct attempt *attempt);
bool lease_has_run_out(struct attempt *attempt);

/* holding.c: keeps the scheduler's run, the store and the cluster in step. */
void holding_decided(struct attempt *attempt, const struct decision *decision);
/* Sets `holding` and `usage` if the store's are out of date for a job in this state. */
struct holding_mark holding_describe(const struct attempt *attempt, enum job_state state, json_t **holding,
                                     json_t **usage);
/* Tells the run what the cluster's status says. */
void holding_observe(struct attempt *attempt);
/* Stores a displacement, with who it is for. */
void holding_store_displacement(struct attempt *attempt);
/* Whether the MusterJob allows just the pods that the run may have. */
bool holding_is_applied(const struct attempt *attempt);
void holdings_restore_claims(struct gateway *gateway);

/* requests.c */
void attempt_create(struct attempt *attempt);
void attempt_resize(struct attempt *attempt);
void attempt_renew(struct attempt *attempt);
void attempt_grant(struct attempt *attempt);
/* Kubernetes ends a deletion once the pods that it knows of are gone, while the operator may be making more.
 * This adds a finalizer that holds the deletion until the operator has let go. */
void attempt_guard(struct attempt *attempt, const struct copy *copy);
void attempt_delete(struct attempt *attempt, struct kube_deletion how);
