/* This folder says which pod may go on which node, as the API server and kube-scheduler would have it.
 *
 * This works out what a cluster's API server will make of a gang's pods: their true demand, and whether it
 * lets them in. */
#pragma once

#include "clusters/capacity/model/gang.h"
#include "clusters/capacity/model/snapshot.h"

/* This is a pod's volume, as its cluster has it. */
struct admitted_volume {
    char *claim;        /* This is NULL if each pod gets its own claim. */
    const char *driver; /* This driver attaches the volume, unless it is NULL. */
    bool one_pod;       /* Only one pod may use the volume at a time. */
    struct node_rules reach;
};

/* This is one role's pod, as it would be admitted. */
struct admitted_pod {
    const struct gang_role *role;
    const struct runtime_class *runtime;
    struct gang_profiles
        profiles;    /* This is empty unless the pod takes profiles. It is void once a fit has ended. */
    json_t *changes; /* These are as pod_changes.h has them, or NULL. */
    struct node_rules added; /* Admission adds these, and they win over the role's own. */
    struct resources requests;
    struct resources charge; /* This is what quotas are charged, under their keys. */
    struct labels scopes;    /* The pod is in these quota scopes. */
    bool wants_device;
    bool may_keep_edition; /* The edition of one of its claim templates is not known. */
    json_t *openers;  /* Of these profiles, those that only tolerate open their nodes to it. It is void as
                         `profiles` is. */
    int64_t priority; /* The pod displaces the fillers below this. */
    struct resources
        unlisted; /* The pod's scheduler alone knows where these are, so `requests` lacks them. */
    struct admitted_volume *volumes;
    size_t volume_count;
    struct resources claimed; /* The pod's device claims come to this part of its requests. */
    char *missing;            /* The device claims need this object, which is missing. This may be NULL. */
    const char *unproven;     /* This says what of the pod is not modelled, or is NULL. */
};

struct refusal {
    const char *reason; /* The reason is NULL if nothing is refused. */
    char *message;
};
#define refusal_auto CLEANUP(refusal_clear) struct refusal

void refusal_set(struct refusal *refusal, const char *reason, const char *format, ...) PRINTF(3, 4);
void refusal_clear(struct refusal *refusal);

/* Returns a pod for each role. */
struct admitted_pod *admission_pods(const struct snapshot *snapshot, const struct gang *gang);
void admission_pods_free(struct admitted_pod *pods, int count);
/* Returns the lowest priority of the pods that are to be placed. */
int64_t admission_priority(const struct gang *gang, const struct admitted_pod *pods);
/* This is gpu_part_of for such a pod. `class` may be NULL. */
int admission_gpu_part(const struct admitted_pod *pod, const struct node_class *class);
/* Returns whether the namespace and the objects that the gang needs exist, and every quota holds `counts` (by
 * role) of its pods as a whole. `refusal` may be NULL. */
bool admission_allows(const struct snapshot *snapshot, const struct gang *gang,
                      const struct admitted_pod *pods, const int *counts, struct refusal *refusal);

/* Returns whether one object that the gang needs exists. In a namespace that the cluster lacks, the answer is
 * true. */
bool admission_has_object(const struct snapshot *snapshot, const struct gang *gang, const char *kind,
                          const char *name, struct refusal *refusal);

/* Only the pod's selector and node affinity count here. `why` may be NULL. */
bool admission_selects(const struct snapshot *snapshot, const struct admitted_pod *pod,
                       const struct node_class *class, char **why);
/* Each of these comes nearer to running than the one before. A node does not serve a pod whose devices,
 * volumes or profiles it lacks. */
enum exclusion { NOT_SELECTED, NOT_SERVED, NOT_TOLERATED, NOT_AVAILABLE, NOT_EXCLUDED };
/* Returns why the pod may not run on nodes of this class, whatever their room. `why` may be NULL. */
enum exclusion admission_exclusion(const struct snapshot *snapshot, const struct admitted_pod *pod,
                                   const struct node_class *class, char **why);
/* Returns whether admission_exclusion is sure to say the same of every node for this pod as for the role
 * before it. */
bool admission_is_like_previous(const struct admitted_pod *pod);
/* Returns how many such pods the room holds. */
int admission_slots(const struct resources *room, const struct resources *requests);
