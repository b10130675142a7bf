/* The protocol of dispatch and failover: (progress, observed, now) → action, and the bookkeeping that goes
 * with it. Pure. Moments are those of clock_steady. tests/model/dispatch.pml is its model.
 *
 * A job that opts in to failover runs only until the moment that its MusterJob names, and the gateway keeps
 * moving that on. Once the last moment that it may have sent is past, with the pods' grace and a margin, the
 * job has stopped, whatever became of the messages. The margin also covers the difference between two clocks.
 */
#pragma once

#include "api/job/status.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/members/members.h"

enum verb {
    ACTION_WAIT,
    /* Writes to the store. */
    ACTION_STORE_STATUS,
    ACTION_STORE_ALLOCATION,
    ACTION_STORE_DISPLACEMENT,
    ACTION_FINISH,        /* The job ends as its status says. */
    ACTION_FAIL_DELETED,  /* Someone else deleted the MusterJob, and did not mean it to start again. */
    ACTION_FAIL_REFUSED,  /* The MusterJob is invalid. */
    ACTION_END,           /* The MusterJob is confirmed gone, or never came to be. */
    ACTION_GIVE_UP,       /* The MusterJob is taken for gone, with no word from its cluster. */
    ACTION_REQUEUE,       /* The lease has run out on a cluster that can be reached. */
    ACTION_CALL_OFF_MOVE, /* The job's new nodes came first after all. */
    /* About its name. */
    ACTION_AWAIT_NAME,
    ACTION_REFUSE_NAME,
    /* Requests to its cluster. */
    ACTION_CREATE,
    ACTION_RENEW,
    ACTION_RESIZE,
    ACTION_GRANT,
    /* The operator is to stop a finished job's pods that still run, and keep the logs of the rest. */
    ACTION_CLEAN,
    ACTION_GUARD,
    ACTION_DELETE,
};

struct action {
    enum verb verb;
    int64_t wake_at; /* The step is taken again then though nothing changes, or with 0 never. */
    bool foreground; /* In a deletion, the garbage collector may remove the pods too. */
    bool at_version; /* The MusterJob is deleted only if it is as it was last seen. */
};

/* Progress is what the gateway knows of one attempt. */
struct progress {
    int64_t lease;     /* This is 0 if the job does not fail over. */
    int64_t stop_time; /* The job is sure to have stopped this long after a lease ends. */
    int64_t leased_until, renew_at;

    bool created; /* The MusterJob is known to have existed. */
    bool creation_stored;
    bool guarded;
    bool cleans;       /* The MusterJob's cleanPodPolicy stops what runs on. */
    bool may_be_stale; /* The attempt is from a backup, so its MusterJob may have gone in good order since. */
    /* An API server deletes an object whose last finalizer goes by its name alone. If the garbage collector
     * and the gateway both took those of a namesake off, the later of the two can delete this attempt's
     * MusterJob. That may happen until this time, and `swept_away` says that the MusterJob went before it. */
    int64_t namesake_until;
    bool swept_away;
    int64_t version; /* The MusterJob had this version when it was last written or seen. */
    bool has_status;
    bool status_stored;
    enum phase phase;
    int resize_asked, resize_applied;
    enum {
        NOT_DISPLACED,
        SHRUNK,
        PREEMPTED,
        OUTSTAYED,
        EVACUATED,
        GAVE_WAY,
        OVER_CAP
    } displaced; /* This is a decision that has yet to be stored. */

    enum { CALL_NONE, CALL_READING /* The store is being read. */, CALL_SENT } call;
    enum verb sent;
    int failures;
    int64_t retry_at;
    /* A deletion that succeeded is sent again then, if the watch has not shown it. */
    int64_t delete_again_at;
    int64_t in_doubt_until; /* Until then, a create may yet take effect. */
    enum { NOT_REFUSED, REFUSED_FOR_NOW, REFUSED_FOR_GOOD } refusal;
};

/* This is how an attempt's job and cluster stand now. */
struct observed {
    struct position position;
    bool held;            /* Recovery holds the job. */
    bool cluster_lost;    /* An admin has said that the cluster is lost, or another has its place. */
    bool cluster_current; /* The cluster's watch is up to date. */
    bool cluster_ready;   /* The cluster is current, and its operator reports. */
    bool orders_wait;     /* The operator has another protocol, or the MusterJob has yet to be migrated. */
    int64_t watch_version;
    enum { REMOTE_ABSENT, REMOTE_PRESENT, REMOTE_DELETING } remote;
    /* If that is absent, who has its name. A predecessor is an earlier job or attempt of this gateway's. */
    enum name_use { NAME_FREE, NAME_OF_PREDECESSOR, NAME_OF_DISCARDED, NAME_OF_STRANGER } name;
    bool holds_room; /* Pods of the job hold room, as far as its cluster has told. */
    bool allocation_stored;
    bool allocation_granted; /* The MusterJob allows just the pods that the attempt may have. */
};

struct action dispatch_step(const struct progress *progress, const struct observed *observed, int64_t now);

struct progress progress_begin(int64_t lease, int64_t stop_time, int64_t now);
/* The new gateway cannot know what the last one sent in its last moment. */
struct progress progress_after_restart(int64_t lease, int64_t stop_time, bool created, int resize,
                                       int64_t now);

/* Call before a request is sent. A create and a renewal give a lease that runs from `now`. */
void progress_send(struct progress *progress, enum verb verb, int64_t now);
enum answer {
    ANSWER_DONE,
    ANSWER_FAILED, /* The request may have taken effect all the same. */
    ANSWER_REFUSED,
    ANSWER_INVALID,
};
/* Ends a request, or a read that led to none. */
void progress_answer(struct progress *progress, enum answer answer, int64_t now);

struct sighting {
    int64_t version;
    bool guarded;
    int resize;
    bool has_new_status;
    enum phase phase;
    bool cleans;
};
/* Returns false, and ignores it, if a later one has been seen. */
bool progress_see(struct progress *progress, const struct sighting *sighting);
/* The event that the phase last seen is to its job. */
enum job_event progress_event(const struct progress *progress);
/* Returns whether an end has been seen that is yet to be stored. Until it is, the MusterJob must stay as its
 * evidence. */
bool progress_has_finished(const struct progress *progress, struct position position);
