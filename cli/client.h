/* Blocking calls to the gateway. */
#pragma once

#include "base/http_client.h"
#include "cli/command.h"

struct client {
    struct event_base *loop;
    struct http_client *http;
    char *server, *token, *ca;
};
#define client_auto CLEANUP(client_close) struct client

/* From the environment, else the config file. Says what is wrong if it returns false. */
bool client_open(struct client *client);
void client_close(struct client *client);

struct call {
    const char *method, *path;
    const json_t *body;
    const char *idempotency_key;
    FILE *stream; /* if set, gets the body of a 200 reply as it comes */
    int status;   /* set by the call; 0 if there was no reply */
};

/* The reply's body; for a failure, a problem whose `detail` says what happened. Never NULL.
 * A call that is safe to repeat is tried again for a few seconds while the gateway is away or busy. */
json_t *client_try(struct client *client, struct call *call);
/* The same, but prints a failure and returns NULL. */
json_t *client_call(struct client *client, const char *method, const char *path, const json_t *body);

/* The same, with a client of its own. */
json_t *client_call_once(const char *method, const char *path, const json_t *body);
/* Gets a list, and prints it as JSON or as a table: see table_header and table_fields. Returns the exit
 * status. */
int client_print_list(const struct invocation *invocation, const char *path, const char *header,
                      const char *fields);
/* The job that the first argument names, by id or by name. NULL after printing why not. */
json_t *client_find_job(struct client *client, const struct invocation *invocation);
/* Calls /v1/jobs/{id}`suffix` for that job. */
json_t *client_call_job(const struct invocation *invocation, const char *method, const char *suffix,
                        const json_t *body);
/* Waits until the job is in `state`, or has ended, and returns it; NULL after printing why not.
 * Each change goes to `progress` unless that is NULL. A `timeout` of 0 means none. */
json_t *client_wait(struct client *client, const char *id, const char *state, int64_t timeout,
                    FILE *progress);
bool job_has_ended(const json_t *job);
void client_sleep(int64_t duration);

#define POLL_INTERVAL (SECOND / 4)
