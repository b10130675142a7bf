/* Takes the scheduler's decisions to the clusters, and what the clusters report to the jobs' life cycle.
 *
 * An attempt is one run of a job on one cluster. It is committed before its MusterJob is made, and that
 * object names it, so a repeated create is harmless. The next attempt begins only once this one is confirmed
 * gone. */
#pragma once

#include "gateway/companions/companions.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/logs/logs.h"

struct dispatch;

struct dispatch_options {
    struct event_base *loop;
    struct store *store;
    struct scheduler *scheduler;
    struct lifecycle *lifecycle;
    struct members *members;
    struct companions *companions;
    struct logs *logs;
};

/* Since the start. */
struct dispatch_tallies {
    uint64_t placements, preemptions, failovers;
};

/* From now on it makes the scheduler's passes, and observes the members. */
struct dispatch *dispatch_create(const struct dispatch_options *options);
/* Picks up the stored jobs where they were. It blocks. */
bool dispatch_restore(struct dispatch *dispatch, struct error *error);
/* After a restore from a backup: lets the held jobs go on, if every cluster has been heard. */
void dispatch_advance_recovery(struct dispatch *dispatch);
/* Returns whether the job is to run, and is not known to be in any cluster. */
bool dispatch_would_start(const struct intent *intent);
/* Returns whether the job is placed, and its attempt is granted its pods one decision at a time. */
bool dispatch_grants_pods(const struct intent *intent);
/* Deletes the claims of jobs that have been deleted, or whose TTL has ended. */
void dispatch_sweep_claims(struct dispatch *dispatch);
struct evacuee {
    const char *id, *namespace;
    const char *name; /* This is NULL in the first moments of an attempt. */
    /* This says why the job stays, and is NULL if it is being stopped to run elsewhere. */
    const char *obstacle;
};
typedef void evacuee_visitor(void *context, const struct evacuee *evacuee);
/* The member must be drained. */
void dispatch_evacuate(struct dispatch *dispatch, const struct member *member, evacuee_visitor *visit,
                       void *context);
/* `priority_classes` may be NULL, and must last. */
void dispatch_configure(struct dispatch *dispatch, int64_t failover_margin, const json_t *priority_classes);
struct dispatch_tallies dispatch_tallies(const struct dispatch *dispatch);
