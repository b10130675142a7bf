/* Get and list, of jobs and queues. */
#include "gateway/kubeapi/exchange.h"

enum { BATCH = 100, LARGEST_LIST = 64 << 20 };

void read_reply(struct exchange *exchange, int status, const struct object_row *row)
{
    json_auto_t *object = row ? object_from_row(exchange, row, false) : NULL;

    if (!object)
        exchange_not_found(exchange);
    else if (text_equal(exchange->subresource, "scale"))
        reply_json(exchange->request, status, object_scale(object, row->job));
    else
        reply_json(exchange->request, status, table_present(exchange, object, (struct table_source){row}));
}

static void on_object(void *context, const struct store_result *result)
{
    struct exchange *exchange = context;

    if (!reply_store_failure(exchange->request, result->failure))
        read_reply(exchange, 200, result->objects);
}

void read_object(struct exchange *exchange)
{
    jobs_list_objects(exchange->jobs, request_caller(exchange->request), exchange_filter(exchange, 1),
                      on_object, exchange);
}

/* Items are kept as text, which is many times smaller. `place` is VERSION/NAME/NAMESPACE. */
struct listing {
    struct exchange *exchange; /* NULL once its client has hung up */
    int64_t version, left;
    char *place;
    struct text items;
};

static void read_batch(struct listing *listing);

static void finish(struct listing *listing, bool more)
{
    struct exchange *exchange = listing->exchange;
    json_auto_t *list = table_list(exchange, listing->version);
    const char *field = exchange->as_table ? "rows" : "items";

    if (!exchange->as_table || more)
        tree_set(list, "metadata.continue", json_string(more ? listing->place : ""));
    json_object_del(list, field);
    autofree char *head = tree_dump(list);
    autofree char *text =
        xasprintf("%.*s,\"%s\":[%s]}", (int)strlen(head) - 1, head, field, text_get(&listing->items));
    reply_text(exchange->request, 200, "application/json", text);
}

/* Returns false if the list is full without it. */
static bool add_item(struct listing *listing, const struct object_row *row)
{
    const struct exchange *exchange = listing->exchange;
    json_auto_t *object = object_from_row(exchange, row, false);
    bool selected = object && exchange_selects(exchange, object);

    if (selected && listing->left-- <= 0)
        return false;
    text_replace(&listing->place,
                 FORMAT("%lld/%s/%s", (long long)listing->version, row->name, text_or(row->namespace, "")));
    json_auto_t *shown = selected ? table_row(exchange, object, (struct table_source){row}) : NULL;
    autofree char *text = tree_dump(shown);
    if (text)
        text_join(&listing->items, ",", "%s", text);
    return true;
}

static void destroy(struct listing *listing)
{
    text_clear(&listing->items);
    free(listing->place);
    free(listing);
}

static void on_batch(void *context, const struct store_result *result)
{
    struct listing *listing = context;
    size_t taken = 0;

    if (!listing->exchange) {
        destroy(listing);
        return;
    }
    struct request *request = listing->exchange->request;

    if (!listing->version)
        listing->version = result->version;
    while (taken < result->count && add_item(listing, &result->objects[taken]))
        taken++;
    bool more = result->more || taken < result->count;
    if (more && listing->left >= 0 && listing->items.length < LARGEST_LIST) {
        read_batch(listing);
        return;
    }
    if (result->failure)
        reply_store_failure(request, result->failure);
    else if (listing->version < result->forgotten)
        request_refuse(request, PROBLEM_EXPIRED, NULL,
                       "the continue token is too old; list again from the start");
    else if (more && !request_query(request, "limit"))
        request_refuse(request, PROBLEM_MALFORMED, NULL, "the list is too large for one reply; set limit");
    else
        finish(listing, more);
    destroy(listing);
}

static void read_batch(struct listing *listing)
{
    const struct exchange *exchange = listing->exchange;
    struct object_filter filter = exchange_filter(exchange, BATCH);
    autofree char *place = xstrdup(listing->place);
    char *rest = place;

    text_to_int(strsep(&rest, "/"), &listing->version);
    filter.after_name = strsep(&rest, "/");
    filter.after_namespace = rest;
    /* The store has the labels of the normal form, which lacks Muster's own. */
    if (exchange->labels.count && !strstr(request_query(exchange->request, "labelSelector"), "muster.dev/"))
        filter.selector = request_query(exchange->request, "labelSelector");
    jobs_list_objects(exchange->jobs, request_caller(exchange->request), filter, on_batch, listing);
}

static void *start_listing(struct request *request)
{
    struct listing *listing = xcalloc(1, sizeof *listing);
    int64_t limit = 0;

    text_to_int(request_query(request, "limit"), &limit);
    *listing = (struct listing){exchange_of(request), .left = limit ? limit : INT64_MAX,
                                .place = xstrdup(request_query(request, "continue"))};
    read_batch(listing);
    return listing;
}

static void abandon_listing(void *listing)
{
    ((struct listing *)listing)->exchange = NULL;
}

void read_list(struct exchange *exchange)
{
    static const struct request_work work = {LANE_LISTS, start_listing, abandon_listing};
    const char *place = request_query(exchange->request, "continue");
    int64_t limit = 0;

    if (!request_number(exchange->request, "limit", 0, INT64_MAX, &limit))
        return;
    if (place && (!strtoll(place, NULL, 10) || strchr(place, '/') == strrchr(place, '/'))) {
        request_refuse(exchange->request, PROBLEM_MALFORMED, NULL,
                       "continue must be that of an earlier page");
        return;
    }
    request_queue(exchange->request, &work);
}
