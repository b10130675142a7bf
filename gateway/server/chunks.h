/* The connection of a streamed reply. */
#pragma once

#include "gateway/server/state.h"

struct stream_handlers {
    void (*gone)(void *context);    /* The stream is no more. */
    void (*drained)(void *context); /* The stream takes more again. */
    void (*news)(void *context);    /* Something has been committed. This may be NULL. */
};

struct stream_options {
    const struct stream_handlers *handlers;
    void *context;
    const char *type;
    const char *heartbeat; /* If set, this is sent when the stream has been quiet for long. */
    /* The stream ends by itself, so it counts as a reply, and a gateway that stops waits for it. */
    bool is_reply;
};

/* Takes over the request. NULL, with the request answered, if the client has gone or the caller has too many.
 */
struct stream *stream_open(struct request *request, struct stream_options options);
/* The first call sends the headers. Returns false if no more should be sent until it has drained. */
bool stream_send(struct stream *stream, const char *bytes, size_t length);
/* This writes to a socket that has been taken. */
void stream_write(struct stream *stream, const char *bytes, size_t length);
size_t stream_buffered(const struct stream *stream);
bool stream_has_started(const struct stream *stream);
/* With a problem, a stream that has not started gives that as its reply, and any other is cut short in a way
 * that the client can tell. */
void stream_end(struct stream *stream, const struct problem *problem);
/* For a stream that has not started, and that is to speak another protocol. It can then end only by
 * stream_drop. */
struct bufferevent *stream_take_socket(struct stream *stream);
/* Closes the connection, and so has `gone` called. */
void stream_drop(struct stream *stream);
