/* One run of a job on one cluster. It is committed before its MusterJob is made, and that object names it,
 * so a repeated create is harmless. The next attempt begins only once this one is confirmed gone. */
#pragma once

#include "gateway/dispatch/member.h"

/* How long after a create with no answer the object is taken to be able to appear. One that comes later still
 * is deleted on sight. */
#define CREATE_DOUBT (5 * SECOND)

struct attempt {
    struct gateway *gateway;
    struct intent *intent;
    struct member *member;
    int number;
    char *namespace, *name; /* NULL until the job has been read from the store */
    char *preferred;
    struct promise promise;
    uint64_t sought; /* the fleet's version when free room was last looked for elsewhere */

    char *uid;
    bool uid_stored;
    int64_t version; /* of the MusterJob, when we last wrote or saw it */
    json_t *status;
    bool status_stored;
    char reason[64];    /* the last one logged as an event */
    bool sizes_settled; /* the status speaks of the present spec */
    int resize_asked, resize_applied;

    bool calling; /* a request or a read is under way */
    int failures;
    int64_t retry_at;
    int64_t in_doubt_until; /* a create may yet take effect */
    char *refusal_reason, *refusal;
    bool refused_for_good;

    struct timer *timer;
    struct attempt *prev, *next;
};

/* attempt.c */
void attempt_begin(struct gateway *gateway, const struct decision *decision);
void attempt_restore(struct gateway *gateway, struct intent *intent, const struct stored_job *stored);
void attempt_destroy(struct attempt *attempt);
void attempt_observe(struct attempt *attempt, const json_t *object);
/* A change to its job has been committed. */
void attempt_stored(struct attempt *attempt, bool resized, bool with_uid);
/* Has attempt_follow run soon. */
void attempt_touch(struct attempt *attempt);
/* Calls off the attempts that wait for a pool to grow, where another cluster now has the room free. */
void attempts_seek_free_room(struct gateway *gateway, int64_t now);

/* follow.c: takes the one next step that the job's goal and the cluster's state call for. */
void attempt_follow(struct attempt *attempt);

/* requests.c */
void attempt_create(struct attempt *attempt);
void attempt_resize(struct attempt *attempt);
void attempt_delete(struct attempt *attempt, struct kube_deletion how);
