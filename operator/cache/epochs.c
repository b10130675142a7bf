#include "operator/cache/epochs.h"

#include "api/kube/names.h"

/* Only the highest epoch counts, since an earlier leader's own write may come late too. */
static void *on_record(void *context, void *value, json_t *object)
{
    struct cache *cache = context;
    const char *gateway = text_or(tree_entry(object, "metadata.labels", LABEL_EPOCH_OF), "");
    int64_t epoch = 0;

    if (text_to_int(tree_text(object, "data.epoch"), &epoch) &&
        epoch > json_integer_value(json_object_get(cache->epochs, gateway)))
        json_object_set_new(cache->epochs, gateway, json_integer(epoch));
    return NULL;
}

static void on_record_deleted(void *context, void *value, json_t *last)
{
}

void epochs_watch(struct cache *cache)
{
    cache->epochs = json_object();
    cache_watch(cache, (struct watch_options){.api_version = "v1",
                                              .plural = "configmaps",
                                              .namespace = MUSTER_NAMESPACE,
                                              .query = "labelSelector=" LABEL_EPOCH_OF,
                                              .update = on_record,
                                              .remove = on_record_deleted});
}

bool epochs_is_stale(const struct cache *cache, const char *gateway, int64_t epoch)
{
    return gateway && epoch && epoch < json_integer_value(json_object_get(cache->epochs, gateway));
}
