#include "base/http/workarounds.h"

#include "base/text.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

void workaround_write_refusal(struct evbuffer *output, const struct http_server_options *options, int status)
{
    autofree char *body = options->describe_refusal ? options->describe_refusal(status) : xstrdup("");

    evbuffer_add_printf(output,
                        "HTTP/1.1 %d Refused\r\nContent-Type: application/problem+json\r\nConnection: "
                        "close\r\n%sContent-Length: %zu\r\n\r\n%s",
                        status, status == 503 || status == 408 ? "Retry-After: 1\r\n" : "", strlen(body),
                        body);
}

/* The page is all that the output holds, and is still unsent when this runs, so it can be replaced. */
static void replace_refusal(struct evbuffer *output, const struct evbuffer_cb_info *change, void *options)
{
    size_t length = evbuffer_get_length(output);
    char page[512] = "";

    if (!change->n_added || length >= sizeof page)
        return;
    struct evbuffer_iovec pieces[8];
    int count = min_int(evbuffer_peek(output, -1, NULL, pieces, ARRAY_LEN(pieces)), ARRAY_LEN(pieces));
    for (size_t i = 0, at = 0; i < (size_t)count; at += pieces[i++].iov_len)
        memcpy(page + at, pieces[i].iov_base, pieces[i].iov_len);
    if (!text_starts(page, "HTTP/") || !text_ends(page, "</BODY></HTML>\n") ||
        !strstr(page, "Content-Type: text/html") || !strchr(page, ' '))
        return;

    int status = (int)strtol(strchr(page, ' '), NULL, 10);
    evbuffer_unfreeze(output, 1);
    evbuffer_drain(output, length);
    workaround_write_refusal(output, options, status);
}

void workaround_describe_refusals(struct bufferevent *socket, struct http_server_options *options)
{
    evbuffer_add_cb(bufferevent_get_output(socket), replace_refusal, options);
}

struct evhttp_connection *workaround_connection_of(struct bufferevent *socket)
{
    void *connection;

    bufferevent_getcb(socket, NULL, NULL, NULL, &connection);
    return connection;
}

void workaround_watch_for_hang_up(struct evhttp_connection *connection, bool watches)
{
    struct bufferevent *socket = evhttp_connection_get_bufferevent(connection);
    bufferevent_data_cb written;
    bufferevent_event_cb failed;

    bufferevent_getcb(socket, NULL, &written, &failed, NULL);
    bufferevent_setcb(socket, NULL, written, failed, connection);
    (watches ? bufferevent_enable : bufferevent_disable)(socket, EV_READ);
}

static bufferevent_data_cb on_reply_written;

static void on_some_written(struct bufferevent *socket, void *connection)
{
    if (!evbuffer_get_length(bufferevent_get_output(socket)))
        on_reply_written(socket, connection);
}

/* Over TLS, libevent tells late that its buffer was empty. evhttp would take such word of an earlier chunk
 * for word of the last one, and stop writing. */
void http_server_end_chunks(struct evhttp_request *request)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct bufferevent *socket = connection ? evhttp_connection_get_bufferevent(connection) : NULL;
    bufferevent_data_cb on_read;
    bufferevent_event_cb on_event;

    if (socket)
        bufferevent_incref(socket);
    evhttp_send_reply_end(request);
    if (!socket)
        return;
    if (evbuffer_get_length(bufferevent_get_output(socket))) {
        bufferevent_getcb(socket, &on_read, &on_reply_written, &on_event, NULL);
        bufferevent_setcb(socket, on_read, on_some_written, on_event, connection);
    }
    bufferevent_decref(socket);
}
