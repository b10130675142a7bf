#include "base/http/connections.h"

#include "base/http/workarounds.h"
#include "base/text.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <uthash.h>

/* A refused client has this long to read why. */
#define FAREWELL (2 * SECOND)

enum {
    /* This many connections past the limit are refused at once, and no more than that limit. Any more are
       only closed. */
    MOST_REFUSED = 256,
    MOST_BUFFERED = 128 << 20,
};

struct connection {
    struct connections *connections;
    struct bufferevent *socket;
    struct evhttp_connection *http;
    struct evbuffer_cb_entry *counter, *output_counter;
    struct charge unread;
    enum { READING, SERVING, REFUSED } state;
    int64_t began_at, deadline;
    size_t received;
    bool streams;
    void (*closed)(void *context);
    void *context;
    UT_hash_handle hh;
};

size_t connections_count(const struct connections *connections)
{
    return HASH_COUNT(connections->all);
}

static void enter(struct connection *connection, int state, int64_t time)
{
    connection->connections->buffered -= connection->received;
    connection->received = 0;
    connection->state = state;
    connection->deadline = time ? clock_steady() + time : INT64_MAX;
}

/* evhttp goes on reading while it writes a reply, and nobody is charged for the requests that follow. */
static void limit_input(struct connection *connection, size_t largest_body)
{
    bufferevent_setwatermark(connection->socket, EV_READ, 0, largest_body + SMALL_MESSAGE);
}

static void await_request(struct connection *connection)
{
    const struct http_server_options *options = connection->connections->options;

    enter(connection, READING, options->request_timeout);
    limit_input(connection, options->largest_body);
}

static void on_closed(struct evhttp_connection *http, void *context)
{
    autofree struct connection *connection = context;

    enter(connection, REFUSED, 0);
    evbuffer_remove_cb_entry(bufferevent_get_input(connection->socket), connection->counter);
    if (connection->output_counter)
        evbuffer_remove_cb_entry(bufferevent_get_output(connection->socket), connection->output_counter);
    charge_end(&connection->unread);
    HASH_DEL(connection->connections->all, connection);
    if (connection->closed)
        connection->closed(connection->context);
}

static void discard(struct bufferevent *socket, void *context)
{
    evbuffer_drain(bufferevent_get_input(socket), evbuffer_get_length(bufferevent_get_input(socket)));
}

static void on_hang_up(struct bufferevent *socket, short what, void *context)
{
    if (!(what & BEV_EVENT_CONNECTED))
        evhttp_connection_free(((struct connection *)context)->http);
}

/* Takes the socket from evhttp. It reads on, since closing with input unread would destroy the reply. */
static void refuse(struct connection *connection, int status)
{
    enter(connection, REFUSED, FAREWELL);
    discard(connection->socket, NULL);
    bufferevent_setcb(connection->socket, discard, NULL, on_hang_up, connection);
    workaround_write_refusal(bufferevent_get_output(connection->socket), connection->connections->options,
                             status);
    bufferevent_enable(connection->socket, EV_READ | EV_WRITE);
}

/* Nobody knows yet whose a body is, so the large one that has been coming for longest gives way. That frees
 * only what evhttp has left in the socket's buffer, which a chunked body is not. */
static struct connection *find_oldest_upload(struct connection *newcomer)
{
    struct connection *oldest = NULL;

    for (struct connection *each = newcomer->connections->all; each; each = each->hh.next)
        if (each->received > SMALL_MESSAGE &&
            evbuffer_get_length(bufferevent_get_input(each->socket)) + LARGEST_HEADERS >= each->received &&
            (!oldest || each->began_at < oldest->began_at))
            oldest = each;
    return oldest ? oldest : newcomer;
}

static void count_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    struct connection *connection = context;
    struct connections *connections = connection->connections;

    /* What comes past the largest body is thrown away. */
    if (connection->state != READING || !change->n_added ||
        connection->received > connections->options->largest_body)
        return;
    if (!connection->received)
        connection->began_at = clock_steady();
    connection->received += change->n_added;
    connections->buffered += change->n_added;
    while (connections->buffered > MOST_BUFFERED && connection->received > SMALL_MESSAGE)
        refuse(find_oldest_upload(connection), 503);
}

/* Nobody is charged for a connection that waits for a request, so the one that has waited longest gives way.
 * It is the newcomer only if all others are being served. */
static void make_room(struct connection *newcomer, bool can_say_why)
{
    struct connection *oldest = newcomer;

    for (struct connection *each = newcomer->connections->all; each; each = each->hh.next)
        if (each->state == READING && (oldest == newcomer || each->deadline < oldest->deadline))
            oldest = each;
    if (can_say_why)
        refuse(oldest, 503);
    else
        evhttp_connection_free(oldest->http);
}

/* Runs once evhttp has taken the socket, and before it can have read from it. */
static void adopt(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    struct connections *connections = connection->connections;
    struct bufferevent *socket = connection->socket;
    size_t others = connections_count(connections), most = connections->options->most_connections;

    connection->http = workaround_connection_of(socket);
    if (connection->http) {
        HASH_ADD_PTR(connections->all, http, connection);
        evhttp_connection_set_closecb(connection->http, on_closed, connection);
        connection->counter = evbuffer_add_cb(bufferevent_get_input(socket), count_input, connection);
        await_request(connection);
        if (others >= most)
            make_room(connection, others < most + (size_t)min64(MOST_REFUSED, (int64_t)most));
    } else {
        free(connection);
    }
    bufferevent_decref(socket);
}

void connections_add(struct connections *connections, struct bufferevent *socket)
{
    struct connection *connection = xcalloc(1, sizeof *connection);

    *connection = (struct connection){connections, socket};
    bufferevent_incref(socket);
    if (event_base_once(connections->loop, -1, EV_TIMEOUT, adopt, connection, NULL) != 0)
        abort();
}

static struct connection *find(const struct connections *connections, struct evhttp_connection *http)
{
    struct connection *connection;

    HASH_FIND_PTR(connections->all, &http, connection);
    return connection;
}

static void on_replied(struct evhttp_request *request, void *connections)
{
    struct connection *connection = find(connections, evhttp_request_get_connection(request));

    if (connection)
        await_request(connection);
}

void connections_serve(struct connections *connections, struct evhttp_request *request)
{
    struct connection *connection = find(connections, evhttp_request_get_connection(request));

    if (connection) {
        enter(connection, SERVING, 0);
        limit_input(connection, 0);
    }
    evhttp_request_set_on_complete_cb(request, on_replied, connections);
    if (connections->draining)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
}

void connections_on_close(struct connections *connections, struct evhttp_request *request,
                          void (*closed)(void *context), void *context, bool streams)
{
    struct connection *connection = find(connections, evhttp_request_get_connection(request));

    if (!connection)
        return;
    connection->closed = closed;
    connection->context = context;
    connection->streams = streams;
}

size_t connection_unread(struct evhttp_connection *http)
{
    return evbuffer_get_length(bufferevent_get_output(evhttp_connection_get_bufferevent(http)));
}

/* A buffer frees its memory in large pieces, so the charge stays whole until nearly all is written. */
static void count_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *connection)
{
    if (evbuffer_get_length(output) <= SMALL_MESSAGE)
        charge_end(&((struct connection *)connection)->unread);
}

static void close_connection(void *http)
{
    evhttp_connection_free(http);
}

void connections_charge_output(struct connections *connections, struct evhttp_connection *http,
                               struct shares *shares, struct share_holder holder)
{
    struct connection *connection = find(connections, http);

    if (!connection)
        return;
    if (!connection->output_counter)
        connection->output_counter =
            evbuffer_add_cb(bufferevent_get_output(connection->socket), count_output, connection);
    charge_end(&connection->unread);
    connection->unread = (struct charge){.give_way = close_connection, .context = http};
    shares_take(shares, holder, (int64_t)connection_unread(http), &connection->unread);
}

void connections_sweep(struct connections *connections)
{
    struct connection *connection, *next;
    int64_t now = clock_steady();

    HASH_ITER(hh, connections->all, connection, next) {
        bool begun = connection->state == READING && connection->received;

        if (now > connection->deadline && begun)
            refuse(connection, 408);
        else if (now > connection->deadline ||
                 (connections->draining && !begun && (connection->state != SERVING || connection->streams)))
            evhttp_connection_free(connection->http);
    }
}
