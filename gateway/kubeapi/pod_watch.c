/* A watch of pods lists them again and again, since the gateway keeps no history of them. */
#include "base/crypto.h"
#include "gateway/kubeapi/exchange.h"

int64_t pods_version(const struct exchange *exchange, const struct pod_list *pods)
{
    uint64_t hash = 0;

    ARRAY_EACH(pod, pods->items, pods->count) {
        struct digest own = crypto_sha256_text(FORMAT("%s %s", tree_text(pod->object, "metadata.uid"),
                                                      tree_text(pod->object, "metadata.resourceVersion")));

        own.hex[12] = '\0';
        hash ^= exchange_selects(exchange, pod->object) ? strtoull(own.hex, NULL, 16) : 0;
    }
    return (int64_t)hash + 1;
}

static void on_polled(void *context, const struct pod_list *pods)
{
    struct exchange *exchange = context;
    json_auto_t *before = exchange->seen;
    json_t *seen = exchange->seen = json_object();
    text_auto out = {0};
    int64_t version = before ? 0 : pods_version(exchange, pods);
    /* If they have changed since the client's list, it is told of them all. */
    bool has_all = !before && exchange->watch.after == version;

    ARRAY_EACH(pod, pods->items, pods->count)
        if (exchange_selects(exchange, pod->object))
            json_object_set_new(
                seen, tree_text(pod->object, "metadata.uid"),
                json_pack("{s:o,s:s}", "pod", watch_remember(pod->object), "cluster", pod->cluster));
    /* Nothing that a partial list lacks is taken for gone. */
    if (pods->failure)
        json_object_update_missing(seen, before);
    TREE_EACH_FIELD(old, before)
        if (!json_object_get(seen, old.key))
            watch_add_deletion(exchange, tree_get(old.value, "pod"), tree_text(old.value, "cluster"), &out);
    ARRAY_EACH(pod, pods->items, has_all ? 0 : pods->count) {
        const char *uid = tree_text(pod->object, "metadata.uid");
        const json_t *old = json_object_get(before, uid), *now = json_object_get(seen, uid);

        if (now && !json_equal(old, now))
            watch_add_event(
                &out, old ? "MODIFIED" : "ADDED",
                table_present(exchange, pod->object, (struct table_source){.cluster = pod->cluster}));
    }
    if (!before && exchange->watch.after && !has_all && !pods->failure && !json_object_size(seen))
        watch_add_missed_deletion(exchange, &out);
    if (!before)
        watch_end_initial_events(exchange, version, &out);
    bool goes_on = watch_charge_memory(exchange, &out);
    poll_send(exchange->poll, &out, !goes_on);
}

static void *start_poll(struct request *request, struct poll *poll)
{
    struct exchange *exchange = exchange_of(request);
    struct pod_query query = pods_query(exchange);

    query.limit = 0;
    exchange->poll = poll;
    return jobs_list_pods(exchange->jobs, request_caller(request), &query, on_polled, exchange);
}

static void abandon_poll(void *gathering)
{
    pod_gathering_cancel(gathering);
}

void pods_serve_watch(struct exchange *exchange)
{
    static const struct poll_source source = {start_poll, abandon_poll};
    int64_t timeout;

    if (watch_read_query(exchange, &exchange->watch.after, &timeout))
        reply_poll(exchange->request, &source, timeout);
}
