/* The job model: a MusterJob, the normal form that every kind is read into. */
#pragma once

#include "api/schema/findings.h"

struct framework;
struct kind;

enum {
    JOB_MOST_PODS = 10000,
    JOB_MOST_ROLES = 1000,         /* with each group counted as one */
    JOB_DEFAULT_BACKOFF_LIMIT = 6, /* as for a batch/v1 Job */
    JOB_ANY_ROLE = -1,
};

enum restart_policy { RESTART_NEVER, RESTART_ON_FAILURE, RESTART_ALWAYS, RESTART_EXIT_CODE };
enum gang_scheduler { GANG_OWN, GANG_VOLCANO, GANG_COSCHEDULING };
enum clean_policy { CLEAN_UNSET, CLEAN_NONE, CLEAN_RUNNING, CLEAN_ALL };

/* The rules by which Kubernetes's Job controller would judge a role's pods. */
struct batch_policy {
    bool applies;
    bool indexed;
    bool work_queue; /* once one pod has succeeded, no other is started */
    int backoff_limit;
    int index_limit, most_failed_indexes; /* -1 if unset */
    int64_t deadline;                     /* -1 if unset */
    json_t *failure_rules, *success_rules;
};

struct dependency {
    int role;
    bool on_success; /* else on its being ready */
};

/* An entry of spec.roles, or one group of an entry that has `groups`. Those groups stand side by side, and
 * share all but their names. */
struct role {
    char *name;                     /* in lower case, as in pod names; a group's ends in its number */
    const char *title;              /* as the manifest has it */
    int entry;                      /* in spec.roles */
    int group, groups;              /* which of how many; `groups` is 0 if the entry has none */
    const char *exclusive_topology; /* a node label whose domain it has to itself; may be NULL */
    struct batch_policy batch;
    bool decides; /* under SUCCESS_COMPLETE */
    int replicas;
    bool resizable;
    int min_replicas;
    int max_replicas;  /* -1 if only names and JOB_MOST_PODS bound it */
    int min_available; /* how many belong to the gang; -1 for all */
    int parallelism;   /* how many may run at once */
    int min_succeeded;
    enum restart_policy restart;
    const char *container; /* the one whose logs and exit code speak for the pod */
    bool names_container;  /* so that container's exit ends the pod, whatever the others do */
    int port;
    struct dependency *after; /* what must hold before this one's pods are made */
    size_t after_count;
    bool after_any;
    const json_t *template;
};

enum rule_event {
    ON_POD_FAILED,
    ON_POD_EVICTED,
    ON_POD_PENDING,
    ON_ROLE_SUCCEEDED,
    ON_ROLE_FAILED,
    ON_GROUP_FAILED
};
enum rule_action { DO_RESTART_POD, DO_RESTART_ROLE, DO_RESTART_JOB, DO_SUCCEED_JOB, DO_FAIL_JOB, DO_IGNORE };

/* The first rule that matches an event decides; with none, the role's restart policy does. */
struct rule {
    int role; /* stands for all groups of its entry */
    enum rule_event event;
    int exit_code; /* 0 for any */
    int restarts;  /* ON_ROLE_FAILED: container restarts of one pod that count as the role's failure */
    int64_t after;
    enum rule_action action;
    bool uncounted;             /* the restart is a recovery, and spends none of backoff_limit */
    json_t *reasons, *messages; /* ON_GROUP_FAILED: words and patterns, of which one each must match */
};

struct success_policy {
    int role;
    enum {
        SUCCESS_ALL,      /* every pod has succeeded */
        SUCCESS_ANY,      /* `count` pods have */
        SUCCESS_FIRST,    /* the role's pod 0 has */
        SUCCESS_ENDED,    /* every pod has ended, and `count` of them succeeded */
        SUCCESS_COMPLETE, /* `count` of the roles that decide are complete; all of them if it is 0 */
    } when;
    int count;
};

struct job {
    json_t *object; /* the MusterJob; the strings and trees below point into it */
    const char *name, *namespace;
    const struct kind *origin;
    const struct framework *framework;
    const json_t *options;
    struct role *roles;
    int role_count;
    int scale_role; /* the one that /scale and the HPA resize */
    const json_t *metrics;
    struct rule *rules;
    size_t rule_count;
    struct success_policy success;
    bool restart_gang; /* the framework cannot survive a lost peer */
    int backoff_limit;
    int container_restart_limit; /* for each pod; -1 if container restarts count against backoff_limit instead
                                  */
    int64_t deadline, ttl, bind_timeout; /* -1 if unset */
    enum clean_policy clean;
    int64_t clean_after; /* how long CLEAN_NONE keeps pods that run on; -1 for ever */
    bool suspend;
};
#define job_auto CLEANUP(job_destroy_pointer) struct job

/* Does the work of job_create, for a job whose kind and framework have been looked up. */
struct job *job_read(json_t *object, const struct kind *origin, const struct framework *framework,
                     struct findings *findings);
void job_destroy(struct job *job);
void job_destroy_pointer(struct job **job);

/* In any letter case; -1 if there is none. The name of an entry that has groups means the first of them. */
int job_role(const struct job *job, const char *name);
/* The same, but never by a group's own name. */
int job_entry_role(const struct job *job, const char *name);
/* The role after the groups of this one's entry. */
int job_next_entry(const struct job *job, int role);
#define JOB_EACH_ENTRY(role, job) \
    for (int role = 0; (role) < (job)->role_count; (role) = job_next_entry(job, role))
/* The path of a field of the role's entry, for findings. */
#define ROLE_PATH(role, field) FORMAT("spec.roles[%d]%s", (role)->entry, field)
bool rule_applies(const struct job *job, const struct rule *rule, int role, enum rule_event event);
/* Whether the job's status counts the times that all its pods started over. */
bool job_counts_whole_restarts(const struct job *job);
const char *job_annotation(const struct job *job, const char *key);
const char *job_queue(const struct job *job);
/* For how long its gang may be silent; 0 for ever. */
int64_t job_stall_limit(const struct job *job);
/* In seconds: the lesser of its deadline and its owner's estimate; 0 if it has neither. */
int job_run_time(const struct job *job);
/* Where in the manifest the queue is named, or would best be. */
const char *job_queue_field(const struct job *job);
/* From the annotation, or else the highest that `classes` gives to a priority class that the job names. */
int job_priority(const struct job *job, const json_t *classes);
/* Each role's replicas, in a new array. */
int *job_sizes(const struct job *job);
char *job_pod_name(const struct job *job, int role, int index);
/* The role whose first pod speaks for the job. */
int job_lead_role(const struct job *job);
/* How many pods of a role of this size must run together. */
int role_gang_size(const struct role *role, int size);
