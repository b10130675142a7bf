/* This folder builds the objects that a job gets. Every one of them comes from one constructor, with its
 * labels and its owner.
 *
 * The Kubernetes objects that a job gets. `muster render`, the name check and the operator all use this. */
#pragma once

#include "api/job/job.h"
#include "base/json/string_list.h"

enum child_type {
    CHILD_POD,
    CHILD_SERVICE,
    CHILD_CONFIG_MAP,
    CHILD_SECRET,
    CHILD_SERVICE_ACCOUNT,
    CHILD_ROLE,
    CHILD_ROLE_BINDING,
    CHILD_NETWORK_POLICY,
    CHILD_CLAIM,
    CHILD_AUTOSCALER,
    CHILD_VOLCANO_GROUP,
    CHILD_COSCHEDULING_GROUP,
    CHILD_POD_TEMPLATE,
    CHILD_PROVISIONING_REQUEST,
    CHILD_JOB,
    CHILD_TYPES
};

struct child_kind {
    const char *api_version, *kind, *plural;
    bool lasting;  /* Such a child is kept until the job is deleted, not only while it runs. */
    bool optional; /* Few jobs need it, so an operator is ready without its CRD or the right to it. */
    bool mutable;  /* Such a child is updated in place when the job changes. */
};
extern const struct child_kind child_kinds[CHILD_TYPES];

/* The object in the cluster that a job's children belong to. */
struct owner {
    const char *api_version, *kind, *name, *uid;
};

/* Images for the init containers that some kinds need. With no `wait` image, workers start at once. */
struct helper_images {
    const char *kubectl, *wait;
    /* The container that brings a job's code runs this. With NULL, it stays as the gateway wrote it. */
    const char *muster;
};
#define DEFAULT_KUBECTL_IMAGE "kubeflow/kubectl-delivery:latest"
#define DEFAULT_COSCHEDULING_NAME "scheduler-plugins-scheduler"

struct status;

struct render {
    const struct job *job;
    struct owner owner;
    const int *sizes; /* Each role has one. */
    int attempt, round;
    const struct status *status; /* Pods are told this status's counts of restarts. It may be NULL. */
    int64_t leased_until;        /* This is 0 if the job has no lease. */
    /* This ends the names of the job's own claims if the plain ones are another's, and is else NULL. */
    const char *claim_suffix;
    enum gang_scheduler scheduler;
    bool use_default_scheduler; /* The job names a gang scheduler that is not installed. */
    struct helper_images images;
    /* Returns whether a pod is up, for files that list live hosts. With NULL, all are. */
    bool (*is_up)(const void *context, int role, int index);
    const void *context;
    /* Only one object of each sort is rendered, with the longest name and no costly content. */
    bool only_names;
};

/* Where a pod's room is reserved, and whether the scheduler is held to it. */
struct pod_place {
    const char *node;
    bool pin;
    const struct string_list
        *avoided; /* A pod that is not pinned had better keep off these nodes. This may be NULL. */
};

/* Returns the settings for a job that is in no cluster yet. */
struct render render_preview(const struct job *job, const int *sizes);
/* `place` may be NULL. */
json_t *render_pod(const struct render *render, int role, int index, const struct pod_place *place);
/* A bare pod of the role, for no more than seeing which volumes its kind adds, and which of the user's
 * variables it replaces. */
json_t *render_additions(const struct job *job, int role);
/* Everything but pods. A Secret has no keys yet: see ssh_keys_fill. */
json_t *render_children(const struct render *render);
/* A pod that asks the stock scheduler for what the role's pods will, and does nothing. `node` may be NULL. */
json_t *render_placeholder(const struct render *render, int role, const char *name, const char *node);
enum child_type render_child_type(const json_t *child);
const char *render_restart_policy(const struct role *role);
/* The gang scheduler that the job's pods name, whether or not it is installed. */
enum gang_scheduler render_wanted_scheduler(const struct job *job, const char *coscheduling_name);

/* The one constructor of children: sets the name, the labels and a complete owner reference.
 * Takes the reference to `body`, which holds the object's other fields. */
json_t *render_child(const struct render *render, enum child_type type, const char *name, json_t *body);
/* Puts a job's labels or annotations at `path` in a child, but for those that Muster or Kueue would act on.
 */
void render_inherit(json_t *child, const json_t *entries, const char *path);
/* Says that an object of the child's name will do, whoever made it. Returns the child. */
json_t *render_shared(json_t *child);
bool render_is_shared(const json_t *child);
/* Labels that select the job's pods, those of one role, or one pod. -1 stands for any. */
json_t *render_selector(const struct render *render, int role, int index);
/* The labels of a role's first pod, without the cost of the rest of it. */
json_t *render_labels(const struct render *render, int role);
