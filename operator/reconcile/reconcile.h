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
    int64_t scale_up_grace; /* An autoscaler that cannot add a node may change its mind for this long. */
    int64_t job_backoff;    /* This is the first wait before a pod is retried under a batch policy. */
    int64_t stuck_after;    /* A pod is stuck this long after the end of its grace period. */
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
    enum pod_phase phase; /* The phase is that of the job's own containers. */
    bool holds_room;      /* Some container of the pod may still run. */
    bool bound, ready;
    bool initializing; /* An init container of the user's is at work. */
    /* This says what keeps a container from being started. */
    enum {
        NOT_BLOCKED,
        BLOCKED_PERHAPS_BY_NODE,
        BLOCKED_BY_SPEC,
        BLOCKED_ON_NODE, /* No wait will help on this node. */
        BLOCKED_FOR_GOOD /* None will on any node that lacks the image. */
    } blocked;
    /* A kubelet has failed the pod before any container of it ran. */
    enum { NOT_REJECTED, REJECTED, REJECTED_UNEXPECTEDLY } rejected;
    bool nominated; /* kube-scheduler is evicting others for the pod. */
    bool untried;   /* kube-scheduler has yet to come to the pod. */
    bool disrupted; /* The pod was evicted, preempted, rejected or deleted before it ended. */
    bool evicted;   /* The disruption was an eviction or a preemption. */
    bool fenced;    /* The pod has stopped itself at its fence. */
    bool has_finalizers;
    bool between_runs;    /* One of the job's own containers has failed, and the kubelet will restart it. */
    bool self_inflicted;  /* No peer can have caused the failure, as when memory runs out. */
    bool container_lost;  /* The runtime has lost the container, as at a reboot, and made up its exit code. */
    bool injected_failed; /* The pod has failed by a container that is not the job's. */
    bool gone;            /* The pod has been deleted, and is shown only so that its end is not missed. */
    /* The next fields have what the autoscaler has said of a placeholder. */
    bool scale_up_triggered;
    char *scale_up_failure, *no_scale_up;
    struct string_list failed_zones;
    int exit_code;
    int restarts; /* This counts the restarts of the job's own containers. */
    /* Once it has failed or been disrupted: {exitCodes: by container, conditions: each one's status by type}.
     */
    json_t *evidence;
    int64_t created_at, bound_at, ended_at;
    int64_t started_at;         /* The first run of its containers began then. This is 0 after a restart. */
    int64_t fenced_at;          /* The pod stops itself then, or with 0 never. */
    int64_t stuck_at;           /* A pod that is being deleted counts as stuck then. */
    int64_t deleted_by;         /* The grace period of a pod that is being deleted ends then. */
    char *reason, *message;     /* These tell of the pod's trouble, or are NULL. */
    char *container;            /* The trouble is this container's, unless this is NULL. */
    char *crash_reason, *crash; /* These tell why one of the job's own containers last ended, or are NULL. */
    struct node_group *node;    /* The pod is on this node, or is to be. This may be NULL. */
    const char *node_name;      /* This names that node, even if its Node is gone. */
    int64_t node_lost_at;       /* The node counts as lost then. This is 0 while it is well. */
    const char *node_notice;    /* The node announces its end by this, unless it is NULL. */
    /* The node has shown this fault of late, and since the pod was made. This may be NULL. */
    const char *node_fault;
    const struct resources *requests;
};

struct observed_child {
    enum child_type type;
    char *uid, *name, *hash;
    bool deleting;
    bool owned;       /* The job owns the child, which so would go with it. */
    bool provisioned; /* This field and the next two are for a ProvisioningRequest. */
    char *failure;
    char *unmet; /* This says why the request is not provisioned yet, while it is still being tried. */
};

/* An obstacle is what went wrong with the last actions. */
struct obstacle {
    enum {
        OBSTACLE_NONE,
        OBSTACLE_UNANSWERED,
        OBSTACLE_PASSING,
        OBSTACLE_QUOTA,
        OBSTACLE_REFUSED,
        OBSTACLE_INVALID
    } kind;
    int round;
    const char *reason;
    char *message;
};

struct reconcile_input {
    const struct reconcile_settings *settings;
    int64_t now;
    const struct job *job;
    struct gang *gang; /* The counts of the job's gang are scratch space. */
    struct owner owner;
    int64_t generation;
    int attempt;
    bool from_gateway;            /* A gateway's job is given back rather than kept waiting. */
    const char *gateway, *job_id; /* These are the ids of the gateway and of its job, or NULL. */
    struct orders orders;
    int64_t leased_until; /* This is 0 if the job has no lease. */
    bool deleting;
    struct observed_pod **pods;
    size_t pod_count;
    struct observed_child **children;
    size_t child_count;
    struct obstacle obstacle;

    /* Every other job's holds have been taken out of the snapshot, which is left as it was found. */
    struct snapshot *snapshot;
    bool installed[CHILD_TYPES];
    const char *missing_secret;
    int64_t shared_until;  /* Until then, shared children that are not the job's own count as being there. */
    bool scheduler_behind; /* kube-scheduler has a long line of pods before it */
    /* A former leader sent the job, and its successor may have placed it elsewhere. */
    bool from_former_leader;
    bool stalled; /* The gang has been silent for longer than it may. */
};

struct child_action {
    enum { ACTION_CREATE, ACTION_UPDATE, ACTION_DELETE } verb;
    enum child_type type;
    char *name, *uid;
    json_t *object;
    int64_t version; /* If this is set, the object is deleted only while it has this version. */
    bool at_once;    /* No kubelet is there to finish the deletion, or nothing needs one. */
};

/* Room kept for a pod that does not exist yet, until the next plan or until the pod shows. */
struct hold {
    char *node; /* This is the name of the node's class. */
    int role;
    int index;       /* This is -1 if the hold stands for no pod that is about to be made. */
    bool opens_node; /* On a node that a pool has yet to add, the first hold takes the node. */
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
    struct fit fit; /* The fit has each role's demand, for the holds. */
    /* These pools did not grow. Each is a name or POOL/ZONE, and with none this is NULL. */
    json_t *failed_pools;
    int64_t pools_asked_at;
    json_t *grown_pools;
    int64_t wake_at; /* The job is reconciled again then, whatever happens, or with 0 never. */
    bool hungry;     /* The job is reconciled again whenever room appears. */
    int stuck_pods;
    bool delete_job;
};
#define plan_auto CLEANUP(plan_clear) struct plan

/* Updates `status`, whose roles must be the job's, and fills an empty plan. */
void reconcile(const struct reconcile_input *input, struct status *status, struct plan *plan);
void plan_clear(struct plan *plan);
bool pod_is_stuck(const struct observed_pod *pod, int64_t now);
