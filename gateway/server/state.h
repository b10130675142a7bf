/* The structs of this folder. */
#pragma once

#include "gateway/server/server.h"

#include <event2/keyvalq_struct.h>

struct server {
    struct event_base *loop;
    struct server_options options;
    struct http_server *http;
    struct stream *streams;
    struct lane *lanes;
    struct timer *news;
    uint64_t replies[5]; /* since the start, by the status's first digit, from 1 */
    struct histogram reply_time;
};

struct request {
    struct server *server;
    const struct frontend *frontend;
    struct evhttp_request *http;
    struct caller *caller; /* NULL on an open route */
    struct key_wait key_wait;
    int64_t began_at;
    char *subject;
    struct evkeyvalq query;
    char *body;
    size_t length;
    void *state;
    void (*release)(void *state);
    struct lane_turn turn;
    const struct request_work *work; /* NULL unless it waits for its turn, or has it */
    void *under_way;                 /* what that has started */
};

/* request.c: for one whose reply is sent. */
void request_free(struct request *request);
/* For one whose connection is closing with no reply. */
void request_drop(struct request *request);

/* reply.c: the body of a problem that evhttp has found by itself. */
char *reply_describe_refusal(int status);
/* stream.c */
void streams_announce(void *server);
