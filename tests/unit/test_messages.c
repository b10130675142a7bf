/* What is read from other programs' messages, and what must not be taken for it. */
#include "api/kube/messages.h"
#include "tests/unit/support.h"

static void a_full_quota_is_told_from_other_refusals(void **state)
{
    assert_true(message_is_of_quota(
        "pods \"a\" is forbidden: exceeded quota: gpus, requested: requests.nvidia.com/gpu=8"));
    assert_false(message_is_of_quota("pods \"a\" is forbidden: failed quota: cpu: must specify limits.cpu"));
    assert_false(message_is_of_quota(NULL));
}

static void a_webhook_is_told_from_a_malformed_object(void **state)
{
    assert_true(message_is_of_webhook("admission webhook \"policy.example.org\" denied the request: no"));
    assert_false(
        message_is_of_webhook("Pod in version \"v1\" cannot be handled as a Pod: json: cannot unmarshal"));
}

static void a_pods_own_limit_is_told_from_a_nodes_pressure(void **state)
{
    assert_true(message_is_of_own_limit("Usage of EmptyDir volume \"cache\" exceeds the limit \"1Gi\". "));
    assert_true(
        message_is_of_own_limit("Container main exceeded its local ephemeral storage limit \"1Gi\". "));
    assert_true(message_is_of_own_limit(
        "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "));
    assert_false(message_is_of_own_limit(
        "The node was low on resource: memory. Threshold quantity: 100Mi, available: 80Mi. "
        "Container main was using 9Gi, request is 1Gi, has larger consumption of memory. "));
    assert_false(message_is_of_own_limit("The node was low on resource: memory. Container main was using "
                                         "9Gi, which exceeds its request of 1Gi. "));
    assert_false(message_is_of_own_limit(NULL));
}

static void an_absent_image_is_told_from_a_pull_that_may_yet_work(void **state)
{
    assert_true(
        message_is_of_absent_image("rpc error: code = NotFound desc = failed to pull and unpack image "
                                   "\"r/x:1\": failed to resolve reference \"r/x:1\": r/x:1: not found"));
    assert_true(message_is_of_absent_image("reading manifest 1 in r/x: manifest unknown"));
    assert_true(message_is_of_absent_image(
        "pull access denied, repository does not exist or may require authorization"));
    assert_false(
        message_is_of_absent_image("failed to copy: httpReadSeeker: failed open: content at u not found"));
    assert_false(message_is_of_absent_image("failed to resolve reference \"r/x:1\": dial tcp: i/o timeout"));
    assert_false(message_is_of_absent_image("Back-off pulling image \"r/x:1\""));
    assert_true(
        message_is_of_denied_image("failed to fetch anonymous token: unexpected status: 403 Forbidden"));
    assert_false(message_is_of_denied_image("unexpected status: 429 Too Many Requests"));
}

static void autopilot_is_known_in_any_case(void **state)
{
    assert_true(message_is_of_autopilot("Autopilot node pools cannot be accessed or modified."));
    assert_false(message_is_of_autopilot("Location \"nowhere\" does not exist."));
}

static void failed_zones_are_read(void **state)
{
    struct string_list zones = {0};

    message_read_failed_zones("Node scale up in zones associated with this pod failed", &zones);
    message_read_failed_zones("pod didn't trigger scale-up", &zones);
    message_read_failed_zones(NULL, &zones);
    assert_int_equal(zones.count, 0);
    message_read_failed_zones("Node scale up in zones us-east1-b, us-east1-c associated with this pod "
                              "failed: GCE out of resources.",
                              &zones);
    assert_int_equal(zones.count, 2);
    assert_string_equal(zones.items[0], "us-east1-b");
    assert_string_equal(zones.items[1], "us-east1-c");
    string_list_clear(&zones);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_quota_is_told_from_other_refusals),
        cmocka_unit_test(a_webhook_is_told_from_a_malformed_object),
        cmocka_unit_test(a_pods_own_limit_is_told_from_a_nodes_pressure),
        cmocka_unit_test(an_absent_image_is_told_from_a_pull_that_may_yet_work),
        cmocka_unit_test(autopilot_is_known_in_any_case),
        cmocka_unit_test(failed_zones_are_read)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
