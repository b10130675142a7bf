#include "base/http/client.h"

#include "base/http/upgrade.h"
#include "base/url.h"

#include <curl/curl.h>
#include <utlist.h>

/* This bounds what a broken server can make us hold. */
enum { LARGEST_REPLY = 128 << 20 };

struct http_client {
    struct event_base *loop;
    CURLM *multi;
    struct timer *timeout, *reset;
    struct http_call *calls;
};

struct http_call {
    struct http_client *client;
    CURL *easy;
    struct curl_slist *headers, *connect_to;
    struct text body;
    struct upgrade *upgrade; /* This is NULL unless the request asks for an upgrade. */
    bool paused;
    bool (*on_data)(void *context, const char *bytes, size_t length);
    void (*on_done)(void *context, const struct http_reply *reply);
    void *context;
    char failure[CURL_ERROR_SIZE];
    struct http_call *prev, *next;
};

static int status_of(const struct http_call *call)
{
    long status = 0;

    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

void http_cancel(struct http_call *call)
{
    upgrade_destroy(call->upgrade);
    curl_multi_remove_handle(call->client->multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    curl_slist_free_all(call->connect_to);
    DL_DELETE(call->client->calls, call);
    text_clear(&call->body);
    free(call);
}

static void finish(struct http_call *call, CURLcode result)
{
    size_t length = call->body.length;
    autofree char *body = text_take(&call->body);
    autofree char *failure = xstrdup(*call->failure ? call->failure : curl_easy_strerror(result));
    void (*on_done)(void *, const struct http_reply *) = call->on_done;
    void *context = call->context;
    curl_off_t retry_after = 0;

    curl_easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &retry_after);
    struct http_reply reply = {.status = result == CURLE_OK ? status_of(call) : 0,
                               .failure = failure,
                               .timed_out = result == CURLE_OPERATION_TIMEDOUT,
                               .body = body,
                               .length = length,
                               .retry_after = min64(retry_after, 3600) * SECOND};
    http_cancel(call);
    on_done(context, &reply);
}

static void finish_upgrade(void *context, const struct http_reply *reply)
{
    struct http_call *call = context;
    void (*on_done)(void *, const struct http_reply *) = call->on_done;
    void *own = call->context;

    http_cancel(call);
    on_done(own, reply);
}

bool http_send(struct http_call *call, const char *bytes, size_t length)
{
    return call->upgrade && upgrade_send(call->upgrade, bytes, length);
}

static void drive(struct http_client *client, curl_socket_t socket, int events)
{
    int count;

    curl_multi_socket_action(client->multi, socket, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        struct http_call *call;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        if (call->upgrade && message->data.result == CURLE_OK)
            upgrade_connected(call->upgrade, client->loop, call->easy);
        else
            finish(call, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t socket, short what, void *client)
{
    drive(client, socket, (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timeout(void *client)
{
    drive(client, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *context, void *event)
{
    struct http_client *client = context;

    if (event)
        event_free(event);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    event = mem_check(event_new(client->loop, socket, (short)what, on_socket_ready, client));
    event_add(event, NULL);
    curl_multi_assign(client->multi, socket, event);
    return 0;
}

static int set_timeout(CURLM *multi, long delay, void *context)
{
    struct http_client *client = context;

    if (delay < 0)
        timer_stop(client->timeout);
    else
        timer_set(client->timeout, delay);
    return 0;
}

static void open_multi(struct http_client *client)
{
    client->multi = mem_check(curl_multi_init());
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timeout);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
}

static void on_reset(void *context)
{
    struct http_client *client = context;
    struct http_call *call;

    DL_FOREACH(client->calls, call) {
        upgrade_destroy(call->upgrade);
        call->upgrade = NULL;
        curl_multi_remove_handle(client->multi, call->easy);
        text_copy(call->failure, sizeof call->failure, "the connection went silent");
    }
    curl_multi_cleanup(client->multi);
    open_multi(client);
    /* Calls that the callbacks start are added at the end, with no failure. */
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): finish unlinks the call from its list */
    while (client->calls && *client->calls->failure)
        finish(client->calls, CURLE_RECV_ERROR);
}

struct http_client *http_client_create(struct event_base *loop)
{
    struct http_client *client = xcalloc(1, sizeof *client);

    client->loop = loop;
    client->timeout = timer_new(loop, on_timeout, client);
    client->reset = timer_new(loop, on_reset, client);
    open_multi(client);
    return client;
}

void http_client_destroy(struct http_client *client)
{
    curl_multi_cleanup(client->multi);
    timer_free(client->timeout);
    timer_free(client->reset);
    free(client);
}

void http_client_reset(struct http_client *client)
{
    timer_within(client->reset, 0);
}

static size_t on_body(char *bytes, size_t size, size_t length, void *context)
{
    struct http_call *call = context;

    if (call->paused)
        return CURL_WRITEFUNC_PAUSE;
    if (call->on_data && status_of(call) == 200)
        return call->on_data(call->context, bytes, length) ? length : 0;
    if (call->body.length + length > LARGEST_REPLY)
        return 0;
    text_add(&call->body, bytes, length);
    return length;
}

static size_t on_header(char *bytes, size_t size, size_t length, void *context)
{
    struct http_call *call = context;

    if (length <= 2 && call->on_data && status_of(call) == 200)
        return call->on_data(call->context, "", 0) ? length : 0;
    return length;
}

void http_pause(struct http_call *call, bool paused)
{
    bool resuming = call->paused && !paused;

    call->paused = paused;
    if (call->upgrade)
        upgrade_pause(call->upgrade, paused);
    else if (resuming)
        curl_easy_pause(call->easy, CURLPAUSE_CONT);
}

static void add_header(struct http_call *call, const char *prefix, const char *value)
{
    if (!value)
        return;
    autofree char *clean = text_printable(value);
    autofree char *line = xasprintf("%s%s", prefix, clean);
    call->headers = mem_check(curl_slist_append(call->headers, line));
}

static void set_pem(CURL *easy, CURLoption option, const char *pem)
{
    if (pem)
        curl_easy_setopt(easy, option, (&(struct curl_blob){(void *)pem, strlen(pem), CURL_BLOB_COPY}));
}

/* libcurl verifies the URL's host, so the name goes in the URL and the real host in a detour. */
static void set_url(struct http_call *call, const char *text, const char *server_name)
{
    CURLU *url = server_name ? mem_check(curl_url()) : NULL;
    char *host = NULL, *renamed = NULL;

    if (url && !curl_url_set(url, CURLUPART_URL, text, 0) && !curl_url_get(url, CURLUPART_HOST, &host, 0) &&
        !curl_url_set(url, CURLUPART_HOST, server_name, 0) &&
        !curl_url_get(url, CURLUPART_URL, &renamed, 0)) {
        autofree char *detour = xasprintf("::%s:", host);
        call->connect_to = curl_slist_append(NULL, detour);
        curl_easy_setopt(call->easy, CURLOPT_CONNECT_TO, call->connect_to);
    }
    curl_easy_setopt(call->easy, CURLOPT_URL, text_or(renamed, text));
    curl_free(host);
    curl_free(renamed);
    curl_url_cleanup(url);
}

static void set_route(CURL *easy, const struct http_route *route, const char *url)
{
    set_pem(easy, CURLOPT_CAINFO_BLOB, route->ca);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, route->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, route->key);
    if (route->ca || route->insecure) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, route->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, route->insecure ? 0L : 2L);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);

    /* As in kubectl, a proxy from the environment is not used for loopback, and NO_PROXY is only about that
     * one. */
    url_auto parts = url_split(url);
    if (route->proxy) {
        curl_easy_setopt(easy, CURLOPT_PROXY, route->proxy);
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    } else if (url_is_loopback(&parts)) {
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    }
}

struct http_call *http_start(struct http_client *client, const struct http_request *request)
{
    struct http_call *call = xcalloc(1, sizeof *call);
    CURL *easy = mem_check(curl_easy_init());

    *call = (struct http_call){.client = client,
                               .easy = easy,
                               .on_data = request->on_data,
                               .on_done = request->on_done,
                               .context = request->context};
    add_header(call, "Authorization: Bearer ", request->token);
    add_header(call, "Accept: ", request->accept);
    add_header(call, "Content-Type: ", request->content_type);
    add_header(call, "", request->header);
    add_header(call, "Expect:", "");
    set_url(call, request->url, request->route.server_name);
    set_route(easy, &request->route, request->url);
    if (request->upgrade) {
        call->upgrade = upgrade_create(request, call->headers, finish_upgrade, call);
        curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
        curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    }
    if (request->body_length)
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)request->body_length);
    if (request->body)
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
                     (long)(request->own_connection ? CURL_HTTP_VERSION_1_1 : CURL_HTTP_VERSION_2TLS));
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->own_connection);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)(request->own_connection && !request->upgrade));
    /* Without TLS there is no HTTP/2 to wait for, and a request would wait behind a watch for all its life.
     */
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT,
                     (long)(!request->own_connection && text_starts(request->url, "https:")));
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 10L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->failure);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    DL_APPEND(client->calls, call);
    curl_multi_add_handle(client->multi, easy);
    return call;
}
