#include "gateway/http/routes.h"

#include "api/schema.h"
#include "base/crypto.h"
#include "base/document.h"
#include "base/embed.h"

#include <event2/buffer.h>

EMBED(openapi_yaml, "api/openapi.yaml");

/* The gateway listens only once its store is loaded, so to be up is to be ready. */
static void route_health(struct request *request)
{
    reply_json(request, 200, json_pack("{s:s}", "status", "ok"));
}

static void route_openapi(struct request *request)
{
    static char *text;

    if (!text) {
        struct error error;
        json_auto_t *document = mem_check(document_parse_one(openapi_yaml, strlen(openapi_yaml), &error));
        text = tree_dump(document);
    }
    reply_text(request, 200, "application/json", text);
}

static const struct route {
    const char *method, *pattern;
    route_handler *handle;
    const char *parameters; /* of the query, each followed by a space */
    bool open;              /* needs no token */
} routes[] = {
    {"GET", "/healthz", route_health, .open = true},
    {"GET", "/readyz", route_health, .open = true},
    {"GET", "/openapi.json", route_openapi, .open = true},
    {"POST", "/v1/jobs", route_submit, "namespace dryRun "},
    {"GET", "/v1/jobs", route_list_jobs, "limit cursor state namespace queue cluster name "},
    {"GET", "/v1/jobs/*", route_get_job, "namespace "},
    {"DELETE", "/v1/jobs/*", route_delete_job, "namespace "},
    {"GET", "/v1/jobs/*/events", route_job_events, "namespace "},
    {"GET", "/v1/jobs/*/logs", route_job_logs, "namespace role index container follow tail previous "},
    {"GET", "/v1/jobs/*/why", route_job_why, "namespace "},
    {"POST", "/v1/jobs/*/cancel", route_cancel, "namespace "},
    {"POST", "/v1/jobs/*/suspend", route_suspend, "namespace "},
    {"POST", "/v1/jobs/*/resume", route_resume, "namespace "},
    {"POST", "/v1/jobs/*/scale", route_scale, "namespace "},
    {"GET", "/v1/clusters", route_list_clusters},
    {"POST", "/v1/clusters", route_add_cluster},
    {"GET", "/v1/clusters/*", route_get_cluster},
    {"PUT", "/v1/clusters/*", route_replace_cluster},
    {"DELETE", "/v1/clusters/*", route_remove_cluster},
    {"POST", "/v1/clusters/*/drain", route_drain},
    {"POST", "/v1/clusters/*/undrain", route_undrain},
    {"GET", "/v1/queues", route_list_queues},
    {"POST", "/v1/queues", route_apply_queue},
    {"GET", "/v1/queues/*", route_get_queue},
    {"PUT", "/v1/queues/*", route_apply_queue},
    {"DELETE", "/v1/queues/*", route_delete_queue},
    {"GET", "/v1/usage", route_usage, "from to by queue namespace format "},
};

static const char *method_of(struct evhttp_request *http)
{
    switch (evhttp_request_get_command(http)) {
    case EVHTTP_REQ_GET:
        return "GET";
    case EVHTTP_REQ_HEAD:
        return "HEAD";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return "";
    }
}

static bool matches(const char *pattern, const char *path, char **subject)
{
    const char *star = strchr(pattern, '*');

    if (!star)
        return text_equal(pattern, path);
    size_t start = (size_t)(star - pattern);
    if (strncmp(pattern, path, start) != 0)
        return false;
    size_t length = strcspn(path + start, "/");
    if (!length || !text_equal(path + start + length, star + 1))
        return false;
    autofree char *encoded = xstrndup(path + start, length);
    free(*subject);
    *subject = mem_check(evhttp_uridecode(encoded, 0, NULL));
    return true;
}

/* Tokens are looked up by their hash, so the time that takes tells nothing of them. */
static bool authenticate(struct request *request)
{
    const char *header = request_header(request, "Authorization");
    const char *token =
        header && strncasecmp(header, "Bearer ", 7) == 0 ? header + 7 + strspn(header + 7, " ") : NULL;

    request->caller =
        token ? tree_text(json_object_get(request->gateway->tokens, crypto_sha256_text(token).hex), "name")
              : NULL;
    if (request->caller)
        return true;
    request_add_header(request, "WWW-Authenticate", "Bearer");
    reply_problem(request, 401, NULL,
                  token ? "the token is not known here"
                        : "send `Authorization: Bearer TOKEN`; the admin's is in admin.token in the "
                          "gateway's data folder");
    return false;
}

/* A misspelt parameter must not pass: `dryrun=true` would submit the job. */
static bool read_query(struct request *request, const struct route *route, const char *query)
{
    json_auto_t *known = json_object();

    if (evhttp_parse_query_str(route->open ? "" : text_or(query, ""), &request->query) != 0) {
        reply_problem(request, 400, NULL, "the query must be NAME=VALUE pairs joined by &");
        return false;
    }
    for (const char *name = route->parameters; query && name && *name; name += strcspn(name, " ") + 1)
        json_object_setn_new(known, name, strcspn(name, " "), json_true());
    for (const struct evkeyval *pair = request->query.tqh_first; pair; pair = pair->next.tqe_next) {
        if (json_object_get(known, pair->key))
            continue;
        autofree char *advice =
            route->parameters ? schema_suggest(pair->key, known) : xstrdup("; this route takes none");
        reply_problem(request, 400, pair->key, "unknown parameter%s", advice);
        return false;
    }
    return true;
}

void routes_handle(struct evhttp_request *http, void *gateway)
{
    struct request *request = xcalloc(1, sizeof *request);
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(http);
    const char *path = text_or(evhttp_uri_get_path(uri), ""), *method = method_of(http);
    struct evbuffer *input = evhttp_request_get_input_buffer(http);
    const struct route *route = NULL;
    text_auto allowed = {0};

    *request =
        (struct request){.gateway = gateway, .http = http, .query.tqh_last = &request->query.tqh_first};
    for (size_t i = 0; i < ARRAY_LEN(routes) && !route; i++) {
        if (!matches(routes[i].pattern, path, &request->subject))
            continue;
        text_join(&allowed, ", ", "%s", routes[i].method);
        if (text_equal(routes[i].method, method) || (routes[i].open && text_equal(method, "HEAD")))
            route = &routes[i];
    }
    if (!(route && route->open) && !authenticate(request))
        return;
    if (!route && allowed.length)
        request_add_header(request, "Allow", allowed.data);
    if (!route) {
        reply_problem(request, allowed.length ? 405 : 404, NULL,
                      allowed.length ? "this route takes another method; see the Allow header"
                                     : "no such route; /openapi.json lists them");
        return;
    }
    if (!read_query(request, route, evhttp_uri_get_query(uri)))
        return;
    request->length = evbuffer_get_length(input);
    request->body = xcalloc(request->length + 1, 1);
    evbuffer_remove(input, request->body, request->length);
    route->handle(request);
}
