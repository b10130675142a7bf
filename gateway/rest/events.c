/* Every job's events: server-sent as they come, or the past ones a page at a time. */
#include "gateway/rest/handlers.h"

struct event_cursor {
    int64_t after; /* A negative number stands for the present. */
    bool started;
};

static void read_events(struct request *request, store_done *done, void *context)
{
    const struct event_cursor *place = request_state(request);

    jobs_list_events(request_services(request)->jobs, request_caller(request),
                     request_query(request, "namespace"), place->after, done, context);
}

static bool write_events(struct request *request, const struct store_result *result, struct feed_page *page)
{
    struct event_cursor *place = request_state(request);

    if (result->failure)
        return false;
    /* A place beyond the last is from before a backup was restored. */
    if (!place->started)
        text_printf(&page->text, "retry: 1000\nid: %lld\n\n",
                    (long long)(place->after < 0 ? result->seq : min64(place->after, result->seq)));
    for (size_t i = 0; i < result->count; i++) {
        json_auto_t *view = event_view(request, &result->events[i]);
        autofree char *data = tree_dump(view);

        text_printf(&page->text, "id: %lld\ndata: %s\n\n", (long long)result->events[i].seq, data);
    }
    *place = (struct event_cursor){result->seq, true};
    page->more = result->more;
    return true;
}

void route_events(struct request *request)
{
    static const struct feed_source source = {"text/event-stream", ":\n\n", read_events, write_events};
    const char *last = request_header(request, "Last-Event-ID");
    struct event_cursor *place = xcalloc(1, sizeof *place);

    place->after = -1;
    request_set_state(request, place, free);
    if (!request_number(request, "after", 0, INT64_MAX, &place->after))
        return;
    if (last && !(text_to_int(last, &place->after) && place->after >= 0))
        request_refuse(request, PROBLEM_MALFORMED, "Last-Event-ID", "must be the id of an earlier event");
    else
        reply_feed(request, &source, 0);
}

static void on_history(void *request, const struct store_result *result)
{
    if (reply_store_failure(request, result->failure))
        return;
    json_t *items = json_array();
    ARRAY_EACH(event, result->events, result->count)
        json_array_append_new(items, event_view(request, event));
    page_reply(request, items, result->seq);
}

void route_history(struct request *request)
{
    const char *since = request_query(request, "since");
    struct event_filter filter = {.reason = request_query(request, "reason"),
                                  .namespace = request_query(request, "namespace"),
                                  .since = clock_parse(since)};

    if (since && !filter.since)
        request_refuse(request, PROBLEM_MALFORMED, "since", "must be a time, such as 2026-01-31T09:00:00Z");
    else if (page_read_query(request, &filter.before, &filter.limit))
        jobs_search_events(request_services(request)->jobs, request_caller(request), filter, on_history,
                           request);
}
