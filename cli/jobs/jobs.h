/* This folder has the commands that show, follow, enter and change jobs that exist.
 *
 * This finds the jobs that a command is about, and waits for them. */
#pragma once

#include "cli/client/client.h"

#define SELECTOR_FLAG                                                                  \
    {                                                                                  \
        "selector", 'l', "SELECTOR", "the jobs with these labels, such as team=vision" \
    }
#define TIMEOUT_FLAG                                                      \
    {                                                                     \
        "timeout", 0, "D", "give up waiting after this long, such as 10m" \
    }
#define DETAILED_FLAG                                                                                      \
    {                                                                                                      \
        "detailed-exit-code", 0, NULL, "exit with 3 if a job was cancelled, and 4 if its end is not known" \
    }
enum { ANY_NUMBER = 1 << 30 };

/* Finds a job by id or by name, in a `namespace` that may be NULL. A failure is printed and returns NULL. It
 * also sets `away`, which may be NULL, if the gateway gave no answer. */
json_t *jobs_find_one(struct client *client, const char *name, const char *namespace, bool *away);
/* Finds the job that the first argument names. */
json_t *client_find_job(struct client *client, const struct invocation *invocation);
/* Calls /v1/jobs/{id}`suffix` for the job that the first argument names. */
json_t *client_call_job(const struct invocation *invocation, const char *method, const char *suffix,
                        const json_t *body);
/* Returns {items, next} with the newest jobs that pass the command's filters. A failure is printed and
 * returns NULL. */
json_t *jobs_list_filtered(struct client *client, const struct invocation *invocation, const char *state,
                           int64_t limit);
/* Adds to `jobs` the jobs that the arguments name, or that -l selects. Returns the exit status. */
int jobs_choose(struct client *client, const struct invocation *invocation, json_t *jobs);
/* Prints one job as itself, and any other number as {items}. */
void jobs_print_json(const struct invocation *invocation, json_t *jobs);

/* events.c. The first is for the job that the first argument names, and returns the exit status. */
int show_job_events(const struct invocation *invocation);
void print_incidents(json_t *incidents);

/* The next declarations are for waiting.c. */
struct wait {
    const char *state; /* With no state, any end is waited for. */
    int64_t deadline;  /* The deadline is by clock_steady, and 0 is none. */
    FILE *progress;    /* Each change is printed here, unless this is NULL. */
};

/* A failure is printed. */
bool wait_read_timeout(struct wait *wait, const struct invocation *invocation);
/* Returns the job once it is in the state or has ended, and rides out a gateway's restart. A failure is
 * printed and returns NULL. */
json_t *wait_for_job(struct client *client, const char *id, const struct wait *wait);
/* Waits for each job, replaces it in `jobs` with its last state, and says why any failed. Returns the exit
 * status. */
int wait_for_jobs(struct client *client, const struct invocation *invocation, json_t *jobs,
                  const struct wait *wait);
/* Returns what to exit with for a status that may be one of the detailed ones. */
int wait_exit_status(const struct invocation *invocation, int status);
bool job_has_ended(const json_t *job);
/* Prints the `failure` of a reply from `why`. */
void print_failure(FILE *stream, const json_t *job);
/* A command that waits gives up on a gateway that is away for this long. */
#define GATEWAY_PATIENCE (5 * MINUTE)

/* Prints the job's log that `query` chooses, and with `follow` goes on until the job ends. Returns the exit
 * status. */
int logs_print(struct client *client, const json_t *job, const char *query, bool follow, bool timestamps);
