/* Reads one log from its kubelet: what there is so far, and then, while the container runs, what comes. A
 * request names only a pod and a container, so each starts right after a listing that has shown which run
 * that is. */
#include "gateway/logs/collection.h"

#define FETCH_TIME (2 * MINUTE)
/* Then it is asked for again, in case its connection has gone silent. */
#define FOLLOW_TIME (10 * MINUTE)
#define LONGEST_BACKOFF (30 * SECOND)

enum {
    MOST_FOLLOWED = 1000, /* in one cluster */
    MOST_TRIES = 8,       /* for a container that has ended */
    /* A log that comes faster than it is stored is broken off, and goes on later. */
    LARGEST_BUFFER = 8 << 20,
    SMALL_BUFFER = 512 << 10,
    MOST_BUFFERED = 32 << 20, /* in all, past which only small buffers grow */
};

static void send_request(struct log *log, bool previous, bool follow);

static void note_end(struct log *log)
{
    struct cluster_load *load = log->collection->load;

    log->call = NULL;
    *(log->following ? &load->followed : &load->requests) -= 1;
}

void fetch_cancel(struct log *log)
{
    if (!log->call)
        return;
    kube_cancel(log->call);
    note_end(log);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct log *log = context;

    log_take(log, bytes, length);
    log->overfull = log->buffer.length >
                    (log->collection->logs->buffered > MOST_BUFFERED ? SMALL_BUFFER : LARGEST_BUFFER);
    return !log->overfull;
}

static void on_end(void *context, const struct kube_reply *reply)
{
    struct log *log = context;
    struct collection *collection = log->collection;
    bool failed = !reply->ok && !log->overfull && !(log->following && reply->timed_out);
    bool goes_on = reply->ok && !log->following && !log->is_last_request;

    note_end(log);
    log_end_reply(log, reply->ok && log->is_last_request);
    log->caught_up = !log->overfull && (log->caught_up || reply->ok);
    log->failures = failed ? log->failures + 1 : 0;
    if (log->is_last_request && (reply->ok || log->failures >= MOST_TRIES)) {
        log->row.complete = log->changed = true;
        log->row.lossy |= !reply->ok;
    }
    if (log->overfull)
        collection->idle_listings = 0;
    log_write(log, collection_is_ending(collection) || !(goes_on || log->overfull));
    if (goes_on && collection->load->followed < MOST_FOLLOWED)
        send_request(log, false, true);
    /* Proxies end idle streams. If it was a pod's end, the job's status changes too, and that takes no turn.
     */
    else if (goes_on || (log->following && !log->overfull))
        collection_poll(collection, !goes_on);
    else if (log->failures)
        collection_list_within(collection, clock_backoff(log->failures, SECOND / 4, LONGEST_BACKOFF));
    else if (!log->row.complete)
        collection_list_again(collection);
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
        collection_list_again(collection);
        return;
    }
    text_printf(&path, "%s", pod);
    container_run_add_path(&(struct container_run){log->row.container, .previous = previous}, &path);
    text_add_query(&path, "follow", follow ? "true" : NULL);
    text_add_query(&path, "sinceTime", since ? clock_format(since).text : NULL);
    log_splitter_begin(&log->splitter, false);
    pace_note_request(collection);
    log->following = follow;
    log->overfull = false;
    *(follow ? &collection->load->followed : &collection->load->requests) += 1;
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
        fetch_cancel(log);
    if (log->row.complete || log->call)
        return;
    if (log->buffer.length > SMALL_BUFFER) {
        collection_list_again(log->collection);
        return;
    }
    log->is_last_request = run->ended_at != 0;
    send_request(log, run->previous, false);
}
