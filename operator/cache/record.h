/* What the operator knows of one job, with its pods and its other children. */
#pragma once

#include "api/job/orders.h"
#include "api/kinds/kinds.h"
#include "operator/cache/cache.h"

/* Every pod that holds room. Only a job's own have more than that. */
struct pod {
    struct node *node; /* The pod is bound to this node, or has room reserved on it. This may be NULL. */
    struct resources requests;
    struct resident resident; /* The pod is a resident of its node while it is counted. */
    int64_t priority;
    bool stays;       /* The pod is a DaemonSet's or a kubelet's own, and so is no filler. */
    bool has_devices; /* The requests include what the pod's device claims come to. */
    bool counted;     /* The pod counts in its node's use. */
    bool judged;      /* The pod is gone, and a pass has seen that. */
    bool tail_saved;
    struct record *owner;
    struct observed_pod *observed;
};

/* A watch on one kind of job. */
struct job_watch {
    struct cache *cache;
    const struct kind *kind;
    struct watch *watch;
    bool absent;
    struct job_watch *next;
};

/* An outline is what reports need of a role. */
struct role_outline {
    char *name;
    int least; /* The role has this many pods in the gang's minimum, at any size. */
};

/* This is what the watches have shown of a job and of all that it owns. Only this folder writes it. */
struct observed_job {
    const struct job_watch *source;
    const struct kind *kind;
    char *object;     /* This is the job as JSON text, or NULL if it does not exist. */
    char *report_key; /* Reports call the job this, if a gateway made it. */
    int64_t created_at;
    int priority;
    enum phase phase;
    bool holds_room; /* Such a job is reconciled ahead of those that want room. */
    struct pod **pods;
    size_t pod_count;
    struct observed_child **children;
    size_t child_count;
    struct silence *silence; /* This is NULL unless the job's output is listened for. */
};

/* This is what has been read from a job's spec. Only record.c writes it. */
struct parsed_job {
    struct job *job; /* This is from the last spec that could be read. */
    struct gang gang;
    int64_t generation;
    int64_t packed_generation;  /* This is set while `job` is NULL only because it is kept as text. */
    struct role_outline *roles; /* These stay while the job is packed. */
    int role_count;
    char *invalid; /* This says why the present spec cannot be read. */
    char *warnings;
};

/* Only operator/apply/dry_run.c uses this. */
struct dry_run_state {
    json_t *changes;  /* These are by the roles' titles. */
    int64_t asked_at; /* This is 0 unless an answer is awaited. */
    /* All the changes were learnt at this time, for this spec and this round. */
    int64_t learnt_at, generation;
    int round;
};

/* This is what the operator is doing for a job, and how its last actions went. A restart may lose all of it.
 */
struct job_in_flight {
    struct plan plan; /* The last plan is kept for its holds. */
    int requests;     /* The job is not reconciled until these have ended. */
    /* These are the resource versions of our writes, by child type and then for the job. */
    int64_t awaited[CHILD_TYPES + 1];
    bool undecided; /* The job is from a gateway, and has been neither admitted nor given back. */
    bool lists_discarded;
    char *shown; /* This is the digest of the status last written in a served kind's shape. */

    struct obstacle obstacle;
    int failures;
    int64_t creates_paused_until;
    int64_t shared_until; /* See reconcile_input. */
    int shared_asks;

    /* These are found out before the job starts. */
    bool probed;
    char *missing_secret;
    int64_t secrets_checked_at;
    struct dry_run_state dry_run;
    int64_t companions_due; /* By then, the caches are sure to show the job's companions. */

    /* These are for a job that is only a check. */
    bool checked;
    struct refusal objection;
};

/* A job, by UID. It exists as soon as the job or any of its children is seen. */
struct record {
    struct cache *cache;
    char *uid;
    struct observed_job observed;
    struct parsed_job parsed;
    struct job_in_flight in_flight;
    bool dirty;
    struct timer *wake;
    UT_hash_handle hh;
};

struct record *record_get(struct cache *cache, const char *uid);
/* The job that controls this object and whose label it has, or NULL. */
struct record *record_of_child(struct cache *cache, const json_t *object);
/* Has the job reconciled at the next tick. */
void record_touch(struct record *record);
void record_request_ended(struct record *record);
/* Reads the spec again if it has changed. */
void record_read_job(struct record *record, const json_t *object, const json_t *status);
void record_forget_job(struct record *record);
/* Keeps a job that just runs only as text. Parsed, it takes three times the memory, and it parses quickly. */
void record_pack_job(struct record *record);
/* Call before `object` is replaced by this one, whose spec may be unreadable. */
void record_unpack_for(struct record *record, const json_t *next);
/* Returns -1 if the job has no such role. */
int record_role(const struct record *record, const char *name);
/* Returns what a served job's annotation keeps for Muster, which is {uid, status, runtime}, or NULL. */
json_t *record_read_state(const struct record *record, const json_t *object);
/* Muster's status of the job, from wherever its kind keeps it; NULL if there is none. */
json_t *record_read_status(const struct record *record, const json_t *object);
/* For a type that is being listed anew, which shows all our writes whatever their versions were. */
void records_forget_writes(struct cache *cache, int type);
