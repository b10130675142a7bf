/* What jobs bring with them, which is companions and code: keeping it, and getting it to their clusters. Who
 * may do what is checked elsewhere. */
#pragma once

#include "api/objects/companion.h"
#include "api/schema/problem.h"
#include "gateway/pods/pods.h"
#include "store/blobs/blobs.h"
#include "store/tables/companions.h"

struct companions;

struct companions_options {
    struct event_base *loop;
    struct store *store;
    struct blobs *blobs;
    struct scheduler *scheduler;
    struct members *members;
    struct pods *pods;
    const char *key; /* Secrets are sealed with this. */
};

/* This blocks. */
struct companions *companions_load(const struct companions_options *options, struct error *error);

/* catalog.c. Facts by namespace, and then by KIND/NAME. One that is `kept` has been deleted, and is there
 * only for the unfinished jobs that have editions of it. */
const json_t *companions_catalog(const struct companions *companions);
uint64_t companions_count_changes(const struct companions *companions);
/* The definitions as they are now: a new reference to a set that never changes, so that other threads may
 * read it. */
json_t *companions_definitions(struct companions *companions);
/* The object, with a Secret's values. NULL if it was sealed with another key. */
json_t *companions_open(const struct companions *companions, const struct companion_row *row);
/* The only submitter whose jobs may use it, or NULL if it is for the whole namespace. */
const char *companions_owner(const struct companions *companions, const char *namespace, const char *kind,
                             const char *name);

/* This does as store_save_companion. The object is one from companion_read; to be removed, it needs only its
 * kind and names. A new temporary Secret belongs to the audit record's actor. */
void companions_store(struct companions *companions, const json_t *object, struct companion_change change,
                      const struct audit_record *audit, store_done *done, void *context);
/* Has placement count on these objects, for a dry run, until the result is given to
 * companions_stop_supposing. */
json_t *companions_suppose(struct companions *companions, json_t *objects);
void companions_stop_supposing(struct companions *companions, json_t *supposed);

/* sweep.c. Returns what clusters refuse to do to the namespace's copies, or NULL. Each value is {companion,
 * message, jobs}, where the first is KIND/NAME, and the last has the ids of the jobs that use the copy as its
 * keys. */
const json_t *companions_refusals(const struct companions *companions, const char *namespace);

/* delivery.c: copies to a cluster all that a job uses. */
struct delivery;

struct delivery_result {
    enum { DELIVERED, DELIVERY_FAILED, DELIVERY_REFUSED, DELIVERY_IMPOSSIBLE } outcome;
    const char *reason, *message;
    int pieces;      /* This is for code_wire. */
    json_t *names;   /* These are for references_rename. */
    json_t *copies;  /* See orders.h. */
    json_t *refusal; /* A review of a copy may give one, as in companions_refusals. */
};

struct delivery_order {
    const char *cluster, *job_id, *submitter;
    const struct job *job;
    bool only_to_check; /* The job is not placed there, so its code stays behind. */
    void (*done)(void *context, const struct delivery_result *result);
    void *context;
};

/* Returns NULL if the job uses nothing. Otherwise `done` is called, later. The order need not last. */
struct delivery *companions_deliver(struct companions *companions, const struct delivery_order *order);
/* Takes NULL. `done` is then not called. */
void delivery_abandon(struct delivery *delivery);

/* strays.c: enters in the ledger the copies that a MusterJob uses, which the store may know nothing of. `job`
 * is its normal form, or NULL. */
void companions_enter_strays(struct companions *companions, const char *cluster, const struct seen_job *seen,
                             const struct job *job, store_done *done, void *context);

/* upload.c. `reply` is {digest, missing} after an offer. The arguments must last until then. */
typedef void upload_done(void *context, const struct problem *problem, const json_t *reply);

/* `parts` is [{digest, size}], in the archive's order. */
void code_offer(struct companions *companions, const char *namespace, json_t *parts, upload_done *done,
                void *context);
void code_upload(struct companions *companions, const char *namespace, const char *digest, const char *bytes,
                 size_t length, upload_done *done, void *context);

/* push.c: sends their code to the pods of a remote job that wait for it. With no `seen`, that job has gone.
 */
void code_notice_job(struct companions *companions, const struct member *member,
                     const struct remote_job *remote, const struct seen_job *seen);
