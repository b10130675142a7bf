/* Each connection to the local port gets a session of its own. */
#include "cli/client/session.h"
#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <utlist.h>

#define FAREWELL (2 * SECOND)
/* Each of a port's two channels begins with the port's number. */
enum { DATA, ERRORS, PORT_BYTES = 2, MOST_BUFFERED = 256 << 10 };

struct forwarder {
    const struct invocation *invocation;
    struct client client;
    json_t *job;
    struct forwarded_connection *connections;
    int status;
};

struct port {
    struct forwarder *forwarder;
    int64_t local, remote;
    struct evconnlistener *listener;
};

struct forwarded_connection {
    struct session session; /* The session comes first, so that a pointer to it is one to the connection. */
    struct forwarder *forwarder;
    struct bufferevent *socket;
    struct timer *farewell;
    bool has_number[2];
    struct forwarded_connection *prev, *next;
};

static void destroy(struct forwarded_connection *connection)
{
    DL_DELETE(connection->forwarder->connections, connection);
    session_clear(&connection->session);
    timer_free(connection->farewell);
    bufferevent_free(connection->socket);
    free(connection);
}

static void on_readable(struct bufferevent *socket, void *session)
{
    char bytes[32 << 10];

    for (size_t length; (length = bufferevent_read(socket, bytes, sizeof bytes));)
        if (!session_write(session, DATA, bytes, length))
            bufferevent_disable(socket, EV_READ);
}

static void on_written(struct bufferevent *socket, void *context)
{
    struct forwarded_connection *connection = context;

    if (connection->session.call)
        http_pause(connection->session.call, false);
    else if (!evbuffer_get_length(bufferevent_get_output(socket)))
        destroy(connection);
}

/* The protocol cannot pass on that only one direction has ended, so the answer gets a little time to come. */
static void on_event(struct bufferevent *socket, short what, void *context)
{
    struct forwarded_connection *connection = context;

    if (what & BEV_EVENT_EOF && connection->session.call)
        timer_set(connection->farewell, FAREWELL);
    else
        destroy(connection);
}

static void on_ready(struct session *session)
{
    bufferevent_enable(((struct forwarded_connection *)session)->socket, EV_READ);
}

static void on_received(struct session *session, int channel, const char *bytes, size_t length)
{
    struct forwarded_connection *connection = (struct forwarded_connection *)session;
    size_t skipped =
        connection->has_number[channel == ERRORS] ? 0 : (size_t)min64(PORT_BYTES, (int64_t)length);

    connection->has_number[channel == ERRORS] = true;
    if (channel == ERRORS && length > skipped)
        fail("%.*s", (int)(length - skipped), bytes + skipped);
    if (channel == DATA)
        bufferevent_write(connection->socket, bytes + skipped, length - skipped);
    if (evbuffer_get_length(bufferevent_get_output(connection->socket)) > MOST_BUFFERED)
        http_pause(session->call, true);
}

static void on_closed(struct session *session)
{
    struct forwarded_connection *connection = (struct forwarded_connection *)session;

    if (session->failure) {
        connection->forwarder->status = fail("%s", session->failure);
        event_base_loopbreak(session->client->loop);
    }
    on_written(connection->socket, connection);
}

static void on_farewell(void *connection)
{
    destroy(connection);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int length, void *context)
{
    const struct port *port = context;
    struct forwarder *forwarder = port->forwarder;
    struct forwarded_connection *connection = xcalloc(1, sizeof *connection);

    *connection = (struct forwarded_connection){
        .session = {.client = &forwarder->client,
                    .opened = on_ready,
                    .received = on_received,
                    .drained = on_ready,
                    .closed = on_closed},
        .forwarder = forwarder,
        .socket = mem_check(bufferevent_socket_new(forwarder->client.loop, fd, BEV_OPT_CLOSE_ON_FREE)),
        .farewell = timer_new(forwarder->client.loop, on_farewell, connection)};
    DL_APPEND(forwarder->connections, connection);
    bufferevent_setcb(connection->socket, on_readable, on_written, on_event, connection);
    session_start(&connection->session, forwarder->invocation, forwarder->job,
                  FORMAT("portforward?ports=%d", (int)port->remote));
}

static int open_port(struct port *port, const char *given)
{
    const char *colon = strchr(given, ':'),
               *local = colon ? FORMAT("0%.*s", (int)(colon - given), given) : given;
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;

    if (!text_to_int(local, &port->local) || !text_to_int(colon ? colon + 1 : given, &port->remote) ||
        port->local < 0 || port->local > UINT16_MAX || port->remote < 1 || port->remote > UINT16_MAX)
        return fail_usage(
            port->forwarder->invocation,
            "\"%s\" must be LOCAL:REMOTE, such as 6006:6006; with no LOCAL, a free port is chosen", given);
    address.sin_port = htons((uint16_t)port->local);
    port->listener =
        evconnlistener_new_bind(port->forwarder->client.loop, on_accept, port,
                                LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1,
                                (struct sockaddr *)&address, sizeof address);
    if (!port->listener)
        return fail("cannot listen on 127.0.0.1:%d: %m", (int)port->local);
    getsockname(evconnlistener_get_fd(port->listener), (struct sockaddr *)&address, &size);
    print_line(stdout, "Forwarding from 127.0.0.1:%d -> %d", ntohs(address.sin_port), (int)port->remote);
    return EXIT_DONE;
}

static int run(const struct invocation *invocation)
{
    struct forwarder forwarder = {invocation};
    autofree struct port *ports = xcalloc((size_t)invocation->argument_count, sizeof *ports);

    forwarder.job = client_open(&forwarder.client) ? client_find_job(&forwarder.client, invocation) : NULL;
    if (!forwarder.job)
        forwarder.status = EXIT_FAILED;
    else if (!tree_text(forwarder.job, "cluster"))
        forwarder.status = fail("job %s is %s, and has no pod", tree_text(forwarder.job, "name"),
                                tree_text(forwarder.job, "state"));
    for (int i = 1; i < invocation->argument_count && forwarder.status == EXIT_DONE; i++) {
        ports[i].forwarder = &forwarder;
        forwarder.status = open_port(&ports[i], invocation->arguments[i]);
    }
    if (forwarder.status == EXIT_DONE)
        loop_run(forwarder.client.loop);
    for (struct forwarded_connection *connection = forwarder.connections, *next; connection;
         connection = next) {
        next = connection->next;
        destroy(connection);
    }
    for (int i = 1; i < invocation->argument_count; i++)
        if (ports[i].listener)
            evconnlistener_free(ports[i].listener);
    json_decref(forwarder.job);
    client_close(&forwarder.client);
    return forwarder.status;
}

const struct command command_port_forward = {"port-forward",
                                             "JOB LOCAL:REMOTE...",
                                             "Reach ports of one of a job's pods on 127.0.0.1",
                                             2,
                                             ANY_NUMBER,
                                             run,
                                             {POD_FLAGS, NAMESPACE_FLAG}};
