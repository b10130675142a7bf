/* A watch reads the store from its own version on. It gives each object as it is now, so a client that is
 * behind skips the states in between. */
#include "gateway/kubeapi/exchange.h"

enum { PAGE = 100, LONGEST_SECONDS = 3600 };

void watch_add_event(struct text *out, const char *type, json_t *object)
{
    json_auto_t *event = json_pack("{s:s,s:o}", "type", type, "object", object);
    autofree char *line = tree_dump(event);

    text_printf(out, "%s\n", line);
}

static json_t *bookmark(const struct exchange *exchange)
{
    return json_pack("{s:s,s:s,s:{s:o}}", "apiVersion", exchange->api_version, "kind", exchange->kind_name,
                     "metadata", "resourceVersion", tree_format("%lld", (long long)exchange->watch.after));
}

static void expire(struct request *request, struct feed_page *page)
{
    const struct exchange *exchange = exchange_of(request);

    if (exchange_flag(exchange, "allowWatchBookmarks") && !exchange->watch.initial && !exchange->as_table)
        watch_add_event(&page->text, "BOOKMARK", bookmark(exchange));
}

static void add_change(const struct exchange *exchange, const struct object_row *row, struct text *out)
{
    const struct watch_place *place = &exchange->watch;
    bool is_new = !row->deleted_at && row->born > place->known;

    if (row->deleted_at && row->version <= place->began)
        return;
    json_auto_t *object = object_from_row(exchange, row, false);
    bool selected = object && exchange_selects(exchange, object);
    /* New labels may have taken it out of the selection. If they had not, the client ignores this. */
    bool left = object && !selected && !is_new && exchange->labels.count && row->edited > place->known;
    if (selected || left)
        watch_add_event(out,
                        row->deleted_at || left ? "DELETED"
                        : is_new                ? "ADDED"
                                                : "MODIFIED",
                        table_present(exchange, object, (struct table_source){row}));
}

void watch_end_initial_events(struct exchange *exchange, int64_t version, struct text *out)
{
    exchange->watch.after = version;
    if (!exchange_flag(exchange, "sendInitialEvents"))
        return;
    json_t *mark = bookmark(exchange);
    tree_set_entry(mark, "metadata.annotations", "k8s.io/initial-events-end", "true");
    watch_add_event(out, "BOOKMARK", mark);
}

static void catch_up(struct exchange *exchange, int64_t version, struct text *out)
{
    struct watch_place *place = &exchange->watch;

    place->known = place->after = version;
    if (place->initial)
        watch_end_initial_events(exchange, version, out);
    place->initial = false;
}

void watch_end_in_error(const struct exchange *exchange, const char *failure, int64_t version, int64_t other,
                        struct feed_page *page)
{
    page->last = true;
    watch_add_event(&page->text, "ERROR",
                    status_of(exchange, failure ? PROBLEM_UNAVAILABLE : PROBLEM_EXPIRED,
                              text_or(failure, FORMAT("too old resource version: %lld (%lld)",
                                                      (long long)version, (long long)other))));
}

json_t *watch_remember(const json_t *object)
{
    static const char *const kept[] = {"apiVersion",
                                       "kind",
                                       "metadata.name",
                                       "metadata.namespace",
                                       "metadata.uid",
                                       "metadata.resourceVersion",
                                       "metadata.creationTimestamp",
                                       "metadata.labels",
                                       "spec.nodeName",
                                       "status.phase"};
    json_auto_t *memory = json_object();

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        tree_copy(memory, kept[i], object, kept[i]);
    autofree char *text = tree_dump(memory);
    return json_string(text);
}

void watch_add_deletion(const struct exchange *exchange, const json_t *memory, const char *cluster,
                        struct text *out)
{
    json_auto_t *object = tree_parse(json_string_value(memory));

    watch_add_event(out, "DELETED",
                    table_present(exchange, object, (struct table_source){.cluster = cluster}));
}

bool watch_charge_memory(const struct exchange *exchange, struct text *out)
{
    if (request_keep(exchange->request, tree_weight(exchange->seen)))
        return true;
    watch_add_event(
        out, "ERROR",
        status_of(
            exchange, PROBLEM_TOO_MANY,
            "this token's watches follow too many objects; close some, or narrow them with a selector"));
    return false;
}

void watch_add_missed_deletion(const struct exchange *exchange, struct text *out)
{
    const char *name = exchange_filter(exchange, 0).name;
    json_auto_t *object = json_pack("{s:s,s:s,s:{s:o*,s:o*,s:s}}", "apiVersion", exchange->api_version,
                                    "kind", exchange->kind_name, "metadata", "name", tree_string(name),
                                    "namespace", tree_string(exchange->namespace), "resourceVersion", "1");

    if (name)
        watch_add_event(out, "DELETED",
                        table_present(exchange, object, (struct table_source){.cluster = ""}));
}

static bool write_changes(struct request *request, const struct store_result *result, struct feed_page *page)
{
    struct exchange *exchange = exchange_of(request);
    struct watch_place *place = &exchange->watch;

    if (place->initial && !place->began)
        place->began = result->version;
    if (result->failure || max64(place->after, place->began) < result->forgotten ||
        place->after > result->version) {
        watch_end_in_error(exchange, result->failure, place->after, result->forgotten, page);
        return true;
    }
    for (size_t i = 0; i < result->count; i++) {
        add_change(exchange, &result->objects[i], &page->text);
        place->after = result->objects[i].version;
    }
    page->more = result->more;
    if (!result->more)
        catch_up(exchange, result->version, &page->text);
    return true;
}

static void read_changes(struct request *request, store_done *done, void *context)
{
    const struct exchange *exchange = exchange_of(request);
    struct object_filter filter = exchange_filter(exchange, PAGE);

    filter.after = exchange->watch.after;
    jobs_list_changes(exchange->jobs, request_caller(request), filter, done, context);
}

bool watch_read_query(struct exchange *exchange, int64_t *version, int64_t *timeout)
{
    int64_t seconds = 0;
    bool read = request_number(exchange->request, "resourceVersion", 0, INT64_MAX, version) &&
                request_number(exchange->request, "timeoutSeconds", 0, INT64_MAX, &seconds);

    if (read && exchange_flag(exchange, "sendInitialEvents"))
        *version = 0;
    *timeout = (seconds ? min64(seconds, LONGEST_SECONDS) : LONGEST_SECONDS) * SECOND;
    return read;
}

void watch_objects(struct exchange *exchange)
{
    static const struct feed_source source = {"application/json", NULL, read_changes, write_changes, expire};
    int64_t after = 0, timeout;

    if (!watch_read_query(exchange, &after, &timeout))
        return;
    exchange->watch = (struct watch_place){after, after, .initial = !after};
    reply_feed(exchange->request, &source, timeout);
}
