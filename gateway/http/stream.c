#include "gateway/http/stream.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <utlist.h>

#define HEARTBEAT (15 * SECOND)

enum { MOST_BUFFERED = 256 << 10, STALLED_READER_SECONDS = 60, MOST_A_CALLER = 256 };

struct stream {
    struct request *request;
    const struct stream_handlers *handlers;
    void *context;
    int64_t sent_at; /* 0 until it has started */
    struct stream *prev, *next;
};

static struct evhttp_connection *connection_of(const struct stream *stream)
{
    return evhttp_request_get_connection(stream->request->http);
}

struct request *stream_abandon(struct stream *stream)
{
    struct request *request = stream->request;

    http_server_on_close(request->gateway->server, request->http, NULL, NULL);
    DL_DELETE(request->gateway->streams, stream);
    free(stream);
    return request;
}

static void on_client_gone(void *context)
{
    struct stream *stream = context;

    stream->handlers->gone(stream->context);
    /* evhttp leaves a request that it has cut loose for us to free, and frees any other itself. */
    bool loose = !connection_of(stream);
    struct request *request = stream_abandon(stream);
    if (loose)
        evhttp_request_free(request->http);
    request_free(request);
}

struct stream *stream_open(struct request *request, const struct stream_handlers *handlers, void *context)
{
    struct stream *stream;
    int others = 0;

    DL_FOREACH(request->gateway->streams, stream)
        others += tree_is(stream->request->caller, "name", tree_text(request->caller, "name"));
    if (others >= MOST_A_CALLER || !evhttp_request_get_connection(request->http)) {
        reply_problem(request, 429, NULL, "this token has %d streams open, which is the most; close some",
                      MOST_A_CALLER);
        return NULL;
    }
    stream = xcalloc(1, sizeof *stream);
    *stream = (struct stream){request, handlers, context};
    DL_APPEND(request->gateway->streams, stream);
    http_server_on_close(request->gateway->server, request->http, on_client_gone, stream);
    return stream;
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
    struct stream *stream = context;

    stream->handlers->drained(stream->context);
}

bool stream_has_started(const struct stream *stream)
{
    return stream->sent_at != 0;
}

bool stream_send(struct stream *stream, const char *type, const char *bytes, size_t length)
{
    struct bufferevent *socket = evhttp_connection_get_bufferevent(connection_of(stream));
    struct evbuffer *chunk = mem_check(evbuffer_new());

    if (!stream->sent_at) {
        request_add_header(stream->request, "Content-Type", type);
        request_add_header(stream->request, "X-Content-Type-Options", "nosniff");
        request_add_header(stream->request, "Cache-Control", "no-store");
        evhttp_send_reply_start(stream->request->http, 200, NULL);
        /* A quiet stream is no idle connection. */
        bufferevent_set_timeouts(socket, NULL, &(struct timeval){.tv_sec = STALLED_READER_SECONDS});
    }
    stream->sent_at = clock_steady();
    evbuffer_add(chunk, bytes, length);
    evhttp_send_reply_chunk_with_cb(stream->request->http, chunk, on_drained, stream);
    evbuffer_free(chunk);
    return evbuffer_get_length(bufferevent_get_output(socket)) <= MOST_BUFFERED;
}

void stream_end(struct stream *stream, bool whole)
{
    struct evhttp_connection *connection = connection_of(stream);
    struct request *request = stream_abandon(stream);

    evhttp_connection_set_timeout(connection, STALLED_READER_SECONDS);
    if (whole)
        evhttp_send_reply_end(request->http);
    else
        evhttp_connection_free(connection);
    request_free(request);
}

void streams_announce(void *context)
{
    const struct gateway *gateway = context;
    struct stream *stream, *next;

    DL_FOREACH_SAFE(gateway->streams, stream, next)
        if (stream->handlers->news)
            stream->handlers->news(stream->context);
}

void streams_check(struct gateway *gateway)
{
    struct stream *stream, *next;

    DL_FOREACH_SAFE(gateway->streams, stream, next) {
        const json_t *caller = stream->request->caller;
        const char *hash = tree_text(caller, "hash"), *heartbeat = stream->handlers->heartbeat;

        if (caller_has_expired(caller, clock_now()) || (hash && !json_object_get(gateway->tokens, hash)))
            evhttp_connection_free(connection_of(stream));
        else if (heartbeat && stream->sent_at && clock_steady() > stream->sent_at + HEARTBEAT)
            stream_send(stream, NULL, heartbeat, strlen(heartbeat));
    }
}
