/* Create, update, patch, scale and delete. Each reads the object, works out the new one, and has the code of
 * /v1 take it; if the object has changed in between, it starts over. */
#include "base/document.h"
#include "base/patch.h"
#include "gateway/kubeapi/exchange.h"

#define APPLY_PATCH "application/apply-patch+yaml"
#define RETRY_DELAY 5

enum { MOST_TRIES = 1000 };

static void look_up(void *context);

static enum evhttp_cmd_type method_of(const struct exchange *exchange)
{
    return evhttp_request_get_command(exchange->request->http);
}

static bool has_type(const struct exchange *exchange, const char *type)
{
    return text_starts(request_header(exchange->request, "Content-Type"), type);
}

/* Makes the request look like one to /v1. */
static void delegate(struct exchange *exchange, route_handler *route, const char *subject, const json_t *body)
{
    struct request *request = exchange->request;

    text_replace(&request->subject, subject);
    free(request->body);
    request->body = body ? tree_dump(body) : xstrdup("");
    request->length = strlen(request->body);
    evhttp_remove_header(&request->query, "dryRun");
    evhttp_remove_header(&request->query, "namespace");
    if (exchange->dry_run)
        evhttp_add_header(&request->query, "dryRun", "true");
    if (exchange->namespace)
        evhttp_add_header(&request->query, "namespace", exchange->namespace);
    if (request->length > LARGEST_BODY)
        exchange_refuse(exchange, 413, NULL, "the object is larger than %d KiB", LARGEST_BODY >> 10);
    else
        route(request);
}

static void on_written(struct exchange *exchange, int status, json_t *body)
{
    json_t *object = exchange->object;

    exchange->status = tree_get(object, "metadata.uid") ? 200 : 201;
    tree_copy(object, "metadata.name", body, "name");
    exchange->name = tree_text(object, "metadata.name");
    if (!exchange->dry_run) {
        read_object(exchange);
        return;
    }
    json_object_update_missing_new(tree_get(object, "metadata"),
                                   json_pack("{s:s*,s:s,s:i,s:o}", "namespace", exchange->namespace, "uid",
                                             "dry-run", "generation", 1, "creationTimestamp",
                                             tree_moment(clock_now() / SECOND * SECOND)));
    exchange_reply(exchange, exchange->status, object);
}

static void on_deleted(struct exchange *exchange, int status, json_t *body)
{
    json_auto_t *done =
        json_pack("{s:s,s:s,s:{},s:s,s:{s:s,s:s,s:s,s:O}}", "kind", "Status", "apiVersion", "v1", "metadata",
                  "status", "Success", "details", "name", exchange->name, "group", exchange->group, "kind",
                  exchange->plural, "uid", tree_get(exchange->object, "metadata.uid"));

    exchange_reply(exchange, 200, done);
}

static bool try_again(struct exchange *exchange)
{
    if (!exchange->retry)
        exchange->retry = timer_new(exchange->request->gateway->loop, look_up, exchange);
    if (++exchange->tries < MOST_TRIES)
        timer_set(exchange->retry, RETRY_DELAY);
    return exchange->tries < MOST_TRIES;
}

/* What is stored is what was sent, without what a server adds. */
static json_t *as_manifest(const json_t *object)
{
    static const char *const added[] = {"uid", "resourceVersion", "generation", "creationTimestamp",
                                        "deletionTimestamp"};
    json_t *manifest = json_deep_copy(object);

    for (size_t i = 0; i < ARRAY_LEN(added); i++)
        json_object_del(tree_get(manifest, "metadata"), added[i]);
    json_object_del(manifest, "status");
    return manifest;
}

/* These return false if they have replied. */
static bool is_about_this(struct exchange *exchange, const json_t *object)
{
    const char *namespace = text_or(tree_text(object, "metadata.namespace"), "");

    if (!tree_is(object, "apiVersion", exchange->api_version) ||
        !tree_is(object, "kind", exchange->kind_name))
        exchange_refuse(exchange, 400, NULL, "the body must be a %s of %s", exchange->kind_name,
                        exchange->api_version);
    else if (exchange->name && !tree_is(object, "metadata.name", exchange->name))
        exchange_refuse(exchange, 400, NULL, "the name of the object does not match the name on the URL");
    else if (exchange->namespace && *namespace && !text_equal(namespace, exchange->namespace))
        exchange_refuse(exchange, 400, NULL,
                        "the namespace of the object does not match the namespace on the URL");
    else
        return true;
    return false;
}

static bool meets_preconditions(struct exchange *exchange, const json_t *expected, const json_t *current)
{
    const char *version = text_or(tree_text(expected, "resourceVersion"), ""),
               *uid = text_or(tree_text(expected, "uid"), "");

    if ((!*version || tree_is(current, "metadata.resourceVersion", version)) &&
        (!*uid || tree_is(current, "metadata.uid", uid)))
        return true;
    exchange_refuse(exchange, 409, NULL,
                    "Operation cannot be fulfilled on %s.%s \"%s\": the object has been modified; please "
                    "apply your changes to the latest version and try again",
                    exchange->plural, exchange->group, exchange->name);
    return false;
}

/* Turns `object` into what the request asks for. */
static bool change(struct exchange *exchange, json_t *object)
{
    const char *manager = request_query(exchange->request, "fieldManager");
    bool strategic = has_type(exchange, "application/strategic-merge-patch+json") &&
                     (text_equal(exchange->group, "batch") || exchange->subresource);
    struct error error;

    if (method_of(exchange) != EVHTTP_REQ_PATCH) {
        json_auto_t *managers = json_incref(tree_get(object, "metadata.managedFields"));

        json_object_clear(object);
        json_object_update_new(object, json_deep_copy(exchange->sent));
        if (managers)
            tree_set(object, "metadata.managedFields", json_incref(managers));
        return true;
    }
    if (has_type(exchange, "application/json-patch+json")) {
        if (patch_operations(object, exchange->sent, &error))
            return true;
        exchange_refuse(exchange, 422, NULL, "%s", error.text);
    } else if (!json_is_object(exchange->sent)) {
        exchange_refuse(exchange, 400, NULL, "the patch must be an object");
    } else if (strategic || has_type(exchange, "application/merge-patch+json")) {
        patch_merge(object, exchange->sent, strategic);
        return true;
    } else if (!has_type(exchange, APPLY_PATCH)) {
        exchange_refuse(
            exchange, 415, NULL,
            "the patch must be application/merge-patch+json, application/json-patch+json or " APPLY_PATCH);
    } else if (!manager) {
        exchange_refuse(exchange, 422, NULL, "fieldManager is required for apply");
    } else {
        if (patch_apply(object, exchange->sent, manager, exchange_flag(exchange, "force"), &error))
            return true;
        exchange_refuse(exchange, 409, NULL, "Apply failed with 1 conflict: %s", error.text);
    }
    return false;
}

static void keep(struct exchange *exchange, json_t *object)
{
    json_decref(exchange->object);
    exchange->object = json_incref(object);
}

static void create(struct exchange *exchange)
{
    json_auto_t *object = json_object();

    if (!change(exchange, object) || !is_about_this(exchange, object))
        return;
    json_auto_t *manifest = as_manifest(object);
    const struct queue *taken = exchange->kind ? NULL
                                               : queue_find(&exchange->request->gateway->scheduler->queues,
                                                            tree_text(object, "metadata.name"));
    if (!exchange->kind)
        tree_copy(manifest, "status.state", object, "status.state");
    keep(exchange, manifest);
    if (taken)
        exchange_refuse(exchange, 409, "AlreadyExists", "queues.%s \"%s\" already exists", exchange->group,
                        taken->name);
    else
        delegate(exchange, exchange->kind ? route_submit : route_apply_queue, NULL, manifest);
}

static void scale(struct exchange *exchange, const json_t *current, const json_t *row)
{
    json_auto_t *wanted = read_scale(current, row);
    job_auto *job = intent_load_job(row);

    if (!change(exchange, wanted) || !meets_preconditions(exchange, tree_get(wanted, "metadata"), current))
        return;
    /* Go leaves a zero out. */
    json_auto_t *body = json_pack(
        "{s:o,s:s*}", "replicas",
        tree_get(wanted, "spec.replicas") ? json_incref(tree_get(wanted, "spec.replicas")) : json_integer(0),
        "role", job ? job->roles[job->scale_role].name : NULL);
    keep(exchange, wanted);
    tree_copy(wanted, "metadata", current, "metadata");
    if (job && json_is_integer(tree_get(body, "replicas")) &&
        tree_int(body, "replicas", 0) == job->roles[job->scale_role].replicas)
        exchange_reply(exchange, 200, wanted);
    else
        delegate(exchange, route_scale, tree_text(row, "id"), body);
}

static void update(struct exchange *exchange, const json_t *current, const json_t *row)
{
    json_auto_t *object = json_deep_copy(current);

    tree_set(object, "apiVersion", json_string(exchange->api_version));
    if (!change(exchange, object) || !is_about_this(exchange, object) ||
        !meets_preconditions(exchange, tree_get(object, "metadata"), current))
        return;
    json_auto_t *manifest = as_manifest(object);
    json_auto_t *before = as_manifest(current);
    tree_copy(manifest, "apiVersion", current, "apiVersion");
    tree_copy(manifest, "metadata.namespace", current, "metadata.namespace");
    tree_copy(object, "metadata.uid", current, "metadata.uid");
    keep(exchange, object);
    if (json_equal(manifest, before)) {
        on_written(exchange, 200, NULL);
        return;
    }
    exchange->on_conflict = try_again;
    if (exchange->kind) {
        edit_job(exchange->request, row, manifest, exchange->dry_run);
        return;
    }
    tree_copy(manifest, "status.state", current, "status.state");
    delegate(exchange, route_apply_queue, exchange->name, manifest);
}

static void delete_object(struct exchange *exchange, json_t *current, const json_t *row)
{
    exchange->dry_run |= json_array_size(tree_get(exchange->sent, "dryRun")) > 0;
    exchange->on_success = on_deleted;
    keep(exchange, current);
    if (!meets_preconditions(exchange, tree_get(exchange->sent, "preconditions"), current))
        return;
    if (tree_is(exchange->sent, "propagationPolicy", "Orphan"))
        exchange_refuse(exchange, 400, NULL,
                        "a job's pods cannot be orphaned, since they count against its queue");
    else if (exchange->dry_run && exchange->kind)
        on_deleted(exchange, 200, NULL);
    else
        delegate(exchange, exchange->kind ? route_delete_job : route_delete_queue,
                 tree_text(row, exchange->kind ? "id" : "name"), NULL);
}

static void on_found(void *context, json_t *result, const char *failure)
{
    struct exchange *exchange = context;
    const json_t *row = json_array_get(tree_get(result, "items"), 0);

    if (reply_store_failure(exchange->request, failure))
        return;
    json_auto_t *current = row ? object_from_row(exchange, row, true) : NULL;
    if (!current && has_type(exchange, APPLY_PATCH) && method_of(exchange) == EVHTTP_REQ_PATCH &&
        !exchange->subresource)
        create(exchange);
    else if (!current)
        exchange_not_found(exchange);
    else if (method_of(exchange) == EVHTTP_REQ_DELETE)
        delete_object(exchange, current, row);
    else if (exchange->subresource)
        scale(exchange, current, row);
    else
        update(exchange, current, row);
}

static void look_up(void *context)
{
    struct exchange *exchange = context;
    struct object_filter filter = exchange_filter(exchange, 1);

    store_list_objects(exchange->request->gateway->store, &filter, on_found, exchange);
}

static bool is_allowed(const struct exchange *exchange)
{
    enum evhttp_cmd_type method = method_of(exchange);

    if (!exchange->name)
        return method == EVHTTP_REQ_POST && (exchange->namespace || !exchange->kind);
    return method == EVHTTP_REQ_DELETE ? !exchange->subresource
                                       : (method == EVHTTP_REQ_PUT || method == EVHTTP_REQ_PATCH) &&
                                             !text_equal(exchange->subresource, "status");
}

void write_object(struct exchange *exchange)
{
    struct request *request = exchange->request;
    struct error error;

    request_read_body(request);
    json_auto_t *documents = document_parse(request->body, request->length, &error);
    exchange->sent = json_incref(json_array_get(documents, 0));
    exchange->dry_run = request_query(request, "dryRun") != NULL;
    exchange->on_success = on_written;
    if (!is_allowed(exchange))
        exchange_refuse(exchange, 405, NULL, "Muster's gateway does not take this method here");
    else if (has_type(exchange, "application/vnd.kubernetes."))
        exchange_refuse(exchange, 415, NULL,
                        "Muster's gateway takes JSON or YAML; with `kubectl create job`, add "
                        "--dry-run=client -o yaml and apply that");
    else if (!documents || json_array_size(documents) > 1 ||
             (!exchange->sent && method_of(exchange) != EVHTTP_REQ_DELETE))
        exchange_refuse(exchange, 400, NULL, "%s",
                        documents ? "the body must hold one document" : error.text);
    else if (exchange->name)
        look_up(exchange);
    else
        create(exchange);
}
