/* A gateway's orders, and those that a release stored as annotations. */
#include "api/job/orders.h"
#include "api/kube/patch.h"
#include "api/schema/schema.h"
#include "tests/unit/support.h"

static void every_order_is_read_as_it_was_written_and_is_in_the_schema(void **state)
{
    json_auto_t *first = yaml("{kind: MusterJob, metadata: {labels: {muster.dev/gateway: g}}}");
    json_auto_t *second = json_deep_copy(first);
    json_auto_t *parts = yaml("{limits: [4], kept: [2], profiles: [{name: f}], carried: {restarts: 1}, "
                              "copies: {Secret/a: {owner: b}}}");
    findings_auto findings = {0};

    orders_write(&(struct orders){.submitter = "a",
                                  .epoch = 7,
                                  .resize = 2,
                                  .preferred = "p",
                                  .nodes = "n",
                                  .limits = tree_get(parts, "limits"),
                                  .kept = tree_get(parts, "kept"),
                                  .carried = tree_get(parts, "carried"),
                                  .profiles = tree_get(parts, "profiles"),
                                  .has_companions = true,
                                  .copies = tree_get(parts, "copies"),
                                  .save_tails = true,
                                  .check = "c",
                                  .replaces = true},
                 first);
    orders_auto read = orders_read(first);
    orders_write(&read, second);
    assert_true(json_equal(first, second));
    json_auto_t *schema = schema_to_openapi("Orders");
    assert_int_equal(json_object_size(tree_get(first, "spec.orders")),
                     json_object_size(tree_get(schema, "properties")));
    schema_check(tree_get(first, "spec.orders"), "Orders", "", &findings);
    assert_int_equal(findings.count, 0);
}

static void a_stored_job_is_migrated_once(void **state)
{
    json_auto_t *job = yaml("{kind: MusterJob, spec: {}, metadata: {resourceVersion: '5', labels: "
                            "{muster.dev/gateway: g}, annotations: {"
                            "team: a, muster.dev/lease: later, muster.dev/resize: '3', "
                            "muster.dev/limits: '[4]', muster.dev/seating: '12',"
                            " gateway.muster.dev/keep-logs: 'true', gateway.muster.dev/epoch: '9', "
                            "gateway.muster.dev/revised: 'true'}}}");
    json_auto_t *expected = yaml("{kind: MusterJob, spec: {orders: {resize: 3, limits: [4], nodes: "
                                 "'12', saveTails: true, epoch: 9}}, metadata: "
                                 "{resourceVersion: '5', labels: {muster.dev/gateway: g}, "
                                 "annotations: {team: a, muster.dev/lease: later}}}");
    orders_auto before = orders_read(job);
    json_auto_t *patch = orders_migration(job);

    assert_true(before.resize == 3 && before.epoch == 9 && before.save_tails);
    assert_non_null(tree_get(patch, "metadata.resourceVersion"));
    patch_merge(job, patch);
    assert_true(json_equal(job, expected));
    assert_null(orders_migration(job));
}

static void only_a_gateways_job_has_orders(void **state)
{
    json_auto_t *job = yaml("{kind: MusterJob, metadata: {annotations: {muster.dev/resize: '3'}}}");
    json_auto_t *copy = yaml("{kind: MusterJob, spec: {orders: {carried: {restarts: 1}}}}");
    orders_auto orders = orders_read(job);
    orders_auto copied = orders_read(copy);

    assert_int_equal(orders.resize, 0);
    assert_null(copied.carried);
    assert_null(orders_migration(job));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_order_is_read_as_it_was_written_and_is_in_the_schema),
        cmocka_unit_test(a_stored_job_is_migrated_once), cmocka_unit_test(only_a_gateways_job_has_orders)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
