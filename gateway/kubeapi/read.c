/* Get and list. */
#include "gateway/kubeapi/exchange.h"

enum { BATCH = 100, LARGEST_LIST = 64 << 20, MOST_EVENTS = 1000 };

json_t *read_scale(const json_t *object, const json_t *row)
{
    static const char *const kept[] = {"metadata.name", "metadata.namespace", "metadata.uid",
                                       "metadata.resourceVersion", "metadata.creationTimestamp"};
    job_auto *job = intent_load_job(row);
    const struct role *role = job ? &job->roles[job->scale_role] : &(struct role){.name = ""};
    json_t *scale = json_pack(
        "{s:s,s:s,s:{s:i},s:{s:I}}", "kind", "Scale", "apiVersion", "autoscaling/v1", "spec", "replicas",
        role->replicas, "status", "replicas",
        (json_int_t)tree_int(json_object_get(tree_get(row, "status.roles"), role->name), "active", 0));

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        tree_copy(scale, kept[i], object, kept[i]);
    return scale;
}

static void on_object(void *context, json_t *result, const char *failure)
{
    struct exchange *exchange = context;
    const json_t *row = json_array_get(tree_get(result, "items"), 0);

    if (reply_store_failure(exchange->request, failure))
        return;
    json_auto_t *object = row ? object_from_row(exchange, row, false) : NULL;
    json_auto_t *shown = !object                                      ? NULL
                         : text_equal(exchange->subresource, "scale") ? read_scale(object, row)
                                                                      : table_present(exchange, object, row);
    if (shown)
        exchange_reply(exchange, exchange->status ? exchange->status : 200, shown);
    else
        exchange_not_found(exchange);
}

void read_object(struct exchange *exchange)
{
    struct object_filter filter = exchange_filter(exchange, 1);

    store_list_objects(exchange->request->gateway->store, &filter, on_object, exchange);
}

/* Items are kept as text, which is many times smaller. `place` is VERSION/NAME/NAMESPACE. */
struct listing {
    struct exchange *exchange;
    int64_t version, left;
    char *place;
    struct text items;
};

static void read_batch(struct listing *listing);

static void finish(struct listing *listing, bool more)
{
    struct exchange *exchange = listing->exchange;
    json_auto_t *list = table_list(exchange, listing->version);

    if (!exchange->as_table || more)
        tree_set(list, "metadata.continue", json_string(more ? listing->place : ""));
    autofree char *head = tree_dump(list);
    autofree char *text = xasprintf("%.*s,\"%s\":[%s]}", (int)strlen(head) - 1, head,
                                    exchange->as_table ? "rows" : "items", text_get(&listing->items));
    reply_text(exchange->request, 200, "application/json", text);
}

static void on_batch(void *context, json_t *result, const char *failure)
{
    struct listing *listing = context;
    struct exchange *exchange = listing->exchange;
    bool more = json_array_size(tree_get(result, "items")) == BATCH;

    if (!listing->version)
        listing->version = tree_int(result, "version", 0);
    TREE_EACH(row, tree_get(result, "items")) {
        json_auto_t *object = object_from_row(exchange, row, false);
        bool selected = object && exchange_selects(exchange, object);

        if (selected && listing->left-- <= 0) {
            more = true;
            break;
        }
        text_replace(&listing->place,
                     FORMAT("%lld/%s/%s", (long long)listing->version, tree_text(row, "name"),
                            text_or(tree_text(row, "namespace"), "")));
        json_auto_t *shown = selected ? table_row(exchange, object, row) : NULL;
        autofree char *text = tree_dump(shown);
        if (text)
            text_join(&listing->items, ",", "%s", text);
    }
    if (!failure && more && listing->left >= 0 && listing->items.length < LARGEST_LIST) {
        read_batch(listing);
        return;
    }
    if (failure)
        reply_store_failure(exchange->request, failure);
    else if (listing->version < tree_int(result, "forgotten", 0))
        exchange_refuse(exchange, 410, NULL, "the continue token is too old; list again from the start");
    else if (more && !request_query(exchange->request, "limit"))
        exchange_refuse(exchange, 400, NULL, "the list is too large for one reply; set limit");
    else
        finish(listing, more);
    text_clear(&listing->items);
    free(listing->place);
    free(listing);
}

static void read_batch(struct listing *listing)
{
    struct object_filter filter = exchange_filter(listing->exchange, BATCH);
    autofree char *place = xstrdup(listing->place);
    char *rest = place;

    text_to_int(strsep(&rest, "/"), &listing->version);
    filter.after_name = strsep(&rest, "/");
    filter.after_namespace = rest;
    store_list_objects(listing->exchange->request->gateway->store, &filter, on_batch, listing);
}

void read_list(struct exchange *exchange)
{
    const char *place = request_query(exchange->request, "continue");
    int64_t limit = 0;

    if (!request_number(exchange->request, "limit", 0, INT64_MAX, &limit))
        return;
    if (place && (!strtoll(place, NULL, 10) || strchr(place, '/') == strrchr(place, '/'))) {
        exchange_refuse(exchange, 400, NULL, "continue must be that of an earlier page");
        return;
    }
    struct listing *listing = xcalloc(1, sizeof *listing);
    *listing = (struct listing){exchange, .left = limit ? limit : INT64_MAX, .place = xstrdup(place)};
    read_batch(listing);
}

static void add_item(const struct exchange *exchange, json_t *list, const json_t *object)
{
    if (exchange_selects(exchange, object))
        json_array_append_new(tree_get(list, exchange->as_table ? "rows" : "items"),
                              table_row(exchange, object, NULL));
}

static json_t *event_of(const struct exchange *exchange, json_t *row)
{
    const struct kind *kind = kinds_by_resource(tree_text(row, "resource"), NULL);
    json_auto_t *time = tree_moment(tree_int(row, "at", 0) / SECOND * SECOND);
    json_auto_t *name = tree_format("%s.%lld", tree_text(row, "name"), (long long)tree_int(row, "seq", 0));
    bool usual = tree_is(row, "reason", tree_text(row, "state"))
                     ? !tree_is(row, "state", "Failed")
                     : tree_is(row, "reason", "Submitted") || tree_is(row, "reason", "Placed") ||
                           tree_is(row, "reason", "Resized") || tree_is(row, "reason", "Resumed");

    jobs_present_event(exchange->request, row);
    return json_pack("{s:s,s:s,s:{s:O,s:O,s:O},s:{s:s*,s:s*,s:O,s:O,s:O},s:O,s:O,s:s,s:{s:s},s:O,s:O,s:i}",
                     "apiVersion", "v1", "kind", "Event", "metadata", "name", name, "namespace",
                     tree_get(row, "namespace"), "creationTimestamp", time, "involvedObject", "apiVersion",
                     kind ? kind->api_version : NULL, "kind", kind ? kind->name : NULL, "namespace",
                     tree_get(row, "namespace"), "name", tree_get(row, "name"), "uid", tree_get(row, "id"),
                     "reason", tree_get(row, "reason"), "message", tree_get(row, "message"), "type",
                     usual ? "Normal" : "Warning", "source", "component", "muster-gateway", "firstTimestamp",
                     time, "lastTimestamp", time, "count", 1);
}

static void on_events(void *context, json_t *rows, const char *failure)
{
    struct exchange *exchange = context;

    if (reply_store_failure(exchange->request, failure))
        return;
    json_auto_t *list = table_list(exchange, 0);
    tree_array(list, exchange->as_table ? "rows" : "items");
    for (size_t i = json_array_size(rows); i-- > 0;) {
        json_auto_t *event = event_of(exchange, json_array_get(rows, i));

        add_item(exchange, list, event);
    }
    exchange_reply(exchange, 200, list);
}

void read_events(struct exchange *exchange)
{
    struct object_filter filter = exchange_filter(exchange, MOST_EVENTS);

    filter.name = exchange_field(exchange, "involvedObject.name");
    if (exchange->name)
        exchange_refuse(exchange, 405, NULL, "Muster's gateway lists events, but does not get them by name");
    else
        store_list_object_events(exchange->request->gateway->store, &filter, on_events, exchange);
}

static json_t *namespace_named(const char *name)
{
    return json_pack("{s:s,s:s,s:{s:o},s:{s:s}}", "apiVersion", "v1", "kind", "Namespace", "metadata", "name",
                     tree_string(name), "status", "phase", "Active");
}

/* A job may name a namespace that no cluster has yet, so any that the caller has is said to exist. */
void read_namespaces(struct exchange *exchange)
{
    const struct scheduler *scheduler = exchange->request->gateway->scheduler;
    json_auto_t *reply = table_list(exchange, 0);
    json_auto_t *seen = json_object();

    if (exchange->name && !caller_sees(exchange->request->caller, exchange->name)) {
        exchange_refuse(exchange, 403, NULL, "the token does not have that namespace");
        return;
    }
    if (exchange->name) {
        json_auto_t *object = namespace_named(exchange->name);
        json_auto_t *shown = table_present(exchange, object, NULL);

        exchange_reply(exchange, 200, shown);
        return;
    }
    scheduler_refresh(exchange->request->gateway->scheduler);
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        for (const struct site_namespace *each = scheduler->candidates[i]->site.namespaces; each;
             each = each->hh.next)
            if (caller_sees(exchange->request->caller, each->name))
                json_object_set_new(seen, each->name, namespace_named(each->name));
    tree_array(reply, exchange->as_table ? "rows" : "items");
    TREE_EACH_FIELD(each, seen)
        add_item(exchange, reply, each.value);
    exchange_reply(exchange, 200, reply);
}
