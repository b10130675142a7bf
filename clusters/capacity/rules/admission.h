/* What a cluster's API server will make of a gang's pods: their true demand, and whether it lets them in. */
#pragma once

#include "clusters/capacity/model/gang.h"
#include "clusters/capacity/model/snapshot.h"

/* A volume of a pod's, as its cluster has it. */
struct admitted_volume {
    char *claim;        /* NULL if each pod gets its own */
    const char *driver; /* that attaches it; may be NULL */
    bool one_pod;       /* may use it at a time */
    struct node_rules reach;
};

/* One role's pod, as admitted. */
struct admitted_pod {
    const struct gang_role *role;
    const struct runtime_class *runtime;
    struct taints tolerations; /* those that admission adds */
    struct resources requests;
    struct resources charge; /* against quotas, under their keys */
    struct labels scopes;    /* the quota scopes that it is in */
    bool wants_device;
    struct admitted_volume *volumes;
    size_t volume_count;
    struct resources claimed; /* the part of its requests that its device claims come to */
    char *missing;            /* an object that those need, or NULL */
    const char *unproven;     /* what of it is not modelled, or NULL */
};

struct refusal {
    const char *reason; /* NULL if there is none */
    char *message;
};
#define refusal_auto CLEANUP(refusal_clear) struct refusal

void refusal_set(struct refusal *refusal, const char *reason, const char *format, ...) PRINTF(3, 4);
void refusal_clear(struct refusal *refusal);

/* One for each role. */
struct admitted_pod *admission_pods(const struct snapshot *snapshot, const struct gang *gang);
void admission_pods_free(struct admitted_pod *pods, int count);
/* Whether the namespace and the objects that the gang needs exist, and every quota holds `counts` (by role)
 * of its pods as a whole. `refusal` may be NULL. */
bool admission_allows(const struct snapshot *snapshot, const struct gang *gang,
                      const struct admitted_pod *pods, const int *counts, struct refusal *refusal);

/* One of those objects, in a namespace that the cluster has; true for any other. */
bool admission_has_object(const struct snapshot *snapshot, const struct gang *gang, const char *kind,
                          const char *name, struct refusal *refusal);

/* By its selector and its node affinity alone. `why` may be NULL. */
bool admission_selects(const struct snapshot *snapshot, const struct admitted_pod *pod,
                       const struct node_class *class, char **why);
enum exclusion { NOT_SELECTED, NOT_TOLERATED, NOT_AVAILABLE, NOT_EXCLUDED };
/* Why the pod may not run on nodes of this class, whatever their room. `why` may be NULL. */
enum exclusion admission_exclusion(const struct snapshot *snapshot, const struct admitted_pod *pod,
                                   const struct node_class *class, char **why);
/* Whether every node is sure to get the same answer from that for this pod as for the role before it. */
bool admission_is_like_previous(const struct admitted_pod *pod);
/* How many such pods the room holds. */
int admission_slots(const struct resources *room, const struct resources *requests);
