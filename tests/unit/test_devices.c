#include "clusters/capacity/model/device_selector.h"
#include "clusters/capacity/model/devices.h"
#include "tests/unit/support.h"

#define OWN "device.attributes['gpu.nvidia.com']"
#define MEMORY "device.capacity['gpu.nvidia.com'].memory"

static void selectors_have_three_answers(void **state)
{
    static const struct {
        const char *expression;
        enum selection expected;
    } cases[] = {
        {"device.driver == \"gpu.nvidia.com\" && " OWN ".type == 'gpu'", SELECTS},
        {OWN "['index'] in [0, 1]", SELECTS_NOT},
        {"!(" OWN ".index < 3) || false", SELECTS},
        {OWN ".productName.lowerAscii().contains('h100')", SELECTS},
        {"device.attributes['other.example'].fast", SELECTS},
        {MEMORY ".compareTo(quantity('80Gi')) >= 0", SELECTS},
        {MEMORY ".isGreaterThan(quantity('80Gi'))", SELECTS_NOT},
        {OWN ".absent == 1", SELECTS_PERHAPS},
        {OWN ".productName.matches('H.*')", SELECTS_PERHAPS},
        {"device.driver == 'other' && " OWN ".productName.matches('H.*')", SELECTS_NOT},
        {OWN ".index + 1 == 4", SELECTS_PERHAPS},
        {"true ? false : true", SELECTS_PERHAPS},
        {"device.driver == 'gpu\\u002envidia.com'", SELECTS_PERHAPS},
        {"((((((((((((((((((((((((((((((((((((((((true))))))))))))))))))))))))))))))))))))))))",
         SELECTS_PERHAPS},
        {"['", SELECTS_PERHAPS},
        {"", SELECTS_PERHAPS},
    };
    json_auto_t *device =
        yaml("{attributes: {type: {string: gpu}, index: {int: 3}, productName: {string: NVIDIA H100}, "
             "other.example/fast: {bool: true}}, capacity: {memory: {value: 80Gi}}}");

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (device_selector_test(cases[i].expression, "gpu.nvidia.com", device) != cases[i].expected)
            fail_msg("%s", cases[i].expression);
}

/* The node has two devices, and had another in its pool's last generation. */
static json_t *describe(const char *requests)
{
    json_auto_t *classes =
        yaml("{gpus: {selectors: [{cel: {expression: \"device.driver == 'gpu.nvidia.com'\"}}]}}");
    json_auto_t *slices = yaml(
        "{old: {driver: gpu.nvidia.com, nodeName: m, pool: {name: m, generation: 1}, devices: [{name: x}]}, "
        "new: {driver: gpu.nvidia.com, nodeName: m, pool: {name: m, generation: 2}, devices: "
        "[{name: a, attributes: {index: {int: 0}}}, {name: b, attributes: {index: {int: 1}}}]}}");
    json_auto_t *claim = yaml("{requests: [%s]}", requests);
    json_auto_t *asks = json_object();

    devices_ask(asks, classes, claim);
    json_decref(devices_survey(asks, slices));
    return devices_describe_claim(asks, claim);
}

static void every_claim_is_charged(void **state)
{
    static const char *const cases[][2] = {
        {"{exactly: {deviceClassName: gpus, count: 2}}, {exactly: {deviceClassName: gpus}}",
         "{requests: {nvidia.com/gpu: '3', 'claimed:gpus': '3'}}"},
        {"{exactly: {deviceClassName: gpus, allocationMode: All}}",
         "{requests: {nvidia.com/gpu: '2', 'claimed:gpus': '2'}, unproven: true}"},
        {"{firstAvailable: [{deviceClassName: gpus, count: 1}, {deviceClassName: gpus, count: 4}]}",
         "{requests: {nvidia.com/gpu: '4'}, unproven: true}"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *description = describe(cases[i][0]);

        assert_tree(description, cases[i][1]);
    }
}

/* Another pod's claim may be given the one device that this claim wants. */
static void some_of_a_node_s_devices_are_unproven(void **state)
{
    json_auto_t *some = describe("{exactly: {deviceClassName: gpus, selectors: [{cel: {expression: \"" OWN
                                 ".index == 0\"}}]}}");
    json_auto_t *all = describe("{exactly: {deviceClassName: gpus, selectors: [{cel: {expression: \"" OWN
                                ".index < 2\"}}]}}");

    assert_true(tree_true(some, "unproven"));
    assert_false(tree_true(all, "unproven"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(selectors_have_three_answers),
                                       cmocka_unit_test(every_claim_is_charged),
                                       cmocka_unit_test(some_of_a_node_s_devices_are_unproven)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
