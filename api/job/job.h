/* This folder says what a job is, whatever kind it came as: its roles and rules, its status, and a gateway's
 * orders for it. It knows a kind only by that kind's description.
 *
 * The job model: a MusterJob, the normal form that every kind is read into. */
#pragma once

#include "api/schema/findings.h"

struct framework;
struct kind;

enum {
    JOB_MOST_PODS = 10000,
    JOB_MOST_ROLES = 1000,         /* Each group counts as one role. */
    JOB_DEFAULT_BACKOFF_LIMIT = 6, /* A batch/v1 Job has the same default. */
    JOB_ANY_ROLE = -1,
};

enum restart_policy { RESTART_NEVER, RESTART_ON_FAILURE, RESTART_ALWAYS, RESTART_EXIT_CODE };
enum gang_scheduler { GANG_OWN, GANG_VOLCANO, GANG_COSCHEDULING };
enum clean_policy { CLEAN_UNSET, CLEAN_NONE, CLEAN_RUNNING, CLEAN_ALL };

/* The rules by which Kubernetes's Job controller would judge a role's pods. */
struct batch_policy {
    bool applies;
    bool indexed;
    bool work_queue; /* Once one pod has succeeded, no other is started. */
    int backoff_limit;
    int index_limit, most_failed_indexes; /* Each is -1 if unset. */
    int64_t deadline;                     /* This is -1 if unset. */
    json_t *failure_rules, *success_rules;
};

struct dependency {
    int role;
    bool on_success; /* The role must have succeeded, and not merely be ready. */
};

/* An entry of spec.roles, or one group of an entry that has `groups`. Those groups stand side by side, and
 * share all but their names. */
struct role {
    char *name;        /* The name is in lower case, as in pod names, and a group's ends in its number. */
    const char *title; /* This is the name as the manifest has it. */
    int entry;         /* This is the position in spec.roles. */
    int group, groups; /* The role is one group of so many. `groups` is 0 if the entry has none. */
    /* The role has a domain of this node label to itself. This may be NULL. */
    const char *exclusive_topology;
    struct batch_policy batch;
    bool decides; /* The role counts under SUCCESS_COMPLETE. */
    int replicas;
    bool resizable;
    int min_replicas;
    int max_replicas;  /* This is -1 if only names and JOB_MOST_PODS bound it. */
    int min_available; /* This many pods belong to the gang, or with -1 all. */
    int parallelism;   /* This many pods may run at once. */
    int min_succeeded;
    enum restart_policy restart;
    const char *container; /* This container's logs and exit code speak for the pod. */
    bool names_container;  /* The main container's exit ends the pod, whatever the others do. */
    int port;
    struct dependency *after; /* These must hold before the role's pods are made. */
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
    int role; /* The role stands for all groups of its entry. */
    enum rule_event event;
    int exit_code; /* With 0, any code matches. */
    int restarts;  /* For ON_ROLE_FAILED, this many container restarts of one pod are the role's failure. */
    int64_t after;
    enum rule_action action;
    bool uncounted;             /* The restart is a recovery, and spends none of backoff_limit. */
    json_t *reasons, *messages; /* For ON_GROUP_FAILED, one word and one pattern must match. */
};

struct success_policy {
    int role;
    enum {
        SUCCESS_ALL,      /* Every pod has succeeded. */
        SUCCESS_ANY,      /* `count` pods have succeeded. */
        SUCCESS_FIRST,    /* The role's pod 0 has succeeded. */
        SUCCESS_ENDED,    /* Every pod has ended, and `count` of them succeeded. */
        SUCCESS_COMPLETE, /* `count` of the roles that decide are complete, or with 0 all of them. */
    } when;
    int count;
};

struct job {
    json_t *object; /* This is the MusterJob, into which the strings and trees below point. */
    const char *name, *namespace;
    const struct kind *origin;
    const struct framework *framework;
    const json_t *options;
    json_t *profiles; /* Whoever knows the job's nodes gives it these, to own. See api/render/profile.h. */
    struct role *roles;
    int role_count;
    int scale_role; /* /scale and the HPA resize this role. */
    const json_t *metrics;
    struct rule *rules;
    size_t rule_count;
    struct success_policy success;
    bool restart_gang; /* The framework cannot survive a lost peer. */
    int backoff_limit;
    /* This limit is for each pod. With -1, container restarts count against backoff_limit instead. */
    int container_restart_limit;
    int64_t deadline, ttl, bind_timeout; /* Each is -1 if unset. */
    enum clean_policy clean;
    int64_t clean_after; /* CLEAN_NONE keeps pods that run on for this long, or with -1 for ever. */
    bool suspend;
};
#define job_auto CLEANUP(job_destroy_pointer) struct job

/* Does the work of job_create, for a job whose kind and framework have been looked up. */
struct job *job_read(json_t *object, const struct kind *origin, const struct framework *framework,
                     struct findings *findings);
void job_destroy(struct job *job);
void job_destroy_pointer(struct job **job);

/* Finds a role by its name in any letter case, or returns -1. The name of an entry that has groups means the
 * first of them. */
int job_role(const struct job *job, const char *name);
/* Finds a role by its entry's name, and never by a group's own. */
int job_entry_role(const struct job *job, const char *name);
/* The role after the groups of this one's entry. */
int job_next_entry(const struct job *job, int role);
#define JOB_EACH_ENTRY(role, job) \
    for (int role = 0; (role) < (job)->role_count; (role) = job_next_entry(job, role))
/* The path of a field of the role's entry, for findings. */
#define ROLE_PATH(role, field) FORMAT("spec.roles[%d]%s", (role)->entry, field)
bool rule_applies(const struct job *job, const struct rule *rule, int role, enum rule_event event);
/* Returns whether the job's status counts the times that all its pods started over. */
bool job_counts_whole_restarts(const struct job *job);
const char *job_annotation(const struct job *job, const char *key);
/* Returns whether the job says that its pods are no gang, and so need not each other. */
bool job_is_parted(const struct job *job);
const char *job_queue(const struct job *job);
/* Returns for how long the job's gang may be silent, or 0 for ever. */
int64_t job_stall_limit(const struct job *job);
/* Returns the lesser of the job's deadline and its owner's estimate in seconds, or 0 if it has neither. */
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
/* Returns how many pods of a role of this size must run together. */
int role_gang_size(const struct role *role, int size);
