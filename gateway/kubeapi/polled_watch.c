/* A watch of pods lists them again and again, since the gateway follows no cluster's pods. */
#include "base/crypto.h"
#include "gateway/kubeapi/exchange.h"

int64_t pod_watch_version(const struct exchange *exchange, const struct pod_list *pods)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < pods->count; i++) {
        const json_t *pod = pods->items[i].object;
        struct digest own = crypto_sha256_text(
            FORMAT("%s %s", tree_text(pod, "metadata.uid"), tree_text(pod, "metadata.resourceVersion")));

        own.hex[12] = '\0';
        hash ^= exchange_selects(exchange, pod) ? strtoull(own.hex, NULL, 16) : 0;
    }
    return (int64_t)hash + 1;
}

static void add_event(const struct exchange *exchange, struct text *out, const char *type, const json_t *seen)
{
    watch_add_event(out, type,
                    table_present(exchange, tree_get(seen, "pod"),
                                  (struct table_source){.cluster = tree_text(seen, "cluster")}));
}

/* All that a deletion needs. */
static json_t *remember(const struct found_pod *found)
{
    static const char *const kept[] = {"apiVersion",
                                       "kind",
                                       "metadata.name",
                                       "metadata.namespace",
                                       "metadata.uid",
                                       "metadata.resourceVersion",
                                       "metadata.creationTimestamp",
                                       "metadata.labels",
                                       "spec.nodeName",
                                       "status.phase"};
    json_t *pod = json_object();

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        tree_copy(pod, kept[i], found->object, kept[i]);
    return json_pack("{s:o,s:s}", "pod", pod, "cluster", found->cluster);
}

static void on_pods(void *context, const struct pod_list *pods)
{
    struct exchange *exchange = context;
    json_auto_t *before = exchange->pods_seen;

    text_auto out = {0};
    /* If they have changed since the client's list, it is told of them all. */
    bool has_all = !before && exchange->watch.after == pod_watch_version(exchange, pods);

    exchange->pods_seen = json_object();
    ARRAY_EACH(found, pods->items, pods->count)
        if (exchange_selects(exchange, found->object))
            json_object_set_new(exchange->pods_seen, tree_text(found->object, "metadata.uid"),
                                remember(found));
    /* While a cluster cannot be asked, none of its pods is taken for gone. */
    if (pods->failure)
        json_object_update_missing(exchange->pods_seen, before);
    TREE_EACH_FIELD(old, before)
        if (!json_object_get(exchange->pods_seen, old.key))
            add_event(exchange, &out, "DELETED", old.value);
    ARRAY_EACH(found, pods->items, has_all ? 0 : pods->count) {
        const char *uid = tree_text(found->object, "metadata.uid");
        const json_t *old = json_object_get(before, uid), *now = json_object_get(exchange->pods_seen, uid);
        json_auto_t *whole = json_pack("{s:O,s:s}", "pod", found->object, "cluster", found->cluster);

        if (now && !json_equal(old, now))
            add_event(exchange, &out, old ? "MODIFIED" : "ADDED", whole);
    }
    poll_send(exchange->poll, &out);
}

static void *start(struct request *request, struct poll *poll)
{
    struct exchange *exchange = exchange_of(request);
    struct pod_query query = pods_query(exchange);

    query.limit = 0;
    exchange->poll = poll;
    return jobs_list_pods(exchange->jobs, request_caller(request), &query, on_pods, exchange);
}

static void abandon(void *gathering)
{
    pod_gathering_cancel(gathering);
}

void pod_watch_serve(struct exchange *exchange)
{
    static const struct poll_source source = {start, abandon};
    int64_t timeout;

    if (exchange_flag(exchange, "sendInitialEvents"))
        request_refuse(exchange->request, PROBLEM_INVALID, "sendInitialEvents",
                       "is not served for pods; list them, and then watch");
    else if (watch_read_query(exchange, &exchange->watch.after, &timeout))
        reply_poll(exchange->request, &source, timeout);
}
