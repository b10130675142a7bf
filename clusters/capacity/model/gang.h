/* A gang is all that placement needs to know of a job. Jobs that differ in nothing else have equal ones. */
#pragma once

#include "api/job/job.h"
#include "api/kube/demand.h"
#include "clusters/capacity/model/node_rules.h"
#include "clusters/capacity/model/pod_sort.h"

struct node_class;

/* Node labels whose value some pods must share, and had better. Each may be NULL. */
struct topology {
    char *required, *preferred;
};

struct spread {
    struct pod_term counted;
    int most_skew, least_domains;
    bool honours_affinity, honours_taints;
};

/* What few pods have. */
struct intricacies {
    struct pod_term *attracts;
    size_t attract_count;
    json_t *written_attracts;
    struct spread *spreads;
    size_t spread_count;
    json_t *ephemeral_classes; /* a name for each ephemeral volume, or null for the default class */
    json_t *device_claims;     /* as in the pod's spec */
};

struct gang_role {
    char *name;
    int count; /* pods that must all fit */
    int extra; /* more, wherever there is room */
    const uint32_t *wishes;
    int wish_count; /* hashes of the nodes for its first pods, where they fit; 0 for any */
    struct demand demand;
    struct node_rules rules;
    char *runtime_class, *priority_class;
    bool terminating; /* has a deadline, which quota scopes tell apart */
    struct pod_sort *sort;
    struct intricacies also;
    struct topology topology;
    int slice_hosts;                 /* of the TPU slice that it selects, if that has several */
    const struct node_class *beside; /* a node that a pod of it is on already; may be NULL */
    bool unmodelled;                 /* it has constraints that this does not describe */
    bool has_previous_rules;         /* its `rules` and its runtime class are those of the role before it */
    bool unpinnable;                 /* a pin would change what its constraints mean */
};

struct gang {
    char *namespace;
    struct topology topology;
    bool grows_for_extras;
    bool roams;               /* its claims hold the same data in every cluster */
    bool has_own_claims;      /* made already, so that the claims of those names are its own */
    const char *claim_suffix; /* of their names; may be NULL */
    struct gang_role *roles;
    int role_count;
    struct resources objects; /* Services and the like, as quotas count them */
    struct labels needs;      /* kind and name of each object that the pods cannot start without */
};
#define gang_auto CLEANUP(gang_clear) struct gang

/* The job's gang at these sizes, as a small tree that can be stored and compared. */
json_t *gang_describe(const struct job *job, const int *sizes);
/* The same for one job in a cluster, whose pods others may select by its name and UID. */
json_t *gang_describe_own(const struct job *job, const int *sizes, const char *uid);
void gang_read(struct gang *gang, const json_t *description);
void gang_clear(struct gang *gang);
/* With so many roles that they are packed by first fit. */
bool gang_is_large(const struct gang *gang);
/* Whether another pod's coming can make it fit. */
bool gang_depends_on_pods(const struct gang *gang);

/* The hashes of the nodes that one role's pods are meant for, by rank. */
struct node_assignment {
    uint32_t *hashes;
    int count;
};

void assignment_set(struct node_assignment *assignment, int rank, int pods, uint32_t hash);
/* Adds a role's to text that has "MARK*PODS,..." for each role, with ";" after it. */
void assignment_write(const struct node_assignment *assignment, struct text *text);
/* Fills one for each role. `text` may be NULL. */
void assignment_read(struct node_assignment *assignments, int role_count, const char *text);
