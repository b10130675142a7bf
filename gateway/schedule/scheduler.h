/* The scheduler turns queues, waiting jobs and the clusters' reports into decisions. It touches no socket, no
 * file and no clock, so dry runs, tests and benchmarks run the code that production runs.
 *
 * The headers beside this one are its whole interface, one for each handle. The sub-folders are private, and
 * each calls only those before it: books/, search/, policy/ and explain/. */
#pragma once

#include "base/clock.h"
#include "gateway/schedule/allocation.h"
#include "gateway/schedule/candidate.h"
#include "gateway/schedule/queue.h"
#include "gateway/schedule/why.h"
#include "gateway/schedule/workload.h"

#define DEFAULT_RESERVE_AFTER (5 * MINUTE)
#define DEFAULT_MIN_RUN_TIME MINUTE

enum decision_verb {
    DECIDE_PLACE,  /* The workload has left its line, and must be given to allocation_begin. */
    DECIDE_RESIZE, /* The allocation has another number of pods, or has been paused or let go on. */
    DECIDE_STOP,   /* With no beneficiary, the job has made way until it had no pod, and finds no room. */
    DECIDE_CHECK,  /* The cluster must be asked whether it would take the job; scheduler_checked ends that. */
    DECIDE_DRY_RUN, /* This is a check of which only workload_learn_pods is told. */
};

struct decision {
    enum decision_verb verb;
    struct workload *workload;
    struct candidate *candidate;

    /* A placement has these, and a check has the fit. */
    const struct fit *fit;
    bool preempted_others, backfills;

    /* A job that stops or shrinks for another has these. */
    const struct workload *beneficiary;
    const char *beneficiary_cluster;
    bool outstayed; /* The job is stopped because its run time has passed. */
};
typedef void scheduler_decide(void *context, const struct decision *decision);

/* The driver makes the passes, and carries out their decisions. */
struct scheduler_driver {
    void (*wake)(void *context);
    void *context;
    bool checks; /* The driver wants DECIDE_CHECK before any victim is touched. */
};

struct scheduler *scheduler_create(void);
void scheduler_destroy(struct scheduler *scheduler);
void scheduler_configure(struct scheduler *scheduler, int64_t reserve_after, int64_t min_run_time);
void scheduler_set_driver(struct scheduler *scheduler, struct scheduler_driver driver);
/* Asks the driver for a pass. */
void scheduler_wake(const struct scheduler *scheduler);
/* Gives the queues their turns, for a few milliseconds at most. Returns when the next pass is due though
 * nothing changes, or 0 for never. */
int64_t scheduler_pass(struct scheduler *scheduler, int64_t now, scheduler_decide *decide, void *context);
/* Ends the DECIDE_CHECK of a job in this queue. */
void scheduler_checked(struct scheduler *scheduler, const struct queue *queue, bool passed, int64_t now);
