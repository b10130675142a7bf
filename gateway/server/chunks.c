#include "gateway/server/chunks.h"

#include "base/http/connections.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <utlist.h>

#define HEARTBEAT (15 * SECOND)

enum { STALLED_READER_SECONDS = 60, MOST_A_CALLER = 256 };

struct stream {
    struct request *request;
    struct stream_options options;
    int64_t sent_at; /* This is 0 until the stream has started. */
    struct stream *prev, *next;
};

static struct evhttp_connection *connection_of(const struct stream *stream)
{
    return evhttp_request_get_connection(stream->request->http);
}

static struct request *give_back_request(struct stream *stream)
{
    struct request *request = stream->request;

    http_server_on_close(request->server->http, request->http, NULL, NULL);
    DL_DELETE(request->server->streams, stream);
    free(stream);
    return request;
}

static void on_client_gone(void *context)
{
    struct stream *stream = context;

    stream->options.handlers->gone(stream->options.context);
    request_drop(give_back_request(stream));
}

static void drop_request(void *request)
{
    evhttp_connection_free(evhttp_request_get_connection(((struct request *)request)->http));
}

struct stream *stream_open(struct request *request, struct stream_options options)
{
    struct stream *stream;
    int others = 0;

    request_commit(request);
    charge_end(&request->turn);
    DL_FOREACH(options.is_reply ? NULL : request->server->streams, stream)
        others +=
            !stream->options.is_reply && text_equal(stream->request->caller->name, request->caller->name);
    if (others >= MOST_A_CALLER || !evhttp_request_get_connection(request->http)) {
        request_refuse(request, PROBLEM_TOO_MANY, NULL,
                       "this token has %d streams open, which is the most; close some", MOST_A_CALLER);
        return NULL;
    }
    stream = xcalloc(1, sizeof *stream);
    *stream = (struct stream){request, options};
    DL_APPEND(request->server->streams, stream);
    (options.is_reply ? http_server_on_hang_up : http_server_on_close)(request->server->http, request->http,
                                                                       on_client_gone, stream);
    request->seat.give_way = drop_request;
    return stream;
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
    struct stream *stream = context;

    stream->options.handlers->drained(stream->options.context);
}

bool stream_has_started(const struct stream *stream)
{
    return stream->sent_at != 0;
}

bool stream_send(struct stream *stream, const char *bytes, size_t length)
{
    struct bufferevent *socket = evhttp_connection_get_bufferevent(connection_of(stream));
    struct evbuffer *chunk = mem_check(evbuffer_new());

    if (!stream->sent_at) {
        reply_add_header(stream->request, "Content-Type", stream->options.type);
        reply_add_header(stream->request, "X-Content-Type-Options", "nosniff");
        reply_add_header(stream->request, "Cache-Control", "no-store");
        evhttp_send_reply_start(stream->request->http, 200, NULL);
        /* A quiet stream is no idle connection. */
        bufferevent_set_timeouts(socket, NULL, &(struct timeval){.tv_sec = STALLED_READER_SECONDS});
    }
    stream->sent_at = clock_steady();
    evbuffer_add(chunk, bytes, length);
    evhttp_send_reply_chunk_with_cb(stream->request->http, chunk, on_drained, stream);
    evbuffer_free(chunk);
    request_charge_output(stream->request, connection_of(stream));
    return !http_server_is_backed_up(connection_of(stream));
}

void stream_write(struct stream *stream, const char *bytes, size_t length)
{
    bufferevent_write(stream_take_socket(stream), bytes, length);
    stream->request->lane = LANE_RELAYS;
    request_charge_output(stream->request, connection_of(stream));
}

size_t stream_buffered(const struct stream *stream)
{
    return connection_unread(connection_of(stream));
}

void stream_end(struct stream *stream, const struct problem *problem)
{
    struct evhttp_connection *connection = connection_of(stream);
    bool started = stream_has_started(stream), is_reply = stream->options.is_reply;
    struct request *request = give_back_request(stream);

    if (!started && reply_problem(request, problem))
        return;
    if (is_reply)
        reply_count(request, problem_status(problem->kind));
    evhttp_connection_set_timeout(connection, STALLED_READER_SECONDS);
    if (problem->kind)
        evhttp_connection_free(connection);
    else
        http_server_end_chunks(request->http);
    request_free(request);
}

struct bufferevent *stream_take_socket(struct stream *stream)
{
    return evhttp_connection_get_bufferevent(connection_of(stream));
}

void stream_drop(struct stream *stream)
{
    evhttp_connection_free(connection_of(stream));
}

void streams_announce(void *context)
{
    const struct server *server = context;
    struct stream *stream, *next;

    DL_FOREACH_SAFE(server->streams, stream, next)
        if (stream->options.handlers->news)
            stream->options.handlers->news(stream->options.context);
}

void server_check_streams(struct server *server)
{
    struct stream *stream, *next;

    DL_FOREACH_SAFE(server->streams, stream, next) {
        const char *heartbeat = stream->options.heartbeat;
        problem_auto problem = {0};

        if (!caller_is_valid(stream->request->caller, clock_now(), &problem))
            evhttp_connection_free(connection_of(stream));
        else if (heartbeat && stream->sent_at && clock_steady() > stream->sent_at + HEARTBEAT)
            stream_send(stream, heartbeat, strlen(heartbeat));
    }
}
