/* Of the gateways that share a store, one leads and the others stand by. */
#include "base/crypto/seal.h"
#include "base/file.h"
#include "base/http/tls.h"
#include "base/telemetry/log.h"
#include "gateway/state.h"

#define ASK_AGAIN (SECOND / 5)
#define RENEWAL SECOND
/* A leader stops writing to clusters and blobs this long before the store would give the lead to another. */
#define MARGIN (2 * SECOND)

static bool owns(const char *path)
{
    return true;
}

static void handle(struct request *request)
{
    if (text_equal(request_path(request), "/healthz")) {
        reply_json(request, 200, json_pack("{s:s}", "status", "ok"));
        return;
    }
    /* This keeps a client that came through a load balancer from staying with a standby. */
    reply_add_header(request, "Connection", "close");
    reply_add_header(request, "Retry-After", "1");
    reply_text(request, 503, "application/problem+json",
               "{\"type\":\"about:blank\",\"title\":\"Service Unavailable\",\"status\":503,\"standby\":true,"
               "\"detail\":\"this gateway is a standby; ask the one that leads, or try "
               "again\",\"errors\":[],\"warnings\":[]}");
}

const struct frontend standby_frontend = {owns, handle};

/* Returns the first gateway's. */
static char *share(struct gateway *gateway, const char *name, const char *own, struct error *error)
{
    autofree char *sealed = seal_text(gateway->key, name, own);
    autofree char *agreed = store_share(gateway->store, name, sealed, error);
    char *text = agreed ? seal_open(gateway->key, name, agreed) : NULL;

    if (agreed && !text)
        error_set(
            error,
            "the store's other gateways have another key; give this one a copy of their "
            "store.key as --key-file, or if theirs was the wrong one, stop them and run DELETE FROM shared");
    return text;
}

static bool share_authority(struct gateway *gateway, struct error *error)
{
    static const char *const names[] = {"ca.crt", "ca.key"};
    const char *folder = gateway->options->folder;
    json_auto_t *own = json_object();
    bool ok = tls_make_certificate(folder, gateway->options->tls_names, error);

    for (size_t i = 0; ok && i < ARRAY_LEN(names); i++) {
        autofree char *path = xasprintf("%s/%s", folder, names[i]);
        autofree char *pem = file_read_text(path, error);

        ok = json_object_set_new(own, names[i], tree_string(pem)) == 0;
    }
    autofree char *text = tree_dump(own);
    autofree char *first = ok ? share(gateway, "authority", text, error) : NULL;
    json_auto_t *agreed = tree_parse(first);
    for (size_t i = 0; agreed && ok && i < ARRAY_LEN(names); i++) {
        autofree char *path = xasprintf("%s/%s", folder, names[i]);

        ok = file_write_secret(path, json_string_value(json_object_get(agreed, names[i])), error);
    }
    return agreed && ok;
}

bool lead_share_secrets(struct gateway *gateway, struct error *error)
{
    autofree char *proof = share(gateway, "key", "the same", error);

    if (!gateway->config->blobs.bucket && !gateway->config->blobs.folder)
        log_warn("logs and code are kept in this gateway's own folder, where no standby finds them; set "
                 "`blobs` to a bucket");
    return proof && (!json_array_size(gateway->options->tls_names) || share_authority(gateway, error));
}

static void on_kept(void *context, const struct store_result *result)
{
    struct gateway *gateway = context;
    int64_t until = result->failure ? 0 : gateway->lead.asked_at + STORE_LEAD_TIMEOUT - MARGIN;

    members_set_lead(gateway->members, gateway->lead.epoch, until);
    blobs_fence(gateway->blobs, until);
    if (!store_is_deposed(gateway->store)) {
        timer_set(gateway->lead.timer, result->failure ? ASK_AGAIN : RENEWAL);
        return;
    }
    error_set(&gateway->failure,
              "this gateway has lost the lead, or its store has changed without it; start it again");
    event_base_loopbreak(gateway->loop);
}

static void on_sought(void *context, const struct store_result *result)
{
    static struct error last;
    struct gateway *gateway = context;

    if (!result->failure)
        log_info("leading, in epoch %lld", (long long)result->seq);
    else if (!text_equal(result->failure, last.text))
        log_info("standing by: %s", result->failure);
    error_set(&last, "%s", text_or(result->failure, ""));
    gateway->lead.epoch = result->seq;
    timer_set(gateway->lead.timer, result->failure ? ASK_AGAIN : 0);
}

static void seek(struct gateway *gateway)
{
    if (gateway->lead.take_over)
        store_seek_lead(gateway->store, gateway->options->generation, on_sought, gateway);
}

/* On the loop, so that a gateway whose loop hangs loses the lead. */
static void tick(void *context)
{
    struct gateway *gateway = context;

    if (!gateway->members && !gateway->lead.take_over)
        return;
    if (!gateway->lead.epoch) {
        blob_store_compare(gateway, seek);
        return;
    }
    if (!gateway->members)
        gateway->lead.take_over(gateway);
    gateway->lead.asked_at = clock_steady();
    if (!*gateway->failure.text)
        store_keep_lead(gateway->store, on_kept, gateway);
}

void lead_seek(struct gateway *gateway, void (*take_over)(struct gateway *gateway))
{
    gateway->lead.take_over = take_over;
    gateway->lead.timer = timer_new(gateway->loop, tick, gateway);
    timer_set(gateway->lead.timer, 0);
}
