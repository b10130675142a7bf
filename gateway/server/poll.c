/* Asks again once a second, or more rarely if an answer takes long, and only at the caller's turn. */
#include "gateway/server/chunks.h"

#define LONGEST_PAUSE (5 * SECOND)
enum { IDLE_TIMES_BUSY = 5 };

struct poll {
    const struct poll_source *source;
    struct request *request;
    struct stream *stream;
    struct timer *timer;
    void *under_way;
    int64_t began_at, ends_at;
    bool blocked;
};

static void on_gone(void *context)
{
    autofree struct poll *poll = context;

    if (poll->under_way)
        poll->source->abandon(poll->under_way);
    timer_free(poll->timer);
}

static void on_drained(void *context)
{
    ((struct poll *)context)->blocked = false;
}

static void on_turn(void *context)
{
    struct poll *poll = context;

    poll->began_at = clock_steady();
    poll->under_way = poll->source->start(poll->request, poll);
}

static void on_timer(void *context)
{
    struct poll *poll = context;

    if (clock_steady() >= poll->ends_at) {
        stream_end(poll->stream, &(struct problem){0});
        on_gone(poll);
    } else if (poll->blocked) {
        timer_set(poll->timer, SECOND);
    } else {
        request_ask_turn(poll->request, LANE_PODS, on_turn, poll);
    }
}

void poll_send(struct poll *poll, const struct text *text, bool last)
{
    poll->under_way = NULL;
    poll->ends_at = last ? 0 : poll->ends_at;
    if (text->length)
        poll->blocked = !stream_send(poll->stream, text->data, text->length);
    int64_t pause = max64(SECOND, IDLE_TIMES_BUSY * (clock_steady() - poll->began_at));
    timer_set(poll->timer, last ? 0 : min64(pause, LONGEST_PAUSE));
    charge_end(&poll->request->turn);
}

void reply_poll(struct request *request, const struct poll_source *source, int64_t timeout)
{
    static const struct stream_handlers handlers = {on_gone, on_drained};
    struct poll *poll = xcalloc(1, sizeof *poll);

    *poll = (struct poll){source, request, .ends_at = clock_steady() + timeout};
    poll->stream = stream_open(request, (struct stream_options){&handlers, poll, "application/json"});
    if (!poll->stream) {
        free(poll);
        return;
    }
    stream_send(poll->stream, "", 0);
    poll->timer = timer_new(request->server->loop, on_timer, poll);
    timer_set(poll->timer, 0);
}
