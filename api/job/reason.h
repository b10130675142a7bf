/* Why a job at the gateway is in its state, as data. It is stored so, and put into words only for a caller,
 * who may not be allowed to know all of it. */
#pragma once

#include "base/json/tree.h"

enum cause {
    CAUSE_NONE,
    CAUSE_REPORTED, /* The reason is in an operator's or an API server's own words. */
    CAUSE_SUBMITTED,
    CAUSE_SUBMITTED_SUSPENDED,
    CAUSE_PLACED,
    CAUSE_RESIZED,
    CAUSE_MOVED, /* The job was moved to `other_queue`, at the priority in `to`. */
    CAUSE_RESUMED,
    CAUSE_RESUMING, /* The job was resumed before it had stopped. */
    CAUSE_SUSPENDING,
    CAUSE_SUSPENDED,
    CAUSE_CANCELLING,
    CAUSE_CANCELLED,
    CAUSE_DELETING,
    CAUSE_DELETED,
    CAUSE_PREEMPTED,
    CAUSE_SHRUNK,
    CAUSE_OUTSTAYED, /* The job outstayed its run time, on what was reserved for the other job. */
    CAUSE_GAVE_WAY,
    CAUSE_EVACUATED,
    CAUSE_DEPENDENCY_FAILED, /* The other job has ended as `text` says. */
    CAUSE_ROOM_ELSEWHERE,
    /* The lease ended on a cluster that can be reached, and so is asked to stop the job. */
    CAUSE_LEASE_EXPIRED,
    CAUSE_FAILED_OVER,
    CAUSE_CLUSTER_LOST,
    CAUSE_CLUSTER_REPLACED,
    CAUSE_OVER_CAP,
    CAUSE_DELETED_IN_CLUSTER,
    CAUSE_FOUND_UNKNOWN, /* This cause and the next three follow a restore from a backup. */
    CAUSE_FOUND_LATER_ATTEMPT,
    CAUSE_RECOVERED,
    CAUSE_ENDED_AFTER_BACKUP,
    CAUSE_COUNT
};

/* The strings are borrowed. Each cause uses only the facts that it needs. */
struct reason {
    enum cause cause;
    const char *word, *text; /* These are what was reported. */
    const char *cluster;
    const char *role;
    int from, to; /* These are a role's sizes. A shrunk job keeps `to` pods. */
    /* The job that this one made room for, unless that has ended since. */
    const char *other_id, *other_namespace, *other_name;
    /* This queue's guarantee was restored. It is NULL if the other job had a higher priority. */
    const char *other_queue;
};

/* The API's `reason`, such as Preempted. */
const char *reason_word(const struct reason *reason);
/* Returns the word that is stored for a cause. */
const char *cause_name(enum cause cause);
/* CAUSE_REPORTED for any other name. */
enum cause cause_named(const char *name);
/* Returns NULL if the reason has no facts. */
json_t *reason_write_facts(const struct reason *reason);
/* The reason then points into `facts`. */
void reason_read_facts(struct reason *reason, const json_t *facts);
