#include "api/kube/resources.h"

#include <fnmatch.h>
#include <stdio.h>

#define MIG_PREFIX "nvidia.com/mig-"
/* A whole accelerator has this many parts, so that both its sevenths and its quarters are exact. */
enum { PARTS = 28 };

/* Nearly every amount has one of these names, and shares it instead of holding a copy. */
enum { NVIDIA_GPU = 3 };
static const char common_names[][20] = {"cpu", "memory", "pods", [NVIDIA_GPU] = "nvidia.com/gpu",
                                        "ephemeral-storage"};

static bool is_shared(const char *name)
{
    return (uintptr_t)name - (uintptr_t)common_names < sizeof common_names;
}

static const char *keep_name(const char *name)
{
    for (size_t i = 0; !is_shared(name) && i < ARRAY_LEN(common_names); i++)
        if (text_equal(name, common_names[i]))
            return common_names[i];
    return is_shared(name) ? name : xstrdup(name);
}

static struct amount *find(const struct resources *resources, const char *name)
{
    for (size_t i = 0; i < resources->count; i++)
        if (resources->items[i].name == name ||
            (*resources->items[i].name == *name && strcmp(resources->items[i].name, name) == 0))
            return &resources->items[i];
    return NULL;
}

bool resources_has(const struct resources *resources, const char *name)
{
    return find(resources, name) != NULL;
}

int64_t resources_get(const struct resources *resources, const char *name)
{
    const struct amount *amount = find(resources, name);

    return amount ? amount->value : 0;
}

void resources_set(struct resources *resources, const char *name, int64_t value)
{
    struct amount *amount = find(resources, name);

    if (!amount) {
        amount = APPEND(resources->items, resources->count);
        amount->name = keep_name(name);
    }
    amount->value = value;
}

void resources_add(struct resources *sum, const struct resources *other, int64_t times)
{
    for (size_t i = 0; i < other->count; i++) {
        const struct amount *amount = &other->items[i];
        resources_set(sum, amount->name,
                      quantity_add(resources_get(sum, amount->name), quantity_times(amount->value, times)));
    }
}

void resources_raise_to(struct resources *resources, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++) {
        const struct amount *amount = &other->items[i];
        struct amount *own = find(resources, amount->name);

        if (own)
            own->value = max64(own->value, amount->value);
        else
            resources_set(resources, amount->name, max64(amount->value, 0));
    }
}

void resources_default(struct resources *resources, const struct resources *defaults)
{
    if (!resources->items && defaults->count) {
        resources->items = mem_reserve(defaults->count, sizeof *resources->items);
        for (const struct amount *each = defaults->items; resources->count < defaults->count; each++)
            resources->items[resources->count++] = (struct amount){keep_name(each->name), each->value};
        return;
    }
    for (size_t i = 0; i < defaults->count; i++)
        if (!resources_has(resources, defaults->items[i].name))
            resources_set(resources, defaults->items[i].name, defaults->items[i].value);
}

static bool covers(const struct resources *a, const struct resources *b)
{
    for (size_t i = 0; i < b->count; i++)
        if (resources_get(a, b->items[i].name) != b->items[i].value)
            return false;
    return true;
}

bool resources_equal(const struct resources *a, const struct resources *b)
{
    /* Lists that are compared in bulk have their names in one order. */
    for (size_t i = 0; i < a->count && i < b->count && a->items[i].name == b->items[i].name; i++)
        if (a->items[i].value != b->items[i].value)
            return false;
    return covers(a, b) && covers(b, a);
}

void resources_clear(struct resources *resources)
{
    for (size_t i = 0; i < resources->count; i++)
        if (!is_shared(resources->items[i].name))
            free((char *)resources->items[i].name);
    free(resources->items);
    *resources = (struct resources){0};
}

void resources_read(struct resources *resources, const json_t *list)
{
    TREE_EACH_FIELD(field, list) {
        int64_t value;

        if (quantity_parse(json_string_value(field.value), &value))
            resources_set(resources, field.key, value);
    }
}

json_t *resources_to_json(const struct resources *resources)
{
    json_t *list = json_object();

    for (size_t i = 0; i < resources->count; i++)
        json_object_set_new(list, resources->items[i].name,
                            json_string(quantity_format(resources->items[i].value).text));
    return list;
}

bool resource_is_extended(const char *name)
{
    return strchr(name, '/') && !strstr(name, "kubernetes.io/");
}

/* The first row that matches decides. Vendors also offer network cards, memory and percentages under their
 * own domains, so no row takes a whole domain. */
static const struct {
    const char *pattern;
    bool is_accelerator;
    const char *whole; /* The resource is a slice or a share of this one, unless this is NULL. */
} known_names[] = {
    {"koordinator.sh/gpu", false},
    {"*/gpu", true},
    {"*/tpu", true},
    {"nvidia.com/gpu.shared", true, "nvidia.com/gpu"},
    {MIG_PREFIX "*", true, "nvidia.com/gpu"},
    {"volcano.sh/vgpu-number", true, "nvidia.com/gpu"},
    {"volcano.sh/gpu-number", true, "nvidia.com/gpu"},
    {"amd.com/?px_nps?", true, "amd.com/gpu"},
    {"gpu.intel.com/i915", true},
    {"gpu.intel.com/xe", true},
    {"habana.ai/gaudi", true},
    {"cloud-tpus.google.com/*", true},
    {"aws.amazon.com/neuron", true},
    {"aws.amazon.com/neurondevice", true, "aws.amazon.com/neuron"},
    {"aws.amazon.com/neuroncore", true, "aws.amazon.com/neuron"},
    {"huawei.com/Ascend*-memory", false},
    {"huawei.com/Ascend*-core", false},
    {"huawei.com/Ascend910-*c*", true, "huawei.com/Ascend910"},
    {"huawei.com/Ascend310P-*c*", true, "huawei.com/Ascend310P"},
    {"huawei.com/[Aa]scend*", true},
    {"huawei.com/npu", true},
};

static const json_t *configured_names;

void resources_know_accelerators(const json_t *names)
{
    configured_names = names;
}

const char *resource_whole(const char *name)
{
    if (is_shared(name))
        return name == common_names[NVIDIA_GPU] ? name : NULL;
    if (!strchr(name, '/'))
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(known_names); i++) {
        const char *pattern = known_names[i].pattern;

        /* A fit asks this of every node, so most rows are passed over by their first letters. */
        if (*pattern == '*' ? !text_ends(name, pattern + 1)
                            : strncmp(pattern, name, 2) != 0 || fnmatch(pattern, name, 0) != 0)
            continue;
        if (known_names[i].is_accelerator)
            return text_or(known_names[i].whole, name);
        break;
    }
    return tree_has_text(configured_names, name) ? name : NULL;
}

bool resource_is_accelerator(const char *name)
{
    return resource_whole(name) != NULL;
}

/* A MIG profile starts with its compute slices, as in 3g.40gb or 1c.3g.40gb. A GPU has seven of those, but
 * the models with 6 or 24 GB to a slice have four. */
static int64_t parts_of(const char *name)
{
    if (!text_starts(name, MIG_PREFIX))
        return PARTS;
    char *rest;
    int64_t own = strtol(name + strlen(MIG_PREFIX), &rest, 10),
            slices = text_starts(rest, "c.") ? strtol(rest + 2, &rest, 10) : own;
    if (own < 1 || own > slices || slices > 7 || !text_starts(rest, "g."))
        return PARTS;
    int64_t memory = strtol(rest + 2, NULL, 10);
    return min64(own * PARTS / (memory == 6 * slices || memory == 24 * slices ? 4 : 7), PARTS);
}

/* `whole` is NULL for all accelerators. Rounding comes last, so that seven sevenths make one. */
static int64_t sum_accelerators(const struct resources *resources, const char *whole, int64_t times)
{
    int64_t total = 0, parts = 0;

    ARRAY_EACH(amount, resources->items, resources->count) {
        const char *own = resource_whole(amount->name);

        if (!own || (whole && !text_equal(own, whole)))
            continue;
        int64_t value = quantity_times(amount->value, times), each = parts_of(amount->name);
        if (each == PARTS)
            total = quantity_add(total, value);
        else
            parts = quantity_add(parts, quantity_times(value, each));
    }
    return quantity_add(total, parts / PARTS);
}

int64_t resources_accelerators(const struct resources *resources)
{
    return sum_accelerators(resources, NULL, 1);
}

int64_t resource_accelerators(const char *name, int64_t value)
{
    return resources_accelerators(&(struct resources){&(struct amount){name, value}, 1});
}

int64_t resources_counted(const struct resources *resources, const char *name, int64_t times)
{
    return text_equal(resource_whole(name), name) ? sum_accelerators(resources, name, times)
                                                  : quantity_times(resources_get(resources, name), times);
}

struct quantity_text resource_format(const char *name, int64_t value)
{
    struct quantity_text shown = quantity_format(value);

    if (value % QUANTITY_ONE && !text_equal(name, "cpu") && !text_equal(name, "memory"))
        snprintf(shown.text, sizeof shown.text, "%.2f", (double)value / QUANTITY_ONE);
    return shown;
}

char *resource_describe(const char *name, int64_t value)
{
    if (text_starts(name, RESOURCE_CLAIMED))
        return xasprintf("%s device%s of class %.*s%s", quantity_format(value).text,
                         text_plural(value / QUANTITY_ONE),
                         (int)strcspn(name + strlen(RESOURCE_CLAIMED), "#"), name + strlen(RESOURCE_CLAIMED),
                         strchr(name, '#') ? " that its selectors match" : "");
    if (text_equal(name, "nvidia.com/gpu"))
        name = value == QUANTITY_ONE ? "GPU" : "GPUs";
    else if (text_equal(name, "pods"))
        name = value == QUANTITY_ONE ? "pod" : "pods";
    return xasprintf("%s %s", resource_format(name, value).text, name);
}
