/* This works out what a node of a GKE pool would be, before there is one to look at. */
#include <math.h>

#include "api/kube/names.h"
#include "api/kube/resources.h"
#include "clusters/gke/gke.h"

#define GIB 1073741824.0
#define MIB 1048576.0

struct tier {
    double size, reserved;
};

/* These are GKE's published reservations for the kubelet and the system, by cores and by GiB. */
static const struct tier cpu_tiers[] = {{1, 0.06}, {1, 0.01}, {2, 0.005}, {INFINITY, 0.0025}};
static const struct tier memory_tiers[] = {{4, 0.25}, {4, 0.20}, {8, 0.10}, {112, 0.06}, {INFINITY, 0.02}};

static double least(double a, double b)
{
    return a < b ? a : b;
}

static double reserved(double amount, const struct tier *tier)
{
    double total = 0;

    while (amount > 0) {
        total += least(amount, tier->size) * tier->reserved;
        amount -= tier++->size;
    }
    return total;
}

/* Google's APIs write 64-bit numbers as strings, and leave out those that are 0. */
static int64_t number(const json_t *object, const char *path, int64_t fallback)
{
    int64_t value = tree_int(object, path, fallback);

    text_to_int(tree_text(object, path), &value);
    return max64(min64(value, INT32_MAX), 0);
}

static void offer(json_t *pool, const char *resource, double amount)
{
    tree_set_entry(pool, "allocatable", resource,
                   quantity_format((int64_t)least(amount > 0 ? amount * QUANTITY_ONE + 0.5 : 0, 1e18)).text);
}

static void taint(json_t *pool, const char *key, const char *value, const char *effect)
{
    if (key && !tree_find(tree_get(pool, "taints"), "key", key))
        json_array_append_new(tree_array(pool, "taints"), json_pack("{s:s,s:s,s:s}", "key", key, "value",
                                                                    text_or(value, ""), "effect", effect));
}

static double whole_mib(double bytes)
{
    return (double)(int64_t)(bytes / MIB) * MIB;
}

/* Local SSDs replace the boot disk, and the system keeps a fixed amount of them. */
static double ephemeral_gib(const json_t *config, const json_t *machine)
{
    const double ssd_size = 375;
    const json_t *local =
        tree_get(config, tree_get(config, "ephemeralStorageConfig") ? "ephemeralStorageConfig"
                                                                    : "ephemeralStorageLocalSsdConfig");
    double disk = (double)number(config, "diskSizeGb", 100);
    int64_t ssds = number(local, "localSsdCount", 0);

    if (local && !ssds)
        ssds = number(machine, "bundledLocalSsds.partitionCount", 0);
    return ssds ? (double)ssds * ssd_size * 0.9 - least(25.0 * (double)(ssds + 1), 100)
                : disk * 0.9 - least(least(disk / 2, 6 + 0.35 * disk), 100);
}

static void add_machine(json_t *pool, const json_t *node_pool, const json_t *machine)
{
    /* The kernel's share is an estimate of what it keeps before the kubelet counts. Too little would buy
     * nodes that do not fit. */
    const double kernel_share = 0.02, eviction_margin = 100 * MIB;
    double cores = (double)number(machine, "guestCpus", 0),
           memory = (double)number(machine, "memoryMb", 0) / 1024;
    int64_t pods = number(node_pool, "maxPodsConstraint.maxPodsPerNode", 110);

    if (number(node_pool, "config.advancedMachineFeatures.threadsPerCore", 0) == 1)
        cores /= 2;
    offer(pool, "cpu",
          cores - (tree_true(machine, "isSharedCpu") ? 1.06 : reserved(cores, cpu_tiers)) -
              (pods > 110 ? 0.4 : 0));
    offer(pool, "memory",
          whole_mib(
              (memory * (1 - kernel_share) - (memory < 1 ? 255 / 1024.0 : reserved(memory, memory_tiers))) *
                  GIB -
              eviction_margin));
    offer(pool, "ephemeral-storage", whole_mib(ephemeral_gib(tree_get(node_pool, "config"), machine) * GIB));
    offer(pool, "pods", (double)pods);
}

/* Most GPUs have seven slices, of which a partition such as 2g.10gb takes two. Memory allows fewer of some,
 * and the RTX PRO 6000 has four. A partition with the media engines is the only one of its GPU. */
static int64_t partitions_of(const char *size, const char *model)
{
    static const char *const double_memory[] = {"1g.20gb", "1g.35gb", "1g.45gb", "1g.47gb"};
    int64_t slices = size ? strtol(size, NULL, 10) : 0;

    if (slices < 1 || strstr(size, ".me"))
        return 1;
    if (text_index(size, double_memory, ARRAY_LEN(double_memory)) >= 0)
        return 4;
    return max64((strstr(model, "rtx-pro-6000") ? 4 : 7) / slices, 1);
}

static void label(json_t *pool, const char *name, const char *value)
{
    tree_set_entry(pool, "labels", FORMAT("cloud.google.com/%s", name), value);
}

/* A TPU machine's name ends in its chips, as in ct5lp-hightpu-4t. Returns false for any other machine. */
static bool add_tpus(json_t *pool, const json_t *node_pool)
{
    static const char *const models[][2] = {{"ct3-", "tpu-v3-device"},
                                            {"ct3p-", "tpu-v3-slice"},
                                            {"ct4l-", "tpu-v4-lite-device"},
                                            {"ct4p-", "tpu-v4-podslice"},
                                            {"ct5l-", "tpu-v5-lite-device"},
                                            {"ct5lp-", "tpu-v5-lite-podslice"},
                                            {"ct5p-", "tpu-v5p-slice"},
                                            {"ct6e-", "tpu-v6e-slice"},
                                            {"tpu7x-", "tpu7x"},
                                            {"tpu7-", "tpu7"}};
    const char *type = text_or(tree_text(node_pool, "config.machineType"), ""), *last = strrchr(type, '-');
    int64_t chips = last && text_ends(type, "t") ? strtol(last + 1, NULL, 10) : 0;

    if (chips < 1 || !(text_starts(type, "ct") || text_starts(type, "tpu")))
        return false;
    offer(pool, "google.com/tpu", (double)chips);
    taint(pool, "google.com/tpu", "present", "NoSchedule");
    for (size_t i = 0; i < ARRAY_LEN(models); i++)
        if (text_starts(type, models[i][0]))
            label(pool, "gke-tpu-accelerator", models[i][1]);
    label(pool, "gke-tpu-topology", tree_text(node_pool, "placementPolicy.tpuTopology"));
    label(pool, "gke-accelerator-count", FORMAT("%lld", (long long)chips));
    return true;
}

static void add_gpus(json_t *pool, const json_t *config, const json_t *machine)
{
    const json_t *attached = json_array_get(tree_get(config, "accelerators"), 0),
                 *built_in = json_array_get(tree_get(machine, "accelerators"), 0);
    const char *partition = tree_text(attached, "gpuPartitionSize"),
               *model = text_or(tree_text(attached, "acceleratorType"),
                                tree_text(built_in, "guestAcceleratorType"));
    int64_t count = number(attached, "acceleratorCount", number(built_in, "guestAcceleratorCount", 0)),
            clients = number(attached, "gpuSharingConfig.maxSharedClientsPerGpu", 0);

    if (!count)
        return;
    offer(pool, "nvidia.com/gpu",
          (double)count * (double)partitions_of(partition, text_or(model, "")) * (double)max64(clients, 1));
    label(pool, "gke-accelerator", model);
    label(pool, "gke-accelerator-count", FORMAT("%lld", (long long)count));
    label(pool, "gke-gpu-partition-size", partition);
    if (clients) {
        label(pool, "gke-gpu-sharing-strategy",
              tree_is(attached, "gpuSharingConfig.gpuSharingStrategy", "MPS") ? "mps" : "time-sharing");
        label(pool, "gke-max-shared-clients-per-gpu", FORMAT("%lld", (long long)clients));
    }
    taint(pool, "nvidia.com/gpu", "present", "NoSchedule");
}

static void add_labels_and_taints(json_t *pool, const json_t *config, const json_t *machine)
{
    static const char *const effects[][2] = {{"NO_SCHEDULE", "NoSchedule"},
                                             {"PREFER_NO_SCHEDULE", "PreferNoSchedule"},
                                             {"NO_EXECUTE", "NoExecute"}};
    const char *machine_type = text_or(tree_text(config, "machineType"), "");
    autofree char *family = xstrndup(machine_type, strcspn(machine_type, "-"));
    bool arm = tree_is(machine, "architecture", "ARM64");

    json_object_update(tree_object(pool, "labels"), tree_get(config, "labels"));
    json_object_update(tree_object(pool, "labels"), tree_get(pool, "selector"));
    tree_set_entry(pool, "labels", "node.kubernetes.io/instance-type", machine_type);
    tree_set_entry(pool, "labels", "cloud.google.com/machine-family", family);
    tree_set_entry(pool, "labels", "kubernetes.io/arch", arm ? "arm64" : "amd64");
    tree_set_entry(pool, "labels", "cloud.google.com/gke-spot", tree_true(config, "spot") ? "true" : NULL);
    tree_set_entry(pool, "labels", "cloud.google.com/gke-preemptible",
                   tree_true(config, "preemptible") ? "true" : NULL);
    label(pool, "gke-flex-start", tree_true(config, "flexStart") ? "true" : NULL);
    label(pool, "gke-provisioning",
          tree_true(config, "flexStart")     ? "flex-start"
          : tree_true(config, "spot")        ? "spot"
          : tree_true(config, "preemptible") ? "preemptible"
                                             : "standard");
    label(pool, "gke-ephemeral-storage-local-ssd",
          tree_get(config, "ephemeralStorageLocalSsdConfig") ? "true" : NULL);
    TREE_EACH(given, tree_get(config, "taints"))
        for (size_t i = 0; i < ARRAY_LEN(effects); i++)
            if (tree_is(given, "effect", effects[i][0]))
                taint(pool, tree_text(given, "key"), tree_text(given, "value"), effects[i][1]);
    if (arm)
        taint(pool, "kubernetes.io/arch", "arm64", "NoSchedule");
    if (tree_is(config, "sandboxConfig.type", "GVISOR")) {
        tree_set_entry(pool, "labels", "sandbox.gke.io/runtime", "gvisor");
        taint(pool, "sandbox.gke.io/runtime", "gvisor", "NoSchedule");
    }
}

/* maxNodeCount is for each zone, and totalMaxNodeCount for all together, of which any zone may have all. */
static void add_limits(json_t *pool, const json_t *node_pool)
{
    json_t *zones = tree_get(node_pool, "locations");
    int64_t zone_count = (int64_t)json_array_size(zones),
            total = number(node_pool, "autoscaling.totalMaxNodeCount", 0);

    if (!tree_true(node_pool, "autoscaling.enabled") || tree_is(node_pool, "status", "ERROR") ||
        tree_is(node_pool, "status", "STOPPING") || !zone_count)
        return;
    int64_t each = total ? total : number(node_pool, "autoscaling.maxNodeCount", 0);
    tree_set(pool, "maxNodes", json_integer(total ? total : each * zone_count));
    tree_set(pool, "sharesLimit", total ? json_true() : NULL);
    TREE_EACH(zone, zones)
        json_object_set_new(tree_object(pool, "zones"), text_or(json_string_value(zone), ""),
                            json_integer(each));
}

json_t *gke_pool_convert(const json_t *node_pool, const json_t *machine_type)
{
    const char *name = text_or(tree_text(node_pool, "name"), "");
    json_t *pool =
        json_pack("{s:s,s:{s:s}}", "name", name, "selector", "cloud.google.com/gke-nodepool", name);

    add_machine(pool, node_pool, machine_type);
    add_labels_and_taints(pool, tree_get(node_pool, "config"), machine_type);
    if (!add_tpus(pool, node_pool))
        add_gpus(pool, tree_get(node_pool, "config"), machine_type);
    add_limits(pool, node_pool);
    if (tree_true(node_pool, "queuedProvisioning.enabled"))
        tree_set(pool, "provisioningClass", json_string(QUEUED_PROVISIONING));
    return pool;
}
