/* All that calls on how evhttp 2.1 works inside, because its public interface has no other way. Check this
 * file against each new version of libevent, and the two places that take a socket away from evhttp: `refuse`
 * in connections.c, and the gateway's tunnels. */
#pragma once

#include "base/http/server.h"

/* evhttp answers oversized and malformed requests itself, in HTML. This has `options` describe those
 * refusals. */
void workaround_describe_refusals(struct bufferevent *socket, struct http_server_options *options);
/* Writes a refusal that evhttp knows nothing of. */
void workaround_write_refusal(struct evbuffer *output, const struct http_server_options *options, int status);
/* evhttp tells of no new connection before its first whole request. Returns NULL if it has not taken the
 * socket. */
struct evhttp_connection *workaround_connection_of(struct bufferevent *socket);
/* evhttp does not read until the reply begins, and so would not see a client hang up. What else comes is left
 * for later. */
void workaround_watch_for_hang_up(struct evhttp_connection *connection, bool watches);
