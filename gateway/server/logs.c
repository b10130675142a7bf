/* Streams logs. A slow reader slows their source instead of filling memory. */
#include "gateway/server/chunks.h"

struct relay {
    struct stream *stream;
    struct log_reading *reading;
};

static void on_gone(void *context)
{
    autofree struct relay *relay = context;

    log_reading_cancel(relay->reading);
}

static void on_drained(void *context)
{
    log_reading_pause(((struct relay *)context)->reading, false);
}

static void on_data(void *context, const char *bytes, size_t length)
{
    struct relay *relay = context;

    if (!stream_send(relay->stream, bytes, length))
        log_reading_pause(relay->reading, true);
}

static void on_end(void *context, const struct problem *problem)
{
    autofree struct relay *relay = context;

    stream_end(relay->stream, problem);
}

void reply_log(struct request *request, struct log_source *source)
{
    static const struct stream_handlers stream_handlers = {on_gone, on_drained};
    static const struct log_handlers log_handlers = {on_data, on_end};
    struct relay *relay = xcalloc(1, sizeof *relay);

    relay->stream =
        stream_open(request, (struct stream_options){&stream_handlers, relay, "text/plain; charset=utf-8"});
    if (!relay->stream) {
        free(relay);
        return;
    }
    relay->reading = jobs_read_log(request_services(request)->jobs, source, &log_handlers, relay);
}
