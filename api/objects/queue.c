#include "api/objects/queue.h"

#include "api/kube/names.h"
#include "api/kube/resources.h"
#include "api/schema/schema.h"
#include "base/clock.h"

/* These paths say where the settings stand in the user's own text. */
struct fields {
    const char *name, *spec, *cap, *guarantee;
};

bool queue_is_manifest(const json_t *document)
{
    return tree_is(document, "kind", "Queue") && (tree_is(document, "apiVersion", MUSTER_API_VERSION) ||
                                                  tree_is(document, "apiVersion", VOLCANO_QUEUE_API_VERSION));
}

static json_t *read_volcano(const json_t *manifest, json_t *spec, struct findings *findings)
{
    static const char *const unlimited_at_zero[] = {"cpu", "memory"};
    json_t *settings = json_object();
    resources_auto guarantee = {0};
    resources_auto deserved = {0};

    schema_check(spec, "VolcanoQueueSpec", "spec", findings);
    /* Both can be taken back from borrowers. Muster keeps no room idle for a guarantee, so they are one. */
    resources_read(&guarantee, tree_get(spec, "guarantee.resource"));
    resources_read(&deserved, tree_get(spec, "deserved"));
    resources_raise_to(&guarantee, &deserved);
    tree_set(settings, "guarantee", resources_to_json(&guarantee));
    tree_copy(settings, "cap", spec, "capability");
    for (size_t i = 0; i < ARRAY_LEN(unlimited_at_zero); i++) {
        int64_t amount;

        if (quantity_parse(tree_entry(settings, "cap", unlimited_at_zero[i]), &amount) && !amount)
            json_object_del(tree_get(settings, "cap"), unlimited_at_zero[i]);
    }
    tree_copy(settings, "parent", spec, "parent");
    tree_copy(settings, "reclaimable", spec, "reclaimable");
    if (tree_int(spec, "weight", 0))
        tree_copy(settings, "weight", spec, "weight");
    if (text_starts(tree_text(manifest, "status.state"), "Clos"))
        tree_set(settings, "state", json_string("Closed"));
    if (tree_entry(manifest, "metadata.annotations", "volcano.sh/hierarchy"))
        findings_warn(findings, "metadata.annotations.volcano.sh/hierarchy",
                      "has no effect; make each level a queue, and name it in spec.parent");
    return settings;
}

static void check_amounts(json_t *list, const char *path, struct findings *findings)
{
    static const char *const native[] = {"cpu", "memory", "ephemeral-storage", "pods"};

    TREE_EACH_FIELD(item, list) {
        int64_t amount = 0;

        quantity_parse(json_string_value(item.value), &amount);
        if (text_index(item.key, native, ARRAY_LEN(native)) < 0 &&
            !((strchr(item.key, '/') || text_starts(item.key, "hugepages-")) &&
              name_is_valid(item.key, NAME_LABEL_KEY)))
            findings_error(findings, FORMAT("%s.%s", path, item.key),
                           "unknown resource; use cpu, memory, pods, or a device such as nvidia.com/gpu");
        else if (amount < 0)
            findings_error(findings, FORMAT("%s.%s", path, item.key), "must not be negative");
    }
}

static void check_name(const char *name, enum name_rule rule, const char *field, struct findings *findings)
{
    if (name && !(name_is_valid(name, rule) && name_is_valid(name, NAME_LABEL_VALUE)))
        findings_error(findings, field, "\"%.80s\" must be %s", name,
                       name_rule_text(name_is_valid(name, rule) ? NAME_LABEL_VALUE : rule));
}

static void check_settings(const json_t *settings, const struct fields *fields, struct findings *findings)
{
    static const char *const durations[] = {"maxRunTime", "usageHalfLife"};
    resources_auto cap = {0};
    resources_auto guarantee = {0};

    check_name(tree_text(settings, "name"), NAME_SUBDOMAIN, fields->name, findings);
    check_name(tree_text(settings, "parent"), NAME_SUBDOMAIN, FORMAT("%s.parent", fields->spec), findings);
    TREE_EACH(namespace, tree_get(settings, "namespaces"))
        check_name(json_string_value(namespace), NAME_DNS_LABEL,
                   FORMAT("%s.namespaces[%zu]", fields->spec, TREE_INDEX(namespace)), findings);
    TREE_EACH_FIELD(model, tree_get(settings, "modelCaps"))
        check_name(model.key, NAME_LABEL_VALUE, FORMAT("%s.modelCaps.%s", fields->spec, model.key), findings);
    check_amounts(tree_get(settings, "cap"), fields->cap, findings);
    for (size_t i = 0; i < ARRAY_LEN(durations); i++) {
        int64_t time;

        if (clock_parse_duration(tree_text(settings, durations[i]), &time) && time < SECOND)
            findings_error(findings, FORMAT("%s.%s", fields->spec, durations[i]),
                           "must be a second or more; for none, remove it");
    }
    check_amounts(tree_get(settings, "guarantee"), fields->guarantee, findings);
    resources_read(&cap, tree_get(settings, "cap"));
    resources_read(&guarantee, tree_get(settings, "guarantee"));
    for (size_t i = 0; i < cap.count; i++)
        if (resources_get(&guarantee, cap.items[i].name) > cap.items[i].value)
            findings_error(findings, FORMAT("%s.%s", fields->guarantee, cap.items[i].name),
                           "is above the cap of %s; lower it or raise the cap",
                           quantity_format(cap.items[i].value).text);
}

json_t *queue_read(const json_t *document, struct findings *findings)
{
    json_auto_t *manifest = json_deep_copy(document);
    json_auto_t *settings = NULL;
    struct fields fields = {"metadata.name", "spec", "spec.cap", "spec.guarantee"};

    if (!json_is_object(manifest) || (tree_get(manifest, "kind") && !queue_is_manifest(manifest))) {
        findings_error(findings, "kind",
                       "must be Queue, of " MUSTER_API_VERSION " or " VOLCANO_QUEUE_API_VERSION);
        return NULL;
    }
    schema_check(manifest, tree_get(manifest, "kind") ? "QueueManifest" : "QueueSettings", "", findings);
    if (!tree_get(manifest, "kind")) {
        fields = (struct fields){"name", "", "cap", "guarantee"};
        settings = json_incref(manifest);
    } else if (tree_is(manifest, "apiVersion", MUSTER_API_VERSION)) {
        settings = json_incref(tree_object(manifest, "spec"));
        schema_check(settings, "QueueSpec", "spec", findings);
    } else {
        fields.cap = "spec.capability";
        fields.guarantee = tree_get(manifest, "spec.deserved") ? "spec.deserved" : "spec.guarantee.resource";
        settings = read_volcano(manifest, tree_object(manifest, "spec"), findings);
    }
    tree_copy(settings, "name", manifest, "metadata.name");
    if (tree_is(settings, "parent", ""))
        json_object_del(settings, "parent");
    check_settings(settings, &fields, findings);
    json_auto_t *defaults = json_pack("{s:{},s:{},s:{},s:i,s:b,s:s,s:[]}", "cap", "modelCaps", "guarantee",
                                      "weight", 1, "reclaimable", true, "state", "Open", "namespaces");
    json_object_update_missing(settings, defaults);
    return findings->errors ? NULL : json_incref(settings);
}
