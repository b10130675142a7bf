#include "clusters/capacity/model/devices.h"

#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "clusters/capacity/model/device_selector.h"

#include <ctype.h>

enum { MOST_DEVICES = 1 << 16, LONGEST_LABEL = 63 };

/* A request has one alternative, or several of which the first that can be met is taken. */
static json_t *alternatives_of(const json_t *request)
{
    return tree_get(request, "exactly") ? json_pack("[O]", tree_get(request, "exactly"))
                                        : json_incref(tree_get(request, "firstAvailable"));
}

static const char *class_of(const json_t *wanted)
{
    return text_or(tree_text(wanted, "deviceClassName"), "");
}

static char *resource_of(const char *class, const json_t *selectors)
{
    autofree char *text = json_array_size(selectors) ? tree_dump(selectors) : NULL;

    return xasprintf(RESOURCE_CLAIMED "%s%s%.8s", class, text ? "#" : "",
                     text ? crypto_sha256_text(text).hex : "");
}

static void add_ask(json_t *asks, const char *name, const json_t *class, json_t *selectors)
{
    autofree char *resource = resource_of(name, selectors);
    json_t *lists[] = {tree_get(class, "selectors"), selectors};

    if (!class || json_object_get(asks, resource))
        return;
    json_t *ask = json_pack("{s:s,s:[],s:O*,s:O*}", "class", name, "expressions", "accelerator",
                            tree_get(class, "extendedResourceName"), "extended",
                            tree_get(class, "extendedResourceName"));
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(selector, lists[i])
            json_array_append_new(tree_get(ask, "expressions"),
                                  json_string(text_or(tree_text(selector, "cel.expression"), "")));
    json_object_set_new(asks, resource, ask);
}

void devices_ask_for_classes(json_t *asks, const json_t *classes)
{
    TREE_EACH_FIELD(class, classes)
        add_ask(asks, class.key, class.value, NULL);
}

void devices_ask(json_t *asks, const json_t *classes, const json_t *claim)
{
    TREE_EACH(request, tree_get(claim, "requests")) {
        json_auto_t *alternatives = alternatives_of(request);

        TREE_EACH(wanted, alternatives) {
            const json_t *class = json_object_get(classes, class_of(wanted));

            add_ask(asks, class_of(wanted), class, NULL);
            add_ask(asks, class_of(wanted), class, tree_get(wanted, "selectors"));
        }
    }
}

/* Returns the accelerator that a driver or its class is named for, or NULL for other devices. So
 * gpu.nvidia.com gives nvidia.com/gpu. */
static json_t *accelerator_named(const char *name)
{
    if (text_starts(name, "gpu.") || text_starts(name, "mig."))
        return tree_format("%s/gpu", name + strlen("gpu."));
    return text_starts(name, "tpu.") ? tree_format("%s/tpu", name + strlen("tpu.")) : NULL;
}

static enum selection test(const json_t *ask, const char *driver, const json_t *device)
{
    int result = SELECTS;

    TREE_EACH(expression, tree_get(ask, "expressions"))
        if (result != SELECTS_NOT)
            result =
                min_int(result, (int)device_selector_test(json_string_value(expression), driver, device));
    return result;
}

static void count(json_t *amounts, const char *resource)
{
    json_object_set_new(amounts, resource,
                        json_integer(json_integer_value(json_object_get(amounts, resource)) + 1));
}

/* The model is spelt as in NVIDIA's own label. */
static void name_model(json_t *node, const json_t *device)
{
    char model[LONGEST_LABEL + 1];

    text_copy(model, sizeof model,
              text_or(tree_text(device, "attributes.productName.string"),
                      text_or(tree_text(device, "attributes.model.string"), "")));
    for (char *at = model; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '.')
            *at = '-';
    if (*model)
        tree_set_entry(node, "labels", LABEL_DEVICE_MODEL, model);
}

static void survey_device(json_t *survey, json_t *asks, const json_t *slice, const json_t *device)
{
    const char *driver = text_or(tree_text(slice, "driver"), ""),
               *name = text_or(tree_text(slice, "nodeName"), tree_text(device, "nodeName"));
    bool odd = tree_get(device, "consumesCounters") || tree_true(device, "allowMultipleAllocations") ||
               json_array_size(tree_get(device, "taints"));
    json_auto_t *accelerator = accelerator_named(driver);
    json_auto_t *takes = json_array();
    const char *extended = NULL;

    json_array_append(takes, accelerator);
    TREE_EACH_FIELD(ask, asks) {
        enum selection selection = test(ask.value, driver, device);

        if (selection == SELECTS_NOT)
            continue;
        json_array_append_new(takes, json_string(ask.key));
        if (!accelerator || json_equal(accelerator, tree_get(ask.value, "extended")))
            extended = text_or(tree_text(ask.value, "extended"), extended);
        tree_set(ask.value, "accelerator", json_incref(accelerator));
        tree_set(ask.value, "remote", name ? NULL : json_true());
        tree_set(ask.value, "unproven", selection == SELECTS_PERHAPS || odd || !name ? json_true() : NULL);
    }
    if (extended && !accelerator)
        json_array_append_new(takes, json_string(extended));
    if (!name || !json_array_size(takes))
        return;
    if (!json_object_get(tree_get(survey, "nodes"), name))
        json_object_set_new(tree_get(survey, "nodes"), name, json_pack("{s:{},s:{}}", "allocatable", "sets"));
    json_t *node = json_object_get(tree_get(survey, "nodes"), name);
    autofree char *set = tree_dump(takes);
    TREE_EACH(resource, takes)
        count(tree_get(node, "allocatable"), json_string_value(resource));
    json_object_set(tree_get(node, "sets"), set, takes);
    if (extended)
        json_object_set_new(tree_object(node, "extended"), extended, json_true());
    if (accelerator)
        name_model(node, device);
    json_object_set_new(
        tree_get(survey, "devices"),
        FORMAT("%s/%s/%s", driver, tree_text(slice, "pool.name"), tree_text(device, "name")),
        json_pack("{s:s,s:O}", "node", name, "takes", json_object_get(tree_get(node, "sets"), set)));
}

/* A pod's share is taken from its own ask, its class and its accelerator. Another ask stays true only if one
 * of those counts just the same devices as it does. */
static bool stay_in_step(const json_t *asks, const json_t *node, const char *resource, const char *other)
{
    const json_t *ask = json_object_get(asks, resource), *rival = json_object_get(asks, other),
                 *amounts = tree_get(node, "allocatable");
    const char *class = tree_text(ask, "class"), *accelerator = tree_text(ask, "accelerator");
    const json_t *own = json_object_get(amounts, resource);

    return !rival || ask == rival ||
           (tree_is(rival, "class", class) &&
            json_equal(own, json_object_get(amounts, FORMAT(RESOURCE_CLAIMED "%s", class)))) ||
           (accelerator && tree_is(rival, "accelerator", accelerator) &&
            json_equal(own, json_object_get(amounts, accelerator)));
}

static void finish_node(json_t *asks, json_t *node)
{
    TREE_EACH_FIELD(set, tree_get(node, "sets"))
        TREE_EACH(resource, set.value) {
            json_t *ask = json_object_get(asks, json_string_value(resource));

            TREE_EACH(other, ask ? set.value : NULL)
                if (!stay_in_step(asks, node, json_string_value(resource), json_string_value(other)))
                    tree_set(ask, "unproven", json_true());
        }
    json_object_del(node, "sets");
    TREE_EACH_FIELD(amount, tree_get(node, "allocatable")) {
        json_t *ask = json_object_get(asks, amount.key);

        if (ask && json_integer_value(amount.value) > tree_int(ask, "most", 0))
            json_object_set(ask, "most", amount.value);
    }
}

json_t *devices_survey(json_t *asks, const json_t *slices)
{
    json_t *survey = json_pack("{s:{},s:{}}", "nodes", "devices");
    json_auto_t *generations = json_object();

    TREE_EACH_FIELD(ask, asks)
        if (!tree_get(ask.value, "accelerator"))
            tree_set(ask.value, "accelerator", accelerator_named(tree_text(ask.value, "class")));
    /* Only the newest generation of a pool counts. */
    for (int round = 0; round < 2; round++)
        TREE_EACH_FIELD(slice, slices) {
            const char *pool =
                FORMAT("%s/%s", tree_text(slice.value, "driver"), tree_text(slice.value, "pool.name"));
            int64_t generation = tree_int(slice.value, "pool.generation", 0);

            if (generation < json_integer_value(json_object_get(generations, pool)))
                continue;
            json_object_set_new(generations, pool, json_integer(generation));
            TREE_EACH(device, round ? tree_get(slice.value, "devices") : NULL)
                survey_device(survey, asks, slice.value, device);
        }
    TREE_EACH_FIELD(node, tree_get(survey, "nodes"))
        finish_node(asks, node.value);
    return survey;
}

/* Returns false if the request is unproven. */
static bool weigh(const json_t *asks, const json_t *wanted, bool certain, struct resources *requests)
{
    autofree char *resource = resource_of(class_of(wanted), tree_get(wanted, "selectors"));
    const json_t *exact = json_object_get(asks, resource),
                 *ask =
                     exact ? exact : json_object_get(asks, FORMAT(RESOURCE_CLAIMED "%s", class_of(wanted)));
    bool all = tree_is(wanted, "allocationMode", "All");
    int64_t amount =
        min64(max64(tree_int(all ? ask : wanted, all ? "most" : "count", 1), 1), MOST_DEVICES) * QUANTITY_ONE;
    resources_auto own = {0};

    if (tree_get(ask, "accelerator"))
        resources_set(&own, tree_text(ask, "accelerator"), amount);
    if (certain && !tree_true(ask, "remote")) {
        resources_set(&own, FORMAT(RESOURCE_CLAIMED "%s", class_of(wanted)), amount);
        if (exact)
            resources_set(&own, resource, amount);
    }
    resources_raise_to(requests, &own);
    return certain && exact && !all && !tree_true(ask, "unproven") && !tree_get(wanted, "capacity") &&
           !tree_true(wanted, "adminAccess");
}

json_t *devices_describe_claim(const json_t *asks, const json_t *claim)
{
    json_t *description = json_object();
    resources_auto total = {0};
    bool proven = !json_array_size(tree_get(claim, "constraints"));

    TREE_EACH(request, tree_get(claim, "requests")) {
        json_auto_t *alternatives = alternatives_of(request);
        resources_auto most = {0};

        TREE_EACH(wanted, alternatives) {
            proven &= weigh(asks, wanted, json_array_size(alternatives) == 1, &most);
            if (!json_object_get(asks, FORMAT(RESOURCE_CLAIMED "%s", class_of(wanted))))
                tree_set(description, "missing", tree_format("DeviceClass %s", class_of(wanted)));
        }
        resources_add(&total, &most, 1);
    }
    tree_set(description, "requests", resources_to_json(&total));
    tree_set(description, "unproven", proven ? NULL : json_true());
    return description;
}
