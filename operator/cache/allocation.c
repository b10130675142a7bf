#include "operator/cache/allocation.h"

#include "base/crypto/crypto.h"
#include "clusters/capacity/model/devices.h"
#include "operator/cache/mirror.h"
#include "operator/cache/nodes.h"
#include "operator/cache/record.h"

#define RESOURCE_API "resource.k8s.io/v1"

enum { SLICES, CLASSES, TEMPLATES, CLAIMS, MIRRORS };

struct device_ledger {
    struct cache *cache;
    struct facts *facts;
    struct mirror *mirrors[MIRRORS];
    json_t *asked; /* These are the asks, as they were before the survey. */
    json_t *survey;
    struct digest digest;
};

static json_t *read_spec(const json_t *object)
{
    return json_incref(tree_get(object, "spec"));
}

static json_t *read_template(const json_t *object)
{
    return json_pack("{s:O*}", "devices", tree_get(object, "spec.spec.devices"));
}

/* No job can name a claim that was made for one pod. */
static json_t *read_claim(const json_t *object)
{
    const json_t *owner = json_array_get(tree_get(object, "metadata.ownerReferences"), 0);
    json_t *claim = json_pack("{s:O*}", "devices",
                              tree_is(owner, "kind", "Pod") ? NULL : tree_get(object, "spec.devices"));

    if (tree_entry(object, "metadata.annotations", "resource.kubernetes.io/extended-resource-claim"))
        tree_set(claim, "extended", json_true());
    TREE_EACH(user, tree_get(object, "status.reservedFor"))
        json_array_append(tree_array(claim, "users"), tree_get(user, "uid"));
    if (tree_is(owner, "kind", "Pod"))
        json_array_append(tree_array(claim, "users"), tree_get(owner, "uid"));
    TREE_EACH(result, tree_get(object, "status.allocation.devices.results"))
        if (!tree_true(result, "adminAccess"))
            json_array_append_new(tree_array(claim, "taken"),
                                  tree_format("%s/%s/%s", tree_text(result, "driver"),
                                              tree_text(result, "pool"), tree_text(result, "device")));
    return claim;
}

struct device_ledger *allocation_watch(struct cache *cache, struct facts *facts)
{
    struct device_ledger *allocation = xcalloc(1, sizeof *allocation);

    *allocation = (struct device_ledger){cache, facts};
    allocation->mirrors[SLICES] = mirror_start(cache, RESOURCE_API, "resourceslices", read_spec);
    allocation->mirrors[CLASSES] = mirror_start(cache, RESOURCE_API, "deviceclasses", read_spec);
    allocation->mirrors[TEMPLATES] =
        mirror_start(cache, RESOURCE_API, "resourceclaimtemplates", read_template);
    allocation->mirrors[CLAIMS] = mirror_start(cache, RESOURCE_API, "resourceclaims", read_claim);
    return allocation;
}

static void survey(struct device_ledger *allocation, bool slices_changed)
{
    struct cache *cache = allocation->cache;
    json_auto_t *asks = json_object();

    devices_ask_for_classes(asks, allocation->mirrors[CLASSES]->items);
    for (int i = TEMPLATES; i <= CLAIMS; i++)
        TREE_EACH_FIELD(claim, allocation->mirrors[i]->items)
            devices_ask(asks, allocation->mirrors[CLASSES]->items, tree_get(claim.value, "devices"));
    if (!slices_changed && json_equal(asks, allocation->asked))
        return;
    json_decref(allocation->asked);
    json_decref(allocation->survey);
    json_decref(cache->snapshot.device_asks);
    allocation->asked = json_deep_copy(asks);
    allocation->survey = devices_survey(asks, allocation->mirrors[SLICES]->items);
    cache->snapshot.device_asks = json_incref(asks);
    cache->nodes_changed = true;
    nodes_add(cache, FROM_SLICES, json_incref(tree_get(allocation->survey, "nodes")));
}

/* A job's pod has its devices among its requests, from before they are allocated. */
static bool is_counted_with_pod(const struct cache *cache, const json_t *claim)
{
    TREE_EACH(uid, tree_get(claim, "users")) {
        const struct pod *pod = watch_find(cache->child_watches[CHILD_POD], json_string_value(uid));

        if (pod && pod->has_devices)
            return true;
    }
    return false;
}

static json_t *count_taken(const struct device_ledger *allocation)
{
    json_t *by_node = json_object();

    TREE_EACH_FIELD(claim, allocation->mirrors[CLAIMS]->items)
        TREE_EACH(name, is_counted_with_pod(allocation->cache, claim.value)
                            ? NULL
                            : tree_get(claim.value, "taken")) {
            const json_t *device =
                json_object_get(tree_get(allocation->survey, "devices"), json_string_value(name));
            const char *node = tree_text(device, "node");

            if (node && !json_object_get(by_node, node))
                json_object_set_new(by_node, node, json_object());
            TREE_EACH(resource, tree_get(device, "takes")) {
                json_t *used = tree_object(json_object_get(by_node, node), "used");
                const char *key = json_string_value(resource);

                /* A pod that asks by an extended resource has that among its requests. */
                if (tree_true(claim.value, "extended") && !text_starts(key, RESOURCE_CLAIMED))
                    continue;
                json_object_set_new(used, key,
                                    json_integer(json_integer_value(json_object_get(used, key)) + 1));
            }
        }
    return by_node;
}

static json_t *describe_claims(const struct device_ledger *allocation)
{
    json_t *by_namespace = json_object();

    for (int i = TEMPLATES; i <= CLAIMS; i++)
        TREE_EACH_FIELD(claim, allocation->mirrors[i]->items) {
            const json_t *devices = tree_get(claim.value, "devices");
            int length = (int)strcspn(claim.key, "/");

            if (devices)
                json_object_set_new(tree_object(by_namespace, FORMAT("%.*s", length, claim.key)),
                                    FORMAT("%s%s", i == CLAIMS ? "claim" : "template", claim.key + length),
                                    devices_describe_claim(allocation->cache->snapshot.device_asks, devices));
        }
    return by_namespace;
}

bool allocation_refresh(struct device_ledger *allocation)
{
    bool changed = false, known = true, slices_changed = allocation->mirrors[SLICES]->changed;

    for (int i = 0; i < MIRRORS; i++) {
        changed |= mirror_take_change(allocation->mirrors[i]);
        known &= allocation->mirrors[i]->known;
    }
    if (!changed)
        return false;
    survey(allocation, slices_changed);
    nodes_add(allocation->cache, FROM_CLAIMS, count_taken(allocation));
    json_auto_t *claims = describe_claims(allocation);
    autofree char *text = tree_dump_sorted(claims);
    allocation->digest = crypto_sha256_text(text);
    allocation->cache->snapshot.knows_devices = known;
    facts_set_device_claims(allocation->facts, claims);
    return true;
}

const char *allocation_digest(const struct device_ledger *allocation)
{
    return allocation->digest.hex;
}
