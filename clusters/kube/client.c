#include "clusters/kube/client.h"

#include "base/http/client.h"
#include "base/loop/payer.h"
#include "base/loop/shares.h"
#include "base/url.h"
#include "clusters/kube/credentials.h"
#include "clusters/kube/list_reader.h"

#include <utlist.h>

#define DEFAULT_TIMEOUT (30 * SECOND)
#define PATIENCE (5 * SECOND)
/* With the watches, this stays within the 100 streams that an HTTP/2 connection starts with. */
enum { MOST_UNDER_WAY = 48, MOST_TRIES = 5 };
enum { MOST_FOR_CALLERS = 8, MOST_FOR_A_TENANT = 5 };

struct lane;

struct kube_call {
    struct kube *kube;
    struct lane *lane;
    struct kube_request request;
    char *url, *body, *upgrade;
    struct http_call *http; /* This is NULL while the call waits. */
    int64_t not_before, sent_at;
    int tries;
    struct charge slot; /* A caller's request joins its lane's line once it has a slot. */
    struct payer *payer;
    struct list_reader list;
    /* No call can be cancelled from within libcurl, so items are given out later. */
    struct timer *read_items;
    bool has_bad_item;
    struct kube_call *prev, *next;
};

/* A lane is a line of requests with connections of its own. */
struct lane {
    struct http_client *http; /* This is NULL until the lane is used. */
    struct kube_call *waiting, *started;
    int under_way, most;
    int64_t throttled_until;
};

struct kube {
    struct event_base *loop;
    struct kubeconfig config;
    struct credentials *credentials;
    struct timer *pump;
    struct lane control, callers, logs;
    struct shares *slots;
    struct kube_call *without_slot;
    int64_t fence;
};

static void unstart(struct kube_call *call)
{
    struct lane *lane = call->lane;

    call->http = NULL;
    lane->under_way -= !call->request.on_data;
    DL_DELETE(lane->started, call);
    DL_APPEND(lane->waiting, call);
    timer_within(call->kube->pump, 0);
}

void kube_cancel(struct kube_call *call)
{
    if (call->http) {
        http_cancel(call->http);
        unstart(call);
    }
    struct kube_call **list =
        call->slot.account && !call->slot.is_held ? &call->kube->without_slot : &call->lane->waiting;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the call is on this list */
    DL_DELETE(*list, call);
    charge_end(&call->slot);
    timer_free(call->read_items);
    list_reader_clear(&call->list);
    free(call->url);
    free(call->body);
    free(call->upgrade);
    free(call);
}

static void finish(struct kube_call *call, const struct kube_reply *reply)
{
    struct kube_request request = call->request;

    kube_cancel(call);
    if (request.on_done)
        request.on_done(request.context, reply);
}

static void read_items(void *context)
{
    struct kube_call *call = context;
    size_t length;
    ON_BEHALF_OF(call->payer);

    for (const char *text; (text = list_reader_next(&call->list, &length));) {
        json_auto_t *item = tree_read(text, length, JSON_ALLOW_NUL, NULL);

        call->has_bad_item |= !item;
        if (item)
            call->request.on_item(call->request.context, item, length);
    }
}

static bool on_list_data(void *context, const char *bytes, size_t length)
{
    struct kube_call *call = context;

    text_add(&call->list.input, bytes, length);
    timer_within(call->read_items, 0);
    return call->list.input.length + call->list.envelope.length <= KUBE_LARGEST_OBJECT;
}

static void finish_list(struct kube_call *call)
{
    read_items(call);
    json_auto_t *body = call->has_bad_item ? NULL : tree_parse(call->list.envelope.data);
    finish(call,
           &(struct kube_reply){
               .status = 200, .ok = body != NULL, .body = body, .message = "the list is not valid JSON"});
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct kube_call *call = context;
    bool renewed = reply->status == 401 && credentials_reject(call->kube->credentials) && call->tries == 1;
    ON_BEHALF_OF(call->payer);

    if (reply->status == 429 && call->tries >= MOST_TRIES - 1)
        call->lane->throttled_until = clock_steady() + PATIENCE + min64(reply->retry_after, MINUTE);
    unstart(call);
    if (renewed || (reply->status == 429 && call->tries < MOST_TRIES)) {
        call->not_before = renewed ? 0 : clock_steady() + min64(max64(reply->retry_after, SECOND), MINUTE);
        return;
    }
    if (call->request.on_item && reply->status == 200) {
        finish_list(call);
        return;
    }
    json_auto_t *body = reply->length ? tree_read(reply->body, reply->length, JSON_ALLOW_NUL, NULL) : NULL;
    autofree char *fallback =
        reply->status ? xasprintf("HTTP %d %.200s", reply->status, reply->body) : xstrdup(reply->failure);
    finish(call, &(struct kube_reply){.status = reply->status,
                                      .ok = reply->status / 100 == 2 || reply->status == 101,
                                      .timed_out = reply->timed_out,
                                      .body = body,
                                      .message = text_or(tree_text(body, "message"), fallback)});
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct kube_call *call = context;
    ON_BEHALF_OF(call->payer);

    return call->request.on_data(call->request.context, bytes, length);
}

static void on_upgraded(void *context, const char *head)
{
    struct kube_call *call = context;

    call->request.on_upgraded(call->request.context, head);
}

static void on_drained(void *context)
{
    struct kube_call *call = context;

    call->request.on_drained(call->request.context);
}

static void send_call(struct kube_call *call)
{
    struct kube *kube = call->kube;
    const struct kubeconfig *config = &kube->config;
    const struct kube_request *request = &call->request;

    struct lane *lane = call->lane;

    if (!lane->http)
        lane->http = http_client_create(kube->loop);
    DL_DELETE(lane->waiting, call);
    DL_APPEND(lane->started, call);
    lane->under_way += !request->on_data;
    call->tries++;
    call->sent_at = clock_steady();
    call->http =
        http_start(lane->http,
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
                       .own_connection = request->pausable || call->upgrade,
                       .upgrade = call->upgrade,
                       .on_upgraded = on_upgraded,
                       .on_drained = request->on_drained ? on_drained : NULL,
                       .on_data = request->on_item   ? on_list_data
                                  : request->on_data ? on_data
                                                     : NULL,
                       .on_done = on_reply,
                       .context = call,
                   });
}

static void pump_lane(struct kube *kube, struct lane *lane)
{
    struct kube_call *call, *next;
    struct error error;
    enum credentials_state state =
        lane->waiting ? credentials_prepare(kube->credentials, &error) : CREDENTIALS_PENDING;

    if (state == CREDENTIALS_FAILED) {
        timer_within(kube->pump, 0);
        finish(lane->waiting, &(struct kube_reply){.message = error.text});
        return;
    }
    DL_FOREACH_SAFE(state == CREDENTIALS_READY ? lane->waiting : NULL, call, next) {
        if (lane->under_way >= lane->most && !call->request.urgent)
            break;
        if (clock_steady() >= kube->fence && !call->request.unfenced &&
            (call->upgrade || !text_equal(call->request.method, "GET"))) {
            timer_within(kube->pump, 0);
            finish(call, &(struct kube_reply){.message = "this process does not lead"});
            return;
        }
        if (call->not_before > clock_steady())
            timer_within(kube->pump, call->not_before - clock_steady());
        else
            send_call(call);
    }
}

static void pump(void *context)
{
    struct kube *kube = context;

    pump_lane(kube, &kube->control);
    pump_lane(kube, &kube->callers);
    pump_lane(kube, &kube->logs);
}

struct kube *kube_create(struct event_base *loop, struct kubeconfig *config)
{
    struct kube *kube = xcalloc(1, sizeof *kube);

    *kube = (struct kube){.loop = loop,
                          .fence = INT64_MAX,
                          .config = *config,
                          .control.most = MOST_UNDER_WAY,
                          .callers.most = MOST_FOR_CALLERS,
                          .logs.most = MOST_FOR_CALLERS,
                          .slots = shares_create(loop, (struct share_limits){.total = MOST_FOR_CALLERS,
                                                                             .tenant = MOST_FOR_A_TENANT}),
                          .pump = timer_new(loop, pump, kube)};
    *config = (struct kubeconfig){0};
    kube->credentials = credentials_create(loop, &kube->config, pump, kube);
    return kube;
}

static struct kube_call *any_call(const struct lane *lane)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): see kube_destroy */
    return lane->started ? lane->started : lane->waiting;
}

void kube_destroy(struct kube *kube)
{
    const struct kube_reply removed = {.message = "the cluster was removed"};

    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): finish unlinks the call from its list */
    for (struct kube_call *call; (call = any_call(&kube->control)) || (call = any_call(&kube->callers)) ||
                                 (call = any_call(&kube->logs)) || (call = kube->without_slot);)
        finish(call, &removed);
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
    credentials_destroy(kube->credentials);
    if (kube->control.http)
        http_client_destroy(kube->control.http);
    if (kube->callers.http)
        http_client_destroy(kube->callers.http);
    if (kube->logs.http)
        http_client_destroy(kube->logs.http);
    shares_destroy(kube->slots);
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

    DL_FOREACH(kube->control.started, call)
        if (!call->request.on_data && clock_steady() > call->sent_at + PATIENCE)
            return "its API server has left a request unanswered for over 5 s";
    DL_FOREACH(kube->control.waiting, call)
        if (call->not_before > clock_steady() + PATIENCE)
            return "its API server throttles requests";
    return clock_steady() < kube->control.throttled_until ? "its API server throttles requests" : NULL;
}

bool kube_is_busy(const struct kube *kube)
{
    return kube->control.under_way > 0;
}

void kube_fence(struct kube *kube, int64_t moment)
{
    kube->fence = moment;
}

void kube_reconnect(struct kube *kube)
{
    if (kube->control.http)
        http_client_reset(kube->control.http);
    if (kube->callers.http)
        http_client_reset(kube->callers.http);
    if (kube->logs.http)
        http_client_reset(kube->logs.http);
}

static void on_slot(void *context)
{
    struct kube_call *call = context;

    DL_DELETE(call->kube->without_slot, call);
    DL_APPEND(call->lane->waiting, call);
    timer_within(call->kube->pump, 0);
}

struct kube_call *kube_start(struct kube *kube, const struct kube_request *request)
{
    struct kube_call *call = xcalloc(1, sizeof *call);

    *call = (struct kube_call){.kube = kube,
                               .lane = request->for_caller ? &kube->callers
                                       : request->for_logs ? &kube->logs
                                                           : &kube->control,
                               .request = *request,
                               .url = xasprintf("%s%s", kube->config.server, request->path),
                               .body = tree_dump(request->body),
                               .upgrade = xstrdup(request->upgrade),
                               .slot = {.start = on_slot, .context = call},
                               .payer = request->for_caller ? payer_current() : NULL};
    call->read_items = request->on_item ? timer_new(kube->loop, read_items, call) : NULL;
    call->request.urgent |= request->on_data || request->unfenced;
    if (call->request.urgent)
        DL_PREPEND(call->lane->waiting, call);
    else if (call->payer &&
             !shares_ask(kube->slots, (struct share_holder){payer_name(call->payer)}, 1, &call->slot))
        DL_APPEND(kube->without_slot, call);
    else
        DL_APPEND(call->lane->waiting, call);
    timer_within(kube->pump, 0);
    return call;
}

void kube_pause(struct kube_call *call, bool paused)
{
    if (call->http)
        http_pause(call->http, paused);
}

bool kube_send(struct kube_call *call, const char *bytes, size_t length)
{
    return http_send(call->http, bytes, length);
}

char *kube_path(const char *api_version, const char *plural, const char *namespace, const char *name)
{
    autofree char *space = url_escape(text_or(namespace, ""));
    autofree char *object = url_escape(text_or(name, ""));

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
