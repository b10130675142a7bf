/* (job, observed objects, capacity, now) → actions, status. Nothing here touches a socket, a file or the
 * clock.
 *
 * The caller stores the new status before it acts, and reconciles a job again only once its caches hold
 * what it wrote. So every decision is on record before its evidence goes, and none is made twice. */
#pragma once

#include "api/job/orders.h"
#include "api/job/status.h"
#include "api/render/render.h"
#include "clusters/capacity/fit/fit.h"

struct reconcile_settings {
    int64_t gang_timeout, start_timeout, provisioning_timeout;
    int64_t scale_up_grace; /* for which an autoscaler that cannot add a node may change its mind */
    int64_t job_backoff;    /* the first wait before a pod is retried under a batch policy */
    int64_t stuck_after;    /* the end of a pod's grace period */
    int max_recoveries;
    const char *coscheduling_name;
    struct helper_images images;
};

#define NODE_REJECTED "NodeRejected"

enum pod_phase { POD_PENDING, POD_RUNNING, POD_SUCCEEDED, POD_FAILED };

struct observed_pod {
    char *uid, *namespace, *name, *role;
    int index, round;
    bool placeholder;
    int64_t version;
    enum pod_phase phase; /* as its main container has it, where one is named */
    bool holds_room;      /* any of its containers may still run */
    bool bound, ready;
    bool initializing; /* an init container of the user's is at work */
    /* What keeps a container from being started. */
    enum { NOT_BLOCKED, BLOCKED_PERHAPS_BY_NODE, BLOCKED_BY_SPEC } blocked;
    /* By its kubelet. Only the last is the node's fault; a pod can bring about the others. */
    enum { NOT_REJECTED, REJECTED, REJECTED_UNEXPECTEDLY } rejected;
    bool untried;   /* kube-scheduler has yet to come to it */
    bool disrupted; /* stopped from outside before it ended: evicted, preempted, rejected or deleted */
    bool gone;      /* deleted, and shown only so that its end is not missed */
    /* What the autoscaler has said of a placeholder. */
    bool scale_up_triggered;
    char *scale_up_failure, *no_scale_up;
    struct string_list failed_zones;
    int exit_code, restarts;
    /* Once it has failed or been disrupted: {exitCodes: by container, conditions: each one's status by type}.
     */
    json_t *evidence;
    int64_t created_at, bound_at, ended_at;
    int64_t fenced_at;       /* when it stops itself; 0 for never */
    int64_t stuck_at;        /* when it counts as stuck, if it is being deleted */
    int64_t deleted_by;      /* when its grace period ends, if it is being deleted */
    char *reason, *message;  /* its trouble, or NULL */
    struct node_group *node; /* where it is or is to be; may be NULL */
    int64_t node_lost_at;    /* when that node counts as lost; 0 while it is well */
    const char *node_notice; /* by which that node announces its end, or NULL */
    const char *node_fault;  /* one that it has shown since the pod was made, and of late; or NULL */
    const struct resources *requests;
};

struct observed_child {
    enum child_type type;
    char *uid, *name, *hash;
    bool deleting;
    bool owned;       /* by the job, so that it would go with it */
    bool provisioned; /* of a ProvisioningRequest, as are the next two */
    char *failure;
    char *unmet; /* why it is not provisioned yet, while it is still being tried */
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
    bool from_gateway;            /* then it is given back rather than kept waiting */
    const char *gateway, *job_id; /* the ids of that gateway and its job; may be NULL */
    struct orders orders;
    int64_t leased_until; /* 0 if it has no lease */
    bool deleting;
    struct observed_pod **pods;
    size_t pod_count;
    struct observed_child **children;
    size_t child_count;
    struct obstacle obstacle;

    struct snapshot *snapshot; /* with every other job's holds taken out; left as it was found */
    bool installed[CHILD_TYPES];
    const char *missing_secret;
    int64_t shared_until;    /* until then, the shared children that are not its own count as being there */
    bool scheduler_behind;   /* kube-scheduler has a long line of pods before it */
    bool from_former_leader; /* of its gateways, whose successor may have placed it elsewhere */
    bool stalled;            /* the gang has been silent for longer than it may */
};

struct child_action {
    enum { ACTION_CREATE, ACTION_UPDATE, ACTION_DELETE } verb;
    enum child_type type;
    char *name, *uid;
    json_t *object;
    int64_t version; /* if set, it is deleted only while it is at that one */
    bool at_once;    /* no kubelet is there to finish the deletion, or nothing needs one */
};

/* Room kept for a pod that does not exist yet, until the next plan or until the pod shows. */
struct hold {
    char *node; /* the name of its class */
    int role;
    int index;       /* -1 if it stands for no pod that is about to be made */
    bool opens_node; /* on a node that a pool has yet to add, the first such hold takes the node */
    struct resident resident;
};

struct blame {
    char *node;
    const char *reason;
    char *message;
};

struct plan {
    struct child_action *actions;
    size_t action_count;
    struct hold *holds;
    size_t hold_count;
    struct blame *blames;
    size_t blame_count;
    struct fit fit;       /* has each role's demand, for the holds */
    json_t *failed_pools; /* names of pools that did not grow, or POOL/ZONE; NULL if none */
    int64_t pools_asked_at;
    json_t *grown_pools;
    int64_t wake_at; /* reconcile again then, whatever happens; 0 for never */
    bool hungry;     /* and whenever room appears */
    int stuck_pods;
    bool delete_job;
};
#define plan_auto CLEANUP(plan_clear) struct plan

/* Updates `status`, whose roles must be the job's, and fills an empty plan. */
void reconcile(const struct reconcile_input *input, struct status *status, struct plan *plan);
void plan_clear(struct plan *plan);
bool pod_is_stuck(const struct observed_pod *pod, int64_t now);
