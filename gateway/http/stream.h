/* A reply that goes on. It ends when its client leaves, its caller's token is revoked or expires, or the
 * gateway stops. A slow reader makes it wait, and never fills memory. */
#pragma once

#include "gateway/http/request.h"

struct stream_handlers {
    void (*gone)(void *context);    /* the stream is no more */
    void (*drained)(void *context); /* it takes more again */
    void (*news)(void *context);    /* optional: some job has changed */
    const char *heartbeat;          /* optional: sent when it has been quiet for long */
};

/* Takes over the request. NULL, with the request answered, if the client has gone or the caller has too many.
 */
struct stream *stream_open(struct request *request, const struct stream_handlers *handlers, void *context);
/* The first call sends the headers. Returns false if no more should be sent until it has drained. */
bool stream_send(struct stream *stream, const char *type, const char *bytes, size_t length);
bool stream_has_started(const struct stream *stream);
/* If not `whole`, the client can tell that it was cut short. */
void stream_end(struct stream *stream, bool whole);
/* For one that has not started: gives the request back, to be answered plainly. */
struct request *stream_abandon(struct stream *stream);

void streams_announce(void *gateway);
/* Ends those whose callers may no longer be served, and keeps the quiet ones alive. */
void streams_check(struct gateway *gateway);
