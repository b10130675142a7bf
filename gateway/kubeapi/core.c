/* Events and Namespaces, which the gateway makes up from what it knows. */
#include "gateway/kubeapi/exchange.h"

enum { MOST_EVENTS = 1000 };

static bool is_usual(const struct event_row *event)
{
    static const char *const usual[] = {"Submitted", "Placed", "Resized", "Resumed", "Moved"};
    const char *reason = reason_word(&event->reason);

    return text_equal(reason, job_state_names[event->state])
               ? event->state != STATE_FAILED
               : text_index(reason, usual, ARRAY_LEN(usual)) >= 0;
}

static json_t *event_of(const struct exchange *exchange, const struct event_row *event)
{
    const struct kind *kind = kinds_by_resource(event->resource, NULL);
    json_auto_t *time = tree_moment(event->at / SECOND * SECOND);
    autofree char *message = reason_describe(&event->reason, request_caller(exchange->request));
    json_t *subject = json_pack("{s:s*,s:s*,s:s,s:s,s:s}", "apiVersion", kind ? kind->api_version : NULL,
                                "kind", kind ? kind->name : NULL, "namespace", event->namespace, "name",
                                event->name, "uid", event->id);

    return json_pack("{s:s,s:s,s:{s:o,s:o,s:s,s:O},s:o,s:o,s:o,s:s,s:{s:s},s:O,s:O,s:i}", "apiVersion", "v1",
                     "kind", "Event", "metadata", "name",
                     tree_format("%s.%lld", event->name, (long long)event->seq), "resourceVersion",
                     tree_format("%lld", (long long)event->seq + 1), "namespace", event->namespace,
                     "creationTimestamp", time, "involvedObject", subject, "reason",
                     tree_string(reason_word(&event->reason)), "message", tree_string(message), "type",
                     is_usual(event) ? "Normal" : "Warning", "source", "component", "muster-gateway",
                     "firstTimestamp", time, "lastTimestamp", time, "count", 1);
}

static void on_events(void *context, const struct store_result *result)
{
    struct exchange *exchange = context;

    if (reply_store_failure(exchange->request, result->failure))
        return;
    if (result->count == MOST_EVENTS)
        exchange_warn(exchange, json_pack("[{s:s,s:s}]", "field", "older events are left out", "message",
                                          "`kubectl describe` shows those of one job"));
    json_t *list = table_list(exchange, result->seq + 1);
    for (size_t i = result->count; i-- > 0;) {
        json_auto_t *event = event_of(exchange, &result->events[i]);

        table_add(exchange, list, event, (struct table_source){0});
    }
    reply_json(exchange->request, 200, list);
}

static void read_news(struct request *request, store_done *done, void *context)
{
    const struct exchange *exchange = exchange_of(request);

    jobs_list_events(exchange->jobs, request_caller(request), exchange->namespace, exchange->watch.after,
                     done, context);
}

static bool write_news(struct request *request, const struct store_result *result, struct feed_page *page)
{
    struct exchange *exchange = exchange_of(request);

    for (size_t i = 0; i < result->count; i++) {
        json_auto_t *event = event_of(exchange, &result->events[i]);

        if (exchange_selects(exchange, event))
            watch_add_event(&page->text, "ADDED", table_present(exchange, event, (struct table_source){0}));
    }
    exchange->watch.after = result->seq;
    page->more = result->more;
    return !result->failure;
}

/* A version is one more than the last event's seq, so that 0 can mean the present. */
static void watch_events(struct exchange *exchange)
{
    static const struct feed_source source = {"application/json", NULL, read_news, write_news};
    int64_t version = 0, timeout;

    if (!watch_read_query(exchange, &version, &timeout))
        return;
    exchange->watch.after = version - 1;
    reply_feed(exchange->request, &source, timeout);
}

void core_serve_events(struct exchange *exchange)
{
    struct object_filter filter = exchange_filter(exchange, MOST_EVENTS);

    filter.name = exchange_field(exchange, "involvedObject.name");
    if (exchange->name)
        request_refuse(exchange->request, PROBLEM_WRONG_METHOD, NULL,
                       "Muster's gateway lists events, but does not get them by name");
    else if (exchange_flag(exchange, "sendInitialEvents"))
        request_refuse(exchange->request, PROBLEM_INVALID, "sendInitialEvents",
                       "is not served for events; list them, and then watch");
    else if (exchange_flag(exchange, "watch"))
        watch_events(exchange);
    else
        jobs_list_object_events(exchange->jobs, request_caller(exchange->request), filter, on_events,
                                exchange);
}

static json_t *namespace_named(const char *name)
{
    return json_pack("{s:s,s:s,s:{s:o},s:{s:s}}", "apiVersion", "v1", "kind", "Namespace", "metadata", "name",
                     tree_string(name), "status", "phase", "Active");
}

static void add_namespace(void *by_name, const char *name)
{
    json_object_set_new(by_name, name, namespace_named(name));
}

static void list_namespaces(struct exchange *exchange)
{
    json_t *list = table_list(exchange, 0);
    json_auto_t *by_name = json_object();

    admin_each_namespace(exchange->admin, request_caller(exchange->request), add_namespace, by_name);
    TREE_EACH_FIELD(each, by_name)
        table_add(exchange, list, each.value, (struct table_source){0});
    reply_json(exchange->request, 200, list);
}

/* Helm's --create-namespace goes on if it is told that the namespace exists. */
void core_refuse_namespace(struct exchange *exchange)
{
    const char *name = text_or(tree_text(exchange->write.sent, "metadata.name"), "");

    if (caller_sees(request_caller(exchange->request), name))
        request_refuse(exchange->request, PROBLEM_NAME_TAKEN, NULL, "it exists");
    else
        request_refuse(exchange->request, PROBLEM_FORBIDDEN, NULL, "the token does not have that namespace");
}

/* A job may name a namespace that no cluster has yet, so any that the caller has is said to exist. */
void core_serve_namespaces(struct exchange *exchange)
{
    json_auto_t *object = exchange->name ? namespace_named(exchange->name) : NULL;

    if (!object)
        list_namespaces(exchange);
    else
        reply_json(exchange->request, 200, table_present(exchange, object, (struct table_source){0}));
}
