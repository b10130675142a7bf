#include "base/http/channels.h"

#include "base/crypto/crypto.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <wslay/wslay.h>

enum { LARGEST_MESSAGE = 4 << 20, KEY_LENGTH = 16 };

struct channels {
    const struct channel_handlers *handlers;
    void *context;
    wslay_event_context_ptr frames;
    const char *fed;
    size_t fed_length;
};

char *channels_upgrade(const char *protocols)
{
    char nonce[KEY_LENGTH + 1];

    crypto_random_text(nonce, KEY_LENGTH);
    autofree char *key = crypto_base64(nonce, KEY_LENGTH);
    return xasprintf("Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n"
                     "Sec-WebSocket-Protocol: %s\r\n",
                     key, protocols);
}

static ssize_t take(wslay_event_context_ptr frames, uint8_t *bytes, size_t length, int flags, void *context)
{
    struct channels *channels = context;

    length = length < channels->fed_length ? length : channels->fed_length;
    if (!length) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(bytes, channels->fed, length);
    channels->fed += length;
    channels->fed_length -= length;
    return (ssize_t)length;
}

static ssize_t give(wslay_event_context_ptr frames, const uint8_t *bytes, size_t length, int flags,
                    void *context)
{
    const struct channels *channels = context;

    channels->handlers->transmit(channels->context, (const char *)bytes, length);
    return (ssize_t)length;
}

static int make_mask(wslay_event_context_ptr frames, uint8_t *mask, size_t length, void *context)
{
    return RAND_bytes(mask, (int)length) == 1 ? 0 : -1;
}

static void on_message(wslay_event_context_ptr frames, const struct wslay_event_on_msg_recv_arg *message,
                       void *context)
{
    const struct channels *channels = context;

    if (!wslay_is_ctrl_frame(message->opcode) && message->msg_length > 1)
        channels->handlers->receive(channels->context, *message->msg, (const char *)message->msg + 1,
                                    message->msg_length - 1);
}

struct channels *channels_create(const struct channel_handlers *handlers, void *context)
{
    static const struct wslay_event_callbacks callbacks = {take, give, make_mask,
                                                           .on_msg_recv_callback = on_message};
    struct channels *channels = xcalloc(1, sizeof *channels);

    *channels = (struct channels){handlers, context};
    if (wslay_event_context_client_init(&channels->frames, &callbacks, channels) != 0)
        abort();
    wslay_event_config_set_max_recv_msg_length(channels->frames, LARGEST_MESSAGE);
    return channels;
}

bool channels_feed(struct channels *channels, const char *bytes, size_t length)
{
    channels->fed = bytes;
    channels->fed_length = length;
    return wslay_event_recv(channels->frames) == 0 && wslay_event_send(channels->frames) == 0 &&
           wslay_event_want_read(channels->frames);
}

void channels_write(struct channels *channels, int channel, const char *bytes, size_t length)
{
    text_auto message = {0};

    text_add(&message, &(char){(char)channel}, 1);
    text_add(&message, bytes, length);
    wslay_event_queue_msg(channels->frames, &(struct wslay_event_msg){
                                                WSLAY_BINARY_FRAME, (uint8_t *)message.data, message.length});
    wslay_event_send(channels->frames);
}

void channels_destroy(struct channels *channels)
{
    if (channels)
        wslay_event_context_free(channels->frames);
    free(channels);
}
