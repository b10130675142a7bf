/* (job, observed objects, capacity, now) → actions, status. Nothing here touches a socket, a file or the
 * clock.
 *
 * The caller stores the new status before it acts, and reconciles a job again only once its caches hold
 * what it wrote. So every decision is on record before its evidence goes, and none is made twice. */
#pragma once

#include "api/status.h"
#include "clusters/capacity/fit.h"

struct reconcile_settings {
    int64_t gang_timeout, provisioning_timeout;
    int max_recoveries;
    const char *coscheduling_name;
    struct helper_images images;
};

enum pod_phase { POD_PENDING, POD_RUNNING, POD_SUCCEEDED, POD_FAILED };

struct observed_pod {
    char *uid, *name, *role;
    int index, round;
    bool placeholder;
    enum pod_phase phase;
    bool bound, ready;
    bool untried;     /* kube-scheduler has yet to come to it */
    bool disrupted;   /* stopped from outside before it ended: evicted, preempted, rejected or deleted */
    bool gone;        /* deleted, and shown only so that its end is not missed */
    bool cannot_grow; /* the autoscaler has said that it gets no node */
    int exit_code, restarts;
    int64_t created_at, ended_at;
    int64_t deleted_by;      /* when its grace period ends, if it is being deleted */
    char *reason, *message;  /* its trouble, or NULL */
    struct node_group *node; /* where it is or is to be; may be NULL */
    int64_t node_lost_at;    /* when that node counts as lost; 0 while it is well */
    const struct resources *requests;
};

struct observed_child {
    enum child_type type;
    char *uid, *name, *hash;
    bool deleting;
    bool provisioned; /* of a ProvisioningRequest, as is `failure` */
    char *failure;
};

/* What went wrong with the last actions. */
struct obstacle {
    enum { OBSTACLE_NONE, OBSTACLE_PASSING, OBSTACLE_REFUSED, OBSTACLE_INVALID } kind;
    int round;
    const char *reason;
    char *message;
};

struct reconcile_input {
    const struct reconcile_settings *settings;
    int64_t now;
    const struct job *job;
    struct gang *gang; /* the job's; its counts are scratch space */
    struct owner owner;
    int64_t generation;
    int attempt;
    bool from_gateway;    /* then it is given back rather than kept waiting */
    int64_t leased_until; /* 0 if it has no lease */
    bool deleting;
    const char *preferred; /* keys of the node groups that the gateway counted on, or NULL */

    const char *seating; /* see seating_write; may be NULL */
    struct observed_pod **pods;
    size_t pod_count;
    struct observed_child **children;
    size_t child_count;
    struct obstacle obstacle;

    struct site *site; /* with every other job's holds taken out; left as it was found */
    bool installed[CHILD_TYPES];
    const char *missing_secret;
    bool scheduler_behind; /* kube-scheduler has a long line of pods before it */
};

struct action {
    enum { ACTION_CREATE, ACTION_UPDATE, ACTION_DELETE } verb;
    enum child_type type;
    char *name, *uid;
    json_t *object;
    bool at_once; /* no kubelet is there to finish the deletion, or nothing needs one */
};

/* Room kept for a pod that does not exist yet, until the next plan or until the pod shows. */
struct hold {
    char *node; /* the name of its class */
    int role;
    int index;       /* -1 if it stands for no pod that is about to be made */
    bool opens_node; /* on a node that a pool has yet to add, the first such hold claims the node */
};

struct plan {
    struct action *actions;
    size_t action_count;
    struct hold *holds;
    size_t hold_count;
    struct fit fit;       /* has each role's demand, for the holds */
    json_t *failed_pools; /* names of pools that did not grow; NULL if none */
    json_t *grown_pools;
    int64_t wake_at; /* reconcile again then, whatever happens; 0 for never */
    bool hungry;     /* and whenever room appears */
    bool delete_job;
};
#define plan_auto CLEANUP(plan_clear) struct plan

/* Updates `status`, whose roles must be the job's, and fills an empty plan. */
void reconcile(const struct reconcile_input *input, struct status *status, struct plan *plan);
void plan_clear(struct plan *plan);
