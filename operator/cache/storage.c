#include "operator/cache/storage.h"

#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "operator/cache/mirror.h"
#include "operator/cache/nodes.h"

enum { CLAIMS, VOLUMES, CLASSES, DRIVERS, LIMITS, MIRRORS };

struct storage {
    struct cache *cache;
    struct mirror *mirrors[MIRRORS];
    struct digest digest;
};

static json_t *read_claim(const json_t *object)
{
    const json_t *owner = json_array_get(tree_get(object, "metadata.ownerReferences"), 0);
    bool bound = tree_entry(object, "metadata.annotations", "pv.kubernetes.io/bind-completed") != NULL;

    return json_pack(
        "{s:s*,s:s*,s:s*,s:s*,s:b,s:b,s:b}", "volume", bound ? tree_text(object, "spec.volumeName") : NULL,
        "class", tree_text(object, "spec.storageClassName"), "maker",
        tree_entry(object, "metadata.labels", LABEL_JOB_NAME), "chosen",
        bound ? NULL
              : text_or(tree_text(object, "spec.volumeName"),
                        tree_entry(object, "metadata.annotations", "volume.kubernetes.io/selected-node")),
        "onePod", tree_has_text(tree_get(object, "spec.accessModes"), "ReadWriteOncePod"), "ofPod",
        tree_is(owner, "kind", "Pod"), "deleting", tree_get(object, "metadata.deletionTimestamp") != NULL);
}

static void require(json_t *terms, const char *key, json_t *values)
{
    if (!json_array_size(terms))
        json_array_append_new(terms, json_object());
    TREE_EACH(term, terms)
        json_array_append_new(tree_array(term, "matchExpressions"),
                              json_pack("{s:s,s:s,s:O}", "key", key, "operator", "In", "values", values));
}

/* An older volume has its zones in a label, joined by two underscores. */
static void require_zones(json_t *terms, const json_t *volume)
{
    static const char *const keys[][2] = {
        {"topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"},
        {"topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"}};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *rest = text_or(tree_entry(volume, "metadata.labels", keys[i][0]),
                                   tree_entry(volume, "metadata.labels", keys[i][1]));
        json_auto_t *values = json_array();

        for (const char *end; rest; rest = end ? end + 2 : NULL) {
            end = strstr(rest, "__");
            json_array_append_new(values, json_stringn(rest, end ? (size_t)(end - rest) : strlen(rest)));
        }
        if (json_array_size(values))
            require(terms, keys[i][0], values);
    }
}

static json_t *describe_reach(json_t *terms, const char *driver)
{
    return json_pack("{s:O*,s:s*}", "terms", json_array_size(terms) ? terms : NULL, "driver", driver);
}

static json_t *read_volume(const json_t *object)
{
    const json_t *given = tree_get(object, "spec.nodeAffinity.required.nodeSelectorTerms");
    json_auto_t *terms = given ? json_deep_copy(given) : json_array();

    require_zones(terms, object);
    return describe_reach(
        terms, text_or(tree_text(object, "spec.csi.driver"),
                       tree_entry(object, "metadata.annotations", "pv.kubernetes.io/migrated-to")));
}

static json_t *read_class(const json_t *object)
{
    json_auto_t *terms = json_array();

    TREE_EACH(allowed, tree_get(object, "allowedTopologies")) {
        json_auto_t *one = json_array();

        TREE_EACH(expression, tree_get(allowed, "matchLabelExpressions"))
            require(one, text_or(tree_text(expression, "key"), ""), tree_get(expression, "values"));
        json_array_extend(terms, one);
    }
    json_t *class = describe_reach(terms, tree_text(object, "provisioner"));
    if (tree_is(object, "volumeBindingMode", "WaitForFirstConsumer") &&
        !tree_is(object, "provisioner", "kubernetes.io/no-provisioner"))
        tree_set(class, "provisions", json_true());
    if (text_equal(tree_entry(object, "metadata.annotations", "storageclass.kubernetes.io/is-default-class"),
                   "true"))
        tree_copy(class, "defaultSince", object, "metadata.creationTimestamp");
    return class;
}

/* For such a driver, kube-scheduler also asks whether a node has the capacity. */
static json_t *read_driver(const json_t *object)
{
    return tree_true(object, "spec.storageCapacity") ? json_object() : NULL;
}

static json_t *read_limits(const json_t *object)
{
    json_auto_t *additions = json_object();

    TREE_EACH(driver, tree_get(object, "spec.drivers"))
        if (tree_get(driver, "allocatable.count"))
            tree_set_entry(additions, "labels", FORMAT(LABEL_ATTACH_LIMIT "%s", tree_text(driver, "name")),
                           FORMAT("%d", (int)tree_int(driver, "allocatable.count", 0)));
    return json_object_size(additions) ? json_incref(additions) : NULL;
}

struct storage *storage_watch(struct cache *cache)
{
    struct storage *storage = xcalloc(1, sizeof *storage);

    storage->cache = cache;
    storage->mirrors[CLAIMS] = mirror_start(cache, "v1", "persistentvolumeclaims", read_claim);
    storage->mirrors[VOLUMES] = mirror_start(cache, "v1", "persistentvolumes", read_volume);
    storage->mirrors[CLASSES] = mirror_start(cache, "storage.k8s.io/v1", "storageclasses", read_class);
    storage->mirrors[DRIVERS] = mirror_start(cache, "storage.k8s.io/v1", "csidrivers", read_driver);
    storage->mirrors[LIMITS] = mirror_start(cache, "storage.k8s.io/v1", "csinodes", read_limits);
    return storage;
}

static void compile_classes(const struct storage *storage, json_t *compiled)
{
    int64_t newest = 0;

    TREE_EACH_FIELD(class, storage->mirrors[CLASSES]->items) {
        json_t *copy = json_copy(class.value);

        if (json_object_get(storage->mirrors[DRIVERS]->items, text_or(tree_text(copy, "driver"), "")))
            json_object_del(copy, "provisions");
        if (tree_time(copy, "defaultSince") > newest) {
            newest = tree_time(copy, "defaultSince");
            tree_set(compiled, "defaultClass", json_string(class.key));
        }
        json_object_del(copy, "defaultSince");
        json_object_set_new(tree_object(compiled, "classes"), class.key, copy);
    }
}

/* A claim that is on its way to or from a volume has no class here, and so is unproven. */
static json_t *compile_claim(const struct storage *storage, const json_t *claim)
{
    json_t *volume =
        json_object_get(storage->mirrors[VOLUMES]->items, text_or(tree_text(claim, "volume"), ""));
    bool open = !tree_get(claim, "volume") && !tree_get(claim, "chosen") && !tree_true(claim, "deleting");
    json_t *compiled =
        volume && !tree_true(claim, "deleting")
            ? json_copy(volume)
            : json_pack("{s:b,s:s*}", "unbound", 1, "class", open ? tree_text(claim, "class") : NULL);

    tree_set(compiled, "onePod", tree_true(claim, "onePod") ? json_true() : NULL);
    return compiled;
}

static void compile_claims(const struct storage *storage, json_t *compiled, bool of_pods)
{
    json_t *all = storage->mirrors[CLAIMS]->items, *claims = tree_object(compiled, "claims");

    TREE_EACH_FIELD(claim, all)
        if (tree_true(claim.value, "ofPod") == of_pods)
            json_object_set_new(claims, claim.key, compile_claim(storage, claim.value));
    TREE_EACH_FIELD(claim, of_pods ? NULL : all) {
        const char *maker = tree_text(claim.value, "maker"), *suffix = strrchr(claim.key, '-');
        size_t length = suffix ? (size_t)(suffix - claim.key) : 0;

        if (maker && json_object_getn(claims, claim.key, length) &&
            tree_is(json_object_getn(all, claim.key, length), "maker", maker))
            tree_set(json_object_getn(claims, claim.key, length), "reused", json_true());
    }
}

bool storage_refresh(struct storage *storage)
{
    struct snapshot *snapshot = &storage->cache->snapshot;
    bool changed = false, known = true;

    if (storage->mirrors[LIMITS]->changed)
        nodes_add(storage->cache, FROM_STORAGE, json_copy(storage->mirrors[LIMITS]->items));
    for (int i = 0; i < MIRRORS; i++) {
        changed |= mirror_take_change(storage->mirrors[i]);
        known &= storage->mirrors[i]->known;
    }
    if (!changed)
        return false;
    json_auto_t *compiled = json_object();
    compile_classes(storage, compiled);
    compile_claims(storage, compiled, false);
    autofree char *text = tree_dump_sorted(compiled);
    storage->digest = crypto_sha256_text(text);
    compile_claims(storage, compiled, true);
    json_decref(snapshot->storage);
    snapshot->storage = known ? json_incref(compiled) : NULL;
    return true;
}

const char *storage_digest(const struct storage *storage)
{
    return storage->digest.hex;
}
