/* A job's list of incidents, oldest first, as its status has it. deploy/crds.yaml names an entry's fields.
 * Each function takes NULL for a list. */
#pragma once

#include "base/clock.h"
#include "base/json/tree.h"

/* NCCL waits this long for a peer, so a pod that falls over within it may do so for the earlier trouble. */
#define AFTERMATH (10 * MINUTE)

enum culprit { CULPRIT_NOBODY, CULPRIT_JOB, CULPRIT_NODE, CULPRIT_CLUSTER };
enum budget { SPEND_NOTHING, SPEND_RECOVERY, SPEND_RETRY };

/* Each response goes further than the one before it. */
enum response {
    RESPOND_NONE,
    RESPOND_RESTART_CONTAINER, /* The kubelet does this, and Muster only counts. */
    RESPOND_WAIT,              /* The pod alone is replaced, once its peers have started. */
    RESPOND_FORCE_DELETE,
    RESPOND_FAIL_POD,
    RESPOND_RESTART_POD,
    RESPOND_RESTART_ROLE,
    RESPOND_RESTART_JOB,
    RESPOND_REQUEUE, /* The gang lets go of its room, to try again later or elsewhere. */
    RESPOND_FAIL_JOB,
    RESPOND_SUCCEED_JOB,
    /* The judge replaces these two with one of the above by the job's rules, unless a batch policy decides.
     */
    RESPOND_AS_LOSS,
    RESPOND_AS_FAILURE,
};

/* An entry has these words for them. */
extern const char *const culprit_words[], *const budget_words[], *const response_words[];
/* Returns whether the response has a pod made again. */
bool response_tries_again(enum response response);

/* Numbers the entry and takes its reference. */
void incidents_add(json_t **list, json_t *entry);
/* The entry explains what happened to this pod, which may be NULL. */
void incidents_name_pod(json_t *entry, const char *pod);
/* Drops all but the latest entries. Unless `recovered_at` is 0, the job has got over those that are left. */
void incidents_settle(json_t *list, int64_t recovered_at);

json_t *incidents_last(const json_t *list);
json_t *incidents_find(const json_t *list, int number);
/* Counts the entries of this reason at the list's end that are of one attempt. A failure of the job's own
 * that comes soon after one does not break the row. */
int incidents_count_in_a_row(json_t *list, const char *reason);
/* Counts the entries that had this pod or a pod on this node made again, since the job last had some quiet.
 * With no pod, it counts those that had any pod made again. */
int incidents_count_tries(const json_t *list, const char *pod, const char *node);
