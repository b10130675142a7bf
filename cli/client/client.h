/* Blocking calls to the gateway. */
#pragma once

#include "base/http/client.h"
#include "cli/terminal/command.h"

struct client {
    struct event_base *loop;
    struct http_client *http;
    char *addresses; /* of the gateways, with commas */
    char *server;    /* the one of those that is being used */
    char *token, *ca, *ca_file;
    char *folder;       /* of its config file */
    int64_t refresh_at; /* 0 unless the token is that of a sign-in */
    bool signs_in;      /* and so is opened without an earlier sign-in */
};
#define client_auto CLEANUP(client_close) struct client

/* From the environment, else the config file. Says what is wrong if it returns false. */
bool client_open(struct client *client);
void client_close(struct client *client);

struct call {
    const char *method, *path;
    const json_t *body;
    const char *idempotency_key;
    const char *bytes; /* in place of a body */
    size_t length;
    bool repeatable; /* though it is no GET, and has no key */
    bool anonymous;  /* it needs no token */
    /* If set, gets the body of a 200 reply as it comes. Returning false ends the call. */
    bool (*stream)(void *context, const char *bytes, size_t length);
    void *context;
    bool broke_off; /* set by the call: some of that came, and not all */
    int status;     /* set by the call; 0 if there was no reply */
};

/* The reply's body; for a failure, a problem whose `detail` says what happened. Never NULL.
 * A call that is safe to repeat is tried again for a few seconds while the gateway is away or busy; with
 * several gateways, for as long as another may need to take over. */
json_t *client_try(struct client *client, struct call *call);
/* Does the same, but never refreshes a sign-in first. */
json_t *call_make(struct client *client, struct call *call);
/* Of several gateways, turns to the one that is ready. */
void client_find_leader(struct client *client);
/* Whether its failure is that the gateway is away or busy. */
bool call_may_pass(const struct call *call);
/* The same, but prints a failure and returns NULL. */
json_t *client_call(struct client *client, const char *method, const char *path, const json_t *body);

/* The same, with a client of its own. */
json_t *client_call_once(const char *method, const char *path, const json_t *body);
/* Gets a list, and prints it as JSON or as a table: see table_header and table_fields. Returns the exit
 * status. */
int client_print_list(const struct invocation *invocation, const char *path, const char *header,
                      const char *fields);
/* For a request of the caller's own making: fills in where it goes and as whom. `url` must be freed. */
void client_address(const struct client *client, const char *path, struct http_request *request);
/* What a refusal says. */
char *client_explain(const struct client *client, const struct http_reply *reply);

void client_sleep(int64_t duration);

#define POLL_INTERVAL (SECOND / 4)
