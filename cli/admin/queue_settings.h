/* This folder has an admin's commands, for clusters, queues, teams, tokens, usage and backups.
 *
 * This reads queues' settings from flags, and prints what the gateway says of a change to them. */
#pragma once

#include "cli/client/client.h"

#define CAP_FLAG                                                                           \
    {                                                                                      \
        "cap", 0, "RESOURCE=N",                                                            \
            "the most that its jobs may ask for, as in nvidia.com/gpu=16; may be repeated" \
    }
#define GUARANTEE_FLAG                                                                        \
    {                                                                                         \
        "guarantee", 0, "RESOURCE=N", "what it may take back from borrowers; may be repeated" \
    }
#define PARENT_FLAG                                      \
    {                                                    \
        "parent", 0, "QUEUE", "the queue that groups it" \
    }
#define QUEUE_DRY_RUN_FLAG                               \
    {                                                    \
        "dry-run", 0, NULL, "only say what would change" \
    }

/* Adds the flags' settings as a merge patch, in which an empty value removes a setting. Returns the exit
 * status. */
int queue_settings_read(const struct invocation *invocation, json_t *settings);
void queue_settings_warn(const char *name, const json_t *reply);
/* Prints what became of the queue, with the reply's `changes`. */
void queue_settings_report(const char *name, const json_t *reply, bool created, bool dry_run);
