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

    /* Memory is 98% of 192 GiB, less 10.6 GiB reserved and 100 MiB. The disk is 100 GiB, less 10 and 41. */
    assert_tree(tree_get(pool, "allocatable"),
                "{cpu: 47810m, memory: 181721Mi, ephemeral-storage: 49Gi, pods: '110', nvidia.com/gpu: '4'}");
    assert_string_equal(tree_entry(pool, "labels", "cloud.google.com/gke-accelerator"), "nvidia-l4");
    assert_null(tree_get(pool, "maxNodes"));
}

static void the_last_tier_of_reservations_has_no_end(void **state)
{
    json_auto_t *pool = convert("config: {machineType: m}", "guestCpus: 2000000004, memoryMb: 1024");

    assert_string_equal(tree_entry(pool, "allocatable", "cpu"), "1995000003920m");
}

static void limits_are_by_zone_or_in_total(void **state)
{
    json_auto_t *by_zone = convert("autoscaling: {enabled: true, maxNodeCount: 3}", "");
    json_auto_t *total = convert(
        "autoscaling: {enabled: true, totalMaxNodeCount: 3}, queuedProvisioning: {enabled: true}", "");

    assert_tree(tree_get(by_zone, "zones"), "{a: 3, b: 3}");
    assert_tree(tree_get(total, "zones"), "{a: 3, b: 3}");
    assert_true(tree_true(total, "sharesLimit") && !tree_true(by_zone, "sharesLimit"));
    assert_int_equal(tree_int(total, "maxNodes", 0), 3);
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

static void partitions_give_what_gke_gives(void **state)
{
    static const char *const cases[][3] = {
        {"nvidia-h200-141gb", "1g.18gb", "7"},   {"nvidia-h200-141gb", "1g.35gb", "4"},
        {"nvidia-h200-141gb", "2g.35gb", "3"},   {"nvidia-b200", "1g.45gb", "4"},
        {"nvidia-gb200", "1g.47gb", "4"},        {"nvidia-rtx-pro-6000", "1g.24gb", "4"},
        {"nvidia-rtx-pro-6000", "2g.48gb", "2"}, {"nvidia-rtx-pro-6000", "1g.24gb.me", "1"}};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *pool = convert(FORMAT("config: {accelerators: [{acceleratorCount: '1', acceleratorType: "
                                           "%s, gpuPartitionSize: %s}]}",
                                           cases[i][0], cases[i][1]),
                                    "");

        assert_string_equal(tree_entry(pool, "allocatable", "nvidia.com/gpu"), cases[i][2]);
    }
}

static const char *label(const json_t *pool, const char *name)
{
    return text_or(tree_entry(pool, "labels", FORMAT("cloud.google.com/gke-%s", name)), "none");
}

static void a_pool_at_zero_has_its_nodes_labels(void **state)
{
    json_auto_t *tpu =
        convert("config: {machineType: tpu7x-standard-4t}, placementPolicy: {tpuTopology: 2x2x4}", "");
    json_auto_t *shared =
        convert("config: {flexStart: true, ephemeralStorageLocalSsdConfig: {localSsdCount: 2}, "
                "accelerators: [{acceleratorCount: '2', gpuSharingConfig: "
                "{maxSharedClientsPerGpu: '3', gpuSharingStrategy: TIME_SHARING}}]}",
                "");

    assert_string_equal(tree_entry(tpu, "allocatable", "google.com/tpu"), "4");
    assert_string_equal(label(tpu, "tpu-accelerator"), "tpu7x");
    assert_string_equal(label(tpu, "tpu-topology"), "2x2x4");
    assert_string_equal(label(shared, "accelerator-count"), "2");
    assert_string_equal(label(shared, "gpu-sharing-strategy"), "time-sharing");
    assert_string_equal(label(shared, "max-shared-clients-per-gpu"), "3");
    assert_string_equal(label(shared, "flex-start"), "true");
    /* There are two disks of 375 GiB, less 10% and 75 GiB. */
    assert_string_equal(tree_entry(shared, "allocatable", "ephemeral-storage"), "600Gi");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_node_offers_less_than_its_machine),
                                       cmocka_unit_test(the_last_tier_of_reservations_has_no_end),
                                       cmocka_unit_test(limits_are_by_zone_or_in_total),
                                       cmocka_unit_test(slices_tpus_and_taints),
                                       cmocka_unit_test(partitions_give_what_gke_gives),
                                       cmocka_unit_test(a_pool_at_zero_has_its_nodes_labels)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
