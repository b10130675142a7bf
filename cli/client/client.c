#include "cli/client/client.h"

#include "api/schema/schema.h"
#include "base/file.h"
#include "base/json/document.h"
#include "cli/client/sign_in.h"
#include "cli/terminal/output.h"

#include <signal.h>
#include <unistd.h>

#define TAKEOVER (25 * SECOND)
#define PROBE_TIMEOUT (2 * SECOND)

enum { MOST_TRIES = 5 };

static const char *from_environment(const char *name, const char *fallback)
{
    const char *value = getenv(name);

    return value && *value ? value : fallback;
}

static char *read_address(const char *word)
{
    return xstrndup(word, strlen(word) - text_ends(word, "/"));
}

static bool read_addresses(struct client *client, const char *given)
{
    autofree char *copy = xstrdup(given);
    text_auto all = {0};

    for (char *rest = copy, *word; (word = strsep(&rest, ", "));) {
        if (!*word)
            continue;
        if (!text_starts(word, "http://") && !text_starts(word, "https://"))
            return !fail("the server \"%s\" must start with https:// or http://", word);
        autofree char *address = read_address(word);
        text_join(&all, ",", "%s", address);
    }
    client->addresses = text_take(&all);
    client->server = xstrndup(client->addresses, strcspn(client->addresses, ","));
    return *client->server || !fail("the server \"%s\" must start with https:// or http://", given);
}

struct probe {
    struct client *client;
    const char *address;
    struct http_call *call;
    size_t *pending;
};

static void on_probed(void *context, const struct http_reply *reply)
{
    struct probe *probe = context;

    probe->call = NULL;
    if (reply->status == 200)
        text_replace(&probe->client->server, probe->address);
    if (!--*probe->pending || reply->status == 200)
        event_base_loopbreak(probe->client->loop);
}

/* Only the leader is ready. All are asked at once, since one that hangs does not answer. */
static void find_leader(struct client *client)
{
    autofree char *copy = xstrdup(client->addresses);
    autofree struct probe *probes = NULL;
    size_t count = 0, pending = 0;

    if (!strchr(copy, ','))
        return;
    for (char *rest = copy, *address; (address = strsep(&rest, ",")); pending++)
        *APPEND(probes, count) = (struct probe){client, address, NULL, &pending};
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

bool client_open(struct client *client)
{
    const char *folder = from_environment("XDG_CONFIG_HOME", NULL);
    client->folder =
        xasprintf("%s%s/muster", text_or(folder, from_environment("HOME", "")), folder ? "" : "/.config");
    autofree char *path = xasprintf("%s/config.yaml", client->folder);
    struct error error;
    json_auto_t *config = access(path, F_OK) == 0 ? document_read_one(path, &error) : json_object();
    findings_auto findings = {0};

    if (!config)
        return !fail("%s", error.text);
    schema_check(config, "ClientConfig", "", &findings);
    autofree char *faults = findings_summary(&findings);
    if (findings.errors)
        return !fail("%s: %s", path, faults);

    const char *server = from_environment("MUSTER_SERVER", tree_text(config, "server"));
    autofree char *configured_ca =
        tree_text(config, "ca") ? file_beside(path, tree_text(config, "ca")) : NULL;
    const char *ca = from_environment("MUSTER_CA", configured_ca);
    if (!server)
        return !fail(
            "no gateway is set; export MUSTER_SERVER and MUSTER_TOKEN, or put `server` and `token` in %s",
            path);
    if (!read_addresses(client, server))
        return false;
    if (ca && !(client->ca = file_read_text(ca, &error)))
        return !fail("%s", error.text);
    client->ca_file = xstrdup(ca);
    client->token = xstrdup(from_environment("MUSTER_TOKEN", tree_text(config, "token")));
    if (client->token)
        text_trim_end(client->token);
    client->loop = loop_create();
    client->http = http_client_create(client->loop);
    find_leader(client);
    return client->token || client->signs_in || sign_in_resume(client);
}

void client_close(struct client *client)
{
    if (client->http)
        http_client_destroy(client->http);
    if (client->loop)
        event_base_free(client->loop);
    free(client->addresses);
    free(client->folder);
    free(client->ca_file);
    free(client->server);
    free(client->token);
    free(client->ca);
}

void client_sleep(int64_t duration)
{
    usleep((useconds_t)duration * 1000);
}

struct exchange {
    struct client *client;
    struct call *call;
    json_t *reply;
    bool streamed;
};

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct exchange *exchange = context;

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
    struct exchange *exchange = context;
    json_auto_t *body = tree_parse(reply->body);
    bool ok = reply->status / 100 == 2;
    autofree char *detail = ok                   ? NULL
                            : exchange->streamed ? xasprintf("the stream broke off: %s", reply->failure)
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

json_t *client_try(struct client *client, struct call *call)
{
    autofree char *body = tree_dump(call->body);
    autofree char *header =
        call->idempotency_key ? xasprintf("Idempotency-Key: %s", call->idempotency_key) : NULL;
    bool repeatable = header || call->repeatable || text_equal(call->method, "GET");
    int64_t until = 0;

    if (client->refresh_at && !call->anonymous && clock_now() >= client->refresh_at)
        sign_in_resume(client);
    for (int tries = 1;; tries++) {
        struct exchange exchange = {client, call};
        struct http_request request = {.method = call->method,
                                       .body = text_or(body, call->bytes),
                                       .body_length = call->length,
                                       .content_type = body          ? "application/json"
                                                       : call->bytes ? "application/zstd"
                                                                     : NULL,
                                       .header = header,
                                       .timeout = call->stream  ? 0
                                                  : call->bytes ? 5 * MINUTE
                                                                : 30 * SECOND,
                                       .on_data = call->stream ? on_data : NULL,
                                       .on_done = on_done,
                                       .context = &exchange};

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
        find_leader(client);
    }
}

bool call_may_pass(const struct call *call)
{
    return !call->status || call->status == 429 || call->status >= 500;
}

json_t *client_call(struct client *client, const char *method, const char *path, const json_t *body)
{
    struct call call = {.method = method, .path = path, .body = body};
    json_auto_t *reply = client_try(client, &call);

    if (call.status / 100 == 2)
        return json_incref(reply);
    fail("%s", tree_text(reply, "detail"));
    return NULL;
}

json_t *client_call_once(const char *method, const char *path, const json_t *body)
{
    client_auto client = {0};

    return client_open(&client) ? client_call(&client, method, path, body) : NULL;
}

int client_print_list(const struct invocation *invocation, const char *path, const char *header,
                      const char *fields)
{
    json_auto_t *list = client_call_once("GET", path, NULL);
    table_auto table = {0};

    if (!list)
        return EXIT_FAILED;
    table_header(&table, header);
    TREE_EACH(item, tree_get(list, "items")) {
        table_fields(&table, item, fields);
        table_end_row(&table);
    }
    if (wants_json(invocation))
        print_json(list);
    else
        table_print(&table);
    if (tree_text(list, "next") && !wants_json(invocation))
        print_line(stderr, "for more, add --cursor %s", tree_text(list, "next"));
    return EXIT_DONE;
}
