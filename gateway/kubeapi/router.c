/* Reads a Kubernetes request's path and query, checks who may make it, and hands it on. */
#include "api/queue.h"
#include "gateway/kubeapi/exchange.h"
#include "gateway/kubeapi/kubeapi.h"

static const char *path_of(const struct request *request)
{
    return text_or(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request->http)), "");
}

static void find_target(struct exchange *exchange)
{
    static const struct {
        const char *api_version, *plural, *kind;
        enum target target;
    } others[] = {{"v1", "pods", "Pod", TARGET_PODS},
                  {"v1", "events", "Event", TARGET_EVENTS},
                  {"v1", "namespaces", "Namespace", TARGET_NAMESPACES},
                  {VOLCANO_QUEUE_API_VERSION, "queues", "Queue", TARGET_QUEUES}};

    for (size_t i = 0; i < kind_count; i++) {
        if (!text_equal(kinds[i]->api_version, exchange->api_version) ||
            !text_equal(kinds[i]->plural, exchange->plural))
            continue;
        exchange->target = TARGET_JOBS;
        exchange->kind = kinds[i];
        exchange->kind_name = kinds[i]->name;
        exchange->resource = kinds_resource_name(kinds[i]);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(others); i++) {
        if (!text_equal(others[i].api_version, exchange->api_version) ||
            !text_equal(others[i].plural, exchange->plural))
            continue;
        exchange->target = others[i].target;
        exchange->kind_name = others[i].kind;
        exchange->resource = xstrdup(others[i].plural);
        return;
    }
}

/* /api/VERSION or /apis/GROUP/VERSION, then [/namespaces/NAMESPACE]/PLURAL[/NAME[/SUBRESOURCE]]. */
static void read_path(struct exchange *exchange)
{
    char *rest = (exchange->path = mem_check(evhttp_uridecode(path_of(exchange->request), 0, NULL))) + 1;

    if (text_equal(strsep(&rest, "/"), "apis"))
        exchange->group = strsep(&rest, "/");
    exchange->version = strsep(&rest, "/");
    exchange->plural = strsep(&rest, "/");
    exchange->name = strsep(&rest, "/");
    if (text_equal(exchange->plural, "namespaces") && rest) {
        exchange->namespace = exchange->name;
        exchange->plural = strsep(&rest, "/");
        exchange->name = strsep(&rest, "/");
    }
    exchange->subresource = rest;
    exchange->api_version = xasprintf("%s%s%s", text_or(exchange->group, ""), exchange->group ? "/" : "",
                                      text_or(exchange->version, ""));
    find_target(exchange);
    bool namespaced = exchange->target != TARGET_QUEUES && exchange->target != TARGET_NAMESPACES;
    bool has_subresource = exchange->target == TARGET_PODS
                               ? text_equal(rest, "log")
                               : (text_equal(rest, "status") && exchange->group) ||
                                     (text_equal(rest, "scale") && exchange->kind);
    if ((rest && !has_subresource) ||
        (namespaced ? exchange->name && !exchange->namespace : exchange->namespace != NULL))
        exchange->target = TARGET_NONE;
}

static bool read_fields(struct exchange *exchange, const char *selector)
{
    autofree char *copy = xstrdup(selector);

    exchange->fields = json_array();
    for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
        char *value = term + strcspn(term, "!=");
        bool negated = *value == '!';

        if (!*value)
            return false;
        *value++ = '\0';
        if (exchange->group && !text_equal(term, "metadata.name") && !text_equal(term, "metadata.namespace"))
            return false;
        json_array_append_new(exchange->fields,
                              json_pack("{s:o,s:o,s:b}", "path", tree_string(term), "value",
                                        tree_string(value + (*value == '=')), "negated", negated));
    }
    return true;
}

const char *exchange_field(const struct exchange *exchange, const char *path)
{
    const json_t *term = tree_find(exchange->fields, "path", path);

    return tree_true(term, "negated") ? NULL : tree_text(term, "value");
}

bool exchange_selects(const struct exchange *exchange, const json_t *object)
{
    labels_auto labels = {0};

    TREE_EACH(term, exchange->fields)
        if (tree_is(term, "value", text_or(tree_text(object, tree_text(term, "path")), "")) ==
            tree_true(term, "negated"))
            return false;
    labels_read(&labels, tree_get(object, "metadata.labels"));
    return !selector_mismatch(&exchange->labels, &labels);
}

/* Python's client writes True. */
bool exchange_flag(const struct exchange *exchange, const char *name)
{
    const char *value = request_query(exchange->request, name);

    return value && !text_equal(value, "0") && strcasecmp(value, "false") != 0;
}

struct object_filter exchange_filter(const struct exchange *exchange, int limit)
{
    return (struct object_filter){
        .resource = exchange->resource,
        .namespace = exchange->namespace,
        .name = text_or(exchange->name, exchange_field(exchange, "metadata.name")),
        .visible = exchange->target == TARGET_QUEUES ? NULL : caller_namespaces(exchange->request->caller),
        .limit = limit};
}

static bool read_query(struct exchange *exchange)
{
    struct request *request = exchange->request;
    struct error error;

    if (evhttp_parse_query_str(
            text_or(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request->http)), ""),
            &request->query) != 0)
        error_set(&error, "the query must be NAME=VALUE pairs joined by &");
    else if (!selector_parse(&exchange->labels, text_or(request_query(request, "labelSelector"), ""), &error))
        error_wrap(&error, "labelSelector");
    else if (!read_fields(exchange, request_query(request, "fieldSelector")))
        error_set(&error, "fieldSelector: write FIELD=VALUE or FIELD!=VALUE; jobs and queues take "
                          "metadata.name and metadata.namespace");
    else if (request_query(request, "dryRun") && !text_equal(request_query(request, "dryRun"), "All"))
        error_set(&error, "dryRun must be All");
    else
        return true;
    exchange_refuse(exchange, 400, NULL, "%s", error.text);
    return false;
}

static void read_resource(struct exchange *exchange)
{
    bool watches = exchange_flag(exchange, "watch");

    exchange->as_table = strstr(text_or(request_header(exchange->request, "Accept"), ""), "as=Table") &&
                         !text_equal(exchange->subresource, "scale");
    if (watches && !exchange->group)
        exchange_refuse(exchange, 405, NULL,
                        "Muster's gateway lists %s, but does not watch them; watch the job instead",
                        exchange->plural);
    else if (exchange->target == TARGET_PODS)
        pods_serve(exchange);
    else if (exchange->target == TARGET_EVENTS)
        read_events(exchange);
    else if (exchange->target == TARGET_NAMESPACES)
        read_namespaces(exchange);
    else if (watches)
        watch_objects(exchange);
    else if (exchange->name)
        read_object(exchange);
    else
        read_list(exchange);
}

static void dispatch(void *context)
{
    struct request *request = context;
    struct exchange *exchange = request->layer_context;
    bool reads = evhttp_request_get_command(request->http) == EVHTTP_REQ_GET;

    if (!auth_admit(request, dispatch) || !auth_require(request, ACCESS_VIEWER) ||
        (reads && discovery_serve(exchange, path_of(request))) || !read_query(exchange))
        return;
    if (!exchange->target)
        exchange_refuse(
            exchange, 404, NULL,
            "Muster's gateway does not serve this; it has jobs and queues, and jobs' pods, logs and events");
    else if (exchange->namespace && !caller_sees(request->caller, exchange->namespace))
        exchange_refuse(exchange, 403, NULL,
                        "the token does not have the namespace %.63s; `muster whoami` shows its own",
                        exchange->namespace);
    else if (reads)
        read_resource(exchange);
    else if (!exchange->group)
        exchange_refuse(exchange, 405, NULL,
                        "%s can only be read through Muster's gateway; change the job instead",
                        exchange->plural);
    else if (auth_require(request, exchange->kind ? ACCESS_USER : ACCESS_ADMIN) &&
             (!exchange->namespace || auth_require_namespace(request, exchange->namespace)))
        write_object(exchange);
}

bool kubeapi_take(struct request *request)
{
    static const char *const roots[] = {"/api", "/apis", "/version", "/openapi"};
    const char *path = path_of(request);

    if (*path != '/' ||
        text_index(FORMAT("%.*s", (int)strcspn(path + 1, "/") + 1, path), roots, ARRAY_LEN(roots)) < 0)
        return false;
    struct exchange *exchange = request->layer_context = xcalloc(1, sizeof *exchange);
    request->layer = &kubeapi_layer;
    exchange->request = request;
    read_path(exchange);
    dispatch(request);
    return true;
}
