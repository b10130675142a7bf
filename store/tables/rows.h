/* This folder has the store's reads and changes, a file for each subject, with typed rows in place of
 * columns.
 *
 * These are the rows that the store gives. Rows and all that they point to are borrowed until the callback
 * returns. A tree in a row is a document that the store keeps for others and does not read. */
#pragma once

#include "api/job/job.h"
#include "api/job/reason.h"
#include "api/job/states.h"
#include "api/job/status.h"

struct role_size {
    const char *name;
    int replicas;
    /* Only the sizes that the store gives have these two. */
    int64_t accelerators; /* One pod has this many thousandths. */
    int at_once;          /* At most this many pods run together. */
};

struct role_sizes {
    struct role_size *items;
    int count;
};

#define role_sizes_auto CLEANUP(role_sizes_clear) struct role_sizes

/* The roles' names are borrowed from the job. */
struct role_sizes role_sizes_of(const struct job *job, const int *sizes);
void role_sizes_clear(struct role_sizes *sizes);
/* Returns NULL if there is no such role. The search starts at `likely_at`. */
const struct role_size *role_sizes_find(struct role_sizes sizes, const char *name, int likely_at);

/* This says how much of a job to read. */
enum job_detail { JOB_ALONE, JOB_WITH_INTENT, JOB_WITH_MANIFEST, JOB_WITH_EVENTS, JOB_WITH_INCIDENTS };

/* The last status that a job's operator gave. Both are NULL if there is none. */
struct stored_status {
    json_t *tree;
    const struct status *read;
};

struct job_row {
    int64_t seq; /* This gives the order of submission. */
    const char *id, *namespace, *name, *kind, *queue;
    enum job_state state;
    enum goal goal;
    struct reason reason;
    const char *cluster; /* The job is placed there, or finished there. This may be NULL. */
    int attempt, priority;
    int resize; /* This many resizes have been asked for. */
    struct role_sizes sizes;
    struct stored_status status;
    json_t *warnings;
    int64_t created_at, changed_at, finished_at;
    bool lingers;    /* The job has finished, and pods of it still hold room. */
    int64_t version; /* The version rises with every change. */
    int64_t born;    /* The job was made at this version. */
    int64_t edited;  /* The manifest last changed at this version. */
    int64_t generation;
    const char *submitter; /* This is NULL if the submitter is not known. */

    const char *normal;   /* JOB_WITH_INTENT and JOB_WITH_MANIFEST give the normal form. */
    json_t *verdicts;     /* JOB_WITH_INTENT gives those of the last attempt, if there has been one. */
    const char *manifest; /* JOB_WITH_MANIFEST gives this. */
    json_t *labels;       /* A list that asks for labels gives them. */

    /* The store leaves these NULL. Whoever has read the manifest and the normal form already keeps them here.
     */
    json_t *document;
    struct job *loaded;
};

/* Returns an empty status for a job that has none. */
const struct status *job_row_status(const struct job_row *row);
/* Returns the names of the profiles of the job's last attempt, or NULL. The row must have its verdicts. */
const char *job_row_profiles(const struct job_row *row);
/* Returns the normal form at the job's present sizes, or NULL if the row lacks it or it is unreadable. */
struct job *job_of_row(const struct job_row *row);

struct event_row {
    int64_t seq, at;
    enum job_state state;
    struct reason reason;
    const char *cluster;
    int attempt;
    /* Only JOB_WITH_INCIDENTS gives these two. An operator's incident has its recovery among its details. */
    json_t *incident;
    int64_t recovered_at;
    /* These are the job's. Only a query that spans jobs gives them. */
    const char *id, *namespace, *name, *kind, *resource;
};

/* This is a job, a queue or the tombstone of either, as a Kubernetes object. */
struct object_row {
    const char *id, *namespace, *name, *manifest;
    int64_t version, born, edited, created_at;
    int64_t deleted_at;        /* Only a tombstone has this. */
    const struct job_row *job; /* Only a job has this. */
    json_t *settings;          /* Only a queue has this. */
    bool unselected;           /* An unselected object has only its names. */
    json_t *document;          /* Whoever has read a tombstone's manifest keeps it here. */
};

/* The job must have been read with its manifest. */
struct object_row object_row_of_job(const struct job_row *job);

enum usage_key { BY_QUEUE, BY_NAMESPACE, BY_MODEL, BY_CLUSTER, BY_SUBMITTER, BY_JOB, USAGE_KEYS };

struct usage_row {
    int64_t at; /* If there are steps, the row's step starts here. */
    /* A key is NULL if usage is not summed by it, or it is not known. */
    const char *keys[USAGE_KEYS], *job_name;
    double gpu_hours, unpriced_hours, unpriced_pod_hours, cost;
    int64_t jobs;
};

struct audit_record {
    const char *actor, *address, *action, *subject, *detail;
    int64_t seq, at; /* Only the records that the store gives have these. */
};

struct token_row {
    const char *name, *hash, *role;
    json_t *namespaces;
    int64_t created_at, expires_at;
};

struct cluster_row {
    const char *name;
    int standing; /* This is an enum standing. */
    /* The kubeconfig is sealed. It is NULL for a cluster of the config file, which has only its standing
     * here. */
    const char *kubeconfig;
    json_t *labels;
    int preference;
};

struct queue_row {
    const char *name;
    json_t *settings;
};

/* This is all that a gateway keeps in memory, but for its jobs. */
struct stored_settings {
    const char *gateway; /* This is the gateway's id. */
    bool restored;       /* The store is from a backup, and not every cluster has been heard since. */
    bool awaits_release;
    bool blobs_exist; /* The backup brought its blobs, or they are in a bucket. */
    struct cluster_row *clusters;
    struct queue_row *queues;
    struct token_row *tokens;
    json_t *grants; /* This has an array for each namespace that has any. */
    size_t cluster_count, queue_count, token_count;
};

/* A dependency is one job's wait for another. */
struct dependency_row {
    const char *id, *other_id, *other_name;
    bool any_end;
    const char *ending; /* This is the other job's final state or Deleted, and NULL until it has one. */
};

/* This is as much of an unfinished job as a restart needs. */
struct stored_job {
    int64_t seq, created_at;
    const char *id;
    enum job_state state;
    enum goal goal;
    int attempt, run_time;
    const char *shape_hash, *shape;
    void **shape_memo; /* All jobs of one shape share this place, which holds NULL at first. */

    /* The cluster is NULL unless an attempt may be running. The members below are for that attempt. */
    const char *cluster;
    const char *namespace, *name, *uid, *allocation;
    int resize;
};

/* An answer says what came of a call that did not fail. */
enum store_answer {
    STORE_DONE,
    STORE_STALE, /* The job is gone, or not at the version that was expected, so nothing was written. */
    /* For a new job, these come with the earlier job that was in its way. */
    STORE_REPEATED,
    STORE_KEY_REUSED,
    STORE_NAME_TAKEN,
    STORE_ID_KNOWN,
    STORE_CODE_MISSING,    /* A new job's code is not whole. */
    STORE_AWAITED_UNKNOWN, /* A new job waits for an unknown one, which is given in `dependencies`. */
    STORE_EDITION_LOST,    /* A rerun's original had other content, whose KIND/NAME is the one of `keys`. */
};

/* Each call says which members of its result it fills. */
struct store_result {
    const char *failure; /* After a failure nothing was written, and the rest is empty. */
    enum store_answer answer;
    const struct job_row *job; /* This is NULL if there is no such job. */

    const struct job_row *jobs;
    const struct event_row *events;
    const struct object_row *objects;
    const struct usage_row *usage;
    const struct audit_record *audit;
    const struct log_row *logs;
    const struct log_chunk_row *chunk; /* This is NULL if there is no such chunk. */
    const struct companion_row *companions;
    const struct copy_row *copies;
    const struct part_row *parts;
    const struct code_usage *code;
    const struct archive_row *archives;
    const struct dependency_row *dependencies;
    const char **keys;
    size_t count; /* This is the length of whichever list the result has. */
    bool more;    /* The list was cut at its limit. */

    bool lacks_code; /* A dry run of a new job says this, and is not refused for it. */
    enum outcome outcome;
    int64_t seq, at;
    int64_t version;   /* The store was at this version when it was read. */
    int64_t forgotten; /* Deletions up to this version have no tombstone any more. */
    struct arena
        /* The result is in this arena, which a callback may keep with arena_take. It is NULL in a group. */
        *memory;
};
