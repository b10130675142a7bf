/* Streams pages of the store, each at its caller's turn and once the last has been read. */
#include "gateway/server/chunks.h"

struct feed {
    const struct feed_source *source;
    struct request *request;
    struct stream *stream; /* Both are NULL once the feed has ended. */
    struct timer *timeout;
    bool reading, behind, blocked;
};

static void pull(struct feed *feed);

static void on_gone(void *context)
{
    struct feed *feed = context;

    timer_free(feed->timeout);
    *feed = (struct feed){.reading = feed->reading};
    if (!feed->reading)
        free(feed);
}

static void send_page(struct feed *feed, struct feed_page *page)
{
    /* The client of a watch waits for the headers, but a list may yet fail with a status of its own. */
    bool begins = !stream_has_started(feed->stream) && !feed->source->is_list;

    if (!page->problem.kind && (page->text.length || begins))
        feed->blocked = !stream_send(feed->stream, text_get(&page->text), page->text.length);
    text_clear(&page->text);
    feed->behind |= page->more;
    if (page->last || page->problem.kind) {
        stream_end(feed->stream, &page->problem);
        problem_clear(&page->problem);
        on_gone(feed);
        return;
    }
    charge_end(&feed->request->turn);
    pull(feed);
}

static void on_read(void *context, const struct store_result *result)
{
    struct feed *feed = context;
    struct feed_page page = {0};

    feed->reading = false;
    if (!feed->stream) {
        free(feed);
        return;
    }
    if (!feed->source->write(feed->request, result, &page))
        problem_check_store(&page.problem, result->failure);
    send_page(feed, &page);
}

static void on_turn(void *context)
{
    struct feed *feed = context;

    feed->reading = true;
    feed->behind = false;
    feed->source->read(feed->request, on_read, feed);
}

static void pull(struct feed *feed)
{
    if (feed->behind && !feed->blocked && !feed->request->turn.account)
        request_ask_turn(feed->request, feed->source->is_list ? LANE_LISTS : LANE_FEEDS, on_turn, feed);
}

static void on_news(void *context)
{
    struct feed *feed = context;
    const struct feed_source *source = feed->source;

    feed->behind |= !source->is_list && (!source->has_news || source->has_news(feed->request));
    pull(feed);
}

static void on_drained(void *context)
{
    struct feed *feed = context;

    feed->blocked = false;
    pull(feed);
}

static void on_timeout(void *context)
{
    struct feed *feed = context;
    struct feed_page page = {.last = true};

    if (feed->source->expire)
        feed->source->expire(feed->request, &page);
    send_page(feed, &page);
}

void reply_feed(struct request *request, const struct feed_source *source, int64_t timeout)
{
    static const struct stream_handlers handlers = {on_gone, on_drained, on_news};
    struct feed *feed = xcalloc(1, sizeof *feed);

    *feed = (struct feed){source, request, .behind = true};
    feed->stream = stream_open(
        request, (struct stream_options){&handlers, feed, source->type, source->heartbeat, source->is_list});
    if (!feed->stream) {
        free(feed);
        return;
    }
    if (timeout) {
        feed->timeout = timer_new(request->server->loop, on_timeout, feed);
        timer_set(feed->timeout, timeout);
    }
    pull(feed);
}
