/* The client's side of Kubernetes's channels: WebSocket messages whose first byte names a stream. It does no
 * I/O of its own. */
#pragma once

#include "base/text.h"

#define CHANNELS_V4 "v4.channel.k8s.io"
#define CHANNELS_V5 "v5.channel.k8s.io" /* This version can end a stream. */

enum channel {
    CHANNEL_INPUT,
    CHANNEL_OUTPUT,
    CHANNEL_ERRORS,
    CHANNEL_STATUS,
    CHANNEL_SIZE,
    CHANNEL_END = 255
};

struct channels;

struct channel_handlers {
    void (*transmit)(void *context, const char *bytes, size_t length);
    void (*receive)(void *context, int channel, const char *bytes, size_t length);
};

/* Returns the value for an http_request's `upgrade`. */
char *channels_upgrade(const char *protocols);
struct channels *channels_create(const struct channel_handlers *handlers, void *context);
/* Takes what the server has sent. Returns false once it has closed. */
bool channels_feed(struct channels *channels, const char *bytes, size_t length);
/* This must not be called from within `receive`. */
void channels_write(struct channels *channels, int channel, const char *bytes, size_t length);
void channels_destroy(struct channels *channels);
