/* Reads one log from its kubelet: what there is so far, and then, while the container runs, what comes. A
 * request names only a pod and a container, so each starts right after a listing that has shown which run
 * that is. */
#include "base/url.h"
#include "gateway/logs/collection.h"

#define FETCH_TIME (2 * MINUTE)
/* Then it is asked for again, in case its connection has gone silent. */
#define FOLLOW_TIME (10 * MINUTE)
#define LONGEST_BACKOFF (30 * SECOND)

enum {
    MOST_TRIES = 8, /* The log of a container that has ended is tried this often. */
    SMALL_BUFFER = 512 << 10,
    /* A namespace with less than this in its buffers never has to give way. */
    SMALL_SHARE = 2 << 20,
};

/* A log that comes faster than it is stored is broken off, and goes on later. The more that all buffers hold,
 * the sooner those of a namespace with a large share are written, and are broken off. */
static const struct buffer_limits {
    int64_t in_all;
    size_t written_at, broken_off_at;
} buffer_limits[] = {{0, SIZE_MAX, 8 << 20}, {32 << 20, 32 << 10, SMALL_BUFFER}, {96 << 20, 0, 0}};

static const struct buffer_limits *limits_of(const struct log *log)
{
    const struct shares *buffers = log->collection->logs->buffers;
    const struct buffer_limits *limits = &buffer_limits[ARRAY_LEN(buffer_limits) - 1];
    const char *namespace = collection_holder(log->collection).tenant;

    while (limits->in_all > shares_held(buffers, NULL))
        limits--;
    return limits->in_all && (shares_held(buffers, namespace) > SMALL_SHARE ||
                              text_equal(shares_greatest(buffers), namespace))
               ? limits
               : buffer_limits;
}

static void send_request(struct log *log, bool previous, bool follow);

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct log *log = context;

    log_take(log, bytes, length);
    const struct buffer_limits *limits = limits_of(log);
    if (log->buffer.length > limits->written_at)
        log_write(log, true);
    log->overfull = log->buffer.length > limits->broken_off_at;
    return !log->overfull;
}

static void give_up_stream(void *context)
{
    struct log *log = context;

    log_end_call(log);
    log_write(log, true);
    pod_listing_poll(log->collection->pods.listing, false);
}

static bool take_stream(struct log *log)
{
    log->slot = (struct charge){.give_way = give_up_stream, .context = log};
    return shares_try(log->collection->pods.listing->streams, collection_holder(log->collection), 1,
                      &log->slot);
}

static void on_end(void *context, const struct kube_reply *reply)
{
    struct log *log = context;
    struct collection *collection = log->collection;

    log->call = NULL;
    log_end_call(log);
    log_end_reply(log, reply->ok && log->is_last_request);
    bool ok = reply->ok && !log->splitter.has_error, goes_on = ok && !log->following && !log->is_last_request;
    bool failed = !ok && !log->overfull && !(log->following && reply->timed_out);
    log->caught_up = !log->overfull && (log->caught_up || ok);
    log->failures = failed ? log->failures + 1 : 0;
    if (log->is_last_request && (ok || log->failures >= MOST_TRIES)) {
        log->row.complete = log->changed = true;
        log->row.lossy |= !ok;
    }
    /* A reply that lacks even the last known line is of a log that has been rotated. */
    if (log->row.complete || (ok && log->following))
        log_set_open_ended(log, !ok || log->splitter.has_gap);
    if (log->overfull)
        pod_listing_note_news(collection->pods.listing);
    bool follows = goes_on && take_stream(log);
    log_write(log, collection_is_ending(collection) || !(goes_on || log->overfull));
    if (follows)
        send_request(log, false, true);
    /* Proxies end idle streams. If it was a pod's end, the job's status changes too, and that takes no turn.
     */
    else if (goes_on || (log->following && !log->overfull))
        pod_listing_poll(collection->pods.listing, !goes_on);
    else if (log->failures)
        pod_listing_ask_within(collection->pods.listing,
                               clock_backoff(log->failures, SECOND / 4, LONGEST_BACKOFF));
    else if (!log->row.complete)
        pod_listing_ask_again(collection->pods.listing);
    collection_touch(collection);
}

static void send_request(struct log *log, bool previous, bool follow)
{
    struct collection *collection = log->collection;
    struct kube *kube = collection_kube(collection);
    autofree char *pod = kube_path("v1", "pods", collection->namespace, log->row.pod);
    int64_t since = log->splitter.last_at / NANOS_A_MILLISECOND / SECOND * SECOND;
    text_auto path = {0};

    if (!kube) {
        log_end_call(log);
        pod_listing_ask_again(collection->pods.listing);
        return;
    }
    text_printf(&path, "%s", pod);
    container_run_add_path(&(struct container_run){log->row.container, .previous = previous}, &path);
    url_add_query(&path, "follow", follow ? "true" : NULL);
    url_add_query(&path, "sinceTime", since ? clock_format(since).text : NULL);
    log_splitter_begin(&log->splitter, false);
    pod_listing_note_request(collection->pods.listing);
    log->following = follow;
    log->overfull = false;
    if (!log->is_last_request)
        log_set_open_ended(log, true);
    log->call = kube_start(kube, &(struct kube_request){.method = "GET",
                                                        .path = path.data,
                                                        .accept = "*/*",
                                                        .timeout = follow ? FOLLOW_TIME : FETCH_TIME,
                                                        .for_logs = true,
                                                        .on_data = on_data,
                                                        .on_done = on_end,
                                                        .context = log});
}

void fetch_start(struct log *log, const struct container_run *run)
{
    /* A stream can outlast its container for a while, and a request that has an end does not. */
    if (run->ended_at && log->following)
        log_end_call(log);
    if (log->row.complete || log->call)
        return;
    if (log->buffer.length > SMALL_BUFFER || !limits_of(log)->broken_off_at) {
        log->overfull = true;
        log_write(log, true);
        pod_listing_ask_again(log->collection->pods.listing);
        return;
    }
    log->is_last_request = run->ended_at != 0;
    log->slot = (struct charge){0};
    shares_take(log->collection->pods.listing->requests, collection_holder(log->collection), 1, &log->slot);
    send_request(log, run->previous, false);
}
