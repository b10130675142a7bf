/* Streams what changes in the store. */
#include "gateway/server/chunks.h"

struct feed {
    const struct feed_source *source;
    struct request *request;
    struct stream *stream; /* both NULL once it has ended */
    struct timer *timeout;
    struct lane_turn turn;
    bool reading, behind, blocked;
};

static void pull(struct feed *feed);

static void on_gone(void *context)
{
    struct feed *feed = context;

    timer_free(feed->timeout);
    lane_leave(&feed->turn);
    *feed = (struct feed){.reading = feed->reading};
    if (!feed->reading)
        free(feed);
}

static void end(struct feed *feed, const char *failure)
{
    problem_auto problem = {0};

    problem_check_store(&problem, failure);
    stream_end(feed->stream, &problem);
    on_gone(feed);
}

static void send_page(struct feed *feed, struct feed_page *page)
{
    if (page->text.length || !stream_has_started(feed->stream))
        feed->blocked = !stream_send(feed->stream, text_get(&page->text), page->text.length);
    text_clear(&page->text);
    feed->behind |= page->more;
    if (page->last) {
        end(feed, NULL);
    } else if (feed->blocked) {
        lane_keep(&feed->turn, stream_buffered(feed->stream));
    } else {
        lane_leave(&feed->turn);
        pull(feed);
    }
}

static void on_read(void *context, const struct store_result *result)
{
    struct feed *feed = context;
    struct feed_page page = {0};

    feed->reading = false;
    if (!feed->stream)
        free(feed);
    else if (feed->source->write(feed->request, result, &page))
        send_page(feed, &page);
    else
        end(feed, result->failure);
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
    if (feed->behind && !feed->turn.lane)
        lane_join(feed->request->server, LANE_FEEDS, feed->request->caller->name, &feed->turn);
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

    if (!feed->blocked)
        return;
    feed->blocked = false;
    lane_leave(&feed->turn);
    pull(feed);
}

static void on_timeout(void *context)
{
    struct feed *feed = context;
    struct feed_page page = {.last = true};

    feed->source->expire(feed->request, &page);
    send_page(feed, &page);
}

void reply_feed(struct request *request, const struct feed_source *source, int64_t timeout)
{
    static const struct stream_handlers handlers = {on_gone, on_drained, on_news};
    struct feed *feed = xcalloc(1, sizeof *feed);

    *feed = (struct feed){source, request, .turn = {on_turn, feed}};
    feed->stream =
        stream_open(request, (struct stream_options){&handlers, feed, source->type, source->heartbeat});
    if (!feed->stream) {
        free(feed);
        return;
    }
    if (timeout) {
        feed->timeout = timer_new(request->server->loop, on_timeout, feed);
        timer_set(feed->timeout, timeout);
    }
    on_news(feed);
}
