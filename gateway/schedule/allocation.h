/* An allocation is what a placed job holds of a cluster. Its queue is charged for a pod from before the pod
 * can exist until it is confirmed gone. */
#pragma once

#include "api/kube/demand.h"

struct allocation;
struct candidate;
struct decision;
struct workload;

struct allocation_view {
    const char *namespace;
    const struct queue *queue;
    const char *choice;   /* The placement counts on these node groups, until a report shows it. */
    const char *profiles; /* The job's pods get those of these names, unless this is NULL. */
    int role_count;
    int revision;          /* This rises whenever allocation_describe would give something else. */
    bool flexible;         /* The job may run more pods than its gang, so each role has a grant. */
    bool paused;           /* The operator is to start no pod, and to let those that it has finish. */
    bool yields;           /* A waiting job counts on the room that this one is giving up. */
    bool reported;         /* The cluster's report shows pods of the job. */
    bool preempted_others; /* Other jobs were stopped for this one, and it has not run since. */
};

struct allocation_role {
    const char *name;
    int pods;                        /* The role may have this many. */
    int parallelism;                 /* The operator is to keep this many going. */
    int limit;                       /* A flexible role never runs more pods, whatever its size. */
    const char *model, *model_label; /* The label is NULL unless the pods are held to the model. */
    json_t *division;                /* The pods are held to nodes with these labels, unless this is NULL. */
};

/* A cluster last said this of one role of a placed job. */
struct role_report {
    int granted; /* The MusterJob has this `parallelism`, or with -1 none. */
    int kept;    /* This many pods of a paused job may finish. It is -1 if the job is not paused. */
    int replicas, unfinished;
    int holding, stuck; /* These count the pods that hold room, and those of them that will not stop. */
    const struct resources *requests; /* One pod asks for this. */
    json_t *pod_changes;              /* This is as the status has it. */
    const char *model;
    int gpu_part;    /* This is 0 if the pods have whole accelerators. */
    bool knows_cost; /* The pods have had nodes, so the next two hold. */
    double cost;
    int64_t priced;
};

struct allocation_news {
    bool stops;    /* The job is being stopped, for whatever reason. */
    bool finished; /* The job's end is stored. */
    bool has_run;

    const struct role_report *roles; /* The rest counts only once there are these. */
    bool has_stuck_pod;
    bool provisioning;
    bool makes_no_more_pods;
    bool sizes_are_settled; /* The job goes on, and its status speaks of its present spec. */
    bool discarding;        /* Pods that the job has given up are still there. */
};

/* An attempt has taught these things of its job. They are kept in the job's shape. */
struct lessons {
    bool used_volumes; /* Pods may have written to the job's claims. */
    bool ran;
    const char *vain_because; /* The job was given back for this reason, and would be again. */
};

/* Reports name the allocation by `key`. */
struct allocation *allocation_begin(const struct decision *decision, const char *key, int64_t now);
/* Returns what allocation_restore needs after a restart. */
json_t *allocation_describe(const struct allocation *allocation);
struct allocation *allocation_restore(struct workload *workload, struct candidate *candidate, const char *key,
                                      const json_t *description);
/* Has room kept again for the waiting job that the allocation was displaced for before a restart. */
void allocation_restore_yield(struct allocation *allocation, struct workload *beneficiary,
                              struct candidate *candidate);
/* Takes the grants that the cluster has for the allocation's own, whatever room and quota there are. */
void allocation_adopt_grants(struct allocation *allocation, const struct role_report *roles);
void allocation_end(struct allocation *allocation);

/* Brings the charge and the grants into step with the news, and asks for a pass if one would be of use. No
 * request that changes the grants may be under way. Returns false if the pods have turned out to ask for more
 * than the queue's caps have room for. */
bool allocation_follow(struct allocation *allocation, const struct allocation_news *news);
/* Notes the version of the job's MusterJob, so that a report can show the placement. 0 forgets it. */
void allocation_set_version(struct allocation *allocation, int64_t version);
/* The job's run time counts from now. The revision stays, so the caller stores the allocation itself. */
void allocation_restart_clock(struct allocation *allocation, int64_t now);
/* Looks for free room in another cluster, for a job that waits for a pool to grow. Returns that cluster's
 * name or NULL. The room is kept until the allocation ends, or the move is called off. */
const char *allocation_seek_free_room(struct allocation *allocation, int64_t now);
void allocation_call_off_move(struct allocation *allocation);
/* Returns the job's new shape, or NULL if it stays as it is. `identity` is the cluster's, and may be NULL. */
char *allocation_learn(const struct allocation *allocation, const char *identity, struct lessons lessons);

struct allocation_view allocation_view(const struct allocation *allocation);
struct allocation_role allocation_role(const struct allocation *allocation, int role);
/* Tells whether the cluster has the present grants. `roles` may be NULL. */
bool allocation_is_granted(const struct allocation *allocation, const struct role_report *roles);
/* Returns the nodes that the pods are meant for, as the operator reads them. */
char *allocation_describe_nodes(const struct allocation *allocation);
/* Returns what is metered from now on, by model. */
json_t *allocation_describe_usage(const struct allocation *allocation);
