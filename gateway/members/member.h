/* The structs of this folder. */
#pragma once

#include "gateway/members/members.h"

struct members {
    struct event_base *loop;
    struct scheduler *scheduler;
    char *gateway_id;
    int64_t epoch, leads_until;
    struct member_observer observer;
    struct member *all; /* by name */
};

struct member {
    struct members *members;
    struct candidate *candidate;
    bool configured;
    bool lost; /* by an admin's word, so nothing there is waited for */
    bool was_current, is_live;
    int attempt_count;
    struct kube *kube;
    struct watch *jobs, *reports, *claims, *tails;
    struct {
        enum watch_state of; /* the state of the jobs' watch that the rest is about */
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
    int64_t protocol;             /* This is its operator's, and 0 until a report has told it. */
    struct remote_entry *entries; /* its remote jobs, by namespace and name */
    struct timer *sweep, *review;
    bool is_replaced;    /* It has turned out to be another cluster, so its watches are to start afresh. */
    int64_t heartbeat;   /* by the operator's clock */
    int64_t heard_until; /* by ours */
    char *cloud_failure;
    int64_t cloud_as_of;
    UT_hash_handle hh;
};

#define SWEEP_DELAY (SECOND / 10)

/* state.c */
bool epoch_is_written(const struct member *member);

/* identity.c: whenever the member has been out of reach, asks again who it is. */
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
/* Whether each of ours has either an attempt or a fate. */
bool remote_jobs_are_judged(const struct member *member);
