/* One request is made at a time: for a token if it has run out, then for the pools, and then for any machine
 * type not seen before. */
#include "clusters/gke/gke.h"

#include "api/kube/messages.h"
#include "base/telemetry/log.h"
#include "base/url.h"
#include "clusters/gke/token.h"

#define DEFAULT_CONTAINER "https://container.googleapis.com"
#define DEFAULT_COMPUTE "https://compute.googleapis.com"
#define REQUEST_TIMEOUT (10 * SECOND)

struct gke {
    const json_t *config;
    struct http_client *http;
    struct timer *timer;
    int64_t refresh;
    char *token;
    int64_t token_until;
    json_t *listed;        /* The try that is under way has listed these node pools. */
    json_t *machine_types; /* These are kept by name, since they do not change. */
    const char *asked_type;
    json_t *pools;
    int64_t as_of;
    char *failure;
    int failures;
    bool tried, autopilot;
    void (*changed)(void *context);
    void *context;
};

static void end_try(struct gke *gke, const char *failure, int64_t wait)
{
    if (failure && !text_equal(failure, gke->failure))
        log_warn("GKE: %s", failure);
    text_replace(&gke->failure, failure);
    gke->failures = failure ? gke->failures + 1 : 0;
    gke->tried = true;
    json_decref(gke->listed);
    gke->listed = NULL;
    timer_set(gke->timer, failure
                              ? max64(wait, clock_backoff(gke->failures, SECOND, max64(gke->refresh, SECOND)))
                              : gke->refresh);
    gke->changed(gke->context);
}

/* Returns the body of a good reply. After any other, it ends the try and returns NULL. */
static json_t *take_reply(struct gke *gke, const struct http_reply *reply)
{
    json_auto_t *body = tree_parse(reply->body);

    if (reply->status == 200 && json_is_object(body)) {
        timer_set(gke->timer, 0);
        return json_incref(body);
    }
    const char *told = text_or(tree_text(body, "error.message"),
                               text_or(tree_text(body, "error_description"), "an unreadable answer"));
    autofree char *failure =
        reply->status ? xasprintf("HTTP %d: %.300s", reply->status, told) : xstrdup(reply->failure);
    if (reply->status == 401)
        gke->token_until = 0;
    end_try(gke, failure, reply->retry_after);
    return NULL;
}

static void on_token(void *context, const struct http_reply *reply)
{
    struct gke *gke = context;
    json_auto_t *body = take_reply(gke, reply);

    if (!body)
        return;
    text_replace(&gke->token, tree_text(body, "access_token"));
    gke->token_until = clock_steady() + max64(min64(tree_int(body, "expires_in", 0), 86400) * SECOND - MINUTE,
                                              REQUEST_TIMEOUT);
}

/* A cluster never leaves Autopilot, so it is not asked again. */
static bool is_autopilot(struct gke *gke, const struct http_reply *reply)
{
    if (reply->status != 400 || !message_is_of_autopilot(reply->body))
        return false;
    gke->autopilot = gke->tried = true;
    text_replace(&gke->failure, NULL);
    log_warn("GKE: an Autopilot cluster has no list of pools; set autoProvisioning in the config to let jobs "
             "ask it for nodes");
    gke->changed(gke->context);
    return true;
}

static void on_pools(void *context, const struct http_reply *reply)
{
    struct gke *gke = context;
    json_auto_t *body = is_autopilot(gke, reply) ? NULL : take_reply(gke, reply);

    if (body)
        gke->listed = json_incref(tree_array(body, "nodePools"));
}

static void on_machine_type(void *context, const struct http_reply *reply)
{
    struct gke *gke = context;
    json_t *body = take_reply(gke, reply);

    if (body)
        json_object_set_new(gke->machine_types, gke->asked_type, body);
}

static const char *machine_type_of(const json_t *pool)
{
    return text_or(tree_text(pool, "config.machineType"), "e2-medium");
}

static char *machine_type_url(const struct gke *gke, const json_t *pool)
{
    const char *project = tree_text(gke->config, "cluster") + strlen("projects/");
    autofree char *zone =
        url_escape(text_or(json_string_value(json_array_get(tree_get(pool, "locations"), 0)), ""));
    autofree char *type = url_escape(machine_type_of(pool));

    return xasprintf("%s/compute/v1/projects/%.*s/zones/%s/machineTypes/%s",
                     text_or(tree_text(gke->config, "computeEndpoint"), DEFAULT_COMPUTE),
                     (int)strcspn(project, "/"), project, zone, type);
}

static void step(void *context)
{
    struct gke *gke = context;
    struct http_request request = {
        .method = "GET", .timeout = REQUEST_TIMEOUT, .on_done = on_token, .context = gke};
    autofree char *url = NULL;
    struct error error;

    if (clock_steady() >= gke->token_until) {
        if (!gke_token_request(gke->http, gke->config, request, &error))
            end_try(gke, error.text, 0);
        return;
    }
    if (!gke->listed)
        url = xasprintf("%s/v1/%s/nodePools",
                        text_or(tree_text(gke->config, "containerEndpoint"), DEFAULT_CONTAINER),
                        tree_text(gke->config, "cluster"));
    TREE_EACH(pool, gke->listed)
        if (!url && !json_object_get(gke->machine_types, machine_type_of(pool))) {
            url = machine_type_url(gke, pool);
            gke->asked_type = machine_type_of(pool);
        }
    if (url) {
        request.url = url;
        request.token = gke->token;
        request.on_done = gke->listed ? on_machine_type : on_pools;
        http_start(gke->http, &request);
        return;
    }
    json_decref(gke->pools);
    gke->pools = json_array();
    TREE_EACH(pool, gke->listed)
        json_array_append_new(
            gke->pools, gke_pool_convert(pool, json_object_get(gke->machine_types, machine_type_of(pool))));
    gke->as_of = clock_now();
    end_try(gke, NULL, 0);
}

struct gke *gke_start(struct event_base *loop, const json_t *config, void (*changed)(void *context),
                      void *context, struct error *error)
{
    if (!gke_token_check(config, error))
        return NULL;
    struct gke *gke = xcalloc(1, sizeof *gke);

    *gke = (struct gke){.config = config,
                        .http = http_client_create(loop),
                        .timer = timer_new(loop, step, gke),
                        .refresh = MINUTE,
                        .machine_types = json_object(),
                        .changed = changed,
                        .context = context};
    clock_parse_duration(tree_text(config, "refresh"), &gke->refresh);
    timer_set(gke->timer, 0);
    return gke;
}

bool gke_has_tried(const struct gke *gke)
{
    return gke->tried;
}

const json_t *gke_pools(const struct gke *gke)
{
    return gke->pools;
}

json_t *gke_describe(const struct gke *gke)
{
    return json_pack("{s:o*,s:o*,s:o*,s:O*}", "autopilot", gke->autopilot ? json_true() : NULL, "asOf",
                     tree_moment(gke->as_of), "failure", tree_string(gke->failure), "pools", gke->pools);
}

void gke_restore(struct gke *gke, const json_t *description)
{
    if (gke->pools || !json_is_array(tree_get(description, "pools")))
        return;
    gke->pools = json_deep_copy(tree_get(description, "pools"));
    gke->as_of = tree_time(description, "asOf");
}
