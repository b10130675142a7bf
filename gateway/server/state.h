/* The structs of this folder. */
#pragma once

#include "gateway/server/server.h"

#include <event2/keyvalq_struct.h>

struct server {
    struct event_base *loop;
    struct server_options options;
    struct http_server *http;
    struct stream *streams;
    struct shares *seats, *memory; /* See turns.c. */
    struct timer *news;
    uint64_t replies[5]; /* These count the replies since the start, by the status's first digit, from 1. */
    struct histogram reply_time;
};

struct request {
    struct server *server;
    const struct frontend *frontend;
    struct evhttp_request *http;
    struct caller *caller; /* This is NULL on an open route. */
    struct key_wait key_wait;
    int64_t began_at;
    char *address, *subject; /* The first is the client's. */
    struct evkeyvalq query;
    char *body;
    size_t length;
    void *state;
    void (*release)(void *state);
    struct payer *payer; /* This is NULL until the caller is known. */
    struct charge seat, turn;
    enum lane lane;
    bool may_be_dropped;             /* The request ends if its client hangs up. */
    const struct request_work *work; /* request_queue was given this. */
    void *under_way;                 /* The work has started this. */
    struct timer *delay;
};

/* turns.c */
void turns_start(struct server *server);
/* Ends the request's turn if it has one, and calls `start` at its next, perhaps at once. */
void request_ask_turn(struct request *request, enum lane lane, void (*start)(void *context), void *context);

/* input.c. If finding out who is calling must wait for an issuer's keys, the request is handled again
 * later.
 */
bool request_authenticate(struct request *request);

/* request.c */
struct share_holder request_lane_holder(const struct request *request, char name[TEXT_SHORT]);
void request_watch_for_hang_up(struct request *request, bool watches);
/* This is for after each write. The connection may be NULL. */
void request_charge_output(const struct request *request, struct evhttp_connection *connection);
/* This ends a request whose reply is sent. */
void request_free(struct request *request);
/* This ends one whose connection is closing with no reply. */
void request_drop(struct request *request);

/* reply.c */
void reply_count(const struct request *request, int status);
/* Returns the body of a problem that evhttp has found by itself. */
char *reply_describe_refusal(int status);
/* stream.c */
void streams_announce(void *server);
