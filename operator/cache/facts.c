#include "operator/cache/facts.h"

#include "api/kube/names.h"

/* Beyond this many, objects are left out of the report, and jobs that lack one are given back instead. */
enum { MOST_REPORTED_OBJECTS = 10000 };

struct facts {
    struct cache *cache;
    json_t *raw;           /* These are by namespace ("" for none), then by kind, then by UID. */
    json_t *compiled;      /* These are by namespace, in the report's form. */
    json_t *stale;         /* These are the namespaces whose compiled form is out of date. */
    json_t *device_claims; /* These are by namespace. */
};

struct fact_kind {
    const char *api_version, *plural, *kind;
    bool metadata_only;
    /* Returns what to keep of an object, or NULL for nothing. */
    json_t *(*read)(const json_t *object, const char *kind);
    void (*compile)(json_t *namespace, json_t *kept);
};

struct fact_watch {
    struct cache *cache;
    struct facts *facts;
    const struct fact_kind *kind;
};

static json_t *read_namespace(const json_t *object, const char *kind)
{
    return tree_get(object, "metadata.deletionTimestamp") ? NULL : json_true();
}

static json_t *read_limits(const json_t *object, const char *kind)
{
    return json_incref(tree_find(tree_get(object, "spec.limits"), "type", "Container"));
}

static void compile_limits(json_t *namespace, json_t *kept)
{
    json_object_update_missing(tree_object(namespace, "defaultRequests"), tree_get(kept, "defaultRequest"));
    json_object_update_missing(tree_object(namespace, "defaultLimits"), tree_get(kept, "default"));
}

static json_t *read_quota(const json_t *object, const char *kind)
{
    static const char *const short_for_requests[] = {"cpu", "memory", "ephemeral-storage"};
    resources_auto hard = {0};
    resources_auto used = {0};
    resources_auto left = {0};
    json_t *scopes = json_array();

    resources_read(&hard, tree_get(object, "spec.hard"));
    resources_read(&used, tree_get(object, "status.used"));
    for (size_t i = 0; i < hard.count; i++) {
        const char *name = hard.items[i].name;
        bool request = text_index(name, short_for_requests, ARRAY_LEN(short_for_requests)) >= 0 ||
                       text_starts(name, "hugepages-");
        const char *key = FORMAT("%s%s", request ? "requests." : "",
                                 text_starts(name, "count/") ? name + strlen("count/") : name);
        int64_t value = hard.items[i].value - resources_get(&used, name);

        resources_set(&left, key,
                      resources_has(&left, key) ? min64(value, resources_get(&left, key)) : value);
    }
    json_array_extend(scopes, tree_get(object, "spec.scopeSelector.matchExpressions"));
    TREE_EACH(scope, tree_get(object, "spec.scopes"))
        json_array_append_new(scopes, json_pack("{s:O,s:s}", "scopeName", scope, "operator", "Exists"));
    return json_pack("{s:{s:o,s:o}}", tree_text(object, "metadata.name"), "scopes", scopes, "left",
                     resources_to_json(&left));
}

static void compile_quota(json_t *namespace, json_t *kept)
{
    json_object_update(tree_object(namespace, "quotas"), kept);
}

static json_t *read_runtime(const json_t *object, const char *kind)
{
    return json_pack("{s:{s:O*,s:O*}}", tree_text(object, "metadata.name"), "overhead",
                     tree_get(object, "overhead.podFixed"), "scheduling", tree_get(object, "scheduling"));
}

static void compile_runtime(json_t *namespace, json_t *kept)
{
    json_object_update(tree_object(namespace, "runtimeClasses"), kept);
}

static json_t *read_priority(const json_t *object, const char *kind)
{
    json_t *kept = json_pack("{s:O?}", tree_text(object, "metadata.name"),
                             tree_is(object, "preemptionPolicy", "Never") ? NULL : tree_get(object, "value"));

    if (tree_true(object, "globalDefault"))
        json_object_set(kept, "", json_object_get(kept, tree_text(object, "metadata.name")));
    return kept;
}

static void compile_priority(json_t *namespace, json_t *kept)
{
    json_object_update(tree_object(namespace, "priorities"), kept);
}

static json_t *read_hash(const json_t *object, const char *kind)
{
    return json_string(object_hash_of(kind, text_or(tree_text(object, "metadata.name"), "")).text);
}

static const struct fact_kind fact_kinds[] = {
    {"v1", "namespaces", "Namespace", true, read_namespace},
    {"v1", "limitranges", "LimitRange", false, read_limits, compile_limits},
    {"v1", "resourcequotas", "ResourceQuota", false, read_quota, compile_quota},
    {"node.k8s.io/v1", "runtimeclasses", "RuntimeClass", false, read_runtime, compile_runtime},
    {"scheduling.k8s.io/v1", "priorityclasses", "PriorityClass", false, read_priority, compile_priority},
    {"v1", "persistentvolumeclaims", "PersistentVolumeClaim", true, read_hash},
    {"v1", "configmaps", "ConfigMap", true, read_hash},
    {"v1", "serviceaccounts", "ServiceAccount", true, read_hash},
};

static json_t *member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

/* `place` is "<uid> <namespace>". Takes the reference to `kept`. */
static void keep(const struct fact_watch *watch, const char *place, json_t *kept)
{
    const char *namespace = strchr(place, ' ') + 1;
    json_t *of_kind = member(member(watch->facts->raw, namespace), watch->kind->kind);

    if (kept && json_equal(kept, json_object_get(of_kind, place))) {
        json_decref(kept);
        return;
    }
    if (kept)
        json_object_set_new(of_kind, place, kept);
    else
        json_object_del(of_kind, place);
    json_object_set_new(watch->facts->stale, namespace, json_true());
    cache_changed(watch->cache, true);
}

static void *on_fact(void *context, void *value, json_t *object)
{
    if (!value && tree_is(object, "metadata.namespace", MUSTER_NAMESPACE) &&
        tree_entry(object, "metadata.labels", LABEL_TAIL_OF))
        return NULL;
    const struct fact_watch *watch = context;
    const char *namespace =
        tree_text(object, watch->kind->read == read_namespace ? "metadata.name" : "metadata.namespace");
    char *place =
        value ? value : xasprintf("%s %s", tree_text(object, "metadata.uid"), text_or(namespace, ""));

    keep(watch, place, watch->kind->read(object, watch->kind->kind));
    return place;
}

static void on_fact_deleted(void *context, void *value, json_t *last)
{
    keep(context, value, NULL);
    free(value);
}

static json_t *compile(const json_t *raw)
{
    json_t *namespace = json_object();
    text_auto hashes = {0};

    for (size_t i = 0; i < ARRAY_LEN(fact_kinds); i++)
        TREE_EACH_FIELD(fact, json_object_get(raw, fact_kinds[i].kind)) {
            if (fact_kinds[i].compile)
                fact_kinds[i].compile(namespace, fact.value);
            else if (json_is_string(fact.value))
                text_add(&hashes, json_string_value(fact.value), OBJECT_HASH_LENGTH);
        }
    tree_set(namespace, "objects", json_string(text_get(&hashes)));
    return namespace;
}

void facts_set_device_claims(struct facts *facts, json_t *claims)
{
    json_t *both[] = {facts->device_claims, claims};

    for (size_t i = 0; i < ARRAY_LEN(both); i++)
        TREE_EACH_FIELD(namespace, both[i])
            if (!json_equal(namespace.value, json_object_get(both[!i], namespace.key)))
                json_object_set_new(facts->stale, namespace.key, json_true());
    json_decref(facts->device_claims);
    facts->device_claims = json_incref(claims);
}

void facts_refresh(struct facts *facts)
{
    struct snapshot *snapshot = &facts->cache->snapshot;

    TREE_EACH_FIELD(stale, facts->stale) {
        const json_t *raw = json_object_get(facts->raw, stale.key);
        json_t *compiled = !*stale.key || json_object_size(tree_get(raw, "Namespace")) ? compile(raw) : NULL;
        size_t left = 0;

        if (compiled)
            tree_set(compiled, "deviceClaims", json_incref(json_object_get(facts->device_claims, stale.key)));
        if (compiled)
            json_object_set_new(facts->compiled, stale.key, compiled);
        else
            json_object_del(facts->compiled, stale.key);
        if (*stale.key)
            snapshot_set_namespace(snapshot, stale.key, compiled);
        else {
            snapshot_set_runtimes(snapshot, tree_get(compiled, "runtimeClasses"));
            json_object_del(compiled, "objects");
            json_decref(snapshot->priorities);
            snapshot->priorities = json_incref(tree_get(compiled, "priorities"));
        }
        TREE_EACH_FIELD(kind, raw)
            left += json_object_size(kind.value);
        if (!left)
            json_object_del(facts->raw, stale.key);
    }
    json_object_clear(facts->stale);
}

void facts_write(const struct facts *facts, json_t *report)
{
    json_t *namespaces = json_deep_copy(facts->compiled);
    size_t objects = 0;

    json_object_update(report, json_object_get(namespaces, ""));
    json_object_del(namespaces, "");
    TREE_EACH_FIELD(entry, namespaces) {
        const struct snapshot_namespace *namespace = snapshot_namespace(&facts->cache->snapshot, entry.key);
        size_t own = strlen(namespace->objects) / OBJECT_HASH_LENGTH;

        if (objects + own > MOST_REPORTED_OBJECTS)
            json_object_del(entry.value, "objects");
        else
            objects += own;
        /* The snapshot's quotas have the holds taken out. */
        for (size_t i = 0; i < namespace->quota_count; i++)
            tree_set(json_object_get(tree_get(entry.value, "quotas"), namespace->quotas[i].name), "left",
                     resources_to_json(&namespace->quotas[i].left));
    }
    tree_set(report, "namespaces", namespaces);
}

struct facts *facts_watch(struct cache *cache)
{
    struct facts *facts = xcalloc(1, sizeof *facts);

    *facts = (struct facts){cache, json_object(), json_object(), json_object()};
    for (size_t i = 0; i < ARRAY_LEN(fact_kinds); i++) {
        struct fact_watch *watch = xcalloc(1, sizeof *watch);

        *watch = (struct fact_watch){cache, facts, &fact_kinds[i]};
        cache_watch(cache, (struct watch_options){.api_version = fact_kinds[i].api_version,
                                                  .plural = fact_kinds[i].plural,
                                                  .metadata_only = fact_kinds[i].metadata_only,
                                                  .update = on_fact,
                                                  .remove = on_fact_deleted,
                                                  .context = watch});
    }
    return facts;
}
