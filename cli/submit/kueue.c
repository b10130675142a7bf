#include "cli/submit/kueue.h"

#include "api/job/definitions.h"
#include "api/kube/names.h"
#include "api/objects/companion.h"
#include "api/objects/queue.h"
#include "api/schema/schema.h"
#include "api/schema/types.h"
#include "clusters/capacity/model/snapshot.h"

#define NAMESPACE_NAME "kubernetes.io/metadata.name"

enum { DEEPEST = 16 };

struct translation {
    struct kueue_item *items;
    size_t count;
    json_t *models; /* For each flavor, this has the accelerator of its nodes, or "". */
    /* Each queue is here by name, with its `settings`. `own` is the quota that is its own and not its
     * members', `limits` is what it may borrow, `written` says that it has a document, and `changes` that it
     * is to be applied. */
    json_t *queues;
};

bool kueue_is_object(const json_t *document)
{
    return text_starts(tree_text(document, "apiVersion"), KUEUE_GROUP);
}

static const char *name_of(const struct kueue_item *item)
{
    return text_or(tree_text(item->document, "metadata.name"), "");
}

/* Returns a checked copy of the spec. */
static json_t *read_spec(struct kueue_item *item, const char *type)
{
    json_t *spec = json_is_object(tree_get(item->document, "spec"))
                       ? json_deep_copy(tree_get(item->document, "spec"))
                       : json_object();

    if (!name_is_valid(name_of(item), NAME_SUBDOMAIN) || !name_is_valid(name_of(item), NAME_LABEL_VALUE))
        findings_error(&item->findings, "metadata.name", "must be %s", name_rule_text(NAME_DNS_LABEL));
    schema_check(spec, type, "spec", &item->findings);
    return spec;
}

static void read_flavor(struct translation *all, struct kueue_item *item)
{
    json_auto_t *spec = read_spec(item, "ResourceFlavorSpec");
    labels_auto labels = {0};

    labels_read(&labels, tree_get(spec, "nodeLabels"));
    const char *key = node_model_label(&labels), *model = key ? labels_get(&labels, key) : "";
    if (labels.count || json_array_size(tree_get(spec, "tolerations"))) {
        item->definition =
            json_pack("{s:s,s:s,s:{s:o},s:{s:s,s:O*}}", "apiVersion", MUSTER_API_VERSION, "kind",
                      KIND_PROFILE, "metadata", "name", tree_format("flavor-%s", name_of(item)), "spec",
                      "when", "Asked", "nodeSelector", tree_get(spec, "nodeLabels"));
        tree_copy(item->definition, "spec.pod.spec.tolerations", spec, "tolerations");
    }
    tree_set_entry(all->models, "", name_of(item), model);
    item->outcome = *model ? xasprintf("became the model %s, in its queues' modelCaps", model)
                           : xstrdup("became part of its queues' totals");
    if (item->definition)
        text_replace(&item->outcome, FORMAT("%s, and profile flavor-%s", item->outcome, name_of(item)));
}

/* A flavor's tolerations may open nodes that are set aside, so only its queues' namespaces get them. */
static void share_flavors(const struct translation *all, const json_t *spec, json_t *namespaces)
{
    TREE_EACH(group, tree_get(spec, "resourceGroups"))
        TREE_EACH(flavor, tree_get(group, "flavors"))
            ARRAY_EACH(item, all->items, all->count) {
                json_t *profile = tree_get(item->definition, "spec");

                if (!tree_is(item->definition, "kind", KIND_PROFILE) ||
                    !json_array_size(tree_get(profile, "pod.spec.tolerations")) ||
                    !tree_is(flavor, "name", name_of(item)))
                    continue;
                bool is_for_all =
                    !namespaces || (!tree_get(profile, "when") && !tree_get(profile, "namespaces"));
                json_object_del(profile, "when");
                TREE_EACH(name, namespaces)
                    if (!tree_has_text(tree_get(profile, "namespaces"), json_string_value(name)))
                        json_array_append(tree_array(profile, "namespaces"), name);
                if (is_for_all)
                    json_object_del(profile, "namespaces");
            }
}

/* Kueue lets a cohort have the name of a ClusterQueue. */
static char *cohort_queue_name(const struct translation *all, const char *cohort)
{
    bool taken = text_equal(cohort, DEFAULT_QUEUE) || text_equal(cohort, ROOT_QUEUE);

    for (size_t i = 0; i < all->count; i++)
        taken |= tree_is(all->items[i].document, "kind", "ClusterQueue") &&
                 text_equal(name_of(&all->items[i]), cohort);
    return xasprintf("%s%s", cohort, taken ? "-cohort" : "");
}

static void add_to(struct resources *amounts, const char *name, int64_t amount)
{
    resources_set(amounts, name, quantity_add(resources_get(amounts, name), amount));
}

/* This is what the flavors of one queue add up to. */
struct quotas {
    struct resources nominal, limits, by_model;
    struct resources unlimited; /* This names the resources of which some flavor has no borrowing limit. */
    bool models_unknown; /* Some flavor's model is unknown, so a cap on the known ones would be too low. */
};

static void add_limits(struct quotas *quotas, const char *name, int64_t nominal, int64_t limit, bool limited)
{
    add_to(&quotas->nominal, name, nominal);
    add_to(&quotas->limits, name, limit);
    if (!limited)
        add_to(&quotas->unlimited, name, 1);
}

static void add_quota(struct quotas *quotas, const json_t *quota, const char *model, bool borrows)
{
    const char *name = text_or(tree_text(quota, "name"), ""), *whole = resource_whole(name);
    int64_t nominal = 0, limit = 0;

    quantity_parse(tree_text(quota, "nominalQuota"), &nominal);
    bool limited = !borrows || quantity_parse(tree_text(quota, "borrowingLimit"), &limit);
    add_limits(quotas, name, nominal, limit, limited);
    if (!whole)
        return;
    /* Kueue's quota of slices is beside that of whole accelerators, while a cap on those covers both. */
    if (!text_equal(whole, name)) {
        nominal = quantity_ceiling(resource_accelerators(name, nominal)) * QUANTITY_ONE;
        limit = quantity_ceiling(resource_accelerators(name, limit)) * QUANTITY_ONE;
        add_limits(quotas, whole, nominal, limit, limited);
    }
    if (limited && model && *model)
        add_to(&quotas->by_model, model, quantity_add(nominal, limit));
    else
        quotas->models_unknown = true;
}

static void read_quotas(const struct translation *all, struct kueue_item *item, const json_t *spec,
                        json_t *queue)
{
    struct quotas quotas = {0};
    json_t *limits = tree_object(queue, "limits");

    TREE_EACH(group, tree_get(spec, "resourceGroups"))
        TREE_EACH(flavor, tree_get(group, "flavors")) {
            const char *model = tree_entry(all->models, "", text_or(tree_text(flavor, "name"), ""));

            if (!model)
                findings_warn(&item->findings,
                              FORMAT("spec.resourceGroups[%zu].flavors[%zu].name", TREE_INDEX(group),
                                     TREE_INDEX(flavor)),
                              "is not among the files, so its quota counts for any model");
            TREE_EACH(quota, tree_get(flavor, "resources"))
                add_quota(&quotas, quota, model, tree_get(queue, "settings.parent"));
        }
    tree_set(queue, "own", resources_to_json(&quotas.nominal));
    ARRAY_EACH(limit, quotas.limits.items, quotas.limits.count)
        if (!resources_has(&quotas.unlimited, limit->name))
            tree_set_entry(limits, "", limit->name, quantity_format(limit->value).text);
    for (size_t i = 0; i < quotas.by_model.count && !quotas.models_unknown &&
                       tree_is(item->document, "kind", "ClusterQueue");
         i++)
        json_object_set_new(tree_object(queue, "settings.modelCaps"), quotas.by_model.items[i].name,
                            json_integer(min64(quotas.by_model.items[i].value / QUANTITY_ONE, INT32_MAX)));
    resources_clear(&quotas.nominal);
    resources_clear(&quotas.limits);
    resources_clear(&quotas.by_model);
    resources_clear(&quotas.unlimited);
}

static json_t *named_namespaces(const json_t *selector)
{
    const json_t *term = json_array_get(tree_get(selector, "matchExpressions"), 0);
    const char *one = tree_entry(selector, "matchLabels", NAMESPACE_NAME);

    if (json_object_size(tree_get(selector, "matchLabels")) +
            json_array_size(tree_get(selector, "matchExpressions")) !=
        1)
        return NULL;
    if (one)
        return json_pack("[s]", one);
    bool lists_names = tree_is(term, "key", NAMESPACE_NAME) && tree_is(term, "operator", "In") &&
                       json_array_size(tree_get(term, "values"));
    return lists_names ? json_incref(tree_get(term, "values")) : NULL;
}

/* A gateway does not know a namespace's labels, and to take every namespace would let in more than Kueue
 * does. */
static void read_namespaces(const struct translation *all, struct kueue_item *item, const json_t *selector,
                            json_t *settings)
{
    if (selector && !json_object_size(tree_get(selector, "matchLabels")) &&
        !json_array_size(tree_get(selector, "matchExpressions")))
        return;
    tree_set(settings, "namespaces", named_namespaces(selector));
    if (tree_get(settings, "namespaces"))
        return;
    for (size_t i = 0; i < all->count; i++)
        if (tree_is(all->items[i].definition, "spec.clusterQueue", name_of(item)))
            json_array_append(tree_array(settings, "namespaces"),
                              tree_get(all->items[i].definition, "metadata.namespace"));
    if (tree_get(settings, "namespaces"))
        findings_warn(
            &item->findings, "spec.namespaceSelector",
            "has no counterpart, so the queue takes the namespaces of its LocalQueues among the files");
    else
        findings_error(&item->findings, "spec.namespaceSelector",
                       "selects no namespace by name; give its LocalQueues too, select by " NAMESPACE_NAME
                       ", or write {} for all");
}

static void read_queue(struct translation *all, struct kueue_item *item, bool is_cohort)
{
    json_auto_t *spec = read_spec(item, is_cohort ? "CohortSpec" : "ClusterQueueSpec");
    const char *above = text_or(tree_text(spec, is_cohort ? "parentName" : "cohortName"),
                                text_or(tree_text(spec, is_cohort ? "parent" : "cohort"), ""));
    autofree char *parent = *above ? cohort_queue_name(all, above) : NULL;
    autofree char *name = is_cohort ? cohort_queue_name(all, name_of(item)) : xstrdup(name_of(item));
    json_auto_t *queue = json_pack("{s:{s:s,s:s*},s:b,s:b}", "settings", "name", name, "parent", parent,
                                   "written", 1, "changes", 1);
    json_t *settings = tree_get(queue, "settings");
    int64_t weight;

    read_quotas(all, item, spec, queue);
    if (!is_cohort) {
        read_namespaces(all, item, tree_get(spec, "namespaceSelector"), settings);
        share_flavors(all, spec, tree_get(settings, "namespaces"));
    }
    if (quantity_parse(tree_text(spec, "fairSharing.weight"), &weight)) {
        tree_set(
            settings, "weight",
            json_integer(min64(max64(quantity_add(weight, QUANTITY_ONE / 2) / QUANTITY_ONE, 1), UINT16_MAX)));
        if (tree_int(settings, "weight", 0) * QUANTITY_ONE != weight)
            findings_warn(&item->findings, "spec.fairSharing.weight",
                          "is taken as %d, since weights are whole numbers from 1",
                          (int)tree_int(settings, "weight", 0));
    }
    if (tree_is(spec, "queueingStrategy", "StrictFIFO"))
        findings_warn(&item->findings, "spec.queueingStrategy",
                      "has no effect: a job that does not fit is passed over until it gets a reservation");
    if (text_starts(tree_text(spec, "stopPolicy"), "Hold")) {
        tree_set(settings, "state", json_string("Closed"));
        findings_warn(&item->findings, "spec.stopPolicy",
                      "closes the queue: it refuses new jobs, and those that it has go on");
    }
    /* The cohort that the queue leaves shrinks. */
    tree_copy(queue, "left", json_object_get(all->queues, name), "settings.parent");
    json_object_set(all->queues, name, queue);
    item->outcome = xasprintf("became queue %s%s%s", name, parent ? ", under " : "", text_or(parent, ""));
}

static void read_definition(struct kueue_item *item)
{
    item->definition = companion_read(item->document, NULL, "default", &item->findings);
    item->outcome =
        tree_is(item->document, "kind", KIND_LOCAL_QUEUE)
            ? xasprintf("became a name for queue %s in namespace %s",
                        text_or(tree_text(item->definition, "spec.clusterQueue"), ""),
                        text_or(tree_text(item->definition, "metadata.namespace"), ""))
            : xasprintf("became a name for priority %lld", (long long)tree_int(item->definition, "value", 0));
}

static void add_amounts(struct resources *sum, const json_t *amounts, int times)
{
    resources_auto own = {0};

    resources_read(&own, amounts);
    resources_add(sum, &own, times);
}

static void read_existing(struct translation *all, json_t *existing)
{
    TREE_EACH(view, existing) {
        json_t *queue = json_object(), *settings = tree_object(queue, "settings");
        resources_auto own = {0};

        TREE_EACH_FIELD(field, tree_get(schema_type("QueueSettings"), "fields"))
            if (!json_is_null(json_object_get(view, field.key)))
                tree_copy(settings, field.key, view, field.key);
        add_amounts(&own, tree_get(view, "guarantee"), 1);
        TREE_EACH(other, existing)
            if (tree_is(other, "parent", tree_text(view, "name")))
                add_amounts(&own, tree_get(other, "guarantee"), -1);
        for (size_t i = 0; i < own.count; i++)
            own.items[i].value = max64(own.items[i].value, 0);
        tree_set(queue, "own", resources_to_json(&own));
        json_object_set_new(all->queues, text_or(tree_text(view, "name"), ""), queue);
    }
}

/* A cohort needs no object of its own. */
static void mark_cohorts(struct translation *all, const char *name)
{
    for (int depth = 0; name && depth < DEEPEST; depth++) {
        if (!json_object_get(all->queues, name))
            json_object_set_new(
                all->queues, name,
                json_pack("{s:{s:s,s:{},s:{}}}", "settings", "name", name, "cap", "guarantee"));
        json_t *queue = json_object_get(all->queues, name);
        tree_set(queue, "changes", json_true());
        name = tree_text(queue, "settings.parent");
    }
}

static bool is_within(const struct translation *all, const char *name, const char *top)
{
    for (int depth = 0; name && depth < DEEPEST;
         depth++, name = tree_text(json_object_get(all->queues, name), "settings.parent"))
        if (text_equal(name, top))
            return true;
    return false;
}

/* A queue is guaranteed its own quota and its members', and one in no cohort has no more than that. Returns
 * NULL for an admin's own queue, which has a cap of its own. */
static json_t *settle(const struct translation *all, const char *name, const json_t *queue)
{
    const json_t *before = tree_get(queue, "settings");
    bool top = !tree_get(before, "parent");
    resources_auto total = {0};
    resources_auto cap = {0};

    if (top && !tree_true(queue, "written") &&
        !json_equal(tree_get(before, "cap"), tree_get(before, "guarantee")))
        return NULL;
    TREE_EACH_FIELD(other, all->queues)
        if (is_within(all, other.key, name))
            add_amounts(&total, tree_get(other.value, "own"), 1);
    json_t *settings = json_deep_copy(before);
    tree_set(settings, "guarantee", resources_to_json(&total));
    resources_read(&cap, tree_get(queue, "limits"));
    for (size_t i = 0; i < total.count; i++)
        if (top || resources_has(&cap, total.items[i].name))
            add_to(&cap, total.items[i].name, total.items[i].value);
    if (top || tree_true(queue, "written"))
        tree_set(settings, "cap", resources_to_json(&cap));
    return settings;
}

static bool has_known_version(struct kueue_item *item)
{
    static const char *const versions[] = {KUEUE_GROUP "v1beta2", KUEUE_GROUP "v1beta1"};
    const char *version = tree_text(item->document, "apiVersion");

    if (text_index(version, versions, ARRAY_LEN(versions)) >= 0 ||
        (tree_is(item->document, "kind", "Cohort") && text_equal(version, KUEUE_GROUP "v1alpha1")))
        return true;
    findings_error(&item->findings, "apiVersion",
                   "must be %s or %s; change it, and write quotas as resourceGroups", versions[0],
                   versions[1]);
    return false;
}

json_t *kueue_translate(struct kueue_batch *batch, json_t *existing)
{
    struct kueue_item *items = batch->items;
    size_t count = batch->count;
    json_auto_t *models = json_object();
    json_auto_t *queues = json_object();
    struct translation all = {.items = items, .count = count, .models = models, .queues = queues};
    json_t *applied = json_array();

    read_existing(&all, existing);
    ARRAY_EACH(item, items, count)
        if (tree_is(item->document, "kind", "ResourceFlavor") && has_known_version(item))
            read_flavor(&all, item);
        else if (companion_kind_of(item->document) && has_known_version(item))
            read_definition(item);
    ARRAY_EACH(item, items, count)
        if ((tree_is(item->document, "kind", "ClusterQueue") || tree_is(item->document, "kind", "Cohort")) &&
            has_known_version(item))
            read_queue(&all, item, tree_is(item->document, "kind", "Cohort"));
        else if (!item->outcome)
            item->outcome = xstrdup("has no counterpart, and is left out");
    json_auto_t *known = json_copy(queues);
    TREE_EACH_FIELD(queue, known)
        if (tree_true(queue.value, "written")) {
            mark_cohorts(&all, tree_text(queue.value, "settings.parent"));
            mark_cohorts(&all, tree_text(queue.value, "left"));
        }
    TREE_EACH_FIELD(queue, queues)
        if (tree_true(queue.value, "changes"))
            json_array_append_new(applied, settle(&all, queue.key, queue.value));
    return applied;
}

void kueue_clear(struct kueue_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        findings_clear(&batch->items[i].findings);
        free(batch->items[i].outcome);
        json_decref(batch->items[i].definition);
    }
    free(batch->items);
}
