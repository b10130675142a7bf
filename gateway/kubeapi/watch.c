/* A watch reads the store from its own version on. It gives each object as it is now, so a client that is
 * behind skips the states in between. */
#include "gateway/http/stream.h"
#include "gateway/kubeapi/exchange.h"

enum { PAGE = 100, LONGEST_SECONDS = 3600 };

struct watcher {
    struct exchange *exchange;
    struct stream *stream; /* both NULL once it has ended */
    struct timer *timeout;
    int64_t after;
    int64_t known; /* the client has the objects that were made up to this version */
    int64_t began; /* the version at which it got every object; 0 if it resumed */
    bool initial;  /* those are still being sent */
    bool reading, behind, blocked;
};

static void pull(struct watcher *watcher);

static void on_gone(void *context)
{
    struct watcher *watcher = context;

    timer_free(watcher->timeout);
    watcher->timeout = NULL;
    watcher->stream = NULL;
    watcher->exchange = NULL;
    if (!watcher->reading)
        free(watcher);
}

static void add_event(struct text *out, const char *type, json_t *object)
{
    json_auto_t *event = json_pack("{s:s,s:o}", "type", type, "object", object);
    autofree char *line = tree_dump(event);

    text_printf(out, "%s\n", line);
}

static json_t *bookmark(const struct watcher *watcher)
{
    return json_pack("{s:s,s:s,s:{s:o}}", "apiVersion", watcher->exchange->api_version, "kind",
                     watcher->exchange->kind_name, "metadata", "resourceVersion",
                     tree_format("%lld", (long long)watcher->after));
}

static void end(struct watcher *watcher, const struct text *last)
{
    stream_send(watcher->stream, "application/json", text_get(last), last->length);
    stream_end(watcher->stream, true);
    on_gone(watcher);
}

static void on_timeout(void *context)
{
    struct watcher *watcher = context;
    text_auto out = {0};

    if (exchange_flag(watcher->exchange, "allowWatchBookmarks") && !watcher->initial &&
        !watcher->exchange->as_table)
        add_event(&out, "BOOKMARK", bookmark(watcher));
    end(watcher, &out);
}

static void add_change(const struct watcher *watcher, const json_t *row, struct text *out)
{
    const struct exchange *exchange = watcher->exchange;
    bool deleted = tree_get(row, "deleted_at"),
         is_new = !deleted && tree_int(row, "born", 0) > watcher->known;

    if (deleted && tree_int(row, "version", 0) <= watcher->began)
        return;
    json_auto_t *object = object_from_row(exchange, row, false);
    bool selected = object && exchange_selects(exchange, object);
    /* New labels may have taken it out of the selection. If they had not, the client ignores this. */
    bool left = object && !selected && !is_new && exchange->labels.count &&
                tree_int(row, "edited", 0) > watcher->known;
    if (selected || left)
        add_event(out,
                  deleted || left ? "DELETED"
                  : is_new        ? "ADDED"
                                  : "MODIFIED",
                  table_present(exchange, object, row));
}

/* Merges the two lists by version, as far as both are known to be complete. Returns whether that is to the
 * end. */
static bool add_changes(struct watcher *watcher, const json_t *result, struct text *out)
{
    const json_t *lists[] = {tree_get(result, "items"), tree_get(result, "graves")};
    size_t next[] = {0, 0};

    while (next[0] < PAGE && next[1] < PAGE) {
        const json_t *rows[] = {json_array_get(lists[0], next[0]), json_array_get(lists[1], next[1])};
        int first = tree_int(rows[1], "version", INT64_MAX) < tree_int(rows[0], "version", INT64_MAX);

        if (!rows[first])
            return true;
        add_change(watcher, rows[first], out);
        watcher->after = tree_int(rows[first], "version", 0);
        next[first]++;
    }
    return false;
}

static void on_changes(void *context, json_t *result, const char *failure)
{
    struct watcher *watcher = context;
    int64_t version = tree_int(result, "version", 0);
    text_auto out = {0};

    watcher->reading = false;
    if (!watcher->stream) {
        free(watcher);
        return;
    }
    if (watcher->initial && !watcher->began)
        watcher->began = version;
    if (failure || max64(watcher->after, watcher->began) < tree_int(result, "forgotten", 0) ||
        watcher->after > version) {
        add_event(&out, "ERROR",
                  exchange_status(watcher->exchange, failure ? 503 : 410, NULL,
                                  text_or(failure, FORMAT("too old resource version: %lld (%lld)",
                                                          (long long)watcher->after,
                                                          (long long)tree_int(result, "forgotten", 0)))));
        end(watcher, &out);
        return;
    }
    if (add_changes(watcher, result, &out)) {
        watcher->known = watcher->after = version;
        json_t *mark = watcher->initial && exchange_flag(watcher->exchange, "sendInitialEvents")
                           ? bookmark(watcher)
                           : NULL;
        if (mark) {
            tree_set_entry(mark, "metadata.annotations", "k8s.io/initial-events-end", "true");
            add_event(&out, "BOOKMARK", mark);
        }
        watcher->initial = false;
    } else {
        watcher->behind = true;
    }
    if (out.length || !stream_has_started(watcher->stream))
        watcher->blocked = !stream_send(watcher->stream, "application/json", text_get(&out), out.length);
    pull(watcher);
}

static void pull(struct watcher *watcher)
{
    if (watcher->reading || watcher->blocked || !watcher->behind)
        return;
    struct object_filter filter = exchange_filter(watcher->exchange, PAGE);

    filter.after = watcher->after;
    watcher->reading = true;
    watcher->behind = false;
    store_list_changes(watcher->exchange->request->gateway->store, &filter, on_changes, watcher);
}

static void on_news(void *context)
{
    struct watcher *watcher = context;

    watcher->behind = true;
    pull(watcher);
}

static void on_drained(void *context)
{
    struct watcher *watcher = context;

    watcher->blocked = false;
    pull(watcher);
}

void watch_objects(struct exchange *exchange)
{
    static const struct stream_handlers handlers = {on_gone, on_drained, on_news};
    struct request *request = exchange->request;
    int64_t after = 0, seconds = 0;

    if (!request_number(request, "resourceVersion", 0, INT64_MAX, &after) ||
        !request_number(request, "timeoutSeconds", 0, INT64_MAX, &seconds))
        return;
    if (exchange_flag(exchange, "sendInitialEvents"))
        after = 0;
    struct watcher *watcher = xcalloc(1, sizeof *watcher);
    *watcher = (struct watcher){exchange, .after = after, .known = after, .initial = !after};
    watcher->stream = stream_open(request, &handlers, watcher);
    if (!watcher->stream) {
        free(watcher);
        return;
    }
    watcher->timeout = timer_new(request->gateway->loop, on_timeout, watcher);
    timer_set(watcher->timeout, (seconds ? min64(seconds, LONGEST_SECONDS) : LONGEST_SECONDS) * SECOND);
    on_news(watcher);
}
