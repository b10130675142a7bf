/* Replies that go on. Each ends when its client leaves, its caller's token is revoked or expires, or the
 * gateway stops. A slow reader makes it wait, and never fills memory. Each takes over its request. */
#pragma once

#include "gateway/server/request.h"

/* logs.c: takes over the source's contents. */
void reply_log(struct request *request, struct log_source *source);

/* tunnel.c: the target needs only its pod and its subresource, and may have a container. */
void reply_tunnel(struct request *request, struct tunnel_target target, const char *container);

/* poll.c: a poll is a stream of the changes in something that has to be asked for again and again. */
struct poll;

struct poll_source {
    /* Must lead to poll_send, later. Returns what it has started. */
    void *(*start)(struct request *request, struct poll *poll);
    void (*abandon)(void *under_way);
};

void reply_poll(struct request *request, const struct poll_source *source, int64_t timeout);
void poll_send(struct poll *poll, const struct text *text, bool last);

/* feed.c: a feed is a stream that reads the store from its own place whenever something has been committed,
 * so that it can resume anywhere and go at its reader's pace. */
struct feed;

/* A page is what to send of one read. */
struct feed_page {
    struct text text;
    bool more; /* There is more to read at once. */
    bool last;
    struct problem problem; /* This ends the stream, as in stream_end. */
};

/* The request's state goes with these calls. */
struct feed_source {
    const char *type;
    const char *heartbeat; /* If set, this is sent when the feed has been quiet for long. */
    void (*read)(struct request *request, store_done *done, void *context);
    /* Returns false if the store's failure is to end the stream unexplained. */
    bool (*write)(struct request *request, const struct store_result *result, struct feed_page *page);
    void (*expire)(struct request *request, struct feed_page *page); /* This may be NULL. */
    bool (*has_news)(struct request *request);                       /* With NULL, every commit is news. */
    bool is_list; /* The feed goes on to its last page, and heeds no commit. */
};

/* A `timeout` of 0 is none. */
void reply_feed(struct request *request, const struct feed_source *source, int64_t timeout);
