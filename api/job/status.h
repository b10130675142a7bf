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
    PHASE_RETURNED, /* The job was given back to the gateway, has no pod left, and never starts here again. */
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

/* A mark is what is known of one index of a role, whether or not its pod still exists. */
enum slot_mark { SLOT_NEW, SLOT_STARTED, SLOT_SUCCEEDED, SLOT_FAILED, SLOT_MARKS };

/* Costs are kept in millionths. */
#define COST_ONE 1e6

/* What is counted for one index. All but `retries` are of its current pod. */
struct slot_counts {
    int retries;       /* This counts the index's retries under backoffLimitPerIndex. */
    int restarts_seen; /* This many restarts of the pod's own containers have been judged. */
    int restarts_own;  /* This many of those were the job's doing. */
    int excuses;       /* This many more failures belong to the incident whose aftermath it is. */
};

struct role_status {
    char *name;
    char *model;      /* This is the model of the pods' accelerators, or NULL. */
    int gpu_part;     /* Each of those is this many thousandths of a whole one, or with 0 whole. */
    int64_t pod_cost; /* This is what one pod costs for an hour, on average. */
    int64_t priced;   /* This many thousandths of the pods are on nodes that have a cost. */
    int size;         /* This is the size in force, which a refused edit does not change. */
    int active, ready, succeeded, failed;
    int holding;               /* This many pods hold room, whatever the job makes of them. */
    int stuck;                 /* This many of the pods that hold room will not stop. */
    struct resources requests; /* This is the most that any pod which holds room asks for. */
    /* A dry run has shown that admission does this to the role's pods. It is NULL until one has been
     * answered. See clusters/capacity/model/pod_changes.h. */
    json_t *pod_changes;
    uint8_t *marks;             /* Each index has one enum slot_mark. */
    struct slot_counts *counts; /* This is NULL until an index has a count. */
    /* The rest is of a role with a batch policy. */
    /* This counts the pods' retries since the role last started over. A job that is one batch counts in its
     * own status. */
    int retries;
    int streak;   /* This counts failures since the last success, which the wait before a retry grows with. */
    int restarts; /* This counts the times that the role started over alone. */
    int64_t started_at; /* This is set only if the role has a deadline. */
};

struct status {
    bool exists; /* An operator has written it. */
    enum phase phase;
    char *reason, *message;
    int64_t generation;      /* The status describes this generation of the spec. */
    char *converted_name;    /* The job's children are named after this, if not after the object itself. */
    bool admitted;           /* The job holds room, and its pods exist or are being made. */
    int round;               /* Pods of any other round are on their way out. */
    int retries;             /* This counts the user's retries, and is what backoffLimit bounds. */
    int restarts;            /* Users see this count of them. In a stored status it may be the higher. */
    int recoveries;          /* This counts restarts that were not the user's fault. */
    int recoveries_forgiven; /* The job had so many when it last showed that it gets on. */
    int whole_restarts;      /* This counts the times that all groups started over, whoever's fault it was. */
    /* This counts the recoveries in which a container could not be started, for a cause that may be the job's
     * own. */
    int start_failures;
    /* A pod has had a node in this attempt, so the job's volumes may have been written to. */
    bool pods_bound;
    bool fails_anywhere;        /* The job has failed first on two different nodes. */
    struct string_list avoided; /* On these nodes a pod did not start, or failed. */
    /* This is the node of the pod that failed first, until it is known whose fault that was. */
    char *failed_on;
    int64_t cleared_at; /* If the job still runs then, that failure was the node's. */
    /* The gang had these nodes before a restart, and is not yet whole again. See assignment_write. */
    char *last_nodes;
    int64_t started_at, finished_at;
    int64_t waiting_since;          /* The gang has been short of bound pods since then. */
    int64_t retry_at;               /* No pod is made before then. */
    char *cause_reason, *cause;     /* These explain the latest restart, until the job runs again. */
    char *failure_reason, *failure; /* These tell of the last pod that failed for good. */
    json_t *incidents;              /* This may be NULL. See incidents.h. */
    /* Until this time, the slots' excuses hold. They belong to the incident of this number, or with 0 to
     * none. */
    int64_t aftermath_until;
    int aftermath_of;
    char *aftermath_node; /* With no incident, they are for this node's sake, or with NULL for a resize's. */
    bool awaits_peers;    /* No pod is made until those that are starting have started. */
    bool yielded;         /* The job could not start here, and lets go of its room. */
    /* This is what the job has asked pools for, or NULL. See operator/reconcile/provision.c. */
    json_t *growth;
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
/* Keeps only what outlasts an attempt: retries spent, time used, incidents, and indexes that have finished.
 */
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
struct slot_counts status_counts(const struct role_status *role, int index);
struct slot_counts *status_edit_counts(struct role_status *role, int index);
/* Forgets what a role has spent under its batch policy. */
void status_refresh_role(struct role_status *role);
char *status_selector(const char *uid, const char *role);
