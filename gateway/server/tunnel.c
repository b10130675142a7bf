/* Joins a caller's connection to a tunnel. Whichever side is slower makes the other wait. */
#include "base/url.h"
#include "gateway/server/chunks.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <strings.h>

enum { MOST_BUFFERED = 256 << 10, BLOCK = 16 << 10, STALLED_SECONDS = 600 };

struct splice {
    struct stream *stream;
    struct tunnel *tunnel;      /* This is NULL once the tunnel has closed. */
    struct bufferevent *socket; /* This is NULL until the tunnel has opened. */
};

static void on_gone(void *context)
{
    autofree struct splice *splice = context;

    if (splice->tunnel)
        tunnel_cancel(splice->tunnel);
}

static void on_readable(struct bufferevent *socket, void *context)
{
    struct splice *splice = context;
    char block[BLOCK];

    for (size_t length; (length = bufferevent_read(socket, block, sizeof block));)
        if (splice->tunnel && !tunnel_send(splice->tunnel, block, length))
            bufferevent_disable(socket, EV_READ);
}

static void on_written(struct bufferevent *socket, void *context)
{
    struct splice *splice = context;

    if (splice->tunnel)
        tunnel_pause(splice->tunnel, false);
    else if (!stream_buffered(splice->stream))
        stream_drop(splice->stream);
}

static void on_event(struct bufferevent *socket, short what, void *splice)
{
    stream_drop(((struct splice *)splice)->stream);
}

static void on_opened(void *context, const char *head)
{
    struct splice *splice = context;

    splice->socket = stream_take_socket(splice->stream);
    bufferevent_setcb(splice->socket, on_readable, on_written, on_event, splice);
    bufferevent_set_timeouts(splice->socket, NULL, &(struct timeval){.tv_sec = STALLED_SECONDS});
    bufferevent_write(splice->socket, head, strlen(head));
    bufferevent_enable(splice->socket, EV_READ | EV_WRITE);
}

static void on_data(void *context, const char *bytes, size_t length)
{
    struct splice *splice = context;

    stream_write(splice->stream, bytes, length);
    if (stream_buffered(splice->stream) > MOST_BUFFERED)
        tunnel_pause(splice->tunnel, true);
}

static void on_drained(void *splice)
{
    bufferevent_enable(((struct splice *)splice)->socket, EV_READ);
}

static void on_closed(void *context, const struct problem *problem)
{
    struct splice *splice = context;

    splice->tunnel = NULL;
    if (splice->socket) {
        on_written(splice->socket, splice);
        return;
    }
    stream_end(splice->stream, problem);
    free(splice);
}

static bool is_among(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (strcasecmp(word, *words) == 0)
            return true;
    return false;
}

static void add_upgrade(const struct request *request, struct text *headers)
{
    static const char *const passed[] = {"Upgrade",
                                         "Sec-WebSocket-Key",
                                         "Sec-WebSocket-Version",
                                         "Sec-WebSocket-Protocol",
                                         "X-Stream-Protocol-Version",
                                         NULL};

    for (const struct evkeyval *header = evhttp_request_get_input_headers(request->http)->tqh_first; header;
         header = header->next.tqe_next) {
        autofree char *value = is_among(header->key, passed) ? text_printable(header->value) : NULL;

        if (value)
            text_printf(headers, "%s: %s\r\n", header->key, value);
    }
}

void reply_tunnel(struct request *request, struct tunnel_target target, const char *container)
{
    static const char *const passed[] = {"command", "stdin", "stdout", "stderr", "tty", "ports", NULL};
    static const struct stream_handlers stream_handlers = {on_gone};
    static const struct tunnel_handlers tunnel_handlers = {on_opened, on_data, on_drained, on_closed};
    text_auto query = {0};
    text_auto upgrade = {0};

    if (!request_header(request, "Upgrade")) {
        request_refuse(request, PROBLEM_MALFORMED, "Upgrade",
                       "is required; this route speaks WebSocket, as kubectl and `muster exec` do");
        return;
    }
    add_upgrade(request, &upgrade);
    url_add_query(&query, "container", container);
    for (const struct evkeyval *pair = request->query.tqh_first; pair; pair = pair->next.tqe_next)
        if (text_index(pair->key, passed, ARRAY_LEN(passed)) >= 0)
            url_add_query(&query, pair->key, pair->value);
    target.container = container;
    target.method = request_method(request);
    target.query = text_get(&query);
    target.upgrade = upgrade.data;
    /* Only the program is named, since its arguments may be secret. */
    target.summary =
        text_or(request_query(request, "command"), text_or(request_query(request, "ports"), "ports"));

    struct splice *splice = xcalloc(1, sizeof *splice);
    splice->stream = stream_open(request, (struct stream_options){&stream_handlers, splice});
    if (splice->stream)
        splice->tunnel = jobs_open_tunnel(request_services(request)->jobs, request_actor(request), &target,
                                          &tunnel_handlers, splice);
    else
        free(splice);
}
