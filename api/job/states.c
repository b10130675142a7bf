#include "api/job/states.h"

const char *const job_state_names[STATE_COUNT] = {"Queued",    "Provisioning", "Starting",
                                                  "Running",   "Stopping",     "Suspended",
                                                  "Succeeded", "Failed",       "Cancelled"};
const char *const goal_names[GOAL_COUNT] = {"run", "requeue", "suspend", "cancel", "delete"};
const char *const outcome_names[OUTCOME_COUNT] = {
    [OUTCOME_REQUEUED] = "requeue", "suspend", "cancel", "Deleted", "Succeeded", "Failed"};
