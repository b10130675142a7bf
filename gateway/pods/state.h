/* The structs of this folder. */
#pragma once

#include "gateway/pods/pods.h"

#include <uthash.h>

struct pods {
    struct event_base *loop;
    struct members *members;
    struct listing_state *listings; /* These are by key. */
    struct cluster_load *loads;
    uint64_t last_pass;
    bool stopping;
};

/* A load is what is being asked of one cluster. Each of its shares is charged to a namespace. */
struct cluster_load {
    struct pods *pods;
    char *name;
    struct shares *requests, *streams, *turns;
    struct namespace_rest *rests;
    int burst;           /* This many jobs have begun to run, each soon after the last. */
    int64_t burst_until; /* The burst ends then, unless another job begins. */
    UT_hash_handle hh;
};

struct listing_state {
    struct pod_listing shown; /* This comes first, so that a pointer to either is one to both. */
    struct cluster_load *load;
    struct pod_follower *followers;
    int64_t active; /* The job's status has this many pods. */
    struct timer *timer;

    /* Each of these is 0 if it does not apply. */
    int64_t asked_for, polled_for;
    int64_t patient_until; /* The first pass may wait until then for a burst to end. */
    bool met_burst;
    int idle_passes;
    struct charge turn, request;

    /* This is the pass under way, or else the last one. */
    struct pod_pass {
        bool is_under_way, is_paced, more_to_come;
        struct kube_call *call;
        char *page;
        int pods;
        int64_t bytes;
    } pass;
    UT_hash_handle hh;
};

/* pace.c */
/* Makes one if there is none. */
struct cluster_load *pace_load_of(struct pods *pods, const char *cluster);
bool pace_is_in_burst(const struct cluster_load *load);
void pace_note_start(struct cluster_load *load);
