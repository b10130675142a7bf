/* The member clusters: their credentials, their health, and what the gateway watches in each: its MusterJobs,
 * its ClusterReport, the claims that the gateway's jobs have made, and the tails of their logs. */
#pragma once

#include "api/job/orders.h"
#include "api/job/states.h"
#include "api/job/status.h"
#include "clusters/kube/watch.h"
#include "gateway/schedule/scheduler.h"

/* After a create with no answer, the object is taken to be able to appear for this long. One that comes later
 * still is deleted on sight. */
#define CREATE_DOUBT (5 * SECOND)

struct members;
struct member;

/* A fate is what becomes of a remote job of ours that no attempt has. */
enum fate {
    FATE_UNJUDGED,
    FATE_ASKING,
    /* The job has finished, and stays for its logs until its TTL, its deletion or a job of its name. */
    FATE_KEPT,
    FATE_LEFT_ALONE,
    FATE_DISCARDED,
};

/* A MusterJob in a member, ours or not. It lasts until the loop's next turn. */
struct remote_job {
    const char *key; /* NAMESPACE/NAME */
    const char *uid, *path;
    char job_id[JOB_ID_LENGTH + 1]; /* This is empty unless this gateway made the job. */
    int attempt;
    bool is_check; /* This gateway has made it only to ask a question: see orders.h. */
    bool deleting;
    enum fate fate;
};

/* A MusterJob as it was seen at one moment. It borrows the object. */
struct seen_job {
    const json_t *object;
    struct status status;
    struct orders orders;
};
#define seen_job_auto CLEANUP(seen_job_clear) struct seen_job

struct seen_job seen_job_read(const json_t *object);
void seen_job_clear(struct seen_job *seen);

/* A claim that a job of this gateway's has made for itself. It lasts until the loop's next turn. */
struct remote_claim {
    char *uid, *path;
    char job_id[JOB_ID_LENGTH + 1];
    int64_t review_at; /* Whether the claim is to go is asked again then, by clock_now. */
};

/* The last lines of one pod's logs, which its operator has saved. It lasts until the loop's next turn. */
struct remote_tail {
    char *uid, *path, *pod_uid;
    int64_t version;
    int attempt;
    char job_id[JOB_ID_LENGTH + 1];
};

/* The garbage collector waits for no tail to be saved. So it may remove a job's pods only once their logs are
 * stored, and those whose logs are at risk are left to the operator. */
enum log_safety { LOGS_AWAITED, LOGS_STORED, LOGS_AT_RISK };

struct member_observer {
    /* Returns whether an attempt or a check has the remote job. */
    bool (*follows)(void *context, const struct member *member, const struct remote_job *remote);
    /* Returns whether the remote job shows an end that has yet to be stored, so that its deletion must not be
     * completed. */
    bool (*needs)(void *context, const struct member *member, const struct remote_job *remote);
    void (*seen)(void *context, struct member *member, const struct remote_job *remote,
                 const struct seen_job *seen, bool is_new);
    /* `last` may be NULL. `successor` is the id of a job that waits for the name, or empty. */
    void (*gone)(void *context, struct member *member, const struct remote_job *remote,
                 const struct seen_job *last, const char *successor);
    /* Must lead to member_set_fate. Nothing is deleted that the store does not know to have ended. */
    void (*judge)(void *context, struct member *member, const struct remote_job *remote);
    /* The member has caught up, or its standing has changed. */
    void (*changed)(void *context, struct member *member);
    /* The member's jobs are being listed anew, so the resource versions seen so far mean nothing any more. */
    void (*listing)(void *context, struct member *member);
    void (*tail)(void *context, struct member *member, const struct remote_tail *tail);
    /* This is asked before a job is deleted, and again for as long as its logs are awaited. */
    enum log_safety (*secure_logs)(void *context, const struct remote_job *remote);
    void *context;
};

struct member_settings {
    const char *name;
    struct labels labels;
    int preference;
    bool configured; /* The config file has the member, so no call may change it. */
};

struct member_health {
    const char *trouble; /* This says why the member is not ready, or is NULL. */
    int64_t heartbeat;   /* This is the operator's heartbeat, by its own clock. */
    const char *cloud_failure;
    int64_t cloud_as_of;      /* If the cloud's API fails now, it last answered then. */
    const json_t *stuck_pods; /* This is [{namespace, name, node}], or NULL. */
    const json_t *nodes;      /* This is the report's nodeHealth, and NULL until there is a report. */
};

struct members *members_create(struct event_base *loop, struct scheduler *scheduler, const char *gateway_id);
void members_observe(struct members *members, const struct member_observer *observer);
/* Marks the MusterJobs that this gateway's store has made. */
const char *members_gateway_id(const struct members *members);
struct member *members_find(const struct members *members, const char *name);
/* Makes one, not yet connected, if there is none. */
struct member *members_get(struct members *members, const char *name);
/* The first, given NULL. */
struct member *members_next(const struct members *members, const struct member *member);
/* Looks again at what only time tells of each: slowness and silence. */
void members_review(struct members *members);
/* Returns a member that is not lost and may have jobs of ours that are not accounted for, or NULL. */
const struct member *members_unheard(const struct members *members);

/* Reads a ClusterSettings that has passed the schema. The name is borrowed. */
void member_settings_read(struct member_settings *settings, const json_t *object, const char *path,
                          struct findings *findings);
/* Replaces any earlier connection, and takes over the kubeconfig's contents. */
void member_connect(struct member *member, const struct member_settings *settings,
                    struct kubeconfig *kubeconfig);
void member_set_settings(struct member *member, const struct member_settings *settings);
void member_set_standing(struct member *member, enum standing standing);
/* While its removal is being written, it is given no attempt. */
void member_set_leaving(struct member *member, bool leaving);
/* The member must have no attempt. */
void member_destroy(struct member *member);
/* `change` is 1 when an attempt begins there, and -1 when one has ended. */
void member_count_attempt(struct member *member, int change);

const char *member_name(const struct member *member);
struct candidate *member_candidate(const struct member *member);
/* Returns NULL if all that is left of the member is its name. */
struct kube *member_kube(const struct member *member);
struct member_health member_health(const struct member *member);
int member_attempt_count(const struct member *member);
bool member_is_configured(const struct member *member);
/* Returns whether it can be reached and an operator reports there, whatever that one's protocol is. */
bool member_is_live(const struct member *member);
/* Returns whether its operator would understand orders for that remote job, or with NULL for a new one. */
bool member_takes_orders(const struct member *member, const struct remote_job *remote);
bool member_is_lost(const struct member *member);
/* Returns whether what the gateway holds of the cluster's MusterJobs is up to date. */
bool member_is_current(const struct member *member);
/* Returns whether the member is current, and every job of ours that it has is accounted for. */
bool member_is_heard(const struct member *member);

/* identity.c: a cluster is known by the UID of its kube-system namespace. This returns NULL if that is not
 * known. */
const char *member_identity(const struct member *member);
/* Gives a member that has yet to be reached the identity that an attempt there has stored. */
void member_remember_identity(struct member *member, const char *identity);
/* Returns a member other than `except` that has this identity, or NULL. */
const struct member *members_find_identity(const struct members *members, const char *identity,
                                           const struct member *except);
/* Asks a cluster that is no member yet. `done` gets NULL if it does not tell within a few seconds. */
void members_identify(struct members *members, const struct kubeconfig *kubeconfig,
                      void (*done)(void *context, const char *identity), void *context);

/* epoch.c: this is for a shared store. From `until`, by clock_steady, nothing is written to any member. */
void members_set_lead(struct members *members, int64_t epoch, int64_t until);
/* Returns 0 if the gateway has its store to itself. */
int64_t members_epoch(const struct members *members);

/* remote_claims.c. `*cursor` starts as NULL. */
struct remote_claim *member_next_claim(const struct member *member, void **cursor);
struct remote_claim *member_claim_with_uid(const struct member *member, const char *uid);

/* remote_tails.c. The first takes a NULL member. */
const struct remote_tail *member_tail_with_uid(const struct member *member, const char *uid);
bool member_tails_are_known(const struct member *member);

/* remote_jobs.c. The first two take NULL for any argument, and then find nothing. */
const struct remote_job *member_job_named(const struct member *member, const char *namespace,
                                          const char *name);
const struct remote_job *member_job_with_uid(const struct member *member, const char *uid);
/* Counts this gateway's jobs that have finished and are kept. */
int member_count_kept_jobs(const struct member *member);
/* Every write up to this resource version has been seen. */
int64_t member_jobs_version(const struct member *member);
/* A job that is left unjudged is asked about again after `delay`. */
void member_set_fate(struct member *member, const struct remote_job *remote, enum fate fate, int64_t delay);
/* Removes the finished jobs whose pods mount the claim, since it cannot go before they do. The member may be
 * NULL. */
void member_discard_users_of_claim(struct member *member, const char *namespace, const char *name);
/* A remote job may have lost its follower. */
void member_sweep_soon(struct member *member);
/* Has a remote job of ours make way for this job, once the store has said that it ended. */
void member_await_name(struct member *member, const struct remote_job *remote, const char *successor);
/* Deletes what is left of a job that has been deleted from the store. `cluster` may be NULL. */
void members_discard_job(struct members *members, const char *cluster, const char *namespace,
                         const char *name, const char *id);
/* Kubernetes ends a deletion once the pods that it knows of are gone, while the operator may be making more.
 * This JSON patch adds a finalizer that holds the deletion until the operator has let go. */
json_t *remote_job_guard(const struct remote_job *remote);
