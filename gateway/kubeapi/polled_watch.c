/* A watch of pods or companions lists them again and again, since the gateway keeps no history of either. */
#include "base/crypto.h"
#include "gateway/kubeapi/exchange.h"

void census_add(const struct exchange *exchange, json_t *census, json_t *object, const char *cluster)
{
    if (exchange_selects(exchange, object))
        json_object_set_new(census, tree_text(object, "metadata.uid"),
                            json_pack("{s:O,s:s*}", "object", object, "cluster", cluster));
}

int64_t census_version(const json_t *census)
{
    uint64_t hash = 0;

    TREE_EACH_FIELD(entry, census) {
        struct digest own = crypto_sha256_text(
            FORMAT("%s %s", entry.key, tree_text(entry.value, "object.metadata.resourceVersion")));

        own.hex[12] = '\0';
        hash ^= strtoull(own.hex, NULL, 16);
    }
    return (int64_t)hash + 1;
}

static void add_event(const struct exchange *exchange, struct text *out, const char *type,
                      const json_t *entry)
{
    watch_add_event(out, type,
                    table_present(exchange, tree_get(entry, "object"),
                                  (struct table_source){.cluster = tree_text(entry, "cluster")}));
}

/* This keeps only what a deletion needs. */
static json_t *remember(const json_t *entry)
{
    static const char *const kept[] = {"cluster",
                                       "object.apiVersion",
                                       "object.kind",
                                       "object.metadata.name",
                                       "object.metadata.namespace",
                                       "object.metadata.uid",
                                       "object.metadata.resourceVersion",
                                       "object.metadata.creationTimestamp",
                                       "object.metadata.labels",
                                       "object.spec.nodeName",
                                       "object.status.phase"};
    json_t *memory = json_object();

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        tree_copy(memory, kept[i], entry, kept[i]);
    return memory;
}

/* A client that waits for one object must learn that it went between their list and their watch. */
static void add_missed_deletion(const struct exchange *exchange, struct text *out)
{
    const char *name = exchange_filter(exchange, 0).name;
    json_auto_t *entry =
        json_pack("{s:{s:s,s:s,s:{s:o*,s:o*,s:s}}}", "object", "apiVersion", exchange->api_version, "kind",
                  exchange->kind_name, "metadata", "name", tree_string(name), "namespace",
                  tree_string(exchange->namespace), "resourceVersion", "1");

    if (name)
        add_event(exchange, out, "DELETED", entry);
}

void polled_watch_send(struct exchange *exchange, const json_t *census, bool is_partial)
{
    json_auto_t *before = exchange->seen;
    text_auto out = {0};
    /* If they have changed since the client's list, it is told of them all. */
    bool has_all = !before && exchange->watch.after == census_version(census);

    exchange->seen = json_object();
    TREE_EACH_FIELD(entry, census)
        json_object_set_new(exchange->seen, entry.key, remember(entry.value));
    if (is_partial)
        json_object_update_missing(exchange->seen, before);
    TREE_EACH_FIELD(old, before)
        if (!json_object_get(exchange->seen, old.key))
            add_event(exchange, &out, "DELETED", old.value);
    TREE_EACH_FIELD(entry, has_all ? NULL : census) {
        const json_t *old = json_object_get(before, entry.key);

        if (!json_equal(old, json_object_get(exchange->seen, entry.key)))
            add_event(exchange, &out, old ? "MODIFIED" : "ADDED", entry.value);
    }
    if (!before && exchange->watch.after && !has_all && !is_partial && !json_object_size(census))
        add_missed_deletion(exchange, &out);
    if (!before)
        watch_end_initial_events(exchange, census_version(census), &out);
    poll_send(exchange->poll, &out);
}

void polled_watch_serve(struct exchange *exchange, const struct poll_source *source)
{
    int64_t timeout;

    if (watch_read_query(exchange, &exchange->watch.after, &timeout))
        reply_poll(exchange->request, source, timeout);
}
