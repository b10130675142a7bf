/* A site is one cluster as placement sees it: its nodes' free room, and what its namespaces allow.
 * The operator keeps one with a group for each node; the gateway reads one from each report. */
#pragma once

#include "api/resources.h"
#include "clusters/capacity/node_rules.h"

#include <uthash.h>

enum node_state {
    NODE_READY,
    NODE_NOT_READY,
    NODE_CORDONED,
    NODE_OBTAINABLE, /* not there yet, but its pool can grow */
    NODE_RESTING,    /* its pool could grow, but lately failed to */
};

/* What alike nodes share. */
struct node_class {
    char *name; /* of the node, where the class is one node's own */
    char *pool;
    enum node_state state;
    struct labels labels;
    struct taints taints;
    struct resources allocatable;
    const char *model;       /* of its accelerators, or "" */
    const char *model_label; /* the one that names the model, or NULL */
    double cost;             /* of one node for an hour; 0 if unknown */
    int64_t resting_until;
    size_t position; /* among the classes of a site that owns them */
    /* In the operator, of nodes that a pool can add: the labels that select the pool, and how to ask for
     * them. */
    const json_t *pool_selector;
    const char *provisioning_class;
};

/* Pods that one role of a gateway's job has on a node. Preemption needs to know them. */
struct tenant {
    const char *job; /* its id and attempt, as ID.N */
    void *holder;    /* what the reader of a report knows the job as */
    int role, pods;
    int rank; /* of the first, among its role's pods by index; -1 for pods of the gang's minimum */
};

/* Nodes of one class with the same room free, and the same tenants if those are told. */
struct node_group {
    const struct node_class *class;
    struct resources free;
    int count;
    struct tenant *tenants;
    size_t tenant_count;
    uint32_t *marks;
    size_t mark_count; /* of some of the nodes: see node_mark */
};

struct quota {
    char *name;
    struct selector scopes;
    struct resources left; /* keys are "pods", "services", "requests.cpu", "limits.cpu" and so on */
};

struct site_namespace {
    char *name;
    struct resources default_requests, default_limits;
    struct quota *quotas;
    size_t quota_count;
    char *objects; /* see site_object_mark; NULL if not known */
    UT_hash_handle hh;
};

struct runtime_class {
    char *name;
    struct resources overhead;
    struct node_rules rules;
};

struct site {
    struct node_group **groups;
    size_t group_count;
    struct site_namespace *namespaces;
    struct runtime_class *runtimes;
    size_t runtime_count;
    char *objects;          /* those outside namespaces */
    bool tolerates_devices; /* admission lets a pod tolerate the taint of each device that it asks for */
    struct labels unknown_labels; /* keys that a report leaves out */
    struct node_class **classes;  /* only where the site owns its groups */
    size_t class_count;
};

void node_class_find_model(struct node_class *class);
void node_class_clear(struct node_class *class);
/* The accelerator that the class has most of, or NULL. */
const struct amount *node_class_device(const struct node_class *class);
bool node_state_is_real(enum node_state state);
/* The largest part of any one of a node's resources that these pods take. */
double node_class_share(const struct node_class *class, const struct resources *requests, int pods);
/* A hash of a node's name, by which a gateway and an operator agree on it. Never 0. */
uint32_t node_mark(const char *name);
/* Hands one of its nodes' marks to another group. */
void node_group_move_mark(struct node_group *from, struct node_group *to, uint32_t mark);
void node_group_add_tenant(struct node_group *group, struct tenant tenant);
void node_group_forget_tenants(struct node_group *group);

struct site_namespace *site_namespace(const struct site *site, const char *name);
/* Replaces or, given NULL, removes a namespace. `facts` has the report's form. */
void site_set_namespace(struct site *site, const char *name, const json_t *facts);
void site_set_runtimes(struct site *site, const json_t *by_name);
const struct runtime_class *site_runtime(const struct site *site, const char *name);
/* Takes `times` × `charge` from each of the namespace's quotas whose scopes match. */
void site_charge(struct site *site, const char *namespace, const struct labels *scopes,
                 const struct resources *charge, int times);

/* Objects that jobs refer to are listed as short hashes, run together. A rare clash only sends a job to an
 * operator that then finds the pod refused. */
enum { SITE_MARK_LENGTH = 8 };
struct site_mark {
    char text[SITE_MARK_LENGTH + 1];
};
struct site_mark site_object_mark(const char *kind, const char *name);
bool site_lacks_object(const char *objects, const char *kind, const char *name);

/* For a site that owns its groups. */
struct node_group *site_add_group(struct site *site, const struct node_class *class,
                                  const struct resources *free, int count);
/* Merges the groups from `first` on with their equals, sets the rest beside their class, and drops empty
 * ones. */
void site_regroup(struct site *site, size_t first);
void site_clear(struct site *site);
