/* A server's connections, which evhttp 2.1 neither counts nor times as a whole. For http_server.c. */
#pragma once

#include "base/http/server.h"

/* A small message is let in, or left unread, whatever others have. */
enum { LARGEST_HEADERS = 32 << 10, SMALL_MESSAGE = 64 << 10 };

struct connections {
    const struct http_server_options *options;
    struct event_base *loop;
    struct connection *all; /* These are by evhttp's connection. */
    size_t buffered;        /* This counts the bytes of requests that have yet to come whole. */
    bool draining;
};

/* Takes in a socket that evhttp is about to be given. */
void connections_add(struct connections *connections, struct bufferevent *socket);
/* A request has come whole. */
void connections_serve(struct connections *connections, struct evhttp_request *request);
void connections_on_close(struct connections *connections, struct evhttp_request *request,
                          void (*closed)(void *context), void *context, bool streams);
size_t connection_unread(struct evhttp_connection *http);
void connections_charge_output(struct connections *connections, struct evhttp_connection *http,
                               struct shares *shares, struct share_holder holder);
/* Closes those that are past their time, and when draining those that are idle or streaming. */
void connections_sweep(struct connections *connections);
size_t connections_count(const struct connections *connections);
