/* This folder keeps what the operator's watches have shown, and asks for a pass when any of it changes.
 *
 * The operator's view of its cluster. Each file beside this one keeps one part of it current. */
#pragma once

#include "clusters/kube/watch.h"
#include "operator/config/config.h"

enum addition_source { FROM_STORAGE, FROM_SLICES, FROM_CLAIMS, ADDITION_SOURCES };

struct cache {
    struct kube *kube;
    const struct operator_config *config;
    struct timer *tick; /* This has the loop look at what has changed. */
    struct watch **watches;
    size_t watch_count;
    struct watch *child_watches[CHILD_TYPES];

    struct snapshot snapshot;
    struct mirror *mirrors;
    struct node *nodes;
    int64_t highest_priority; /* No job's pod can displace one of this priority. */
    struct health *health;
    json_t *epochs;                      /* These are by gateway. */
    json_t *additions[ADDITION_SOURCES]; /* See nodes_add. */
    /* These are the training runtimes if the operator serves TrainJobs, and else NULL. */
    json_t *definitions;
    struct {
        struct mirror *mirror;
        bool are_absent;
        int64_t changed_at;
        char digest[17];
    } webhooks;
    struct dry_run *dry_runs; /* These are by template, and only operator/apply/dry_run.c knows them. */
    struct job_watch *sources;
    struct record *records;
    int64_t newest_job; /* This is the highest resource version of a MusterJob seen. */
    struct tail_store *tails;
    struct {
        struct shares *reading, *following; /* These are NULL until they are needed. */
    } captures;                             /* A capture saves one pod's tails. */

    /* The fields below say what the next tick has to do. */
    struct record **dirty;
    size_t dirty_count;
    bool nodes_changed;
    bool room_changed; /* Some room may have appeared. */
    bool pods_came;    /* Pods have come, which a gang's affinity or spread may wait for. */
    bool report_changed;
    bool dry_run_awaited; /* In this tick, a job that comes earlier in line waits for its dry run. */

    int acting;  /* This many plans have actions that are being carried out. */
    int untried; /* kube-scheduler has yet to come to this many of the jobs' pods. */
    int64_t scheduler_moved_at;
    uint64_t reconciles, failed_reconciles;
};

/* The watch's context is the cache unless the options set one. */
struct watch *cache_watch(struct cache *cache, struct watch_options options);
/* Asks for a tick. `context` is the cache. */
void cache_wake(void *context);
/* Asks for a tick, after which the report is written again. */
void cache_changed(struct cache *cache, bool room_may_have_appeared);
