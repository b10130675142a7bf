#include "clusters/gke/gke.h"
#include "tests/unit/support.h"

static json_t *convert(const char *fields, const char *machine)
{
    json_auto_t *pool = yaml("{name: p, locations: [a, b], %s}", fields);
    json_auto_t *type = yaml("{%s}", machine);

    return gke_pool_convert(pool, type);
}

static void a_node_offers_less_than_its_machine(void **state)
{
    json_auto_t *pool = convert("config: {machineType: g2-standard-48}",
                                "guestCpus: 48, memoryMb: 196608, accelerators: [{guestAcceleratorType: "
                                "nvidia-l4, guestAcceleratorCount: 4}]");

    /* Memory: 98% of 192 GiB, less 10.6 GiB reserved and 100 MiB. Disk: 100 GiB, less 10 and 41. */
    assert_tree(tree_get(pool, "allocatable"),
                "{cpu: 47810m, memory: 181721Mi, ephemeral-storage: 49Gi, pods: '110', nvidia.com/gpu: '4'}");
    assert_string_equal(tree_entry(pool, "labels", "cloud.google.com/gke-accelerator"), "nvidia-l4");
    assert_null(tree_get(pool, "maxNodes"));
}

static void limits_are_by_zone_or_in_total(void **state)
{
    json_auto_t *by_zone = convert("autoscaling: {enabled: true, maxNodeCount: 3}", "");
    json_auto_t *total = convert(
        "autoscaling: {enabled: true, totalMaxNodeCount: 3}, queuedProvisioning: {enabled: true}", "");

    assert_tree(tree_get(by_zone, "zones"), "{a: 3, b: 3}");
    assert_tree(tree_get(total, "zones"), "{a: 2, b: 1}");
    assert_string_equal(tree_text(total, "provisioningClass"), "queued-provisioning.gke.io");
}

static void slices_tpus_and_taints(void **state)
{
    json_auto_t *sliced = convert("config: {accelerators: [{acceleratorCount: '2', gpuPartitionSize: "
                                  "2g.10gb}], taints: [{key: k, value: v, effect: NO_EXECUTE}]}",
                                  "");
    json_auto_t *tpu = convert("config: {machineType: ct5lp-hightpu-4t}", "");

    assert_string_equal(tree_entry(sliced, "allocatable", "nvidia.com/gpu"), "6");
    assert_tree(
        tree_get(sliced, "taints"),
        "[{key: k, value: v, effect: NoExecute}, {key: nvidia.com/gpu, value: present, effect: NoSchedule}]");
    assert_string_equal(tree_entry(tpu, "allocatable", "google.com/tpu"), "4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_node_offers_less_than_its_machine),
                                       cmocka_unit_test(limits_are_by_zone_or_in_total),
                                       cmocka_unit_test(slices_tpus_and_taints)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
