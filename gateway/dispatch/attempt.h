/* The structs of this folder. */
#pragma once

#include "gateway/dispatch/dispatch.h"
#include "gateway/dispatch/step.h"

struct dispatch {
    struct dispatch_options uses;
    int64_t failover_margin;
    const json_t *priority_classes;
    struct attempt *attempts;
    struct preemption_check *checks;
    struct timer *pass;
    struct dispatch_tallies tallies;
};

/* A report is what the MusterJob last said. The pointers lead into `read`. */
struct report {
    json_t *status; /* This is NULL until there is one. */
    struct status read;
    struct reason reason;
    bool settled; /* The status speaks of the present spec, and has roles. */
    bool deleting;
    bool has_run;              /* The job has run at some time in this attempt. */
    bool had_nodes;            /* The pods have had nodes, and so may have written to their volumes. */
    struct role_report *roles; /* These are in the shape's order. */
    struct role_sizes sizes;
};

/* A record says which state of an allocation the store has. */
struct allocation_record {
    int revision;
    bool metered;
};

struct attempt {
    struct dispatch *dispatch;
    struct intent *intent;
    struct member *member;
    int number;
    char *namespace, *name; /* These are NULL until the job has been read from the store. */
    char *uid;
    char *cluster_identity; /* This is NULL until it is known. */
    struct progress progress;
    struct report report;
    char logged_reason[64];
    char *refusal_word, *refusal_text;
    struct kube_call *call;
    bool changed_since_read;
    struct delivery *delivery; /* This is set while companions are being delivered. */
    bool delivered;
    int code_pieces;
    json_t *copy_names;
    json_t *copies; /* See orders.h. */

    struct allocation *allocation;
    struct allocation_record stored, storing;
    char *preferred;                   /* The scheduler counted on these node groups. */
    char yields_to[JOB_ID_LENGTH + 1]; /* The attempt is displaced for this job. */
    char *yields_on;                   /* That job has its reservation on this cluster. */

    struct timer *timer;
    struct attempt *prev, *next;
};

/* state.c */
/* Has attempt_follow run soon. */
void attempt_touch(struct attempt *attempt);
/* `done`, which may be NULL, is given the attempt, so the change must not end it. */
void attempt_change(struct attempt *attempt, const struct change *change, store_done *done);
/* Returns whether the attempt's member is now another cluster than the one that it began on. */
bool attempt_cluster_is_replaced(const struct attempt *attempt);
/* Returns the attempt that has this remote job, or NULL. */
struct attempt *dispatch_attempt_of(const struct dispatch *dispatch, const struct member *member,
                                    const struct remote_job *remote);

/* attempt.c */
void attempt_begin(struct dispatch *dispatch, const struct decision *decision);
void attempt_restore(struct dispatch *dispatch, struct intent *intent, const struct stored_job *stored);
/* Takes back a remote job of a later attempt than the store knows. The job must be neither placed nor busy.
 */
void attempt_adopt(struct dispatch *dispatch, struct intent *intent, struct member *member, int number,
                   const json_t *object);
void attempt_destroy(struct attempt *attempt);
/* Calls off an attempt that waits for a pool to grow, if another cluster now has the room free. */
void attempt_seek_free_room(struct attempt *attempt, int64_t now);

/* report.c */
void attempt_observe(struct attempt *attempt, const struct seen_job *seen);
/* The status that a job with this goal is left with once its attempt has gone; NULL to keep the stored one.
 */
json_t *report_last_status(const struct report *report, enum goal goal);
bool report_holds_room(const struct attempt *attempt);
void report_clear(struct report *report);

/* follow.c: carries out the next step. */
void attempt_follow(struct attempt *attempt);
/* With CAUSE_NONE, a job that gets in line again keeps its reason. */
void attempt_end(struct attempt *attempt, struct reason reason);

/* allocation.c: keeps the scheduler's allocation, the store and the cluster in step. */
void attempt_decided(struct attempt *attempt, const struct decision *decision);
void attempt_describe(struct attempt *attempt, enum job_state state, json_t **allocation, json_t **usage);
void attempt_restore_allocation(struct attempt *attempt, const json_t *description);
/* Has room kept again for the job that it was displaced for, once every job is restored. */
void attempt_restore_reservation(struct attempt *attempt);
/* Tells the scheduler what the cluster has reported. */
void attempt_update_allocation(struct attempt *attempt);
void attempt_store_displacement(struct attempt *attempt);

/* requests.c: carries out the actions that are requests. */
void attempt_request(struct attempt *attempt, const struct action *action, const struct remote_job *remote);
/* Makes a job's normal form that of a MusterJob of this gateway's. */
void requests_prepare(const struct dispatch *dispatch, struct job *job, const json_t *copy_names,
                      const struct orders *orders);
void attempt_refuse(struct attempt *attempt, enum answer answer, const char *word, const char *text);

/* check.c: asks a cluster whether it would take a job, before any other is stopped for it. */
void check_begin(struct dispatch *dispatch, const struct decision *decision);
/* These are for a remote job that is a check. The first returns whether its answer is still awaited. */
bool check_is_open(const struct dispatch *dispatch, const struct remote_job *remote);
void check_observe(struct dispatch *dispatch, const struct remote_job *remote, const struct seen_job *seen);

/* recovery.c */
/* Decides the fate of a remote job of ours that no attempt has. */
void recovery_judge(struct dispatch *dispatch, struct member *member, const struct remote_job *remote);
/* Holds the remote job's job if it is of a later attempt than the store knows. */
void recovery_notice(struct dispatch *dispatch, const struct remote_job *remote);
/* A backup may have an attempt from before its copies were made. Call this before attempt_observe. */
void recovery_notice_creation(struct attempt *attempt, const struct seen_job *seen);
