/* The job model: a MusterJob, the normal form that every kind is read into. */
#pragma once

#include "api/findings.h"

struct framework;
struct kind;

enum {
    JOB_MOST_PODS = 10000,
    JOB_MOST_ROLES = 1000,
    JOB_DEFAULT_BACKOFF_LIMIT = 6, /* as for a batch/v1 Job */
    JOB_ANY_ROLE = -1,
};

enum restart_policy { RESTART_NEVER, RESTART_ON_FAILURE, RESTART_ALWAYS, RESTART_EXIT_CODE };
enum clean_policy { CLEAN_UNSET, CLEAN_NONE, CLEAN_RUNNING, CLEAN_ALL };

struct role {
    char *name;        /* in lower case, as in pod names */
    const char *title; /* as the manifest has it */
    int replicas;
    bool resizable;
    int min_replicas;
    int max_replicas;  /* -1 if only names and JOB_MOST_PODS bound it */
    int min_available; /* how many belong to the gang; -1 for all */
    int parallelism;   /* how many may run at once */
    int min_succeeded;
    enum restart_policy restart;
    const char *container; /* the one whose logs and exit code speak for the pod */
    int port;
    int *after; /* roles whose pods must be ready before this one's are made */
    size_t after_count;
    bool after_any;
    const json_t *template;
};

enum rule_event { ON_POD_FAILED, ON_POD_EVICTED, ON_POD_PENDING, ON_ROLE_SUCCEEDED, ON_ROLE_FAILED };
enum rule_action { DO_RESTART_POD, DO_RESTART_ROLE, DO_RESTART_JOB, DO_SUCCEED_JOB, DO_FAIL_JOB, DO_IGNORE };

/* The first rule that matches an event decides; with none, the role's restart policy does. */
struct rule {
    int role;
    enum rule_event event;
    int exit_code; /* 0 for any */
    int restarts;  /* ON_ROLE_FAILED: container restarts of one pod that count as the role's failure */
    int64_t after;
    enum rule_action action;
};

struct success_policy {
    int role;
    enum {
        SUCCESS_ALL,   /* every pod has succeeded */
        SUCCESS_ANY,   /* `count` pods have */
        SUCCESS_FIRST, /* the role's pod 0 has */
        SUCCESS_ENDED, /* every pod has ended, and `count` of them succeeded */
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
    bool suspend;
};
#define job_auto CLEANUP(job_destroy_pointer) struct job

/* Takes a MusterJob whose spec has passed the schema, and reports references that lead nowhere. */
struct job *job_create(json_t *object, struct findings *findings);
/* For a normal form that was checked before it was stored. NULL if it is unreadable. */
struct job *job_load(const char *text);
void job_destroy(struct job *job);
void job_destroy_pointer(struct job **job);

/* In any letter case; -1 if there is none. */
int job_role(const struct job *job, const char *name);
const char *job_annotation(const struct job *job, const char *key);
const char *job_queue(const struct job *job);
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
