#include "operator/cache/webhooks.h"

#include "base/crypto/crypto.h"
#include "operator/cache/mirror.h"

static json_t *read_configuration(const json_t *object)
{
    TREE_EACH(webhook, tree_get(object, "webhooks"))
        TREE_EACH(rule, tree_get(webhook, "rules"))
            TREE_EACH(resource, tree_get(rule, "resources"))
                if (text_equal(json_string_value(resource), "pods") ||
                    text_starts(json_string_value(resource), "*"))
                    return json_integer(kube_version(object));
    return NULL;
}

void webhooks_watch(struct cache *cache)
{
    cache->webhooks.mirror = mirror_start(cache, "admissionregistration.k8s.io/v1",
                                          "mutatingwebhookconfigurations", read_configuration);
}

void webhooks_refresh(struct cache *cache)
{
    struct mirror *mirror = cache->webhooks.mirror;

    if (!mirror_take_change(mirror))
        return;
    autofree char *text = tree_dump_sorted(mirror->items);
    text_copy(cache->webhooks.digest, sizeof cache->webhooks.digest, crypto_sha256_text(text).hex);
    cache->webhooks.are_absent = mirror->known && !json_object_size(mirror->items);
    cache->webhooks.changed_at = clock_steady();
    cache_changed(cache, true);
}
