/* The structs of this folder. */
#pragma once

#include "gateway/lifecycle/lifecycle.h"

struct intent {
    /* The workload comes first, so that a pointer to it is one to the intent. */
    struct workload workload;
    struct attempt *attempt;
    char id[JOB_ID_LENGTH + 1];
    uint8_t state, goal;
    bool writing;
    bool awaited;    /* A caller's change is next. */
    bool kept_still; /* A caller's change is being worked out. */
    bool pausing;    /* A write of the gateway's own has just failed. */
    bool held;
    bool awaits_others;
    int attempt_count;
    UT_hash_handle hh;
};

struct lifecycle {
    struct event_base *loop;
    struct store *store;
    struct scheduler *scheduler;
    const struct attempt_hooks *hooks;
    struct intent *intents; /* The table is by id. */
    size_t counts[STATE_COUNT];
    bool recovering;
    /* For each job, this has the jobs that it still waits for, or that have ended otherwise than it needs:
     * {ID: {name, anyEnd, ending?}}. */
    json_t *awaited;
    /* For each unfinished job, this has the ids of those that wait for it, as keys. */
    json_t *dependents;
};

/* intents.c */
void intent_list(struct lifecycle *lifecycle, struct intent *intent);
bool intent_may_get_in_line(const struct lifecycle *lifecycle, const struct intent *intent);

/* dependencies.c. The context is the life cycle. */
void dependencies_add(void *context, const struct dependency_row *row);
void dependencies_forget(struct lifecycle *lifecycle, struct intent *intent);
/* Call this once the job's end is committed. It returns the ids of those that waited for it, as keys. */
json_t *dependencies_note_end(struct lifecycle *lifecycle, const char *id, const char *ending);
/* Returns whether the job waits in vain, and if so says for which other. */
bool dependencies_find_failure(const struct lifecycle *lifecycle, const struct intent *intent,
                               struct reason *reason);
