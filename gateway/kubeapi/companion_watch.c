/* A watch of companions. The store keeps no trace of a deleted one, so the watch remembers those that its
 * client has. It begins by going through them all, in silence up to the client's version. */
#include "gateway/kubeapi/exchange.h"

static const char *key_of(char key[TEXT_SHORT], const struct companion_row *row)
{
    return text_format_into(key, "%lld", (long long)row->born);
}

static void forget(struct exchange *exchange, const char *key, struct text *out)
{
    json_t *old = json_object_get(exchange->seen, key);

    if (old)
        watch_add_deletion(exchange, old, NULL, out);
    json_object_del(exchange->seen, key);
}

static void add_deletions(struct exchange *exchange, const struct store_result *result, struct text *out)
{
    json_auto_t *gone = json_copy(exchange->seen);
    char key[TEXT_SHORT];

    ARRAY_EACH(row, result->companions, result->count)
        json_object_del(gone, key_of(key, row));
    TREE_EACH_FIELD(each, gone)
        forget(exchange, each.key, out);
}

static void add_change(struct exchange *exchange, const struct companion_row *row, struct text *out)
{
    json_auto_t *object = jobs_show_companion(exchange->jobs, row, request_caller(exchange->request), NULL);
    const struct watch_place *place = &exchange->watch;
    char key[TEXT_SHORT];
    bool is_known =
        json_object_get(exchange->seen, key_of(key, row)) || (place->initial && row->born <= place->known);

    if (!exchange_selects(exchange, object)) {
        forget(exchange, key, out);
        return;
    }
    json_object_set_new(exchange->seen, key, watch_remember(object));
    if (row->version > place->known)
        watch_add_event(out, is_known ? "MODIFIED" : "ADDED",
                        table_present(exchange, object, (struct table_source){0}));
}

static bool write_changes(struct request *request, const struct store_result *result, struct feed_page *page)
{
    struct exchange *exchange = exchange_of(request);
    struct watch_place *place = &exchange->watch;

    if (result->failure || place->known > result->version) {
        watch_end_in_error(exchange, result->failure, place->known, result->version, page);
        return true;
    }
    add_deletions(exchange, result, &page->text);
    ARRAY_EACH(row, result->companions, result->count) {
        if (!row->body)
            continue;
        add_change(exchange, row, &page->text);
        place->after = row->version;
    }
    page->more = result->more;
    page->last = !watch_charge_memory(exchange, &page->text);
    if (result->more || page->last || !place->initial)
        return true;
    if (place->known && !result->count)
        watch_add_missed_deletion(exchange, &page->text);
    watch_end_initial_events(exchange, result->version, &page->text);
    place->initial = false;
    return true;
}

static void read_changes(struct request *request, store_done *done, void *context)
{
    struct exchange *exchange = exchange_of(request);
    struct object_filter filter = exchange_filter(exchange, 0);

    filter.after = exchange->watch.after;
    exchange->watch.changes = jobs_count_companion_changes(exchange->jobs);
    jobs_list_companion_changes(exchange->jobs, request_caller(request), filter, done, context);
}

static bool has_news(struct request *request)
{
    const struct exchange *exchange = exchange_of(request);

    return exchange->watch.changes != jobs_count_companion_changes(exchange->jobs);
}

void companions_serve_watch(struct exchange *exchange)
{
    static const struct feed_source source = {
        .type = "application/json", .read = read_changes, .write = write_changes, .has_news = has_news};
    int64_t version = 0, timeout;

    if (!watch_read_query(exchange, &version, &timeout))
        return;
    exchange->seen = json_object();
    exchange->watch = (struct watch_place){.known = version, .initial = true};
    reply_feed(exchange->request, &source, timeout);
}
