/* This folder describes the two sides of a placement, a cluster's nodes and a job's gang. It does no I/O.
 *
 * A snapshot is one cluster as placement sees it: its nodes' free room, and what its namespaces allow.
 * The operator keeps one with a group for each node; the gateway reads one from each report. */
#pragma once

#include "api/kube/demand.h"
#include "base/json/arena.h"
#include "clusters/capacity/model/node_rules.h"
#include "clusters/capacity/model/pod_sort.h"

#include <uthash.h>

enum node_state {
    NODE_READY,
    NODE_NOT_READY,
    NODE_CORDONED,
    NODE_OBTAINABLE, /* The node is not there yet, but its pool can grow. */
    NODE_RESTING,    /* The node's pool could grow, but lately failed to. */
};

/* A class is what alike nodes share. */
struct node_class {
    char *name; /* A class that is one node's own has that node's name. */
    char *pool;
    enum node_state state;
    struct labels labels;
    struct taints taints;
    struct resources allocatable;
    const char *model;       /* This is the accelerators' model, or "". */
    const char *model_label; /* This label names the model, unless it is NULL. */
    double cost;             /* One node costs this much for an hour. */
    bool priced;             /* The pool has a cost, which may be 0. */
    int64_t resting_until;
    bool suspect;      /* The node has had a fault of late, and is used last. */
    bool left_out;     /* The node counts as cordoned, for its faults. */
    int wear;          /* Wear breaks ties. It is higher for a more recent fault, and 0 with none. */
    bool shares_limit; /* A node that the pool adds in another zone is one fewer here too. */
    bool alone; /* A gang that gets new nodes of this class gets no others, as with a queued request. */
    /* The class stands for whatever nodes an autoscaler may make up, within its allocatable in all. */
    bool invented;
    int arriving;    /* In the operator, this many nodes were asked for, and are starting. */
    size_t position; /* This is an index among the classes of a snapshot that owns them. */
    /* In the operator, a class of nodes that a pool can add has the labels that select the pool, and how to
     * ask for the nodes. */
    const json_t *pool_selector;
    const char *provisioning_class;
};

/* An occupant is the pods that one role of a gateway's job has on a node. Preemption needs to know them. */
struct occupant {
    const char *job; /* This is the job's id and attempt, as ID.N. */
    void *holder;    /* The reader of a report knows the job as this. */
    int role, pods;
    /* This is the first pod's rank among its role's pods by index, or -1 for pods of the gang's minimum. */
    int rank;
};

/* A resident is the pods of one sort on a node. */
struct resident {
    const struct pod_sort *sort;
    int pods;
    const char *job;    /* While a report is written, this may name the job as an occupant does. */
    const void *holder; /* The snapshot's owner knows the pods as this, which may be NULL. */
};

/* A group is nodes of one class with the same room free, and the same occupants if those are told. */
struct node_group {
    const struct node_class *class;
    struct resources free;
    int count;
    struct occupant *occupants;
    size_t occupant_count;
    struct resident **residents; /* Only a snapshot that knows its nodes has residents. */
    size_t resident_count;
    uint32_t *hashes;
    size_t hash_count; /* Some of the nodes have their node_hash in `hashes`. */
};

struct quota {
    char *name;
    struct selector scopes;
    struct resources left; /* The keys are "pods", "services", "requests.cpu", "limits.cpu" and so on. */
};

struct snapshot_namespace {
    char *name;
    struct resources default_requests, default_limits;
    struct quota *quotas;
    size_t quota_count;
    char *objects; /* This has the object_hash_of each object, or is NULL if they are not known. */
    /* This has {requests, unproven?, missing?} for each "template/NAME" and "claim/NAME". */
    json_t *device_claims;
    UT_hash_handle hh;
};

struct runtime_class {
    char *name;
    struct resources overhead;
    struct node_rules rules;
};

struct snapshot {
    struct node_group **groups;
    size_t group_count;
    struct snapshot_namespace *namespaces;
    struct runtime_class *runtimes;
    size_t runtime_count;
    /* This has each PriorityClass's value, or null if it preempts nothing. The key "" is for the default
     * class. It is NULL if they are not known. */
    json_t *priorities;
    bool tolerates_devices; /* Admission lets a pod tolerate the taint of each device that it asks for. */
    struct labels unknown_labels; /* The report leaves out these keys. */
    /* Unknown labels move here once the report's detail has told their values. */
    struct labels omitted_labels;
    struct node_class **classes; /* Only a snapshot that owns its groups has its classes here. */
    size_t class_count;
    struct string_list topology_levels; /* These are node labels, from the widest domains to the narrowest. */
    bool knows_nodes;    /* Each real group is one node, with its name, all its labels, and its residents. */
    bool knows_all_pods; /* The residents are all pods, and not just the assertive ones. */
    bool knows_devices;
    json_t *device_asks;         /* These are as devices.h has them, after the survey. This may be NULL. */
    json_t *storage;             /* This has the form that volumes.h gives, or is NULL if it is not known. */
    char *facts;                 /* This is a digest of the storage and the devices, and may be NULL. */
    struct pod_sort *sorts;      /* This table finds a sort by its text. */
    struct pod_sort **repellers; /* These sorts have anti-affinity for other jobs' pods. */
    size_t repeller_count;
    bool has_unlisted_repellers;
    /* At a gateway, a snapshot has the cluster's name, and what the gateway would copy there, by namespace
     * and then by KIND/NAME. A claim that has been made somewhere has that cluster as its `home`. Both are
     * borrowed. */
    const char *cluster;
    const json_t *companions;
    /* At a gateway, this has what admission there has lately done to pods, by their roles' keys. It is
     * borrowed. */
    const json_t *pod_changes;
    struct arena arena; /* A snapshot that owns its groups keeps single nodes' classes and residents here. */
};

void node_class_find_model(struct node_class *class);
void node_class_clear(struct node_class *class);
/* Returns the accelerator that the class has most of, or NULL. */
const struct amount *node_class_device(const struct node_class *class);
bool node_state_is_real(enum node_state state);
/* Returns the largest part of any one of a node's resources that these pods take. */
double node_class_share(const struct node_class *class, const struct resources *requests, int pods);
/* Returns the part of a node's cost that these pods bear. Slices count as their part of its accelerators, and
 * other devices, such as a network card, not at all. */
double node_class_paid_share(const struct node_class *class, const struct resources *requests, int pods);
/* A gateway and an operator know a node by this hash of its name, which is never 0. */
uint32_t node_hash(const char *name);
/* Hands the hash of one node from its group to another. */
void node_group_move_hash(struct node_group *from, struct node_group *to, uint32_t hash);
void node_group_add_occupant(struct node_group *group, struct occupant occupant);
void node_group_forget_occupants(struct node_group *group);

void node_group_add_resident(struct node_group *group, struct resident *resident);
void node_group_remove_resident(struct node_group *group, const struct resident *resident);
/* Takes nodes that a pool could add out of the pool's headroom, or with a negative number gives them back. */
void snapshot_take_headroom(const struct snapshot *snapshot, struct node_group *group, int nodes);

/* Returns how many nodes a group has beyond the groups before it, whose zones may share its pool's limit. */
int snapshot_own_nodes(const struct node_group *const *groups, size_t index);

/* Returns the sort with this description, which lasts until it has been released as often as acquired. */
struct pod_sort *snapshot_acquire_sort(struct snapshot *snapshot, const char *text);
void snapshot_release_sort(struct snapshot *snapshot, struct pod_sort *sort);

struct snapshot_namespace *snapshot_namespace(const struct snapshot *snapshot, const char *name);
/* Replaces or, given NULL, removes a namespace. `facts` has the report's form. */
void snapshot_set_namespace(struct snapshot *snapshot, const char *name, const json_t *facts);
void snapshot_set_runtimes(struct snapshot *snapshot, const json_t *by_name);
const struct runtime_class *snapshot_runtime(const struct snapshot *snapshot, const char *name);
/* Returns what admission gives a pod of this namespace and runtime class, which may be NULL. */
struct demand_defaults snapshot_defaults(const struct snapshot *snapshot, const char *namespace,
                                         const char *runtime);
/* Counts what the fillers below this priority hold as free, and with -1 no longer. Returns whether there are
 * any. */
bool snapshot_lend_fillers(const struct snapshot *snapshot, int64_t priority, int sign);
/* Returns whether any node has some of the resource, or any pool would give it. */
bool snapshot_offers(const struct snapshot *snapshot, const char *resource);
/* Takes `times` × `charge` from each of the namespace's quotas whose scopes match. */
void snapshot_charge(struct snapshot *snapshot, const char *namespace, const struct labels *scopes,
                     const struct resources *charge, int times);

/* Objects that jobs refer to are listed as short hashes, run together. A rare clash only sends a job to an
 * operator that then finds the pod refused. */
enum { OBJECT_HASH_LENGTH = 8 };
struct object_hash {
    char text[OBJECT_HASH_LENGTH + 1];
};
struct object_hash object_hash_of(const char *kind, const char *name);
bool snapshot_lacks_object(const char *objects, const char *kind, const char *name);

/* The snapshot must own its groups. */
struct node_group *snapshot_add_group(struct snapshot *snapshot, const struct node_class *class,
                                      const struct resources *free, int count);
/* Merges the groups from `first` on with their equals, sets the rest beside their class, and drops empty
 * ones. */
void snapshot_regroup(struct snapshot *snapshot, size_t first);
void snapshot_clear(struct snapshot *snapshot);

/* Returns the one of these labels that names an accelerator's model, or NULL. */
const char *node_model_label(const struct labels *labels);
