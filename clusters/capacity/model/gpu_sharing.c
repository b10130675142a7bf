#include "clusters/capacity/model/gpu_sharing.h"

#include "api/kube/names.h"

enum sharing_unit { PERCENT_OF_CORES, PERCENT_OF_MEMORY, MEBIBYTES, NO_AMOUNT };

static const struct {
    const char *name;
    enum sharing_unit unit;
} terms[] = {
    {"nvidia.com/gpucores", PERCENT_OF_CORES},
    {"nvidia.com/gpumem-percentage", PERCENT_OF_MEMORY},
    {"nvidia.com/gpumem", MEBIBYTES},
    {"nvidia.com/priority", NO_AMOUNT},
    {"volcano.sh/vgpu-cores", PERCENT_OF_CORES},
    {"volcano.sh/vgpu-memory-percentage", PERCENT_OF_MEMORY},
    {"volcano.sh/vgpu-memory", MEBIBYTES},
};

bool gpu_is_sharing_term(const char *resource)
{
    for (size_t i = 0; i < ARRAY_LEN(terms); i++)
        if (text_equal(resource, terms[i].name))
            return true;
    return false;
}

static int64_t number_of(const struct node_class *class, const char *key, const char *other_key)
{
    int64_t number = 0;

    text_to_int(text_or(labels_get(&class->labels, key), labels_get(&class->labels, other_key)), &number);
    return max64(min64(number, INT32_MAX), 0);
}

/* A pod that names no memory gets all of it, and so keeps every other pod off the GPU. */
static int64_t part_asked_for(const struct node_class *class, const struct resources *requests)
{
    int64_t memory = 0, cores = 0;

    for (size_t i = 0; i < ARRAY_LEN(terms); i++) {
        int64_t asked = resources_get(requests, terms[i].name),
                whole = terms[i].unit != MEBIBYTES ? 100
                        : asked ? number_of(class, LABEL_DEVICE_MEMORY, "nvidia.com/gpu.memory")
                                : 0;

        if (whole && terms[i].unit == PERCENT_OF_CORES)
            cores = max64(cores, asked / whole);
        else if (terms[i].unit != NO_AMOUNT && whole)
            memory = max64(memory, asked / whole);
    }
    return memory ? min64(max64(memory, cores), QUANTITY_ONE) : QUANTITY_ONE;
}

static int64_t part_offered(const struct node_class *class)
{
    const char *mark = strstr(class->model, "-MIG-"),
               *slice = mark ? mark + strlen("-MIG-")
                             : labels_get(&class->labels, "cloud.google.com/gke-gpu-partition-size");
    int64_t sharers =
        number_of(class, "nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu");

    return (slice ? resource_accelerators(FORMAT("nvidia.com/mig-%s", slice), QUANTITY_ONE) : QUANTITY_ONE) /
           max64(sharers, 1);
}

json_t *gpu_division_labels(const struct node_class *class)
{
    static const char *const keys[] = {"nvidia.com/gpu.replicas", "nvidia.com/gpu.product",
                                       "cloud.google.com/gke-max-shared-clients-per-gpu",
                                       "cloud.google.com/gke-gpu-partition-size"};
    json_t *labels = gpu_is_divided(class) ? json_object() : NULL;

    for (size_t i = 0; labels && i < ARRAY_LEN(keys); i++)
        if (labels_get(&class->labels, keys[i]))
            tree_set_entry(labels, "", keys[i], labels_get(&class->labels, keys[i]));
    return labels;
}

bool gpu_is_divided(const struct node_class *class)
{
    return part_offered(class) < QUANTITY_ONE;
}

int gpu_part_of(const struct node_class *class, const struct resources *requests)
{
    int64_t part = part_asked_for(class, requests);

    /* A MIG slice that is asked for by its own name counts as its part already. */
    if (resources_get(requests, "nvidia.com/gpu") || resources_get(requests, "nvidia.com/gpu.shared"))
        part = min64(part, part_offered(class));
    return (int)max64(part, 1);
}

/* The annotation is JSON, or else "ID,COUNT,MEMORY,...:" for each GPU. */
int64_t gpu_registered_memory(const json_t *node)
{
    const char *text = tree_entry(node, "metadata.annotations", "hami.io/node-nvidia-register"),
               *count = text ? strchr(text, ',') : NULL, *memory = count ? strchr(count + 1, ',') : NULL;
    json_auto_t *devices = tree_parse(text);

    return devices  ? tree_int(json_array_get(devices, 0), "devmem", 0)
           : memory ? strtoll(memory + 1, NULL, 10)
                    : 0;
}
