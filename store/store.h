/* The store has what the gateway must not forget. The database works on threads of its own, one to write and
 * two to read, and each call is answered on the loop. Writes are answered in order, and only once they are on
 * disk. A comment that says what a call gives names the members of its store_result. */
#pragma once

#include "base/error.h"
#include "base/json/string_list.h"
#include "base/loop/loop.h"
#include "store/tables/rows.h"

struct store;

typedef void store_done(void *context, const struct store_result *result);

bool store_is_url(const char *location);
/* A URL opens a store in PostgreSQL. Any other location is a folder, which is made if need be, and refused if
 * another gateway has it open. */
struct store *store_open(struct event_base *loop, const char *location, struct error *error);
/* Blocks until every call under way is answered. */
void store_drain(struct store *store);
/* The store is drained first. */
void store_close(struct store *store);
/* Returns how many calls wait for the writer. */
size_t store_backlog(const struct store *store);
/* Has `committed` called after the answer to each write that changed anything. */
void store_on_commit(struct store *store, void (*committed)(void *context), void *context);

/* Returns why the last write failed, or NULL. */
const char *store_failure(const struct store *store);
/* Makes a write that shows whether writes work, and notes whether a restored store has `recovered`. `done`
 * may be NULL. */
void store_probe(struct store *store, bool recovered, store_done *done, void *context);
/* The writes between these two all succeed or all fail. `done` is called after each has been answered. */
void store_begin_group(struct store *store, store_done *done, void *context);
void store_end_group(struct store *store);

/* Returns whether `muster restore` has made this store, and no admin has let its gateway go on since. */
bool store_awaits_release(const struct store *store);
void store_release(struct store *store, const struct audit_record *audit, store_done *done, void *context);

/* Copies a store that no gateway uses into a new one, reads the copy back, and counts the rows. This
 * blocks. */
bool store_copy(const char *source, const char *target, int64_t *rows, struct error *error);
/* Copies one moment of a store of this version, which a gateway may be using. This blocks. */
bool store_copy_live(const char *source, const char *target, struct error *error);
/* Returns whether a store can be copied to this location. */
bool store_is_unused(const char *location, struct error *error);

/* A shared store takes only the calls of this paragraph until its lead has been had. */
bool store_is_shared(const struct store *store);
/* Returns the value that the first gateway gave this name, or NULL on failure. This blocks, and comes before
 * any other call. */
char *store_share(struct store *store, const char *name, const char *value, struct error *error);
/* This blocks. A store that is yet to be set up has no clusters. */
bool store_has_clusters(struct store *store);
/* Gives the new epoch in `seq`, or fails with the reason. A leader of a lower generation is unseated. */
void store_seek_lead(struct store *store, int64_t generation, store_done *done, void *context);
/* Gives the store's id as the one of `keys` if its blobs have been marked and another gateway leads, unless
 * it is a backup that may lack them. No other call may be under way. */
void store_find_blob_mark(struct store *store, store_done *done, void *context);
/* A leader that makes no call for this long loses the lead, so store_keep_lead makes an empty write. */
#define STORE_LEAD_TIMEOUT (10 * SECOND)
void store_keep_lead(struct store *store, store_done *done, void *context);
/* Returns whether the lead is lost for good, or the store has other commits than this gateway knows of. */
bool store_is_deposed(const struct store *store);

/* These block, and are for when no other call is under way. */
struct arena;
bool store_load_settings(struct store *store, struct arena *arena, struct stored_settings *settings,
                         struct error *error);
bool store_load_jobs(struct store *store, void (*visit)(void *context, const struct stored_job *job),
                     void *context, struct error *error);
/* Visits the dependencies that still keep a job from starting. */
bool store_load_dependencies(struct store *store,
                             void (*visit)(void *context, const struct dependency_row *row), void *context,
                             struct error *error);

/* A write that takes an audit record, which may be NULL, commits it if the write changes anything. */

struct new_job {
    /* The row has the job's names, state, cause, sizes, warnings, submitter, manifest and normal form. */
    struct job_row row;
    size_t manifest_length;
    char *resource, *shape;
    int run_time; /* With 0 seconds, the run time is not known. */

    /* Each of these may be NULL. */
    json_t *holds, *after;         /* companions_held_by and after_parse give these. */
    const char *key, *fingerprint; /* These make the request idempotent. */
    const char *code;              /* The archive of this digest must be whole. */
    const char *original;          /* The job gets the editions that the job of this id has. */

    bool as_object; /* A finished job of the same resource still holds the name, and the job is read back. */
    bool adopted;   /* The job's id is not new. */
    bool dry_run, code_may_follow;
};

/* Gives the job's `seq`, which a dry run lacks, its time in `at`, and its `dependencies`; or else the earlier
 * `job` that is in its way. */
void store_add_job(struct store *store, const struct new_job *job, const struct audit_record *audit,
                   store_done *done, void *context);

struct job_edit {
    const char *manifest, *normal, *queue;
    const json_t *warnings;
    bool respecifies;
    const json_t *holds;
};

/* An amendment is what a change says of a job beside its state. What is NULL or 0 stays as it is. */
struct job_amendment {
    const json_t *status; /* Each of its `incidents` becomes one event, or amends the one that it has. */
    struct role_sizes sizes;
    const char *shape;
    bool resizes;
    const int *run_time;
    const struct job_edit *edit;

    int begins; /* The attempt of this number begins. */
    const json_t *verdicts;
    const char *uid;
    int64_t ended_at; /* The attempt ended then, if that was before now. */
};

/* Of a finished job, only the manifest can change, unless the job lingers. */
struct job_update {
    int64_t version; /* If this is set, the job must be at this version. */
    enum job_state state;
    enum goal goal;
    const struct reason *reason; /* NULL keeps the job's reason. */
    bool logs_event;
    const json_t *incident; /* The event is an incident of the gateway's own, with these details. */
    bool runs_on;           /* That incident does not stop the job. */
    struct job_amendment amends;

    const char *cluster; /* An attempt that begins does so there. */
    const json_t *allocation;
    /* The job uses this from now on: {gpus, unpriced, cost} by model, the first two in thousandths. */
    const json_t *usage;
    enum outcome outcome; /* Any outcome ends the attempt. */
    bool leaves_cluster;
    bool lingers;

    enum job_detail detail; /* The `job` is given back in this detail. */
};

void store_update_job(struct store *store, const char *id, const struct job_update *update,
                      const struct audit_record *audit, store_done *done, void *context);
void store_remove_job(struct store *store, const char *id, int64_t version, const struct audit_record *audit,
                      store_done *done, void *context);

/* What is older than these moments is removed. */
struct retention {
    int64_t jobs;      /* This is for jobs that have finished. */
    int64_t records;   /* This is for usage, audit records and deleted jobs' attempts. */
    int64_t deletions; /* This is for tombstones, and the events that tell of deletions. */
};

/* Removes at most `limit` jobs, and gives them as `jobs` that have only their id, names and cluster. */
void store_purge(struct store *store, struct retention before, int limit, store_done *done, void *context);

/* A job is found by `id` if it has that, and else by its name. */
struct job_key {
    const char *id;
    const char *namespace, *name; /* The newest job of the name is found. */
    const char *resource;         /* If this is set, the job must be this resource's object of the name. */
};

/* Gives the `job`, and its `events` if those or its incidents are asked for. */
void store_find_job(struct store *store, const struct job_key *key, enum job_detail detail, store_done *done,
                    void *context);
/* This is store_find_job in order with the writes: it sees, and is answered after, all that were made before
 * it. */
void store_find_job_in_order(struct store *store, const struct job_key *key, enum job_detail detail,
                             store_done *done, void *context);
/* Gives the attempt's `outcome`. */
void store_find_attempt(struct store *store, const char *id, int number, store_done *done, void *context);

/* Gives in `at` the moment from which what a job has left in clusters may go: the end of its TTL, or its
 * deletion. It is 0 if there is no such moment yet, or the job is unknown. */
void store_find_expiry(struct store *store, const char *id, store_done *done, void *context);

/* In every filter, what is NULL lets all pass, and `visible` holds namespaces. */
struct job_filter {
    const char *state, *namespace, *cluster, *name;
    const char *search; /* A search is for part of a name, or for an id. */
    const struct string_list *queues, *visible;
    bool placed;
    bool with_labels;
    int64_t before; /* Only jobs with a lower seq pass. */
    int limit;
    const char *submitter;
};

/* Gives `jobs`, newest first. A page of jobs with very many roles has fewer than its limit. */
void store_list_jobs(struct store *store, const struct job_filter *filter, store_done *done, void *context);
/* Gives every unfinished job as one of `jobs`, oldest first, with only its id and names. */
void store_list_unfinished(struct store *store, store_done *done, void *context);
/* Gives the `events` after that seq, and the last `seq` that there is. A negative `after` gives only that. */
void store_list_events(struct store *store, int64_t after, int limit, store_done *done, void *context);

struct event_filter {
    const char *reason, *namespace;
    const struct string_list *visible;
    int64_t since;
    int64_t before; /* Only events with a lower seq pass. */
    int limit;
};

/* Gives `events` of jobs that are still stored, newest first, and in `seq` the `before` of a next page, or 0.
 * A page looks at a bounded number of events, so even an empty one may have a next. */
void store_search_events(struct store *store, const struct event_filter *filter, store_done *done,
                         void *context);

#define RESOURCE_QUEUES "queues"

struct object_filter {
    const char *resource, *namespace, *name;
    const struct string_list *visible;
    const char *after_name, *after_namespace; /* A list begins after this name. */
    int64_t after;                            /* Changes begin after this version. */
    int limit;
    const char *selector; /* In a list, a job whose labels the selector rules out is `unselected`. */
};

/* These give `objects`, `version` and `forgotten`. A list is in order of namespace and name. Changes are in
 * order of version, and include tombstones. A page of large objects has fewer than its limit. */
void store_list_objects(struct store *store, const struct object_filter *filter, store_done *done,
                        void *context);
void store_list_changes(struct store *store, const struct object_filter *filter, store_done *done,
                        void *context);
/* Gives the `events` of jobs of any resource, newest first, and the last `seq` that there is. */
void store_list_object_events(struct store *store, const struct object_filter *filter, store_done *done,
                              void *context);

struct usage_filter {
    int64_t from, to;
    int64_t step; /* If there is a step, each part of the period has rows of its own. */
    const char *namespace, *submitter;
    const char *queue; /* A queue counts with those that were below it at the time. */
    const struct string_list *visible;
    bool by[USAGE_KEYS];
};

void store_sum_usage(struct store *store, const struct usage_filter *filter, store_done *done, void *context);

struct audit_filter {
    const char *actor, *subject;
    int64_t before; /* Only records with a lower seq pass. */
    int limit;
};

/* Records an action that changes nothing else in the store. */
void store_add_audit(struct store *store, const struct audit_record *audit, store_done *done, void *context);
/* Gives the `audit` records, newest first. */
void store_list_audit(struct store *store, const struct audit_filter *filter, store_done *done,
                      void *context);

/* The cluster keeps its standing, and also its kubeconfig if the row has none. */
void store_save_cluster(struct store *store, const struct cluster_row *cluster,
                        const struct audit_record *audit, store_done *done, void *context);
void store_set_standing(struct store *store, const char *cluster, enum standing standing,
                        const struct audit_record *audit, store_done *done, void *context);
void store_remove_cluster(struct store *store, const char *name, const struct audit_record *audit,
                          store_done *done, void *context);
/* Gives the queue as the one of `objects`. A queue whose `settings` are NULL is removed. */
void store_save_queue(struct store *store, const struct queue_row *queue, const json_t *manifest,
                      const struct audit_record *audit, store_done *done, void *context);
/* A token with no hash is removed. */
void store_save_token(struct store *store, const struct token_row *token, const struct audit_record *audit,
                      store_done *done, void *context);
/* These replace all that the namespace had. */
void store_set_grants(struct store *store, const char *namespace, const struct string_list *grants,
                      const struct audit_record *audit, store_done *done, void *context);
