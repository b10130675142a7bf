/* Takes HTTP requests, finds out who is calling, and hands each to the API that owns its path. */
#pragma once

#include "base/http/server.h"
#include "gateway/server/request.h"
#include "gateway/server/routes.h"
#include "gateway/server/stream.h"

struct server;

struct frontend {
    bool (*owns)(const char *path);
    void (*handle)(struct request *request);
    /* Sends a problem in its own form. NULL for RFC 9457. */
    void (*refuse)(struct request *request, const struct problem *problem);
};

struct server_options {
    /* These say where to listen and within which limits. The server fills in the rest. */
    struct http_server_options http;
    struct services services;
    const struct frontend *const *frontends; /* These are asked in order, and the last owns every path. */
};

struct server *server_create(struct event_base *loop, const struct server_options *options,
                             struct error *error);
/* Replaces the options that the server was made with. No request may be under way. */
void server_take_over(struct server *server, struct services services,
                      const struct frontend *const *frontends);
const char *server_url(const struct server *server);
/* Takes no new connection, ends streams, and runs the loop until every request is answered or time is up. */
void server_drain(struct server *server, int64_t timeout);
/* Something has been committed: tells the feeds, soon. Its context is the server. */
void server_announce(void *server);
/* Ends the streams whose callers may no longer be served, and keeps the quiet ones alive. */
void server_check_streams(struct server *server);
void server_add_metrics(const struct server *server, struct metrics *metrics);
