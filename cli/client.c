#include "cli/client.h"

#include "api/schema.h"
#include "base/document.h"
#include "base/file.h"
#include "cli/output.h"

#include <signal.h>
#include <unistd.h>

enum { MOST_TRIES = 5 };

static const char *from_environment(const char *name, const char *fallback)
{
    const char *value = getenv(name);

    return value && *value ? value : fallback;
}

bool client_open(struct client *client)
{
    const char *folder = from_environment("XDG_CONFIG_HOME", NULL);
    autofree char *path = xasprintf("%s%s/muster/config.yaml", text_or(folder, from_environment("HOME", "")),
                                    folder ? "" : "/.config");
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
    if (!text_starts(server, "http://") && !text_starts(server, "https://"))
        return !fail("the server \"%s\" must start with https:// or http://", server);
    if (ca && !(client->ca = file_read_text(ca, &error)))
        return !fail("%s", error.text);
    client->server = xstrndup(server, strlen(server) - text_ends(server, "/"));
    client->token = xstrdup(from_environment("MUSTER_TOKEN", tree_text(config, "token")));
    if (client->token)
        text_trim_end(client->token);
    client->loop = loop_create();
    client->http = http_client_create(client->loop);
    return true;
}

void client_close(struct client *client)
{
    if (client->http)
        http_client_destroy(client->http);
    if (client->loop)
        event_base_free(client->loop);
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
    return fwrite(bytes, 1, length, exchange->call->stream) == length && fflush(exchange->call->stream) == 0;
}

static void on_done(void *context, const struct http_reply *reply)
{
    struct exchange *exchange = context;
    json_t *body = exchange->reply = tree_parse(reply->body);
    bool ok = reply->status / 100 == 2;

    exchange->call->status = reply->status;
    if (!json_is_object(body) || (!ok && !tree_text(body, "detail"))) {
        json_decref(body);
        body = exchange->reply = json_object();
        if (exchange->streamed && !ok)
            tree_set(body, "detail", tree_format("the stream broke off: %s", reply->failure));
        else if (!reply->status)
            tree_set(body, "detail",
                     tree_format("cannot reach %s: %s", exchange->client->server, reply->failure));
        else if (!ok)
            tree_set(body, "detail",
                     tree_format("%s answered HTTP %d; is it a Muster gateway?", exchange->client->server,
                                 reply->status));
    }
    event_base_loopbreak(exchange->client->loop);
}

json_t *client_try(struct client *client, struct call *call)
{
    autofree char *url = xasprintf("%s%s", client->server, call->path);
    autofree char *body = tree_dump(call->body);
    autofree char *header =
        call->idempotency_key ? xasprintf("Idempotency-Key: %s", call->idempotency_key) : NULL;
    bool repeatable = header || text_equal(call->method, "GET");

    for (int tries = 1;; tries++) {
        struct exchange exchange = {client, call};

        http_start(client->http, &(struct http_request){.method = call->method,
                                                        .url = url,
                                                        .token = client->token,
                                                        .body = body,
                                                        .content_type = body ? "application/json" : NULL,
                                                        .header = header,
                                                        .route.ca = client->ca,
                                                        .timeout = call->stream ? 0 : 30 * SECOND,
                                                        .on_data = call->stream ? on_data : NULL,
                                                        .on_done = on_done,
                                                        .context = &exchange});
        /* A closed socket must not end us, but a closed standard output should, as it does any filter. */
        signal(SIGPIPE, SIG_IGN);
        event_base_dispatch(client->loop);
        signal(SIGPIPE, SIG_DFL);
        if (!repeatable || exchange.streamed || tries == MOST_TRIES ||
            (call->status && call->status != 429 && call->status != 503))
            return exchange.reply;
        json_decref(exchange.reply);
        client_sleep(clock_backoff(tries, SECOND / 5, 2 * SECOND));
    }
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

json_t *client_find_job(struct client *client, const struct invocation *invocation)
{
    const char *given = flag_value(invocation, "namespace");
    autofree char *name = text_url_encode(invocation->arguments[0]);
    autofree char *namespace = text_url_encode(text_or(given, ""));
    autofree char *path = xasprintf("/v1/jobs/%s?namespace=%s", name, namespace);
    struct call call = {.method = "GET", .path = path};
    json_auto_t *reply = client_try(client, &call);

    if (call.status == 200)
        return json_incref(reply);
    /* With no namespace given and none of that name in the default one, a name that is unambiguous will do.
     */
    autofree char *search = xasprintf("/v1/jobs?name=%s", name);
    json_auto_t *page =
        call.status == 404 && !given && *name ? client_call(client, "GET", search, NULL) : NULL;
    json_t *newest = json_array_get(tree_get(page, "items"), 0);
    TREE_EACH(job, tree_get(page, "items"))
        if (!tree_is(job, "namespace", tree_text(newest, "namespace"))) {
            fail("there is a job %s in %s and one in %s; choose with -n", invocation->arguments[0],
                 tree_text(newest, "namespace"), tree_text(job, "namespace"));
            return NULL;
        }
    if (!newest)
        fail("%s", page ? FORMAT("no job has the id or name \"%s\"", invocation->arguments[0])
                        : tree_text(reply, "detail"));
    return json_incref(newest);
}

json_t *client_call_job(const struct invocation *invocation, const char *method, const char *suffix,
                        const json_t *body)
{
    client_auto client = {0};
    json_auto_t *job = client_open(&client) ? client_find_job(&client, invocation) : NULL;
    json_t *reply =
        job ? client_call(&client, method, FORMAT("/v1/jobs/%s%s", tree_text(job, "id"), suffix), body)
            : NULL;

    /* A deletion that is done at once has no body. */
    if (reply && !json_object_size(reply)) {
        json_object_update(reply, job);
        tree_set(reply, "deleted", json_true());
    }
    return reply;
}

bool job_has_ended(const json_t *job)
{
    return tree_text(job, "finishedAt") != NULL;
}

json_t *client_wait(struct client *client, const char *id, const char *state, int64_t timeout, FILE *progress)
{
    int64_t deadline = timeout ? clock_steady() + timeout : INT64_MAX;
    autofree char *shown = NULL;

    for (;; client_sleep(POLL_INTERVAL)) {
        json_auto_t *job = client_call(client, "GET", FORMAT("/v1/jobs/%s", id), NULL);

        if (!job)
            return NULL;
        autofree char *line = xasprintf("%s is %s: %s", tree_text(job, "name"), tree_text(job, "state"),
                                        tree_text(job, "message"));
        if (progress && !text_equal(line, shown))
            print_line(progress, "%s", line);
        text_replace(&shown, line);
        if (job_has_ended(job) || tree_is(job, "state", state))
            return json_incref(job);
        if (clock_steady() > deadline) {
            fail("timed out: %s", line);
            return NULL;
        }
    }
}
