/* A gang is all that placement needs to know of a job. Jobs that differ in nothing else have equal ones. */
#pragma once

#include "api/job/job.h"
#include "api/kube/demand.h"
#include "clusters/capacity/model/node_rules.h"
#include "clusters/capacity/model/pod_sort.h"

struct node_class;

/* Some pods must share the value of the `required` node label, and had better share that of the `preferred`
 * one. Each may be NULL. */
struct topology {
    char *required, *preferred;
};

struct spread {
    struct pod_term counted;
    int most_skew, least_domains;
    bool honours_affinity, honours_taints;
};

/* Few pods have any of these. */
struct intricacies {
    struct pod_term *attracts;
    size_t attract_count;
    json_t *written_attracts;
    struct spread *spreads;
    size_t spread_count;
    /* Each ephemeral volume has its storage class's name here, or null for the default class. */
    json_t *ephemeral_classes;
    json_t *device_claims; /* These are as in the pod's spec. */
};

enum { ROLE_KEY_LENGTH = 24 };

struct gang_role {
    char *name;
    int count; /* This many pods must all fit. */
    int extra; /* This many more are placed wherever there is room. */
    const uint32_t *wishes;
    /* `wishes` has the hashes of the nodes for the role's first pods, which go there if they fit. A hash of 0
     * is any node. */
    int wish_count;
    struct demand demand;
    /* Admission is taken to treat alike the pods of all roles that have this key, which covers the namespace.
     */
    char key[ROLE_KEY_LENGTH + 1];
    const json_t *changes; /* The operator lends the role its own here. See pod_changes.h. */
    struct node_rules rules;
    char *runtime_class, *priority_class;
    char *scheduler;  /* This is NULL for the default one. */
    bool terminating; /* The pods have a deadline, which quota scopes tell apart. */
    struct pod_sort *sort;
    struct intricacies also;
    struct topology topology;
    int slice_hosts;                 /* If the role selects a TPU slice of several hosts, it has this many. */
    const struct node_class *beside; /* A pod of the role is on this node already, unless this is NULL. */
    bool has_accelerators;           /* Device claims count too, whatever they come to. */
    bool unmodelled;                 /* The role has constraints that this struct does not describe. */
    bool has_previous_rules; /* The role's `rules` and runtime class are those of the role before it. */
    bool unpinnable;         /* A pin would change what the role's constraints mean. */
};

/* See clusters/capacity/rules/profiles.h. */
struct gang_profiles {
    char *asked;      /* The job's annotation names this, unless it is NULL. */
    bool spans_nodes; /* More than one pod that a profile would serve runs at once. */
    /* The pods get the chosen ones, and keep to nodes for which none of the other offered ones is. Both lists
     * are borrowed. While `chosen` is NULL, a fit tries each choice. */
    json_t *offered, *chosen;
};

struct gang {
    char *namespace;
    struct topology topology;
    struct gang_profiles profiles;
    bool has_accelerators;
    bool grows_for_extras;
    bool roams; /* The gang's claims hold the same data in every cluster. */
    /* The gang's claims have been made already, so the claims of those names are its own. */
    bool has_own_claims;
    const char *claim_suffix; /* The claims' names end in this, unless it is NULL. */
    json_t *sent_templates;   /* See claim_editions_note. */
    struct gang_role *roles;
    int role_count;
    struct resources objects; /* These are Services and the like, as quotas count them. */
    struct labels needs; /* This has the kind and name of each object that the pods cannot start without. */
};
#define gang_auto CLEANUP(gang_clear) struct gang

/* Returns the job's gang at these sizes, as a small tree that can be stored and compared. */
json_t *gang_describe(const struct job *job, const int *sizes);
/* This is gang_describe for one job in a cluster, whose pods others may select by its name and UID. */
json_t *gang_describe_own(const struct job *job, const int *sizes, const char *uid);
void gang_read(struct gang *gang, const json_t *description);
void gang_clear(struct gang *gang);
/* Returns whether the role's scheduler may find this resource on a node that does not list it. */
bool gang_role_may_leave_unlisted(const struct gang_role *role, const char *resource);
bool gang_role_takes_profiles(const struct gang *gang, const struct gang_role *role);
/* A large gang has so many roles that they are packed by first fit. */
bool gang_is_large(const struct gang *gang);
/* Returns whether another pod's coming can make the gang fit. */
bool gang_depends_on_pods(const struct gang *gang);

/* An assignment has the hashes of the nodes that one role's pods are meant for, by rank. */
struct node_assignment {
    uint32_t *hashes;
    int count;
};

void assignment_set(struct node_assignment *assignment, int rank, int pods, uint32_t hash);
/* Adds one role's assignment to the text, as "MARK*PODS,..." with ";" after it. */
void assignment_write(const struct node_assignment *assignment, struct text *text);
/* Fills an assignment for each role. `text` may be NULL. */
void assignment_read(struct node_assignment *assignments, int role_count, const char *text);
