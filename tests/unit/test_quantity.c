#include "api/kube/demand.h"
#include "tests/unit/support.h"

static void every_spelling_has_its_exact_value(void **state)
{
    static const struct {
        const char *text;
        int64_t thousandths;
    } cases[] = {
        {"1", 1000},
        {"500m", 500},
        {".5", 500},
        {"5.", 5000},
        {"+1.5Gi", 1610612736000},
        {"45G", 45000000000000},
        {"1e3", 1000000},
        {"1E3", 1000000},
        {"12e-1", 1200},
        {"1k", 1000000},
        {"1Ki", 1024000},
        {"0.1m", 1},
        {"1n", 1},
        {"1001u", 2},
        {"0.000Ei", 0},
        {"-2", -2000},
        {"0.0000000000000000000000001", 1},
        {"0.1Ki", 102400},
        {"9007199254740993", 9007199254740993000},
        {"1E", QUANTITY_MAX},
        {"1e999999", QUANTITY_MAX},
    };
    static const char *const bad[] = {"",      ".",  "Gi",    "1K",   "1gi", "1 Gi",
                                      "1.2.3", "1e", "1e1.5", "0x10", "1GB", "--1"};
    int64_t value;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(quantity_parse(cases[i].text, &value));
        assert_int_equal(value, cases[i].thousandths);
    }
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(quantity_parse(bad[i], &value));
}

static void formatting_loses_nothing(void **state)
{
    static const int64_t units[] = {1, 1000, 1024000, 1000000000, 1048576000, 1073741824000};
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        int64_t value = (draw(&seed, 200000) - 1000) * units[draw(&seed, ARRAY_LEN(units))], back = 0;

        assert_true(quantity_parse(quantity_format(value).text, &back));
        assert_int_equal(back, value);
    }
    assert_string_equal(quantity_format(4294967296000).text, "4Gi");
}

static void assert_demand(const char *spec, const char *default_requests, const char *expected)
{
    json_auto_t *pod = yaml("{%s}", spec);
    json_auto_t *given = yaml("{%s}", default_requests);
    demand_auto demand = {0};
    resources_auto defaults = {0};
    resources_auto total = {0};

    resources_read(&defaults, given);
    demand_read(&demand, pod);
    demand_total(&demand, (struct demand_defaults){.requests = &defaults}, &total, NULL);
    json_auto_t *result = resources_to_json(&total);
    json_object_del(result, "pods");
    assert_tree(result, expected);
}

#define CPU(amount) "resources: {requests: {cpu: '" amount "'}}"

static void demand_is_what_the_scheduler_computes(void **state)
{
    assert_demand("containers: [{resources: {limits: {cpu: '2', memory: 1Gi}, requests: {cpu: '1'}}}]", "",
                  "{cpu: '1', memory: 1Gi}");
    assert_demand("containers: [{" CPU("1") "}, {" CPU("1") "}], initContainers: [{" CPU("3") "}]", "",
                  "{cpu: '3'}");
    /* An init container runs beside the sidecars before it, but not those after. */
    assert_demand("containers: [{" CPU("1") "}], initContainers: [{restartPolicy: Always, " CPU(
                      "2") "}, {" CPU("5") "}, {restartPolicy: Always, " CPU("3") "}]",
                  "", "{cpu: '7'}");
    assert_demand("containers: [{" CPU("1") "}], overhead: {cpu: 250m}", "", "{cpu: 1250m}");
    /* A limit stands in for a request before a LimitRange can, and a stated 0 stays. */
    assert_demand("containers: [{}, {" CPU("0") "}, {resources: {limits: {cpu: '2'}}}]", "cpu: 100m",
                  "{cpu: 2100m}");
    assert_demand(
        "containers: [{resources: {requests: {memory: 400m}}}, {resources: {requests: {memory: 400m}}}]", "",
        "{memory: '1'}");
    assert_demand("containers: [{" CPU("1") "}], resources: {limits: {cpu: '4', memory: 2Gi}}", "",
                  "{cpu: '1', memory: 2Gi}");
    assert_demand("containers: [{" CPU("1") "}], resources: {requests: {cpu: '3'}}", "", "{cpu: '3'}");
    /* A cluster may drop what is set for the whole pod, so that never lowers the demand. */
    assert_demand("containers: [{resources: {limits: {cpu: '2', nvidia.com/gpu: '8'}}}], resources: "
                  "{requests: {cpu: '1', nvidia.com/gpu: '0'}}",
                  "", "{cpu: '2', nvidia.com/gpu: '8'}");
}

static void accelerators_are_known_by_name(void **state)
{
    static const struct {
        const char *list;
        int64_t all, under_gpu_cap;
    } cases[] = {
        {"{nvidia.com/gpu: '8', nvidia.com/roce_gdr: '2', rdma/ib: '1'}", 8000, 8000},
        {"{nvidia.com/gpu: '1', nvidia.com/gpumem: '3000', nvidia.com/gpucores: '30'}", 1000, 1000},
        {"{smarter-devices/fuse: '1', volcano.sh/vgpu-memory: '4096', koordinator.sh/gpu: '100'}", 0, 0},
        {"{amd.com/gpu: '1', gpu.intel.com/xe: '1', habana.ai/gaudi: '1', google.com/tpu: '1'}", 4000, 0},
        {"{aws.amazon.com/neuron: '1', huawei.com/Ascend910B: '1', huawei.com/Ascend910B-memory: '9'}", 2000,
         0},
        {"{nvidia.com/gpu.shared: '3', nvidia.com/mig-7g.80gb: '2'}", 5000, 5000},
        {"{nvidia.com/mig-1g.10gb: '4', nvidia.com/mig-3g.40gb: '1'}", 1000, 1000},
        {"{nvidia.com/mig-1c.3g.40gb: '7'}", 1000, 1000},
        {"{nvidia.com/mig-2g.12gb: '1'}", 500, 500},
        {"{nvidia.com/mig-renamed: '1'}", 1000, 1000},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *list = yaml("%s", cases[i].list);
        resources_auto resources = {0};

        resources_read(&resources, list);
        assert_int_equal(resources_accelerators(&resources), cases[i].all);
        assert_int_equal(resources_counted(&resources, "nvidia.com/gpu", 1), cases[i].under_gpu_cap);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_spelling_has_its_exact_value),
                                       cmocka_unit_test(formatting_loses_nothing),
                                       cmocka_unit_test(accelerators_are_known_by_name),
                                       cmocka_unit_test(demand_is_what_the_scheduler_computes)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
