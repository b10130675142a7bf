#include "gateway/access/oidc.h"

#include "base/http_client.h"
#include "base/log.h"
#include "gateway/access/caller.h"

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
    json_t *config, *keys;
    char *ca, *failure;
    struct http_client *http;
    struct timer *timer;
    bool fetching;
    int64_t fetched_at;
    struct waiter *waiters;
    size_t waiter_count;
};

static bool is_safe_url(const char *url)
{
    static const char *const loopback[] = {"http://127.0.0.1:", "http://localhost:", "http://[::1]:"};

    for (size_t i = 0; i < ARRAY_LEN(loopback); i++)
        if (text_starts(url, loopback[i]) && !strchr(url, '@'))
            return true;
    return text_starts(url, "https://");
}

void oidc_check_config(const json_t *config, struct findings *findings)
{
    if (tree_get(config, "issuer") && !is_safe_url(tree_text(config, "issuer")))
        findings_error(findings, "oidc.issuer", "must start with https://");
    TREE_EACH(mapping, tree_get(config, "groups")) {
        if (tree_is(mapping, "group", ""))
            findings_error(findings, FORMAT("oidc.groups[%zu].group", TREE_INDEX(mapping)),
                           "is empty; name a group");
        if (tree_is(mapping, "role", "admin") && caller_namespaces(mapping))
            findings_error(findings, FORMAT("oidc.groups[%zu].namespaces", TREE_INDEX(mapping)),
                           "an admin has every namespace; remove them, or make the role user");
    }
}

static void finish(struct oidc *oidc, const char *failure)
{
    autofree struct waiter *waiters = oidc->waiters;
    size_t count = oidc->waiter_count;

    if (failure && !text_equal(failure, oidc->failure))
        log_warn("cannot get the keys of %s: %s", tree_text(oidc->config, "issuer"), failure);
    text_replace(&oidc->failure, failure);
    oidc->waiters = NULL;
    oidc->waiter_count = 0;
    oidc->fetching = false;
    oidc->fetched_at = clock_steady();
    timer_set(oidc->timer, failure ? RETRY : REFRESH);
    for (size_t i = 0; i < count; i++)
        waiters[i].done(waiters[i].context);
}

static void get(struct oidc *oidc, const char *url,
                void (*done)(void *context, const struct http_reply *reply))
{
    http_start(oidc->http, &(struct http_request){.method = "GET",
                                                  .url = url,
                                                  .accept = "application/json",
                                                  .route.ca = oidc->ca,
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
    else if (!tree_is(document, "issuer", tree_text(oidc->config, "issuer")))
        finish(oidc, FORMAT("it calls itself \"%.200s\"; write oidc.issuer just so",
                            text_or(tree_text(document, "issuer"), "")));
    else if (!is_safe_url(tree_text(document, "jwks_uri")))
        finish(oidc, "its jwks_uri is not https");
    else
        get(oidc, tree_text(document, "jwks_uri"), on_keys);
}

static void fetch(void *context)
{
    struct oidc *oidc = context;
    const char *issuer = tree_text(oidc->config, "issuer");
    autofree char *url =
        xasprintf("%s%s.well-known/openid-configuration", issuer, text_ends(issuer, "/") ? "" : "/");

    if (!oidc->fetching)
        get(oidc, url, on_discovery);
    oidc->fetching = true;
}

struct oidc *oidc_start(struct event_base *loop, json_t *config, const char *ca)
{
    struct oidc *oidc = xcalloc(1, sizeof *oidc);

    *oidc = (struct oidc){.config = json_incref(config),
                          .ca = xstrdup(ca),
                          .http = http_client_create(loop),
                          .timer = timer_new(loop, fetch, oidc)};
    fetch(oidc);
    return oidc;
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
