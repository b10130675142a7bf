/* An unfinished job, as the gateway holds it. Write, then act: intent_change is the one way that a job's
 * state changes, and only once that is on disk does intent_act, which is safe to repeat, act on it. */
#pragma once

#include "gateway/gateway.h"

enum job_state {
    STATE_QUEUED,
    STATE_PROVISIONING,
    STATE_STARTING,
    STATE_RUNNING,
    STATE_STOPPING,
    STATE_SUSPENDED,
    STATE_SUCCEEDED,
    STATE_FAILED,
    STATE_CANCELLED,
    STATE_COUNT
};
extern const char *const job_state_names[STATE_COUNT];

/* What is to become of the job. All but the first stop the attempt under way. */
enum goal { GOAL_RUN, GOAL_REQUEUE, GOAL_SUSPEND, GOAL_CANCEL, GOAL_DELETE, GOAL_COUNT };
extern const char *const goal_names[GOAL_COUNT];

enum { JOB_ID_LENGTH = 16 };

struct intent {
    struct ticket ticket;    /* first, so that one is the other */
    struct attempt *attempt; /* the one that may be running, or NULL */
    char id[JOB_ID_LENGTH + 1];
    bool busy; /* a change is being written */
    bool held; /* until recovery has shown whether it ran on after the backup */
    uint8_t state, goal;
    int revision, attempt_count;
    UT_hash_handle hh;
};

/* In order of time, which keeps the store's index compact. */
void intent_make_id(char id[JOB_ID_LENGTH + 1]);
struct intent *intent_find(const struct gateway *gateway, const char *id);
/* For a job that is in the store. */
struct intent *intent_restore(struct gateway *gateway, const struct stored_job *stored);

/* The intent must not be busy. `done`, if set, gets the job as stored. A job that finishes is forgotten. */
void intent_change(struct gateway *gateway, struct intent *intent, const struct job_update *update,
                   store_done *done, void *context);
void intent_act(struct gateway *gateway, struct intent *intent);
/* Fills in the state that a job with this goal and no attempt comes to rest in. */
void intent_settle(enum goal goal, struct job_update *update);

/* The stored job's normal form at its present sizes, from a row with its intent. NULL if it is unreadable. */
struct job *intent_load_job(const json_t *row);
json_t *intent_sizes(const struct job *job, const int *sizes);
