/* One listing of each attempt's pods, for all that follows them: collecting their logs, and sending them
 * their code. The gateway watches no pod. It lists an attempt's when a follower asks, and again while a
 * container has yet to start, so a job that just runs costs no request. What is asked of a cluster is paced,
 * and charged to the job's namespace. Moments are those of clock_steady. */
#pragma once

#include "api/kube/container_runs.h"
#include "base/loop/shares.h"
#include "gateway/members/members.h"

struct pods;

/* A listing lasts for as long as it has a follower. Only this folder changes it. */
struct pod_listing {
    const char *key; /* This is ID.ATTEMPT. */
    const char *cluster;
    char *namespace, *uid; /* The UID is the remote job's. Both are NULL until that has been seen. */
    bool finished, gone;
    int failures; /* This many passes in a row have failed. */
    /* The first is for the cluster's requests that will end soon, and the second for those that follow a log.
     */
    struct shares *requests, *streams;
};

/* A pass is one reading of all the pods, a page at a time. Passes are numbered in the order that they begin.
 */
struct pod_follower {
    void (*on_pod)(void *context, const json_t *pod, const struct container_runs *runs);
    void (*on_pass_ended)(void *context); /* This may be NULL. */
    void *context;
    bool paused; /* No pass begins for a paused follower. */
    struct pod_listing *listing;
    uint64_t pass, last_pass; /* These are the one under way, or 0, and the last whole one that it has had. */
    struct pod_follower *prev, *next;
};

struct pods *pods_create(struct event_base *loop, struct members *members);
/* Nothing is asked of any cluster after this. */
void pods_stop(struct pods *pods);
/* Returns the number of the last pass that has begun. */
uint64_t pods_last_pass(const struct pods *pods);
int pods_count_streams(const struct pods *pods);

void pods_follow(struct pods *pods, const struct member *member, const char *job_id, int attempt,
                 struct pod_follower *follower);
/* This must not be called from a follower's callback. */
void pods_unfollow(struct pod_follower *follower);
/* Takes in what has been seen of the remote job, which has gone if `seen` is NULL, and asks for a pass. */
void pod_listing_notice(struct pod_listing *listing, const struct remote_job *remote,
                        const struct seen_job *seen);

/* These return NULL if the member has been removed, and the second also while it cannot be asked. */
const struct member *pod_listing_member(const struct pod_listing *listing);
struct kube *pod_listing_kube(const struct pod_listing *listing);
/* Returns whether a pass is under way or has been asked for. Polls do not count. */
bool pod_listing_is_busy(const struct pod_listing *listing);

void pod_listing_ask_within(struct pod_listing *listing, int64_t delay);
/* Asks for a pass, later and later while passes bring nothing new. */
void pod_listing_ask_again(struct pod_listing *listing);
/* Something new has come, so the next pass that is asked for is soon. */
void pod_listing_note_news(struct pod_listing *listing);
/* Someone needs the pods, so the first pass does not wait for a burst of starts to end. */
void pod_listing_hurry(struct pod_listing *listing);
/* Asks for a pass that nobody waits for, and that so takes its namespace's turn. */
void pod_listing_poll(struct pod_listing *listing, bool soon);
/* Someone now waits for the pass that was only polled for. */
void pod_listing_hurry_poll(struct pod_listing *listing);
/* Counts a request that a pass has led to. */
void pod_listing_note_request(const struct pod_listing *listing);
