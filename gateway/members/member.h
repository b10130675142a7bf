/* The structs of this folder. */
#pragma once

#include "gateway/members/members.h"

struct members {
    struct event_base *loop;
    struct scheduler *scheduler;
    char *gateway_id;
    int64_t epoch, leads_until;
    struct member_observer observer;
    struct member *all; /* The table is by name. */
};

struct member {
    struct members *members;
    struct candidate *candidate;
    bool configured;
    bool lost; /* An admin has said that the cluster is lost, so nothing there is waited for. */
    bool was_current, is_live;
    int attempt_count;
    struct kube *kube;
    struct watch *jobs, *reports, *claims, *tails;
    struct {
        enum watch_state of; /* The other fields are about this state of the jobs' watch. */
        bool done;
        struct kube_call *call;
        int64_t retry_at;
        char *failure;
    } identification;
    struct {
        bool written, creates;
        struct kube_call *call;
        int64_t retry_at;
        struct error failure;
    } epoch;
    json_t *stuck_pods, *node_health;
    int64_t protocol; /* This is its operator's, and 0 until a report has told it. */
    const char *protocol_advice;
    struct remote_entry *entries; /* These are the remote jobs, by namespace and name. */
    struct timer *sweep, *review;
    /* The member has turned out to be another cluster, so its watches are to start afresh. */
    bool is_replaced;
    int64_t heartbeat;   /* This is by the operator's clock. */
    int64_t heard_until; /* This is by the gateway's clock. */
    char *cloud_failure;
    int64_t cloud_as_of;
    UT_hash_handle hh;
};

#define SWEEP_DELAY (SECOND / 10)

/* state.c */
bool epoch_is_written(const struct member *member);

/* identity.c: asks again who the member is whenever it has been out of reach. */
void identity_review(struct member *member);
void identity_forget(struct member *member);

/* epoch.c */
void epoch_review(struct member *member);
void epoch_forget(struct member *member);

/* remote_claims.c */
struct watch *remote_claims_watch(struct member *member);
void remote_claims_review_now(const struct member *member, const char *job_id);

/* remote_tails.c */
struct watch *remote_tails_watch(struct member *member);

/* remote_jobs.c */
void *remote_jobs_update(void *member, void *value, json_t *object);
void remote_jobs_remove(void *member, void *value, json_t *last);
/* Deletes those that are left over from ended attempts and deleted jobs, and those past their TTL. */
void remote_jobs_sweep(void *member);
/* Returns whether each remote job of this gateway's has either an attempt or a fate. */
bool remote_jobs_are_judged(const struct member *member);
