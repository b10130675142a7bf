#include "base/loop/payer.h"
#include "gateway/server/state.h"

/* Changes that come within this of each other cost a feed one read. */
#define NEWS_DELAY (SECOND / 50)

static void handle(void *context)
{
    struct request *request = context;
    /* The time is the caller's from when that is known. */
    ON_BEHALF_OF(NULL);

    request->frontend->handle(request);
}

static void on_request(struct evhttp_request *http, void *context)
{
    struct server *server = context;
    struct request *request = xcalloc(1, sizeof *request);
    const struct frontend *const *frontend = server->options.frontends;
    char *address;

    evhttp_connection_get_peer(evhttp_request_get_connection(http), &address, &(ev_uint16_t){0});
    *request = (struct request){.server = server,
                                .address = xstrdup(text_or(address, "")),
                                .http = http,
                                .key_wait = {handle, request},
                                .began_at = clock_steady(),
                                .query.tqh_last = &request->query.tqh_first};
    while (!(*frontend)->owns(request_path(request)))
        frontend++;
    request->frontend = *frontend;
    handle(request);
}

struct server *server_create(struct event_base *loop, const struct server_options *options,
                             struct error *error)
{
    struct server *server = xcalloc(1, sizeof *server);
    struct http_server_options *http = &server->options.http;

    *server = (struct server){loop, *options};
    http->largest_body = LARGEST_MANIFEST;
    http->handle = on_request;
    http->context = server;
    http->describe_refusal = reply_describe_refusal;
    server->http = http_server_create(loop, http, error);
    if (!server->http) {
        free(server);
        return NULL;
    }
    turns_start(server);
    server->news = timer_new(loop, streams_announce, server);
    return server;
}

void server_take_over(struct server *server, struct services services,
                      const struct frontend *const *frontends)
{
    server->options.services = services;
    server->options.frontends = frontends;
}

const char *server_url(const struct server *server)
{
    return http_server_url(server->http);
}

void server_drain(struct server *server, int64_t timeout)
{
    http_server_drain(server->http, timeout);
}

void server_announce(void *context)
{
    struct server *server = context;

    if (server->streams)
        timer_within(server->news, NEWS_DELAY);
}

void server_add_metrics(const struct server *server, struct metrics *metrics)
{
    metrics_single(metrics, "http_connections", "Open connections.",
                   (double)http_server_connections(server->http));
    metrics_family(metrics, "http_replies_total", "Replies, by class of status.");
    for (size_t i = 1; i < ARRAY_LEN(server->replies); i++)
        metrics_sample(metrics, (double)server->replies[i], "class", FORMAT("%zuxx", i + 1), NULL);
    metrics_histogram(metrics, "http_reply_seconds", "From a whole request to its reply, streams aside.",
                      &server->reply_time);
}
