/* Opens the blobs, and sees to it that all the gateways of a store have the same ones. */
#include "base/telemetry/log.h"
#include "gateway/state.h"

#define ASK_AGAIN (5 * SECOND)

static void open_blobs(struct gateway *gateway, const char *store_id)
{
    struct blob_settings settings = gateway->config->blobs;

    if (gateway->blobs)
        return;
    /* By default, gateways that share a bucket keep apart in it. */
    gateway->blob_folder = settings.bucket ? xasprintf("muster-%s", store_id)
                                           : xasprintf("%s/" BLOBS_FOLDER, gateway->options->folder);
    if (settings.bucket)
        settings.prefix = text_or(settings.prefix, gateway->blob_folder);
    else
        settings.folder = text_or(settings.folder, gateway->blob_folder);
    gateway->blob_place = settings.bucket
                              ? xasprintf("%s/%s/%s", settings.endpoint, settings.bucket, settings.prefix)
                              : xstrdup(settings.folder);
    gateway->blobs = blobs_open(gateway->loop, &settings, store_id);
}

bool blob_store_claim(struct gateway *gateway, const struct stored_settings *stored, struct error *error)
{
    string_list_auto keys = {0};
    bool was_marked;

    open_blobs(gateway, stored->gateway);
    if (!store_sample_blobs(gateway->store, gateway->blob_place, &keys, &was_marked, error))
        return false;
    /* A backup may have come without its blobs. */
    blobs_claim(gateway->blobs, &keys,
                (stored->restored && !stored->blobs_exist) || !(keys.count || was_marked));
    if (!store_is_shared(gateway->store))
        blobs_fence(gateway->blobs, INT64_MAX);
    return true;
}

static void on_noted(void *context, const struct store_result *result)
{
    ((struct gateway *)context)->has_noted_mark = !result->failure;
}

void blob_store_note_mark(struct gateway *gateway)
{
    if (gateway->has_noted_mark || !blobs_are_marked(gateway->blobs))
        return;
    gateway->has_noted_mark = true;
    store_note_blob_mark(gateway->store, gateway->blob_place, on_noted, gateway);
}

static void go_on(struct gateway *gateway)
{
    void (*then)(struct gateway * gateway) = gateway->lead.after_comparing;

    gateway->lead.after_comparing = NULL;
    if (then)
        then(gateway);
}

/* Blobs that are out of reach keep no gateway from leading, so only the first answer is waited for. */
static void on_mark(void *context, const struct blob_result *result)
{
    struct gateway *gateway = context;

    if (result->absent && !gateway->lead.epoch) {
        error_set(&gateway->failure,
                  "this gateway's blobs are not those of the store's leader; give all its gateways the same "
                  "bucket or shared folder in `blobs`: %s",
                  result->failure);
        event_base_loopbreak(gateway->loop);
        return;
    }
    if (result->failure && gateway->lead.after_comparing)
        log_warn("cannot tell yet whether this gateway's blobs are the leader's: %s", result->failure);
    if (result->failure && !gateway->lead.epoch)
        timer_set(gateway->lead.comparison, ASK_AGAIN);
    go_on(gateway);
}

static void find_mark(void *gateway)
{
    blobs_find_mark(((struct gateway *)gateway)->blobs, on_mark, gateway);
}

static void on_store_id(void *context, const struct store_result *result)
{
    struct gateway *gateway = context;

    if (!result->count) {
        go_on(gateway);
        return;
    }
    open_blobs(gateway, result->keys[0]);
    gateway->lead.comparison = timer_new(gateway->loop, find_mark, gateway);
    find_mark(gateway);
}

void blob_store_compare(struct gateway *gateway, void (*then)(struct gateway *gateway))
{
    gateway->lead.after_comparing = then;
    if (gateway->lead.comparison)
        go_on(gateway);
    else
        store_find_blob_mark(gateway->store, on_store_id, gateway);
}
