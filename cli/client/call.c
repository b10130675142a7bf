/* This makes one call to the gateway with the token that the client has, and tries again where that is
 * safe. */
#include "cli/client/client.h"

#include <signal.h>
#include <unistd.h>

#define TAKEOVER (25 * SECOND)
#define PROBE_TIMEOUT (2 * SECOND)

enum { MOST_TRIES = 5 };

struct leader_probe {
    struct client *client;
    const char *address;
    struct http_call *call;
    size_t *pending;
};

static void on_probed(void *context, const struct http_reply *reply)
{
    struct leader_probe *probe = context;

    probe->call = NULL;
    if (reply->status == 200)
        text_replace(&probe->client->server, probe->address);
    if (!--*probe->pending || reply->status == 200)
        event_base_loopbreak(probe->client->loop);
}

/* Only the leader is ready. All are asked at once, since one that hangs does not answer. */
void client_find_leader(struct client *client)
{
    autofree char *copy = xstrdup(client->addresses);
    autofree struct leader_probe *probes = NULL;
    size_t count = 0, pending = 0;

    if (!strchr(copy, ','))
        return;
    for (char *rest = copy, *address; (address = strsep(&rest, ",")); pending++)
        *APPEND(probes, count) =
            (struct leader_probe){.client = client, .address = address, .pending = &pending};
    for (size_t i = 0; i < count; i++)
        probes[i].call =
            http_start(client->http, &(struct http_request){.method = "GET",
                                                            .url = FORMAT("%s/readyz", probes[i].address),
                                                            .route.ca = client->ca,
                                                            .timeout = PROBE_TIMEOUT,
                                                            .on_done = on_probed,
                                                            .context = &probes[i]});
    event_base_dispatch(client->loop);
    for (size_t i = 0; i < count; i++)
        if (probes[i].call)
            http_cancel(probes[i].call);
}

void client_sleep(int64_t duration)
{
    usleep((useconds_t)duration * 1000);
}

struct call_attempt {
    struct client *client;
    struct call *call;
    json_t *reply;
    bool streamed;
};

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct call_attempt *exchange = context;

    exchange->streamed = true;
    return exchange->call->stream(exchange->call->context, bytes, length);
}

char *client_explain(const struct client *client, const struct http_reply *reply)
{
    json_auto_t *body = tree_parse(reply->body);

    if (!reply->status)
        return xasprintf("cannot reach %s: %s", client->server, reply->failure);
    if (reply->status == 401 && !client->token)
        return xstrdup("no token is set; run `muster login`, set MUSTER_TOKEN to the one that an admin gave "
                       "you, or put `token` "
                       "in ~/.config/muster/config.yaml");
    return tree_text(body, "detail")
               ? xstrdup(tree_text(body, "detail"))
               : xasprintf("%s answered HTTP %d; is it a Muster gateway?", client->server, reply->status);
}

static void on_done(void *context, const struct http_reply *reply)
{
    struct call_attempt *exchange = context;
    json_auto_t *body = tree_parse(reply->body);
    bool ok = reply->status / 100 == 2;
    autofree char *detail = NULL;

    if (!ok)
        detail = exchange->streamed ? xasprintf("the stream broke off: %s", reply->failure)
                                    : client_explain(exchange->client, reply);
    exchange->call->status = reply->status;
    exchange->call->broke_off = exchange->streamed && !ok;
    exchange->reply = json_is_object(body) ? json_incref(body) : json_object();
    tree_set(exchange->reply, "detail", tree_string(detail));
    event_base_loopbreak(exchange->client->loop);
}

void client_address(const struct client *client, const char *path, struct http_request *request)
{
    request->url = xasprintf("%s%s", client->server, path);
    request->token = client->token;
    request->route.ca = client->ca;
}

json_t *call_make(struct client *client, struct call *call)
{
    autofree char *body = tree_dump(call->body);
    autofree char *header =
        call->idempotency_key ? xasprintf("Idempotency-Key: %s", call->idempotency_key) : NULL;
    bool repeatable = header || call->repeatable || text_equal(call->method, "GET");
    int64_t patience = call->bytes ? 5 * MINUTE : 30 * SECOND, until = 0;

    for (int tries = 1;; tries++) {
        struct call_attempt exchange = {client, call};
        struct http_request request = {.method = call->method,
                                       .body = text_or(body, call->bytes),
                                       .body_length = call->length,
                                       .content_type = body ? "application/json" : NULL,
                                       .header = header,
                                       .timeout = call->stream ? 0 : patience,
                                       .on_data = call->stream ? on_data : NULL,
                                       .on_done = on_done,
                                       .context = &exchange};

        if (call->bytes)
            request.content_type = "application/zstd";
        client_address(client, call->path, &request);
        http_start(client->http, &request);
        free((char *)request.url);
        /* A closed socket must not end us, but a closed standard output should, as it does any filter. */
        signal(SIGPIPE, SIG_IGN);
        event_base_dispatch(client->loop);
        signal(SIGPIPE, SIG_DFL);
        until = until ? until : clock_steady() + (strchr(client->addresses, ',') ? TAKEOVER : 0);
        /* A standby has done nothing, so any call can be made again. */
        if (!(repeatable || tree_true(exchange.reply, "standby")) || exchange.streamed ||
            (tries >= MOST_TRIES && clock_steady() >= until) ||
            (call->status && call->status != 429 && call->status != 503))
            return exchange.reply;
        json_decref(exchange.reply);
        client_sleep(clock_backoff(tries, SECOND / 5, 2 * SECOND));
        client_find_leader(client);
    }
}

bool call_may_pass(const struct call *call)
{
    return !call->status || call->status == 429 || call->status >= 500;
}
