/* GET /v1/events: every job's events, server-sent. */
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
