/* GET /v1/events: every job's events, server-sent. Each stream reads the store from its own place, so it can
 * resume anywhere, and go at its reader's pace. */
#include "gateway/http/routes.h"
#include "gateway/http/stream.h"

enum { PAGE = 200 };

struct feed {
    struct request *request;
    struct stream *stream; /* both NULL once the client has gone */
    int64_t after;
    bool reading, behind, blocked;
};

static void pull(struct feed *feed);

static void add_event(const struct request *request, json_t *row, struct text *out)
{
    const char *wanted = request_query(request, "namespace"), *namespace = tree_text(row, "job.namespace");
    long long seq = tree_int(row, "seq", 0);

    if (!caller_sees(request->caller, namespace) || (wanted && !text_equal(wanted, namespace)))
        return;
    jobs_present_event(request, row);
    autofree char *data = tree_dump(row);
    text_printf(out, "id: %lld\ndata: %s\n\n", seq, data);
}

static void on_events(void *context, json_t *page, const char *failure)
{
    struct feed *feed = context;
    text_auto out = {0};

    feed->reading = false;
    if (!feed->stream) {
        free(feed);
        return;
    }
    if (failure) {
        if (stream_has_started(feed->stream))
            stream_end(feed->stream, false);
        else
            reply_store_failure(stream_abandon(feed->stream), failure);
        free(feed);
        return;
    }
    /* A place beyond the last is from before a backup was restored. */
    if (feed->after < 0 || feed->after > tree_int(page, "last", 0))
        feed->after = tree_int(page, "last", 0);
    if (!stream_has_started(feed->stream))
        text_printf(&out, "retry: 1000\nid: %lld\n\n", (long long)feed->after);
    TREE_EACH(row, tree_get(page, "items")) {
        feed->after = tree_int(row, "seq", 0);
        add_event(feed->request, row, &out);
    }
    feed->behind |= json_array_size(tree_get(page, "items")) == PAGE;
    feed->blocked = out.length && !stream_send(feed->stream, "text/event-stream", out.data, out.length);
    pull(feed);
}

static void pull(struct feed *feed)
{
    if (feed->reading || feed->blocked || !feed->behind)
        return;
    feed->reading = true;
    feed->behind = false;
    store_list_events(feed->request->gateway->store, feed->after, PAGE, on_events, feed);
}

static void on_news(void *context)
{
    struct feed *feed = context;

    feed->behind = true;
    pull(feed);
}

static void on_drained(void *context)
{
    struct feed *feed = context;

    feed->blocked = false;
    pull(feed);
}

static void on_gone(void *context)
{
    struct feed *feed = context;

    feed->stream = NULL;
    feed->request = NULL;
    if (!feed->reading)
        free(feed);
}

void route_events(struct request *request)
{
    static const struct stream_handlers handlers = {on_gone, on_drained, on_news, ":\n\n"};
    const char *last = request_header(request, "Last-Event-ID");
    int64_t after = -1;

    if (!request_number(request, "after", 0, INT64_MAX, &after))
        return;
    if (last && !(text_to_int(last, &after) && after >= 0)) {
        reply_problem(request, 400, "Last-Event-ID", "must be the id of an earlier event");
        return;
    }
    struct feed *feed = xcalloc(1, sizeof *feed);
    *feed = (struct feed){request, stream_open(request, &handlers, feed), after};
    if (feed->stream)
        on_news(feed);
    else
        free(feed);
}
