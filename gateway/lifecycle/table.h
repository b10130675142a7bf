/* Which state of a job may follow which: (position, event) → transition. Pure. */
#pragma once

#include "api/job/reason.h"
#include "api/job/states.h"

/* Where a job stands. */
struct position {
    enum job_state state;
    enum goal goal;
    bool placed; /* it has an attempt that may be running */
};

/* The positions that the table tells apart. */
enum stage {
    STAGE_WAITING,
    STAGE_SUSPENDED,
    STAGE_PROVISIONING, /* placed, and waits for a pool to grow */
    STAGE_ACTIVE,       /* placed, and in whatever state its operator reports */
    STAGE_MOVING,       /* was provisioning, and leaves for free room elsewhere */
    STAGE_REQUEUEING,
    STAGE_SUSPENDING,
    STAGE_CANCELLING,
    STAGE_DELETING,
    STAGE_LINGERING, /* has succeeded or failed, and pods of it still hold room */
    STAGE_CLEARING,  /* those pods are being stopped */
    STAGE_PURGING,   /* and its record is to go with them */
    STAGE_ENDED,     /* succeeded or failed */
    STAGE_CANCELLED,
    STAGE_COUNT
};

enum job_event {
    /* From callers. */
    EVENT_RESUME,
    EVENT_SUSPEND,
    EVENT_CANCEL,
    EVENT_DELETE,
    EVENT_RESIZE,
    EVENT_MOVE, /* to another queue or priority */
    EVENT_EDIT,
    EVENT_EVACUATED, /* from a cluster that is drained */
    /* From a job that it waits for. */
    EVENT_DEPENDENCY_FAILED,
    /* From the scheduler. */
    EVENT_PLACED,
    EVENT_PLACED_ON_NEW_NODES,
    EVENT_PREEMPTED,
    EVENT_GAVE_WAY,
    EVENT_OUTSTAYED, /* its run time, on what was reserved for another */
    EVENT_SHRUNK,
    EVENT_ROOM_ELSEWHERE,
    EVENT_OVER_CAP, /* its real pods are dearer than it was placed for */
    /* From its cluster. */
    EVENT_SEEN_QUEUED,
    EVENT_SEEN_PROVISIONING,
    EVENT_SEEN_STARTING,
    EVENT_SEEN_RUNNING,
    EVENT_SEEN_STOPPING,
    EVENT_RETURNED,
    EVENT_SUCCEEDED,
    EVENT_FAILED,
    EVENT_SUCCEEDED_LEAVING_PODS,
    EVENT_FAILED_LEAVING_PODS,
    EVENT_PEER_UNFINISHED, /* A pod of a job that has succeeded has failed, or been stopped. */
    EVENT_NODES_CAME,      /* before it could move */
    EVENT_NOTED,           /* something of the attempt is to be stored, and no more */
    EVENT_LEASE_EXPIRED,
    EVENT_GONE, /* nothing of the attempt runs, or ever will */
    /* From recovery, after a restore from a backup. */
    EVENT_ADOPTED,
    EVENT_SUPERSEDED, /* a later job has its name */
    EVENT_COUNT
};

enum verdict {
    VERDICT_IMPOSSIBLE, /* the event cannot come at this stage */
    VERDICT_REFUSED,    /* a caller asks for what can no longer be */
    VERDICT_IGNORED,    /* the job is that far already, and nothing is stored */
    VERDICT_MADE,
};

struct transition {
    enum verdict verdict;
    struct position to;
    /* CAUSE_NONE keeps the job's reason, and CAUSE_REPORTED takes the one that came with the event. */
    enum cause cause;
    bool logs_event;
    enum outcome outcome; /* of the attempt, if this ends one */
    bool removes;         /* the job's record */
};

enum stage position_stage(struct position position);
struct transition position_after(struct position position, enum job_event event);
