/* Usage: load PORT PATH CA TOKEN FIRST COUNT <MANIFESTS
 *
 * Posts COUNT manifests to a port on loopback over 64 TLS connections, and prints the seconds that it took.
 * The input has one manifest a line, used in turn. Each gets the name of its number, from FIRST on. */
#include "base/file.h"
#include "base/loop.h"
#include "tests/bench/bench.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

enum { CONNECTIONS = 64 };

static struct {
    struct event_base *loop;
    struct evhttp_connection *connections[CONNECTIONS];
    const char *path;
    char *authorization, **manifests;
    size_t manifest_count;
    int64_t next, end;
    int under_way;
} load;

static void on_created(struct evhttp_request *reply, void *connection);

static void send_request(struct evhttp_connection *connection, void (*done)(struct evhttp_request *, void *),
                         const char *body)
{
    struct evhttp_request *request = mem_check(evhttp_request_new(done, connection));
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    evhttp_add_header(headers, "Host", "127.0.0.1");
    evhttp_add_header(headers, "Authorization", load.authorization);
    evhttp_add_header(headers, "Content-Type", "application/json");
    if (body)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    load.under_way++;
    evhttp_make_request(connection, request, body ? EVHTTP_REQ_POST : EVHTTP_REQ_GET,
                        body ? load.path : "/healthz");
}

static void post_next(struct evhttp_connection *connection)
{
    if (load.next == load.end)
        return;
    char *manifest = load.manifests[(size_t)load.next % load.manifest_count];
    bench_name(strstr(manifest, BENCH_NAME_PREFIX), load.next++);
    send_request(connection, on_created, manifest);
}

static void finish(struct evhttp_request *reply, int expected)
{
    int status = reply ? evhttp_request_get_response_code(reply) : 0;

    if (status != expected) {
        fprintf(stderr, "load: the server answered %d\n", status);
        if (reply)
            evbuffer_write(evhttp_request_get_input_buffer(reply), fileno(stderr));
        exit(1);
    }
    if (!--load.under_way)
        event_base_loopbreak(load.loop);
}

static void on_created(struct evhttp_request *reply, void *connection)
{
    post_next(connection);
    finish(reply, 201);
}

static void on_connected(struct evhttp_request *reply, void *connection)
{
    finish(reply, 200);
    setsockopt(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), IPPROTO_TCP, TCP_NODELAY,
               &(int){1}, sizeof(int));
}

int main(int argc, char **argv)
{
    SSL_CTX *tls = mem_check(SSL_CTX_new(TLS_client_method()));
    struct text input = {0};
    struct error error;
    int64_t port;

    if (argc != 7 || !text_to_int(argv[1], &port) || !text_to_int(argv[5], &load.next) ||
        !text_to_int(argv[6], &load.end) || !SSL_CTX_load_verify_file(tls, argv[3]) ||
        !file_read("/dev/stdin", &input, &error))
        return 2;
    for (char *rest = input.data, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, BENCH_NAME_PREFIX))
            *APPEND(load.manifests, load.manifest_count) = line;
    load.end += load.next;
    load.path = argv[2];
    load.authorization = xasprintf("Bearer %s", argv[4]);
    load.loop = loop_create();
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    for (int i = 0; i < CONNECTIONS; i++) {
        struct bufferevent *socket = bufferevent_openssl_socket_new(
            load.loop, -1, SSL_new(tls), BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);

        load.connections[i] =
            evhttp_connection_base_bufferevent_new(load.loop, NULL, socket, "127.0.0.1", (uint16_t)port);
        send_request(load.connections[i], on_connected, NULL);
    }
    event_base_dispatch(load.loop);

    double start = bench_seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < CONNECTIONS && load.manifest_count; i++)
        post_next(load.connections[i]);
    event_base_dispatch(load.loop);
    printf("%f\n", bench_seconds(CLOCK_MONOTONIC) - start);
    return 0;
}
