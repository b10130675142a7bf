/* A job's status in its cluster. It is also all that the operator remembers, so a restart loses nothing. */
#pragma once

#include "api/job/job.h"
#include "api/kube/resources.h"
#include "base/json/string_list.h"

enum phase {
    PHASE_QUEUED,
    PHASE_PROVISIONING,
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_STOPPING,
    PHASE_SUSPENDED,
    PHASE_RETURNED, /* given back to the gateway, with no pod left; it never starts here again */
    PHASE_SUCCEEDED,
    PHASE_FAILED
};

/* The condition of a job that is being deleted, once nothing of it runs or holds a name that a successor
 * needs. */
#define CONDITION_RELEASED "Released"

/* A pod of the job's is still there, long after it was told to stop. */
#define CONDITION_POD_STUCK "PodStuck"
/* The answer to a check: see orders.h. The first holds if the job would be taken, the second if not.
 */
#define CONDITION_ADMISSIBLE "Admissible"
#define CONDITION_INADMISSIBLE "Inadmissible"

/* The reasons of a job that has succeeded by its rule, though a pod of it failed or was stopped at its work.
 */
#define REASON_PEER_FAILED "PeerFailed"
#define REASON_PEER_STOPPED "PeerStopped"

/* What is known of one index of a role, whether or not its pod still exists. */
enum slot_mark { SLOT_NEW, SLOT_STARTED, SLOT_SUCCEEDED, SLOT_FAILED, SLOT_MARKS };

/* Costs are kept in millionths. */
#define COST_ONE 1e6

struct role_status {
    char *name;
    char *model;      /* of its pods' accelerators; may be NULL */
    int64_t pod_cost; /* of one pod for an hour, on average */
    int64_t priced;   /* the thousandths of its pods whose nodes have a cost */
    int size;         /* the size in force, which a refused edit does not change */
    int active, ready, succeeded, failed;
    int holding;               /* pods that hold room, whatever the job makes of them */
    int stuck;                 /* of those, the ones that will not stop */
    struct resources requests; /* the most that one of those asks for */
    uint8_t *marks;            /* one enum slot_mark an index */
    /* The rest is of a role with a batch policy. */
    int retries;  /* of its pods, since it last started over; a job that is one batch counts in its own */
    int streak;   /* failures since the last success, which the wait before a retry grows with */
    int restarts; /* times that it started over alone */
    int64_t started_at; /* only if it has a deadline */
    int *index_retries; /* NULL until one index has had any */
};

struct status {
    bool exists; /* An operator has written it. */
    enum phase phase;
    char *reason, *message;
    int64_t generation;   /* of the spec that this describes */
    char *converted_name; /* what its children are named after, if not the object itself */
    bool admitted;        /* it holds room, and its pods exist or are being made */
    int round;            /* pods of any other round are on their way out */
    int retries;          /* of the user's, but for container restarts in pods that still exist */
    int restarts;         /* of the user's, all told: what backoffLimit bounds */
    int recoveries;       /* restarts that were not the user's fault */
    int whole_restarts;   /* of a job with groups: times that all started over, whoever's fault it was */
    int start_failures;   /* of those, the ones where a container could not be started for a cause that may be
                             its own */
    bool pods_bound;      /* at any time in this attempt, so its volumes may have been written to */
    bool fails_anywhere;  /* it has failed first on two nodes */
    struct string_list avoided; /* nodes on which a pod did not start, or failed */
    char *failed_on;    /* the node of the pod that failed first, until it is known whose fault that was */
    int64_t cleared_at; /* if it still runs then, that was not its own */
    char *last_nodes;   /* of its gang before a restart, until it is whole again: see assignment_write */
    int64_t started_at, finished_at;
    int64_t waiting_since;      /* since when the gang has been short of bound pods */
    int64_t retry_at;           /* no pod is made before this */
    char *cause_reason, *cause; /* of the latest restart, until the job runs again */
    bool yielded;               /* it could not start here, and lets go of its room */
    json_t *growth;             /* what it has asked pools for, or NULL: see operator/reconcile/provision.c */
    enum gang_scheduler scheduler;
    struct role_status *roles;
    int role_count;
    char **discarded; /* UIDs of pods that are accounted for and await deletion */
    size_t discarded_count;
    json_t *conditions;
};
#define status_auto CLEANUP(status_clear) struct status

const char *phase_name(enum phase phase);
/* PHASE_QUEUED for any other word. */
enum phase phase_named(const char *name);
bool phase_is_final(enum phase phase);
bool status_reason_is_of_peers(const char *reason);

/* Takes NULL, for a job with no status yet. Given a job, the roles become the job's, in its order. */
void status_read(struct status *status, const json_t *object, const struct job *job);
/* Given a job and its UID, adds what the scale subresource reads. */
json_t *status_to_json(const struct status *status, const struct job *job, const char *uid);
/* Keeps only what outlasts an attempt: retries spent, time used, and indexes that have finished. */
void status_carry(struct status *status, const struct job *job);
void status_clear(struct status *status);

void status_explain(struct status *status, const char *reason, const char *format, ...) PRINTF(3, 4);
/* Sets a condition that is independent of the phase, or with no `reason` removes it. */
void status_note(struct status *status, const char *type, const char *reason, const char *message,
                 int64_t now);
/* Makes the conditions tell the phase, the current one last, which is the one that kubectl shows. */
void status_update_conditions(struct status *status, int64_t now);
void status_resize_role(struct role_status *role, int size);
/* The indexes with this mark, as Kubernetes writes them: "0-3,7,8". */
char *status_indexes(const struct role_status *role, enum slot_mark mark);
/* Gives that mark to the indexes of such a list that are below `size`. */
void status_mark_indexes(uint8_t *marks, int size, const char *list, enum slot_mark mark);
/* For a job that has succeeded, returns how many of a role's pods were stopped before they ended. */
int status_count_stopped(const struct role_status *role);
/* Returns an empty role if the status has none of that name. It looks first at the position `likely`. */
const struct role_status *status_role(const struct status *status, const char *name, int likely);
/* Returns NULL if the status has no such condition. */
const json_t *status_condition(const struct status *status, const char *type);
int status_index_retries(const struct role_status *role, int index);
void status_count_index_retry(struct role_status *role, int index);
/* Forgets what a role has spent under its batch policy. */
void status_refresh_role(struct role_status *role);
char *status_selector(const char *uid, const char *role);
