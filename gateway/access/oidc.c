#include "gateway/access/oidc.h"

#include "base/http/client.h"
#include "base/telemetry/log.h"

#define REFRESH (5 * MINUTE)
#define RETRY (10 * SECOND)
/* Made-up key ids must not turn the gateway against the issuer. */
#define SPACING SECOND

enum { MOST_WAITING = 256 };

struct waiter {
    void (*done)(void *context);
    void *context;
};

struct oidc {
    const struct oidc_config *config;
    json_t *discovery, *keys;
    char *failure;
    struct http_client *http;
    struct timer *timer;
    struct http_call *call; /* This is the fetch that is under way. */
    int64_t fetched_at;
    struct waiter *waiters;
    size_t waiter_count;
};

static void finish(struct oidc *oidc, const char *failure)
{
    autofree struct waiter *waiters = oidc->waiters;
    size_t count = oidc->waiter_count;

    if (failure && !text_equal(failure, oidc->failure))
        log_warn("cannot get the keys of %s: %s", oidc->config->issuer, failure);
    text_replace(&oidc->failure, failure);
    oidc->waiters = NULL;
    oidc->waiter_count = 0;
    oidc->call = NULL;
    oidc->fetched_at = clock_steady();
    timer_set(oidc->timer, failure ? RETRY : REFRESH);
    for (size_t i = 0; i < count; i++)
        waiters[i].done(waiters[i].context);
}

static void get(struct oidc *oidc, const char *url,
                void (*done)(void *context, const struct http_reply *reply))
{
    oidc->call = http_start(oidc->http, &(struct http_request){.method = "GET",
                                                               .url = url,
                                                               .accept = "application/json",
                                                               .route.ca = oidc->config->ca,
                                                               .timeout = 5 * SECOND,
                                                               .on_done = done,
                                                               .context = oidc});
}

static void on_keys(void *context, const struct http_reply *reply)
{
    struct oidc *oidc = context;
    json_auto_t *set = reply->status == 200 ? tree_parse(reply->body) : NULL;
    bool ok = json_is_array(tree_get(set, "keys"));

    if (ok) {
        json_decref(oidc->keys);
        oidc->keys = json_incref(tree_get(set, "keys"));
    }
    finish(oidc, ok              ? NULL
                 : reply->status ? FORMAT("its jwks_uri gave HTTP %d and no keys", reply->status)
                                 : reply->failure);
}

static void on_discovery(void *context, const struct http_reply *reply)
{
    struct oidc *oidc = context;
    json_auto_t *document = reply->status == 200 ? tree_parse(reply->body) : NULL;

    if (!document)
        finish(oidc, reply->status ? FORMAT("its discovery document gave HTTP %d and no JSON", reply->status)
                                   : reply->failure);
    else if (!tree_is(document, "issuer", oidc->config->issuer))
        finish(oidc, FORMAT("it calls itself \"%.200s\"; write oidc.issuer just so",
                            text_or(tree_text(document, "issuer"), "")));
    else if (!oidc_is_safe_url(tree_text(document, "jwks_uri")))
        finish(oidc, "its jwks_uri is not https");
    else {
        json_decref(oidc->discovery);
        oidc->discovery = json_incref(document);
        get(oidc, tree_text(document, "jwks_uri"), on_keys);
    }
}

static void fetch(void *context)
{
    struct oidc *oidc = context;

    if (!oidc->config || oidc->call)
        return;
    const char *issuer = oidc->config->issuer;
    autofree char *url =
        xasprintf("%s%s.well-known/openid-configuration", issuer, text_ends(issuer, "/") ? "" : "/");
    get(oidc, url, on_discovery);
}

struct oidc *oidc_create(struct event_base *loop)
{
    struct oidc *oidc = xcalloc(1, sizeof *oidc);

    *oidc = (struct oidc){.http = http_client_create(loop), .timer = timer_new(loop, fetch, oidc)};
    return oidc;
}

void oidc_configure(struct oidc *oidc, const struct oidc_config *config)
{
    if (!config || !oidc->config || !text_equal(config->issuer, oidc->config->issuer)) {
        json_decref(oidc->discovery);
        json_decref(oidc->keys);
        oidc->discovery = oidc->keys = NULL;
    }
    if (oidc->call)
        http_cancel(oidc->call);
    oidc->call = NULL;
    oidc->config = config;
    if (config)
        fetch(oidc);
    else
        finish(oidc, NULL);
}

const struct oidc_config *oidc_config_of(const struct oidc *oidc)
{
    return oidc->config;
}

const json_t *oidc_discovery(const struct oidc *oidc)
{
    return oidc->discovery;
}

struct http_client *oidc_http(const struct oidc *oidc)
{
    return oidc->http;
}

json_t *oidc_keys(const struct oidc *oidc)
{
    return oidc->keys;
}

const char *oidc_failure(const struct oidc *oidc)
{
    return oidc->failure;
}

bool oidc_refresh(struct oidc *oidc, void (*done)(void *context), void *context)
{
    if (oidc->waiter_count == MOST_WAITING)
        return false;
    *APPEND(oidc->waiters, oidc->waiter_count) = (struct waiter){done, context};
    timer_within(oidc->timer, oidc->fetched_at + SPACING - clock_steady());
    return true;
}
