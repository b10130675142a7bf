/* The words for where a job at the gateway stands. They are stored, and the states are shown. */
#pragma once

enum { JOB_ID_LENGTH = 16 };

enum job_state {
    STATE_QUEUED,
    STATE_PROVISIONING,
    STATE_STARTING,
    STATE_RUNNING,
    STATE_STOPPING,
    STATE_SUSPENDED,
    STATE_SUCCEEDED, /* This state and those after it are final. */
    STATE_FAILED,
    STATE_CANCELLED,
    STATE_COUNT
};
extern const char *const job_state_names[STATE_COUNT];

/* A goal is what is to become of a job. All but the first stop the attempt under way. */
enum goal { GOAL_RUN, GOAL_REQUEUE, GOAL_SUSPEND, GOAL_CANCEL, GOAL_DELETE, GOAL_COUNT };
extern const char *const goal_names[GOAL_COUNT];

/* An outcome is how an attempt ended. */
enum outcome {
    OUTCOME_NONE, /* The attempt may be running. */
    OUTCOME_REQUEUED,
    OUTCOME_SUSPENDED,
    OUTCOME_CANCELLED,
    OUTCOME_DELETED,
    OUTCOME_SUCCEEDED,
    OUTCOME_FAILED,
    OUTCOME_COUNT
};
extern const char *const outcome_names[OUTCOME_COUNT];

/* A standing is what an admin has said of a cluster. It is stored by number. */
enum standing { STANDING_OPEN, STANDING_DRAINED, STANDING_LOST };
