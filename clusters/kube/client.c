#include "clusters/kube/client.h"

#include "base/http_client.h"
#include "clusters/kube/credentials.h"

#include <utlist.h>

#define DEFAULT_TIMEOUT (30 * SECOND)
#define PATIENCE (5 * SECOND)
/* With the watches, this stays within the 100 streams that an HTTP/2 connection starts with. */
enum { MOST_UNDER_WAY = 48, MOST_TRIES = 5 };

struct kube_call {
    struct kube *kube;
    struct kube_request request;
    char *url, *body;
    struct http_call *http; /* NULL while it waits */
    int64_t not_before, sent_at;
    int tries;
    struct kube_call *prev, *next;
};

struct kube {
    struct event_base *loop;
    struct kubeconfig config;
    struct credentials *credentials;
    struct http_client *http;
    struct timer *pump;
    struct kube_call *waiting, *started;
    int under_way;
    int64_t fence, throttled_until;
};

static void unstart(struct kube_call *call)
{
    struct kube *kube = call->kube;

    call->http = NULL;
    kube->under_way -= !call->request.on_data;
    DL_DELETE(kube->started, call);
    DL_APPEND(kube->waiting, call);
    timer_within(kube->pump, 0);
}

void kube_cancel(struct kube_call *call)
{
    if (call->http) {
        http_cancel(call->http);
        unstart(call);
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the call is on this list */
    DL_DELETE(call->kube->waiting, call);
    free(call->url);
    free(call->body);
    free(call);
}

static void finish(struct kube_call *call, const struct kube_reply *reply)
{
    struct kube_request request = call->request;

    kube_cancel(call);
    if (request.on_done)
        request.on_done(request.context, reply);
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct kube_call *call = context;
    bool renewed = reply->status == 401 && credentials_reject(call->kube->credentials) && call->tries == 1;

    if (reply->status == 429 && call->tries >= MOST_TRIES - 1)
        call->kube->throttled_until = clock_steady() + PATIENCE + min64(reply->retry_after, MINUTE);
    unstart(call);
    if (renewed || (reply->status == 429 && call->tries < MOST_TRIES)) {
        call->not_before = renewed ? 0 : clock_steady() + min64(max64(reply->retry_after, SECOND), MINUTE);
        return;
    }
    json_auto_t *body = reply->length ? tree_read(reply->body, reply->length, JSON_ALLOW_NUL, NULL) : NULL;
    autofree char *fallback =
        reply->status ? xasprintf("HTTP %d %.200s", reply->status, reply->body) : xstrdup(reply->failure);
    finish(call, &(struct kube_reply){.status = reply->status,
                                      .ok = reply->status / 100 == 2,
                                      .timed_out = reply->timed_out,
                                      .body = body,
                                      .message = text_or(tree_text(body, "message"), fallback)});
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct kube_call *call = context;

    return call->request.on_data(call->request.context, bytes, length);
}

static void send_call(struct kube_call *call)
{
    struct kube *kube = call->kube;
    const struct kubeconfig *config = &kube->config;
    const struct kube_request *request = &call->request;

    DL_DELETE(kube->waiting, call);
    DL_APPEND(kube->started, call);
    kube->under_way += !request->on_data;
    call->tries++;
    call->sent_at = clock_steady();
    call->http =
        http_start(kube->http,
                   &(struct http_request){
                       .method = request->method,
                       .url = call->url,
                       .token = config->token,
                       .body = call->body,
                       .accept = text_or(request->accept, "application/json"),
                       .content_type = call->body ? text_or(request->content_type, "application/json") : NULL,
                       .route = {config->ca, config->certificate, config->key, config->server_name,
                                 config->proxy, config->insecure},
                       .timeout = request->timeout ? max64(request->timeout, 0) : DEFAULT_TIMEOUT,
                       .own_connection = request->pausable,
                       .on_data = request->on_data ? on_data : NULL,
                       .on_done = on_reply,
                       .context = call,
                   });
}

static void pump(void *context)
{
    struct kube *kube = context;
    struct kube_call *call, *next;
    struct error error;
    enum credentials_state state =
        kube->waiting ? credentials_prepare(kube->credentials, &error) : CREDENTIALS_PENDING;

    if (state == CREDENTIALS_FAILED) {
        timer_within(kube->pump, 0);
        finish(kube->waiting, &(struct kube_reply){.message = error.text});
        return;
    }
    DL_FOREACH_SAFE(state == CREDENTIALS_READY ? kube->waiting : NULL, call, next) {
        if (kube->under_way >= MOST_UNDER_WAY && !call->request.urgent)
            break;
        if (clock_steady() >= kube->fence && !call->request.unfenced &&
            !text_equal(call->request.method, "GET")) {
            timer_within(kube->pump, 0);
            finish(call, &(struct kube_reply){.message = "this operator does not lead"});
            return;
        }
        if (call->not_before > clock_steady())
            timer_within(kube->pump, call->not_before - clock_steady());
        else
            send_call(call);
    }
}

struct kube *kube_create(struct event_base *loop, struct kubeconfig *config)
{
    struct kube *kube = xcalloc(1, sizeof *kube);

    *kube = (struct kube){.loop = loop,
                          .fence = INT64_MAX,
                          .config = *config,
                          .http = http_client_create(loop),
                          .pump = timer_new(loop, pump, kube)};
    *config = (struct kubeconfig){0};
    kube->credentials = credentials_create(loop, &kube->config, pump, kube);
    return kube;
}

void kube_destroy(struct kube *kube)
{
    const struct kube_reply removed = {.message = "the cluster was removed"};

    while (kube->started || kube->waiting)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): finish unlinks the call from its list */
        finish(kube->started ? kube->started : kube->waiting, &removed);
    credentials_destroy(kube->credentials);
    http_client_destroy(kube->http);
    timer_free(kube->pump);
    kubeconfig_clear(&kube->config);
    free(kube);
}

struct event_base *kube_loop(const struct kube *kube)
{
    return kube->loop;
}

const char *kube_server(const struct kube *kube)
{
    return kube->config.server;
}

const char *kube_strain(const struct kube *kube)
{
    const struct kube_call *call;

    DL_FOREACH(kube->started, call)
        if (!call->request.on_data && clock_steady() > call->sent_at + PATIENCE)
            return "its API server has left a request unanswered for over 5 s";
    DL_FOREACH(kube->waiting, call)
        if (call->not_before > clock_steady() + PATIENCE)
            return "its API server throttles requests";
    return clock_steady() < kube->throttled_until ? "its API server throttles requests" : NULL;
}

bool kube_is_busy(const struct kube *kube)
{
    return kube->under_way > 0;
}

void kube_fence(struct kube *kube, int64_t moment)
{
    kube->fence = moment;
}

void kube_reconnect(struct kube *kube)
{
    http_client_reset(kube->http);
}

struct kube_call *kube_start(struct kube *kube, const struct kube_request *request)
{
    struct kube_call *call = xcalloc(1, sizeof *call);

    *call = (struct kube_call){.kube = kube,
                               .request = *request,
                               .url = xasprintf("%s%s", kube->config.server, request->path),
                               .body = tree_dump(request->body)};
    call->request.urgent |= request->on_data || request->unfenced;
    if (call->request.urgent)
        DL_PREPEND(kube->waiting, call);
    else
        DL_APPEND(kube->waiting, call);
    timer_within(kube->pump, 0);
    return call;
}

void kube_pause(struct kube_call *call, bool paused)
{
    if (call->http)
        http_pause(call->http, paused);
}

char *kube_path(const char *api_version, const char *plural, const char *namespace, const char *name)
{
    autofree char *space = text_url_encode(text_or(namespace, ""));
    autofree char *object = text_url_encode(text_or(name, ""));

    return xasprintf("/%s/%s%s%s/%s%s%s", strchr(api_version, '/') ? "apis" : "api", api_version,
                     namespace ? "/namespaces/" : "", space, plural, name ? "/" : "", object);
}

struct kube_call *kube_delete(struct kube *kube, const char *path, struct kube_deletion how,
                              kube_done *on_done, void *context)
{
    json_auto_t *options =
        json_pack("{s:s,s:{s:s}}", "propagationPolicy", how.foreground ? "Foreground" : "Background",
                  "preconditions", "uid", how.uid);

    if (how.version)
        tree_set(options, "preconditions.resourceVersion", tree_format("%lld", (long long)how.version));
    if (how.at_once)
        tree_set(options, "gracePeriodSeconds", json_integer(0));
    return kube_start(
        kube, &(struct kube_request){
                  .method = "DELETE", .path = path, .body = options, .on_done = on_done, .context = context});
}

int64_t kube_version(const json_t *object)
{
    int64_t version = 0;

    text_to_int(tree_text(object, "metadata.resourceVersion"), &version);
    return version;
}

const char *kube_controller(const json_t *object)
{
    TREE_EACH(owner, tree_get(object, "metadata.ownerReferences"))
        if (tree_true(owner, "controller"))
            return tree_text(owner, "uid");
    return NULL;
}
