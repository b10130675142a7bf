/* This folder has the commands' side of the gateway's API. A call is repeated only where that is safe.
 *
 * A client makes blocking calls to the gateway. */
#pragma once

#include "base/http/client.h"
#include "cli/terminal/command.h"

struct client {
    struct event_base *loop;
    struct http_client *http;
    char *addresses; /* The gateways' addresses are separated by commas. */
    char *server;    /* This is the address that is being used. */
    char *token, *ca, *ca_file;
    char *folder;       /* The client's config file is in this folder. */
    int64_t refresh_at; /* This is 0 unless the token is that of a sign-in. */
    bool signs_in;      /* A client that signs in is opened without an earlier sign-in. */
};
#define client_auto CLEANUP(client_close) struct client

/* Takes the settings from the environment, or else the config file. A failure is printed. */
bool client_open(struct client *client);
void client_close(struct client *client);

struct call {
    const char *method, *path;
    const json_t *body;
    const char *idempotency_key;
    const char *bytes; /* Bytes are sent in place of a JSON body. */
    size_t length;
    bool repeatable; /* The call is safe to repeat, though it is no GET and has no key. */
    bool anonymous;  /* The call needs no token. */
    /* If this is set, it gets the body of a 200 reply as that comes. Returning false ends the call. */
    bool (*stream)(void *context, const char *bytes, size_t length);
    void *context;
    bool broke_off; /* The call sets this if some of a streamed body came, and not all. */
    int status;     /* The call sets this, to 0 if there was no reply. */
};

/* Returns the reply's body, or for a failure a problem whose `detail` says what happened, and never NULL. A
 * call that is safe to repeat is tried again for a few seconds while the gateway is away or busy. With
 * several gateways, it is tried for as long as another may need to take over. */
json_t *client_try(struct client *client, struct call *call);
/* This is client_try without first refreshing a sign-in. */
json_t *call_make(struct client *client, struct call *call);
/* Turns to the gateway that is ready, if there are several. */
void client_find_leader(struct client *client);
/* Returns whether the call failed because the gateway is away or busy. */
bool call_may_pass(const struct call *call);
/* This is like client_try, but prints a failure and returns NULL. */
json_t *client_call(struct client *client, const char *method, const char *path, const json_t *body);

/* This is client_call with a client of its own. */
json_t *client_call_once(const char *method, const char *path, const json_t *body);
/* Gets a list, and prints it as JSON or as a table: see table_header and table_fields. Returns the exit
 * status. */
int client_print_list(const struct invocation *invocation, const char *path, const char *header,
                      const char *fields);
struct table;
/* Does the same, and has `add_cells` end each row. */
int client_print_rows(const struct invocation *invocation, const char *path, const char *header,
                      const char *fields, void (*add_cells)(struct table *table, const json_t *item));
/* Fills in where a request of the caller's own making goes, and as whom. Its `url` must be freed. */
void client_address(const struct client *client, const char *path, struct http_request *request);
/* Returns what a refusal says. */
char *client_explain(const struct client *client, const struct http_reply *reply);

void client_sleep(int64_t duration);

#define POLL_INTERVAL (SECOND / 4)
