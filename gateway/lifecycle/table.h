/* Which state of a job may follow which: (position, event) → transition. Pure. */
#pragma once

#include "api/job/reason.h"
#include "api/job/states.h"

/* A position says where a job stands. */
struct position {
    enum job_state state;
    enum goal goal;
    bool placed; /* The job has an attempt that may be running. */
};

/* The stages are the positions that the table tells apart. */
enum stage {
    STAGE_WAITING,
    STAGE_SUSPENDED,
    STAGE_PROVISIONING, /* The job is placed, and waits for a pool to grow. */
    STAGE_ACTIVE,       /* The job is placed, and in whatever state its operator reports. */
    STAGE_MOVING,       /* The job was provisioning, and leaves for free room elsewhere. */
    STAGE_REQUEUEING,
    STAGE_SUSPENDING,
    STAGE_CANCELLING,
    STAGE_DELETING,
    STAGE_LINGERING, /* The job has succeeded or failed, and pods of it still hold room. */
    STAGE_CLEARING,  /* A finished job's pods are being stopped. */
    STAGE_PURGING,   /* A finished job's pods are being stopped, and its record is to go with them. */
    STAGE_ENDED,     /* The job has succeeded or failed. */
    STAGE_CANCELLED,
    STAGE_COUNT
};

enum job_event {
    /* These come from callers. */
    EVENT_RESUME,
    EVENT_SUSPEND,
    EVENT_CANCEL,
    EVENT_DELETE,
    EVENT_RESIZE,
    EVENT_MOVE, /* The job gets another queue or priority. */
    EVENT_EDIT,
    EVENT_EVACUATED, /* The job must leave a cluster that is drained. */
    /* This comes from a job that is waited for. */
    EVENT_DEPENDENCY_FAILED,
    /* These come from the scheduler. */
    EVENT_PLACED,
    EVENT_PLACED_ON_NEW_NODES,
    EVENT_PREEMPTED,
    EVENT_GAVE_WAY,
    EVENT_OUTSTAYED, /* The job is past its run time, on what was reserved for another. */
    EVENT_SHRUNK,
    EVENT_ROOM_ELSEWHERE,
    EVENT_OVER_CAP, /* The job's real pods are dearer than it was placed for. */
    /* These come from the job's cluster. */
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
    EVENT_NODES_CAME,      /* The pool grew before the job could move. */
    EVENT_NOTED,           /* Something of the attempt is to be stored, and no more. */
    EVENT_LEASE_EXPIRED,
    EVENT_GONE, /* Nothing of the attempt runs, or ever will. */
    /* These come from recovery, after a restore from a backup. */
    EVENT_ADOPTED,
    EVENT_SUPERSEDED, /* A later job has this one's name. */
    EVENT_COUNT
};

enum verdict {
    VERDICT_IMPOSSIBLE, /* The event cannot come at this stage. */
    VERDICT_REFUSED,    /* A caller asks for what can no longer be. */
    VERDICT_IGNORED,    /* The job is that far already, and nothing is stored. */
    VERDICT_MADE,
};

struct transition {
    enum verdict verdict;
    struct position to;
    /* CAUSE_NONE keeps the job's reason, and CAUSE_REPORTED takes the one that came with the event. */
    enum cause cause;
    bool logs_event;
    enum outcome outcome; /* An attempt that this ends has this outcome. */
    bool removes;         /* The job's record goes. */
};

enum stage position_stage(struct position position);
struct transition position_after(struct position position, enum job_event event);
