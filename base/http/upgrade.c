#include "base/http/upgrade.h"

#include "base/url.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

#define HANDSHAKE_TIME (30 * SECOND)
/* A read takes a whole TLS record, so that nothing stays behind where the loop cannot see it. */
enum { RECORD = 16 << 10, RECORDS_A_TURN = 8, LARGEST_HEAD = 64 << 10, MOST_QUEUED = 256 << 10 };

struct upgrade {
    struct http_request request; /* Only the request's callbacks are used. */
    void (*ended)(void *call, const struct http_reply *reply);
    void *call;
    CURL *easy;
    struct event *readable, *writable;
    struct timer *patience;
    struct evbuffer *output;
    struct text reply; /* This holds the reply until the protocol has changed. */
    bool switched;
};

struct upgrade *upgrade_create(const struct http_request *request, const struct curl_slist *headers,
                               void (*ended)(void *call, const struct http_reply *reply), void *call)
{
    struct upgrade *upgrade = xcalloc(1, sizeof *upgrade);
    url_auto url = url_split(request->url);

    *upgrade = (struct upgrade){*request, ended, call, .output = mem_check(evbuffer_new())};
    evbuffer_add_printf(upgrade->output,
                        "%s %s%s%s HTTP/1.1\r\nHost: %s%s%s\r\nUser-Agent: muster/" MUSTER_VERSION "\r\n",
                        request->method, text_or(url.path, "/"), url.query ? "?" : "", text_or(url.query, ""),
                        text_or(url.host, ""), url.port ? ":" : "", text_or(url.port, ""));
    for (; headers; headers = headers->next)
        if (!text_ends(headers->data, ":"))
            evbuffer_add_printf(upgrade->output, "%s\r\n", headers->data);
    evbuffer_add_printf(upgrade->output, "Content-Length: 0\r\nConnection: Upgrade\r\n%s\r\n",
                        request->upgrade);
    return upgrade;
}

static void end(struct upgrade *upgrade, const char *failure)
{
    upgrade->ended(upgrade->call,
                   &(struct http_reply){upgrade->switched && !failure ? 101 : 0,
                                        text_or(failure, "the connection was closed"), .body = ""});
}

/* Returns false if the refusal is whole, and has been passed on. */
static bool read_refusal(struct upgrade *upgrade, const char *head, const char *body, int status)
{
    const char *length = strcasestr(head, "\r\nContent-Length:"), *first_line_end = strstr(body, "\r\n");
    bool chunked = strcasestr(head, "\r\nTransfer-Encoding: chunked");
    size_t size = chunked ? strtoul(body, NULL, 16) : length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;

    if (chunked && first_line_end)
        body = first_line_end + 2;
    if (((chunked && !first_line_end) || strlen(body) < size) && upgrade->reply.length < LARGEST_HEAD)
        return true;
    autofree char *text = xstrndup(body, strnlen(body, size));
    upgrade->ended(upgrade->call, &(struct http_reply){status, "", .body = text, .length = strlen(text)});
    return false;
}

/* These return false if the upgrade has ended. */
static bool pass_on(struct upgrade *upgrade, const char *bytes, size_t length)
{
    if (!length || upgrade->request.on_data(upgrade->request.context, bytes, length))
        return true;
    end(upgrade, NULL);
    return false;
}

static bool read_handshake(struct upgrade *upgrade, const char *bytes, size_t length)
{
    text_add(&upgrade->reply, bytes, length);
    const char *blank = strstr(upgrade->reply.data, "\r\n\r\n");
    if (!blank && upgrade->reply.length < LARGEST_HEAD)
        return true;
    if (!blank) {
        end(upgrade, "the reply is not HTTP");
        return false;
    }
    size_t head_length = (size_t)(blank + 4 - upgrade->reply.data);
    autofree char *head = xstrndup(upgrade->reply.data, head_length);
    int status = (int)strtol(head + strcspn(head, " "), NULL, 10);
    if (status != 101)
        return read_refusal(upgrade, head, blank + 4, status);
    upgrade->switched = true;
    timer_stop(upgrade->patience);
    upgrade->request.on_upgraded(upgrade->request.context, head);
    return pass_on(upgrade, blank + 4, upgrade->reply.length - head_length);
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    struct upgrade *upgrade = context;
    char bytes[RECORD];
    size_t length;

    for (int i = 0; i < RECORDS_A_TURN && event_pending(upgrade->readable, EV_READ, NULL); i++) {
        CURLcode result = curl_easy_recv(upgrade->easy, bytes, sizeof bytes, &length);

        if (result == CURLE_AGAIN)
            return;
        if (result != CURLE_OK || !length) {
            end(upgrade, result == CURLE_OK ? NULL : curl_easy_strerror(result));
            return;
        }
        if (!(upgrade->switched ? pass_on : read_handshake)(upgrade, bytes, length))
            return;
    }
}

static void on_writable(evutil_socket_t socket, short what, void *context)
{
    struct upgrade *upgrade = context;
    CURLcode result = CURLE_OK;

    for (size_t length; result == CURLE_OK && (length = evbuffer_get_length(upgrade->output));) {
        size_t sent = 0;

        length = length < RECORD ? length : RECORD;
        result = curl_easy_send(upgrade->easy, evbuffer_pullup(upgrade->output, (ev_ssize_t)length), length,
                                &sent);
        evbuffer_drain(upgrade->output, result == CURLE_OK ? sent : 0);
    }
    if (result == CURLE_AGAIN)
        return;
    /* After a failure, reading tells of it, and first gives what the other side said last. */
    event_del(upgrade->writable);
    if (result == CURLE_OK && upgrade->switched && upgrade->request.on_drained)
        upgrade->request.on_drained(upgrade->request.context);
}

static void on_silence(void *upgrade)
{
    end(upgrade, "no reply came in time");
}

void upgrade_connected(struct upgrade *upgrade, struct event_base *loop, CURL *easy)
{
    curl_socket_t socket = CURL_SOCKET_BAD;

    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket);
    upgrade->easy = easy;
    upgrade->readable = mem_check(event_new(loop, socket, EV_READ | EV_PERSIST, on_readable, upgrade));
    upgrade->writable = mem_check(event_new(loop, socket, EV_WRITE | EV_PERSIST, on_writable, upgrade));
    upgrade->patience = timer_new(loop, on_silence, upgrade);
    timer_set(upgrade->patience, HANDSHAKE_TIME);
    event_add(upgrade->readable, NULL);
    event_add(upgrade->writable, NULL);
}

bool upgrade_send(struct upgrade *upgrade, const char *bytes, size_t length)
{
    evbuffer_add(upgrade->output, bytes, length);
    event_add(upgrade->writable, NULL);
    return evbuffer_get_length(upgrade->output) < MOST_QUEUED;
}

void upgrade_pause(struct upgrade *upgrade, bool paused)
{
    if (paused)
        event_del(upgrade->readable);
    else
        event_add(upgrade->readable, NULL);
}

void upgrade_destroy(struct upgrade *upgrade)
{
    if (!upgrade)
        return;
    if (upgrade->easy) {
        event_free(upgrade->readable);
        event_free(upgrade->writable);
    }
    timer_free(upgrade->patience);
    evbuffer_free(upgrade->output);
    text_clear(&upgrade->reply);
    free(upgrade);
}
