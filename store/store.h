/* What the gateway must not forget. SQLite works on threads of its own, one to write and one to read, and
 * each call is answered on the loop; a write only once it is on disk. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "base/tree.h"

struct store;

/* `result` is borrowed, and NULL if there was nothing to find. If `failure` is set, nothing was written. */
typedef void store_done(void *context, json_t *result, const char *failure);

/* Makes the folder if need be, and refuses one that another gateway has open. */
struct store *store_open(struct event_base *loop, const char *folder, struct error *error);
/* Answers every call under way first. */
void store_close(struct store *store);
/* Writes that have yet to be answered. */
size_t store_backlog(const struct store *store);

/* Why the last write failed, or NULL. */
const char *store_failure(const struct store *store);
/* A write of nothing but whether a restored store has `recovered`. */
void store_probe(struct store *store, bool recovered, store_done *done, void *context);
/* Copies the store in `folder`, which a gateway may be using, to an empty file. It blocks. */
bool store_back_up(const char *folder, const char *target, struct error *error);

struct audit_record {
    const char *actor, *address, *action, *subject, *detail;
};

/* Has the next write, if it changes anything, commit this record with it. */
void store_attribute(struct store *store, const struct audit_record *record);
/* Newest first, from before that `seq`. `actor` and `subject` may be NULL. */
void store_list_audit(struct store *store, const char *actor, const char *subject, int64_t before, int limit,
                      store_done *done, void *context);

/* An unfinished job, as far as a restart needs it. `cluster` is NULL unless an attempt may be running. */
struct stored_job {
    int64_t seq;
    const char *id, *state, *goal;
    int revision, attempt;
    const char *shape, *namespace, *name;
    int resize;
    const char *cluster, *uid, *holding;
    int64_t created_at;
    void **shape_memo; /* optional: a place that all jobs of this shape share, NULL at first */
};

/* These block, and are for before any other call.
 * {gateway, restored, clusters: [{name, settings, draining}], queues: [{settings}], privileged: [{name}],
 *  tokens: [{name, hash, role, namespaces, created_at, expires_at?}]} */
json_t *store_load(struct store *store, struct error *error);
bool store_load_jobs(struct store *store, void (*visit)(void *context, const struct stored_job *job),
                     void *context, struct error *error);
bool store_save_first_token(struct store *store, const json_t *token, struct error *error);

/* A token as store_load gives it; one with only a name is removed. */
void store_save_token(struct store *store, const json_t *token, store_done *done, void *context);
void store_set_privileged(struct store *store, const char *namespace, bool privileged, store_done *done,
                          void *context);

struct new_job {
    const char *id, *namespace, *name, *kind, *queue, *state, *goal, *reason, *message;
    const char *manifest;
    size_t manifest_length;
    const char *normal, *shape;
    const json_t *sizes, *warnings;
    const char *key, *fingerprint; /* for idempotency; may be NULL */
    const char *resource;
    bool keeps_name; /* a finished job of its resource still holds a name */
    bool dry_run;
    bool adopted; /* its id is not new */
};

/* Gives {outcome: "created", seq, created_at}, with no `seq` in a dry run and with its `job` if it is
 * adopted. Or else the earlier `job`, with the outcome "repeated", "keyReused", "nameTaken", or "known" for
 * its id. */
void store_add_job(struct store *store, const struct new_job *job, store_done *done, void *context);

/* A new manifest. The rest may be NULL. */
struct job_edit {
    const char *manifest, *normal, *queue;
    const json_t *warnings;
    bool respecifies;
    int64_t version; /* if set, nothing is done unless the job is at this one, and NULL is given */
};

/* What is NULL stays as it is. */
struct job_update {
    const char *state, *goal, *reason, *message;
    const char *cluster; /* "" clears it */
    const json_t *status, *sizes;
    const char *shape;
    bool resizes;
    bool logs_event;
    const json_t *verdicts; /* begins an attempt on `cluster` */
    int skipped;            /* attempts that this store never knew, before that one */
    const char *uid;
    const json_t *holding;
    const json_t *usage; /* from now on: {gpus, cost} by model */
    const char *outcome; /* ends the attempt */
    int64_t ended_at;    /* if that was before now */
    const struct job_edit *edit;
    bool finishes;
};

/* Gives the job as it is afterwards. Of a finished job, only the manifest can change. */
void store_update_job(struct store *store, const char *id, const struct job_update *update, store_done *done,
                      void *context);
void store_remove_job(struct store *store, const char *id, store_done *done, void *context);

/* The moments before which things go: finished jobs; usage, audit records and deleted jobs' attempts; and the
 * news of deletions. */
struct retention {
    int64_t jobs, records, deletions;
};

/* Removes at most `limit` jobs, and gives them as [{id, namespace, name, cluster}]. */
void store_purge(struct store *store, struct retention before, int limit, store_done *done, void *context);
/* Gives {last, items: [{seq, job: {id, namespace, name, kind}, at, state, ...}]}. A negative `after` means
 * now. */
void store_list_events(struct store *store, int64_t after, int limit, store_done *done, void *context);

enum job_detail { JOB_ALONE, JOB_WITH_INTENT /* adds normal and verdicts */, JOB_WITH_EVENTS };
/* By id or else, given a namespace, the newest of that name. */
void store_find_job(struct store *store, const char *id, const char *namespace, enum job_detail detail,
                    store_done *done, void *context);

struct job_filter {
    const char *state, *namespace, *queue, *cluster, *name;
    const json_t *visible; /* namespaces; NULL for all */
    bool placed;
    int64_t before; /* a job's seq */
    int limit;
};
/* Newest first. */
void store_list_jobs(struct store *store, const struct job_filter *filter, store_done *done, void *context);
/* Gives {outcome}, or {} while it may be running. */
void store_find_attempt(struct store *store, const char *id, int number, store_done *done, void *context);

/* NULL `settings`, or a negative `draining`, stay as they are. */
void store_save_cluster(struct store *store, const char *name, const json_t *settings, int draining,
                        store_done *done, void *context);
void store_remove_cluster(struct store *store, const char *name, store_done *done, void *context);

/* NULL `settings` remove the queue. */
void store_save_queue(struct store *store, const char *name, const json_t *settings, const json_t *manifest,
                      store_done *done, void *context);

struct usage_filter {
    int64_t from, to;
    const char *queue, *namespace;
    bool by_queue, by_namespace, by_model;
    const json_t *visible; /* namespaces; NULL for all */
    int64_t step;          /* if set, each part of the period has rows of its own, with its start as `at` */
};

/* Gives [{queue?, namespace?, model?, gpuHours, cost, jobs}]. */
void store_sum_usage(struct store *store, const struct usage_filter *filter, store_done *done, void *context);

/* Jobs and queues as Kubernetes objects: rows with their `manifest` and `version`. */
#define RESOURCE_QUEUES "queues"

struct object_filter {
    const char *resource, *namespace, *name;
    const json_t *visible;
    const char *after_name, *after_namespace; /* for a list */
    int64_t after;                            /* a version, for changes */
    int limit;
};

/* These give {version, forgotten, items}: in order of namespace and name, or of version. Changes also have
 * `graves`, of deleted objects. */
void store_list_objects(struct store *store, const struct object_filter *filter, store_done *done,
                        void *context);
void store_list_changes(struct store *store, const struct object_filter *filter, store_done *done,
                        void *context);
/* The newest events of jobs of any resource. */
void store_list_object_events(struct store *store, const struct object_filter *filter, store_done *done,
                              void *context);
