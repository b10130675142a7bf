/* The jobs that a command is about: finding them, and waiting for them. */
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

/* By id or by name; `namespace` may be NULL. NULL after printing why not. `away`, which may be NULL, is then
 * set if the gateway gave no answer. */
json_t *jobs_find_one(struct client *client, const char *name, const char *namespace, bool *away);
/* The one that the first argument names. */
json_t *client_find_job(struct client *client, const struct invocation *invocation);
/* Calls /v1/jobs/{id}`suffix` for that job. */
json_t *client_call_job(const struct invocation *invocation, const char *method, const char *suffix,
                        const json_t *body);
/* {items, next}: the newest that pass the command's filters. NULL after printing why not. */
json_t *jobs_list_filtered(struct client *client, const struct invocation *invocation, const char *state,
                           int64_t limit);
/* Adds those that the arguments name, or that -l selects, to `jobs`. Returns the exit status. */
int jobs_choose(struct client *client, const struct invocation *invocation, json_t *jobs);
/* Prints one as itself, and any other number as {items}. */
void jobs_print_json(const struct invocation *invocation, json_t *jobs);

/* waiting.c */
struct wait {
    const char *state; /* NULL for any end */
    int64_t deadline;  /* by clock_steady; 0 for none */
    FILE *progress;    /* gets each change; may be NULL */
};

/* Returns false after printing why not. */
bool wait_read_timeout(struct wait *wait, const struct invocation *invocation);
/* The job once it is in that state or has ended. It rides out a gateway's restart. NULL after printing why
 * not. */
json_t *wait_for_job(struct client *client, const char *id, const struct wait *wait);
/* Waits for each, and puts its last state in its place. Says why any failed. Returns the exit status. */
int wait_for_jobs(struct client *client, const struct invocation *invocation, json_t *jobs,
                  const struct wait *wait);
/* For a status that is one of the detailed ones. */
int wait_exit_status(const struct invocation *invocation, int status);
bool job_has_ended(const json_t *job);
/* Prints the `failure` of a reply from `why`. */
void print_failure(FILE *stream, const json_t *job);
/* How long a gateway may be away before a command that waits gives up on it. */
#define GATEWAY_PATIENCE (5 * MINUTE)

/* logs.c: prints the log at this path, and with `follow` goes on until the job ends. Returns the exit status.
 */
int logs_print(struct client *client, const json_t *job, const char *query, bool follow, bool timestamps);
