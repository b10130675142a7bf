/* Usage: load PORT PATH CA TOKEN FIRST COUNT <MANIFESTS
 *
 * Posts COUNT manifests to a port on loopback over 64 TLS connections, and prints the seconds that it took.
 * The input has one manifest a line, used in turn. Every name in one becomes that of its number, from FIRST
 * on. It shares the cores with the server, so it speaks no more HTTP than it must. */
#include "base/file.h"
#include "tests/bench/bench.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>

enum { CONNECTIONS = 64, LARGEST_RECORD = 16384 };

static SSL *connections[CONNECTIONS];
static struct pollfd sockets[CONNECTIONS];
static struct text replies[CONNECTIONS];
static char **requests;
static size_t request_count;

static void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "load: %s\n", otherwise);
    exit(1);
}

static void open_connection(int index, SSL_CTX *tls, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "cannot connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    sockets[index] = (struct pollfd){fd, POLLIN};
    connections[index] = mem_check(SSL_new(tls));
    require(SSL_set_fd(connections[index], fd) && SSL_connect(connections[index]) == 1,
            "the handshake failed");
}

static void post(int index, int64_t number)
{
    char *request = requests[(size_t)number % request_count];

    for (char *name = request; (name = strstr(name, BENCH_NAME_PREFIX)); name++)
        bench_name(name, number);
    replies[index].length = 0;
    require(SSL_write(connections[index], request, (int)strlen(request)) > 0, "cannot send");
}

/* Returns whether the reply is whole. */
static bool receive(int index)
{
    struct text *reply = &replies[index];
    char record[LARGEST_RECORD];
    int length = SSL_read(connections[index], record, sizeof record);

    if (length <= 0) {
        require(SSL_get_error(connections[index], length) == SSL_ERROR_WANT_READ, "the server hung up");
        return false;
    }
    text_add(reply, record, (size_t)length);
    const char *blank = strstr(reply->data, "\r\n\r\n"), *size = strstr(reply->data, "Content-Length:");
    bool whole = blank && (size ? (long)strlen(blank + 4) == strtol(strchr(size, ':') + 1, NULL, 10)
                                : text_ends(blank, "\r\n0\r\n\r\n"));
    require(!whole || text_starts(reply->data, "HTTP/1.1 201"), reply->data);
    return whole;
}

int main(int argc, char **argv)
{
    SSL_CTX *tls = mem_check(SSL_CTX_new(TLS_client_method()));
    text_auto input = {0};
    struct error error;
    int64_t port = 0, first = 0, count = 0, sent = 0;

    require(argc == 7 && text_to_int(argv[1], &port) && text_to_int(argv[5], &first) &&
                text_to_int(argv[6], &count) && SSL_CTX_load_verify_file(tls, argv[3]) &&
                file_read("/dev/stdin", &input, &error),
            "usage: load PORT PATH CA TOKEN FIRST COUNT <MANIFESTS");
    for (char *rest = input.data, *line; (line = strsep(&rest, "\n")) && *line;)
        *APPEND(requests, request_count) =
            xasprintf("POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\nContent-Type: "
                      "application/json\r\nContent-Length: %zu\r\n\r\n%s",
                      argv[2], argv[4], strlen(line), line);
    require(request_count > 0, "there is no manifest");
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    /* A session workload must not leave a read waiting for more. */
    SSL_CTX_clear_mode(tls, SSL_MODE_AUTO_RETRY);
    for (int i = 0; i < CONNECTIONS; i++)
        open_connection(i, tls, (uint16_t)port);

    double start = bench_seconds(CLOCK_MONOTONIC);
    for (; sent < min64(count, CONNECTIONS); sent++)
        post((int)sent, first + sent);
    for (int64_t answered = 0; answered < count;) {
        poll(sockets, CONNECTIONS, -1);
        for (int i = 0; i < CONNECTIONS; i++) {
            if (!sockets[i].revents || !receive(i))
                continue;
            answered++;
            if (sent < count)
                post(i, first + sent++);
        }
    }
    printf("%f\n", bench_seconds(CLOCK_MONOTONIC) - start);
    return 0;
}
