/* Reads a request's path and query. */
#include "gateway/kubeapi/exchange.h"

#include "api/objects/queue.h"

void exchange_find_target(struct exchange *exchange)
{
    static const struct {
        const char *api_version, *plural, *kind;
        enum target target;
    } others[] = {
        {"v1", "pods", "Pod", TARGET_PODS},
        {"v1", "events", "Event", TARGET_EVENTS},
        {"v1", "namespaces", "Namespace", TARGET_NAMESPACES},
        {VOLCANO_QUEUE_API_VERSION, "queues", "Queue", TARGET_QUEUES},
        {"authorization.k8s.io/v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview", TARGET_REVIEWS},
        {"authorization.k8s.io/v1", "selfsubjectrulesreviews", "SelfSubjectRulesReview", TARGET_REVIEWS},
        {"authentication.k8s.io/v1", "selfsubjectreviews", "SelfSubjectReview", TARGET_REVIEWS}};

    for (size_t i = 0; i < kind_count; i++) {
        if (!text_equal(kinds[i]->api_version, exchange->api_version) ||
            !text_equal(kinds[i]->plural, exchange->plural) ||
            (kinds[i] == &kind_pod && (exchange_is(exchange, "GET") || exchange->subresource)))
            continue;
        exchange->target = TARGET_JOBS;
        exchange->kind = kinds[i];
        exchange->kind_name = kinds[i]->name;
        exchange->resource = kinds_resource_name(kinds[i]);
        return;
    }
    ARRAY_EACH(kind, companion_kinds, companion_kind_count) {
        if (!text_equal(kind->api_version, exchange->api_version) ||
            !text_equal(kind->plural, exchange->plural))
            continue;
        exchange->target = TARGET_COMPANIONS;
        exchange->companion = kind;
        exchange->kind_name = kind->name;
        exchange->resource = xstrdup(kind->name);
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

bool exchange_is_namespaced(const struct exchange *exchange)
{
    return exchange->target != TARGET_QUEUES && exchange->target != TARGET_NAMESPACES &&
           exchange->target != TARGET_REVIEWS &&
           !(exchange->companion && exchange->companion->cluster_scoped);
}

/* /api/VERSION or /apis/GROUP/VERSION, then [/namespaces/NAMESPACE]/PLURAL[/NAME[/SUBRESOURCE]]. */
static void read_path(struct exchange *exchange)
{
    char *rest = (exchange->path = mem_check(evhttp_uridecode(request_path(exchange->request), 0, NULL))) + 1;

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
    exchange_find_target(exchange);
    bool has_subresource =
        exchange->target == TARGET_PODS
            ? text_equal(rest, "log") || text_equal(rest, "exec") || text_equal(rest, "portforward")
            : (text_equal(rest, "status") && exchange->group && !exchange->companion) ||
                  (text_equal(rest, "scale") && exchange->kind);
    if ((rest && !has_subresource) ||
        (exchange_is_namespaced(exchange) ? exchange->name && !exchange->namespace
                                          : exchange->namespace != NULL))
        exchange->target = TARGET_NONE;
}

static void release(void *state)
{
    autofree struct exchange *exchange = state;

    selector_clear(&exchange->labels);
    free(exchange->field_selector);
    free(exchange->fields);
    free(exchange->list.place);
    text_clear(&exchange->list.unsent);
    free(exchange->path);
    free(exchange->api_version);
    free(exchange->resource);
    problem_clear(&exchange->write.excess);
    json_decref(exchange->write.sent);
    json_decref(exchange->seen);
    json_decref(exchange->pods.newest);
    json_decref(exchange->pods.listed);
    json_decref(exchange->write.wanted);
    json_decref(exchange->write.manifest);
    free(exchange->write.text);
    free(exchange->write.manager);
    free(exchange->write.role);
}

struct exchange *exchange_of(struct request *request)
{
    struct exchange *exchange = request_state(request);

    if (exchange)
        return exchange;
    exchange = xcalloc(1, sizeof *exchange);
    *exchange = (struct exchange){request, request_services(request)->jobs, request_services(request)->admin,
                                  request_method(request)};
    request_set_state(request, exchange, release);
    read_path(exchange);
    return exchange;
}

/* A misspelt field must be refused, or `!=` would select everything. */
static bool is_selectable(const struct exchange *exchange, const char *path)
{
    static const char *const fields[][2] = {{NULL, "metadata.name"},
                                            {NULL, "metadata.namespace"},
                                            {"pods", "spec.nodeName"},
                                            {"pods", "spec.restartPolicy"},
                                            {"pods", "spec.schedulerName"},
                                            {"pods", "spec.serviceAccountName"},
                                            {"pods", "status.phase"},
                                            {"pods", "status.podIP"},
                                            {"pods", "status.nominatedNodeName"},
                                            {"events", "involvedObject.apiVersion"},
                                            {"events", "involvedObject.kind"},
                                            {"events", "involvedObject.namespace"},
                                            {"events", "involvedObject.name"},
                                            {"events", "involvedObject.uid"},
                                            {"events", "reason"},
                                            {"events", "type"},
                                            {"secrets", "type"},
                                            {"namespaces", "status.phase"}};

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if ((!fields[i][0] || text_equal(fields[i][0], exchange->plural)) && text_equal(fields[i][1], path))
            return true;
    return false;
}

static bool read_fields(struct exchange *exchange, const char *selector)
{
    for (char *rest = exchange->field_selector = xstrdup(selector), *term; (term = strsep(&rest, ","));) {
        char *value = term + strcspn(term, "!=");
        bool negated = *value == '!';

        if (!*value)
            return false;
        *value++ = '\0';
        if (!is_selectable(exchange, term))
            return false;
        *APPEND(exchange->fields, exchange->field_count) =
            (struct field_term){term, value + (*value == '='), negated};
    }
    return true;
}

bool exchange_read_query(struct exchange *exchange)
{
    struct request *request = exchange->request;
    struct error error;

    if (!request_read_query(request))
        return false;
    if (!selector_parse(&exchange->labels, text_or(request_query(request, "labelSelector"), ""), &error))
        error_wrap(&error, "labelSelector");
    else if (!read_fields(exchange, request_query(request, "fieldSelector")))
        error_set(&error, "fieldSelector: write FIELD=VALUE or FIELD!=VALUE, with a field that this resource "
                          "can be selected by, "
                          "such as metadata.name");
    else if (request_query(request, "dryRun") && !text_equal(request_query(request, "dryRun"), "All"))
        error_set(&error, "dryRun must be All");
    else
        return true;
    return request_refuse(request, PROBLEM_MALFORMED, NULL, "%s", error.text);
}

const char *exchange_field(const struct exchange *exchange, const char *path)
{
    for (size_t i = 0; i < exchange->field_count; i++)
        if (!exchange->fields[i].negated && text_equal(exchange->fields[i].path, path))
            return exchange->fields[i].value;
    return NULL;
}

bool exchange_selects(const struct exchange *exchange, const json_t *object)
{
    labels_auto labels = {0};

    for (size_t i = 0; i < exchange->field_count; i++) {
        const struct field_term *term = &exchange->fields[i];

        if (text_equal(term->value, text_or(tree_text(object, term->path), "")) == term->negated)
            return false;
    }
    labels_read(&labels, tree_get(object, "metadata.labels"));
    return !selector_mismatch(&exchange->labels, &labels);
}

/* Python's client writes True. */
bool exchange_flag(const struct exchange *exchange, const char *name)
{
    const char *value = request_query(exchange->request, name);

    return value && !text_equal(value, "0") && strcasecmp(value, "false") != 0;
}

bool exchange_is(const struct exchange *exchange, const char *method)
{
    return text_equal(exchange->method, method);
}

bool exchange_is_from_helm(const struct exchange *exchange)
{
    return text_starts(request_header(exchange->request, "User-Agent"), "Helm/");
}

struct object_filter exchange_filter(const struct exchange *exchange, int limit)
{
    return (struct object_filter){.resource = exchange->resource,
                                  .namespace = exchange->namespace,
                                  .name = text_or(exchange->name, exchange_field(exchange, "metadata.name")),
                                  .limit = limit};
}
