/* A list of jobs, queues or companions. It is read in batches and sent at its client's pace, so its length
 * costs no memory. Its metadata comes last, since only then is it known whether a page follows. */
#include "gateway/kubeapi/exchange.h"

/* Nothing is sent before there is this much, so that a short list can still have warnings, or fail. */
enum { BATCH = 100, FIRST_CHUNK = 128 << 10 };

static const char *items_field(const struct exchange *exchange)
{
    return exchange->as_table ? "rows" : "items";
}

void list_begin(struct exchange *exchange)
{
    json_auto_t *list = table_list(exchange, 0);

    json_object_del(list, items_field(exchange));
    json_object_del(list, "metadata");
    autofree char *head = tree_dump(list);
    text_printf(&exchange->list.unsent, "%.*s,\"%s\":[", (int)strlen(head) - 1, head, items_field(exchange));
}

void list_end(struct exchange *exchange, bool more)
{
    struct list_progress *list = &exchange->list;
    json_auto_t *metadata = json_pack(
        "{s:o,s:o*}", "resourceVersion", tree_format("%lld", (long long)list->version), "continue",
        more || !(exchange->as_table || exchange->companion) ? tree_string(more ? list->place : "") : NULL);
    autofree char *text = tree_dump(metadata);

    text_printf(&list->unsent, "],\"metadata\":%s}\n", text);
}

void list_add(struct exchange *exchange, const json_t *object, struct table_source source)
{
    json_auto_t *shown = table_row(exchange, object, source);
    autofree char *text = tree_dump(shown);

    if (text)
        text_printf(&exchange->list.unsent, "%s%s", exchange->list.count++ ? "," : "", text);
}

/* Takes the reference to `object`, which may be NULL. Returns false if the list is full without it. */
static bool add_item(struct exchange *exchange, json_t *object, const char *namespace, const char *name,
                     const struct object_row *row)
{
    struct list_progress *list = &exchange->list;
    json_auto_t *whole = object;
    bool selected = whole && exchange_selects(exchange, whole);

    if (selected && list->count == list->limit)
        return false;
    text_replace(&list->place, FORMAT("%lld/%s/%s", (long long)list->version, name, text_or(namespace, "")));
    if (selected)
        list_add(exchange, whole, (struct table_source){row});
    return true;
}

static bool add_row(struct exchange *exchange, const struct store_result *result, size_t index)
{
    if (exchange->companion) {
        const struct companion_row *row = &result->companions[index];

        return add_item(exchange, companions_show(exchange, row), row->namespace, row->name, NULL);
    }
    const struct object_row *row = &result->objects[index];
    return add_item(exchange, object_from_row(exchange, row, false), row->namespace, row->name, row);
}

static bool write_batch(struct request *request, const struct store_result *result, struct feed_page *page)
{
    struct exchange *exchange = exchange_of(request);
    struct list_progress *list = &exchange->list;
    size_t taken = 0;

    if (result->failure)
        return false;
    list->version = list->version ? list->version : result->version;
    if (!exchange->companion && list->version < result->forgotten) {
        problem_set(&page->problem, PROBLEM_EXPIRED, NULL,
                    "the continue token is too old; list again from the start");
        return true;
    }
    while (taken < result->count && add_row(exchange, result, taken))
        taken++;
    page->more = result->more && taken == result->count;
    page->last = !page->more;
    if (page->last)
        list_end(exchange, taken < result->count);
    list->is_sending |= page->last || list->unsent.length >= FIRST_CHUNK;
    if (list->is_sending) {
        page->text = list->unsent;
        list->unsent = (struct text){0};
    }
    return true;
}

static void read_batch(struct request *request, store_done *done, void *context)
{
    struct exchange *exchange = exchange_of(request);
    struct object_filter filter = exchange_filter(exchange, BATCH);
    autofree char *place = xstrdup(exchange->list.place);
    char *rest = place;

    text_to_int(strsep(&rest, "/"), &exchange->list.version);
    filter.after_name = strsep(&rest, "/");
    filter.after_namespace = rest;
    /* The store has the labels of the normal form, which lacks Muster's own. */
    if (exchange->labels.count && !strstr(request_query(request, "labelSelector"), "muster.dev/"))
        filter.selector = request_query(request, "labelSelector");
    (exchange->companion ? jobs_list_companions : jobs_list_objects)(exchange->jobs, request_caller(request),
                                                                     filter, done, context);
}

void list_objects(struct exchange *exchange)
{
    static const struct feed_source source = {
        .type = "application/json", .read = read_batch, .write = write_batch, .is_list = true};
    const char *place = request_query(exchange->request, "continue");
    int64_t limit = 0;

    if (!request_number(exchange->request, "limit", 0, INT64_MAX, &limit))
        return;
    if (place && (!strtoll(place, NULL, 10) || strchr(place, '/') == strrchr(place, '/'))) {
        request_refuse(exchange->request, PROBLEM_MALFORMED, NULL,
                       "continue must be that of an earlier page");
        return;
    }
    exchange->list = (struct list_progress){.limit = limit ? limit : INT64_MAX, .place = xstrdup(place)};
    list_begin(exchange);
    reply_feed(exchange->request, &source, 0);
}
