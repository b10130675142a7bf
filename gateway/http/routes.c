#include "gateway/http/routes.h"

#include "api/schema.h"

#include "base/document.h"
#include "base/embed.h"

#include "gateway/kubeapi/kubeapi.h"

EMBED(openapi_yaml, "api/openapi.yaml");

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
    enum access access;
    const char *parameters; /* of the query, each followed by a space */
} routes[] = {
    {"GET", "/healthz", route_health, ACCESS_OPEN},
    {"GET", "/readyz", route_ready, ACCESS_OPEN},
    {"GET", "/openapi.json", route_openapi, ACCESS_OPEN},
    {"GET", "/", route_web, ACCESS_OPEN},
    {"GET", "/web/*", route_web, ACCESS_OPEN},
    {"GET", "/metrics", route_metrics, ACCESS_VIEWER},
    {"POST", "/v1/jobs", route_submit, ACCESS_USER, "namespace dryRun "},
    {"GET", "/v1/jobs", route_list_jobs, ACCESS_VIEWER, "limit cursor state namespace queue cluster name "},
    {"GET", "/v1/jobs/*", route_get_job, ACCESS_VIEWER, "namespace "},
    {"DELETE", "/v1/jobs/*", route_delete_job, ACCESS_USER, "namespace "},
    {"GET", "/v1/jobs/*/events", route_job_events, ACCESS_VIEWER, "namespace "},
    {"GET", "/v1/jobs/*/logs", route_job_logs, ACCESS_VIEWER,
     "namespace role index container follow tail previous "},
    {"GET", "/v1/jobs/*/why", route_job_why, ACCESS_VIEWER, "namespace "},
    {"POST", "/v1/jobs/*/cancel", route_cancel, ACCESS_USER, "namespace "},
    {"POST", "/v1/jobs/*/suspend", route_suspend, ACCESS_USER, "namespace "},
    {"POST", "/v1/jobs/*/resume", route_resume, ACCESS_USER, "namespace "},
    {"POST", "/v1/jobs/*/scale", route_scale, ACCESS_USER, "namespace "},
    {"GET", "/v1/events", route_events, ACCESS_VIEWER, "after namespace "},
    {"GET", "/v1/clusters", route_list_clusters, ACCESS_VIEWER},
    {"POST", "/v1/clusters", route_add_cluster, ACCESS_ADMIN},
    {"GET", "/v1/clusters/*", route_get_cluster, ACCESS_VIEWER},
    {"PUT", "/v1/clusters/*", route_replace_cluster, ACCESS_ADMIN},
    {"DELETE", "/v1/clusters/*", route_remove_cluster, ACCESS_ADMIN},
    {"POST", "/v1/clusters/*/drain", route_drain, ACCESS_ADMIN},
    {"POST", "/v1/clusters/*/undrain", route_undrain, ACCESS_ADMIN},
    {"POST", "/v1/clusters/*/lost", route_declare_lost, ACCESS_ADMIN},
    {"GET", "/v1/clusters/*/checks", route_check_cluster, ACCESS_ADMIN},
    {"GET", "/v1/queues", route_list_queues, ACCESS_VIEWER},
    {"POST", "/v1/queues", route_apply_queue, ACCESS_ADMIN},
    {"GET", "/v1/queues/*", route_get_queue, ACCESS_VIEWER},
    {"PUT", "/v1/queues/*", route_apply_queue, ACCESS_ADMIN},
    {"DELETE", "/v1/queues/*", route_delete_queue, ACCESS_ADMIN},
    {"GET", "/v1/usage", route_usage, ACCESS_VIEWER, "from to step by queue namespace format "},
    {"GET", "/v1/whoami", route_whoami, ACCESS_VIEWER},
    {"GET", "/v1/tokens", route_list_tokens, ACCESS_ADMIN},
    {"POST", "/v1/tokens", route_create_token, ACCESS_ADMIN},
    {"DELETE", "/v1/tokens/*", route_revoke_token, ACCESS_ADMIN},
    {"GET", "/v1/namespaces", route_list_namespaces, ACCESS_VIEWER},
    {"PUT", "/v1/namespaces/*", route_set_namespace, ACCESS_ADMIN},
    {"GET", "/v1/audit", route_audit, ACCESS_ADMIN, "limit cursor actor subject "},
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

/* A misspelt parameter must not pass: `dryrun=true` would submit the job. */
static bool read_query(struct request *request, const struct route *route, const char *query)
{
    json_auto_t *known = json_object();

    if (evhttp_parse_query_str(route->access == ACCESS_OPEN ? "" : text_or(query, ""), &request->query) !=
        0) {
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

static void dispatch(void *context)
{
    struct request *request = context;
    struct evhttp_request *http = request->http;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(http);
    const char *path = text_or(evhttp_uri_get_path(uri), ""), *method = method_of(http);

    const struct route *route = NULL;
    text_auto allowed = {0};

    for (size_t i = 0; i < ARRAY_LEN(routes) && !route; i++) {
        if (!matches(routes[i].pattern, path, &request->subject))
            continue;
        text_join(&allowed, ", ", "%s", routes[i].method);
        if (text_equal(routes[i].method, method) ||
            (routes[i].access == ACCESS_OPEN && text_equal(method, "HEAD")))
            route = &routes[i];
    }
    if (!(route && route->access == ACCESS_OPEN) && !auth_admit(request, dispatch))
        return;
    if (!route && allowed.length)
        request_add_header(request, "Allow", allowed.data);
    if (!route) {
        reply_problem(request, allowed.length ? 405 : 404, NULL,
                      allowed.length ? "this route takes another method; see the Allow header"
                                     : "no such route; /openapi.json lists them");
        return;
    }
    if (!auth_require(request, route->access) || !read_query(request, route, evhttp_uri_get_query(uri)))
        return;
    request_read_body(request);
    route->handle(request);
}

void routes_handle(struct evhttp_request *http, void *gateway)
{
    struct request *request = xcalloc(1, sizeof *request);

    *request = (struct request){.gateway = gateway,
                                .http = http,
                                .began_at = clock_steady(),
                                .query.tqh_last = &request->query.tqh_first};
    if (!kubeapi_take(request))
        dispatch(request);
}
