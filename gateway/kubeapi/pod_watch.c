/* A watch of pods lists them again and again, since the gateway keeps no history of them. */
#include "gateway/kubeapi/exchange.h"

static bool note_change(void *context, const struct found_pod *pod)
{
    struct exchange *exchange = context;
    const char *uid = tree_text(pod->object, "metadata.uid");

    if (!exchange_selects(exchange, pod->object))
        return true;
    json_t *now = json_pack("{s:o,s:s}", "pod", watch_remember(pod->object), "cluster", pod->cluster);
    const json_t *old = json_object_get(exchange->seen, uid);
    if (!json_equal(old, now))
        watch_add_event(&exchange->list.unsent, old ? "MODIFIED" : "ADDED",
                        table_present(exchange, pod->object, (struct table_source){.cluster = pod->cluster}));
    return pods_note(exchange, pod->object, uid, now);
}

/* Deletions go first, since a new pod may have the name of one that has gone. */
static void write_changes(struct exchange *exchange, const struct pod_list *pods, struct text *out)
{
    json_auto_t *before = exchange->seen;
    json_t *seen = exchange->seen = json_incref(exchange->pods.listed);
    /* If they have changed since the client's list, it is told of them all. */
    bool has_all = !before && exchange->watch.after == pods_version(exchange);

    /* Nothing that a partial list lacks is taken for gone. */
    if (pods->failure)
        json_object_update_missing(seen, before);
    TREE_EACH_FIELD(old, before)
        if (!json_object_get(seen, old.key))
            watch_add_deletion(exchange, tree_get(old.value, "pod"), tree_text(old.value, "cluster"), out);
    if (!has_all)
        text_add(out, text_get(&exchange->list.unsent), exchange->list.unsent.length);
    if (!before && exchange->watch.after && !has_all && !pods->failure && !json_object_size(seen))
        watch_add_missed_deletion(exchange, out);
    if (!before)
        watch_end_initial_events(exchange, pods_version(exchange), out);
}

static void on_polled(void *context, const struct pod_list *pods)
{
    struct exchange *exchange = context;
    text_auto out = {0};

    if (exchange->pods.is_too_large)
        watch_add_event(&out, "ERROR", status_of(exchange, PROBLEM_TOO_LARGE, TOO_MANY_PODS));
    else
        write_changes(exchange, pods, &out);
    text_clear(&exchange->list.unsent);
    bool goes_on = !exchange->pods.is_too_large && watch_charge_memory(exchange, &out);
    poll_send(exchange->poll, &out, !goes_on);
}

static void *start_poll(struct request *request, struct poll *poll)
{
    static const struct pod_handlers handlers = {note_change, on_polled};
    struct exchange *exchange = exchange_of(request);
    struct pod_query query = pods_query(exchange);

    query.limit = 0;
    exchange->poll = poll;
    json_decref(exchange->pods.listed);
    exchange->pods = (struct pod_tally){.listed = json_object()};
    return jobs_list_pods(exchange->jobs, request_caller(request), &query, &handlers, exchange);
}

void pods_serve_watch(struct exchange *exchange)
{
    static const struct poll_source source = {start_poll, pod_gathering_cancel};
    int64_t timeout;

    if (watch_read_query(exchange, &exchange->watch.after, &timeout))
        reply_poll(exchange->request, &source, timeout);
}
