/* An evhttp listener with limits set, and TLS that never falls back to plain text. */
#pragma once

#include "base/error.h"
#include "base/loop/shares.h"

#include <event2/http.h>

struct http_server;

struct http_server_options {
    const char *listen; /* HOST:PORT; port 0 picks a free one */
    const char *certificate_file, *key_file;
    bool allow_plain; /* The server may go without TLS beyond loopback. */
    size_t largest_body;
    size_t most_connections; /* With 0, the default holds. */
    /* A request must come whole within this time of the last reply, or of connecting. With 0, the default
     * holds. */
    int64_t request_timeout;
    void (*handle)(struct evhttp_request *request, void *context);
    void *context;
    /* Optional: an application/problem+json body for a request that evhttp refuses on its own. */
    char *(*describe_refusal)(int status);
};

struct http_server *http_server_create(struct event_base *loop, const struct http_server_options *options,
                                       struct error *error);
const char *http_server_url(const struct http_server *server);
int http_server_port(const struct http_server *server);
size_t http_server_connections(const struct http_server *server);
/* Does as evhttp_send_reply, but sends a short reply as one TLS record and not as its head and then its body.
 */
void http_server_reply(struct evhttp_request *request, int status, const char *reason);
/* Returns whether the client has left so much unread that no more should be written. It takes NULL. */
bool http_server_is_backed_up(struct evhttp_connection *connection);
/* Charges what is unread until the client has caught up. The charge gives way by closing the connection. */
void http_server_charge_output(struct http_server *server, struct evhttp_connection *connection,
                               struct shares *shares, struct share_holder holder);
/* Has `closed` called if a streamed reply's connection ends. NULL takes that back. */
void http_server_on_close(struct http_server *server, struct evhttp_request *request,
                          void (*closed)(void *context), void *context);
/* Does the same for a reply that is still to come, and that draining waits for. A minute with none counts as
 * a hang-up. */
void http_server_on_hang_up(struct http_server *server, struct evhttp_request *request,
                            void (*closed)(void *context), void *context);
/* Takes no new connection, ends streams, and runs the loop until every request is answered or time is up. */
void http_server_drain(struct http_server *server, int64_t timeout);
/* Use this in place of evhttp_send_reply_end. */
void http_server_end_chunks(struct evhttp_request *request);
