#include "api/resources.h"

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

bool resource_is_accelerator(const char *name)
{
    static const char *const network[] = {
        "rdma", "vpc.amazonaws.com/", "networking.gke.io", "sriov", "hostdev", "mlnx"};

    if (is_shared(name))
        return name == common_names[NVIDIA_GPU];
    const char *slash = strchr(name, '/');
    for (size_t i = 0; slash && i < ARRAY_LEN(network); i++)
        if (strstr(name, network[i]))
            return false;
    return slash && resource_is_extended(name);
}

int64_t resources_accelerators(const struct resources *resources)
{
    int64_t total = 0;

    for (size_t i = 0; i < resources->count; i++)
        if (resource_is_accelerator(resources->items[i].name))
            total = quantity_add(total, resources->items[i].value);
    return total;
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
    return xasprintf("%s %s", quantity_format(value).text, name);
}
