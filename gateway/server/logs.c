/* Streams logs. A slow reader slows their source instead of filling memory, and so does a caller whose turn
 * has yet to come. */
#include "base/loop/payer.h"
#include "gateway/server/chunks.h"

/* A log that has nothing to say gives up its turn after this long. */
#define LONGEST_TURN (SECOND / 10)

struct log_relay {
    struct request *request;
    struct stream *stream;
    struct log_source source; /* The reading takes this over at the first turn. */
    struct log_reading *reading;
    struct timer *timer;
    bool blocked;
};

static void on_turn(void *context);

static void destroy(struct log_relay *relay)
{
    log_source_clear(&relay->source);
    timer_free(relay->timer);
    free(relay);
}

static void on_gone(void *context)
{
    struct log_relay *relay = context;

    if (relay->reading)
        log_reading_cancel(relay->reading);
    destroy(relay);
}

static void on_drained(void *context)
{
    struct log_relay *relay = context;

    if (!relay->blocked)
        return;
    /* The turn may come at once, and block it again. */
    relay->blocked = false;
    request_ask_turn(relay->request, LANE_RELAYS, on_turn, relay);
}

static void on_data(void *context, const char *bytes, size_t length)
{
    struct log_relay *relay = context;

    if (stream_send(relay->stream, bytes, length) && !(length && payer_rest(relay->request->payer)))
        return;
    relay->blocked = true;
    charge_end(&relay->request->turn);
    log_reading_pause(relay->reading, true);
}

static void on_end(void *context, const struct problem *problem)
{
    struct log_relay *relay = context;

    stream_end(relay->stream, problem);
    destroy(relay);
}

static void end_turn(void *context)
{
    struct log_relay *relay = context;

    if (relay->request->turn.is_held)
        charge_end(&relay->request->turn);
}

static void on_turn(void *context)
{
    static const struct log_handlers handlers = {on_data, on_end};
    struct log_relay *relay = context;

    timer_set(relay->timer, LONGEST_TURN);
    if (relay->reading)
        log_reading_pause(relay->reading, false);
    else
        relay->reading =
            jobs_read_log(request_services(relay->request)->jobs, &relay->source, &handlers, relay);
}

void reply_log(struct request *request, struct log_source *source)
{
    static const struct stream_handlers handlers = {on_gone, on_drained};
    struct log_relay *relay = xcalloc(1, sizeof *relay);

    *relay = (struct log_relay){request, .source = *source,
                                .timer = timer_new(request->server->loop, end_turn, relay)};
    *source = (struct log_source){0};
    relay->stream =
        stream_open(request, (struct stream_options){&handlers, relay, "text/plain; charset=utf-8"});
    if (relay->stream)
        request_ask_turn(request, LANE_RELAYS, on_turn, relay);
    else
        destroy(relay);
}
