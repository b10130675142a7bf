#include "base/http/server.h"

#include "base/http/connections.h"
#include "base/http/tls.h"
#include "base/http/workarounds.h"
#include "base/telemetry/log.h"
#include "base/text.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

enum { IDLE_SECONDS = 60, BACKLOG = 1024, MOST_CONNECTIONS = 4096 };
/* One is its own, and the rest are for what serves it and for those that are being refused. */
enum { DESCRIPTORS_A_CONNECTION = 3 };

struct http_server {
    struct http_server_options options;
    struct evhttp *http;
    struct evhttp_bound_socket *listener;
    struct tls tls;
    struct connections connections;
    struct timer *upkeep;
    char *url;
    int port;
};

static struct bufferevent *open_connection(struct event_base *loop, void *context)
{
    struct http_server *server = context;
    /* Given NULL, evhttp would serve plain text, so failing to allocate must end the process. */
    struct bufferevent *connection =
        mem_check(server->tls.context
                      ? bufferevent_openssl_socket_new(loop, -1, mem_check(SSL_new(server->tls.context)),
                                                       BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
                      : bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE));

    if (server->options.describe_refusal)
        workaround_describe_refusals(connection, &server->options);
    connections_add(&server->connections, connection);
    return connection;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct http_server *server = context;

    connections_serve(&server->connections, request);
    server->options.handle(request, server->options.context);
}

static void keep_up(void *context)
{
    struct http_server *server = context;

    connections_sweep(&server->connections);
    if (server->tls.context)
        tls_refresh(&server->tls);
    timer_set(server->upkeep, server->connections.draining ? SECOND / 100 : SECOND);
}

/* The usual soft limit of 1,024 descriptors is below that on connections. If the hard limit is too, fewer are
 * taken, since a connection that cannot be accepted can have no other give way. */
static void fit_descriptor_limit(struct http_server_options *options)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (limit.rlim_max / DESCRIPTORS_A_CONNECTION >= options->most_connections)
        return;
    options->most_connections = limit.rlim_max / DESCRIPTORS_A_CONNECTION;
    log_warn("the limit on open files allows only %zu connections; raise it for more",
             (size_t)options->most_connections);
}

static void resume_accepting(evutil_socket_t fd, short what, void *listener)
{
    evconnlistener_enable(listener);
}

/* Out of descriptors, the listener would stay readable and spin the loop. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    log_warn("cannot accept a connection: %s", strerror(errno));
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                    &(struct timeval){.tv_sec = 1});
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static struct addrinfo *resolve(const char *listen, struct error *error)
{
    const char *colon = strrchr(listen, ':');
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM},
                    *found = NULL;
    int64_t port;

    if (!colon || !text_to_int(colon + 1, &port) || port < 0 || port > 65535) {
        error_set(error, "cannot listen on \"%s\": write HOST:PORT, such as 127.0.0.1:8080", listen);
        return NULL;
    }
    size_t bracket = *listen == '[';
    autofree char *host = xstrndup(listen + bracket, (size_t)(colon - listen) - 2 * bracket);
    int cause = getaddrinfo(*host ? host : NULL, colon + 1, &hints, &found);
    if (cause)
        error_set(error, "cannot listen on %s: %s", listen, gai_strerror(cause));
    return found;
}

static bool bind_listener(struct http_server *server, struct event_base *loop, const struct addrinfo *address,
                          struct error *error)
{
    const char *listen = server->options.listen;
    struct sockaddr_in6 bound = {0}; /* The port is at the same place in both families. */
    socklen_t size = sizeof bound;

    if (!server->tls.context && !server->options.allow_plain && !is_loopback(address->ai_addr))
        return error_set(error,
                         "%s is not loopback, and plain HTTP would expose tokens: give --tls-cert and "
                         "--tls-key, or --allow-plain-http behind a proxy that ends TLS",
                         listen);
    struct evconnlistener *listener = evconnlistener_new_bind(
        loop, NULL, NULL, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, BACKLOG,
        address->ai_addr, (int)address->ai_addrlen);
    if (!listener)
        return error_set(error, "cannot listen on %s: %s", listen, strerror(errno));
    setsockopt(evconnlistener_get_fd(listener), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound, &size);
    server->port = ntohs(bound.sin6_port);
    server->url = xasprintf("%s://%.*s:%d", server->tls.context ? "https" : "http",
                            (int)(strrchr(listen, ':') - listen), listen, server->port);
    server->http = mem_check(evhttp_new(loop));
    server->listener = mem_check(evhttp_bind_listener(server->http, listener));
    evconnlistener_set_error_cb(listener, on_accept_error);
    return true;
}

struct http_server *http_server_create(struct event_base *loop, const struct http_server_options *options,
                                       struct error *error)
{
    struct http_server *server = xcalloc(1, sizeof *server);
    struct addrinfo *address = resolve(options->listen, error);

    *server = (struct http_server){.options = *options,
                                   .tls = {options->certificate_file, options->key_file},
                                   .connections = {&server->options, loop}};
    if (!options->most_connections)
        server->options.most_connections = MOST_CONNECTIONS;
    if (!options->request_timeout)
        server->options.request_timeout = IDLE_SECONDS * SECOND;
    bool ok = address && (!options->certificate_file || tls_load(&server->tls, error)) &&
              bind_listener(server, loop, address, error);
    if (address)
        freeaddrinfo(address);
    if (!ok) {
        SSL_CTX_free(server->tls.context);
        free(server);
        return NULL;
    }
    evhttp_set_bevcb(server->http, open_connection, server);
    evhttp_set_gencb(server->http, on_request, server);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                                 EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH | EVHTTP_REQ_DELETE |
                                                 EVHTTP_REQ_OPTIONS);
    evhttp_set_max_headers_size(server->http, LARGEST_HEADERS);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)options->largest_body);
    evhttp_set_timeout(server->http, IDLE_SECONDS);
    evhttp_set_default_content_type(server->http, NULL);
    /* Discard the rest of an oversized body first, so that its sender gets to read the refusal. */
    evhttp_set_flags(server->http, EVHTTP_SERVER_LINGERING_CLOSE);
    fit_descriptor_limit(&server->options);
    server->upkeep = timer_new(loop, keep_up, server);
    keep_up(server);
    return server;
}

const char *http_server_url(const struct http_server *server)
{
    return server->url;
}

int http_server_port(const struct http_server *server)
{
    return server->port;
}

size_t http_server_connections(const struct http_server *server)
{
    return connections_count(&server->connections);
}

void http_server_reply(struct evhttp_request *request, int status, const char *reason)
{
    enum { LARGEST_RECORD = 16384 };
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct evbuffer *output =
        connection ? bufferevent_get_output(evhttp_connection_get_bufferevent(connection)) : NULL;

    evhttp_send_reply(request, status, reason, NULL);
    if (output && evbuffer_get_length(output) <= LARGEST_RECORD)
        evbuffer_pullup(output, -1);
}

bool http_server_is_backed_up(struct evhttp_connection *connection)
{
    return connection && connection_unread(connection) > SMALL_MESSAGE;
}

void http_server_charge_output(struct http_server *server, struct evhttp_connection *connection,
                               struct shares *shares, struct share_holder holder)
{
    connections_charge_output(&server->connections, connection, shares, holder);
}

void http_server_on_close(struct http_server *server, struct evhttp_request *request,
                          void (*closed)(void *context), void *context)
{
    connections_on_close(&server->connections, request, closed, context, closed != NULL);
}

void http_server_on_hang_up(struct http_server *server, struct evhttp_request *request,
                            void (*closed)(void *context), void *context)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request);

    connections_on_close(&server->connections, request, closed, context, false);
    if (connection)
        workaround_watch_for_hang_up(connection, closed != NULL);
}

void http_server_drain(struct http_server *server, int64_t timeout)
{
    int64_t deadline = clock_steady() + timeout;

    /* The listener is only disabled, since a pause in accepting may still have it in hand. New clients are
     * refused at once. */
    struct evconnlistener *listener = evhttp_bound_socket_get_listener(server->listener);
    evconnlistener_disable(listener);
    shutdown(evconnlistener_get_fd(listener), SHUT_RDWR);
    server->connections.draining = true;
    timer_set(server->upkeep, SECOND / 100);
    do
        event_base_loop(server->connections.loop, EVLOOP_ONCE);
    while (http_server_connections(server) && clock_steady() < deadline);
}
