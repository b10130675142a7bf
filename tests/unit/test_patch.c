#include "api/kube/patch.h"
#include "tests/unit/support.h"

static struct error error;

static void a_merge_replaces_lists(void **state)
{
    json_auto_t *target = yaml("{a: 1, b: {c: 2, d: 3}, env: [{name: a}]}");
    json_auto_t *patch = yaml("{a: {x: null, z: 1}, b: {c: null}, env: [{name: b}]}");

    patch_merge(target, patch);
    assert_tree(target, "{a: {z: 1}, b: {d: 3}, env: [{name: b}]}");
}

/* With no `after`, the patch must be refused. */
static void assert_strategic(const char *name, const char *before, const char *change, const char *after)
{
    json_auto_t *target = yaml("%s", before);
    json_auto_t *patch = yaml("%s", change);

    assert_int_equal(patch_strategic(target, name, patch, &error), after != NULL);
    if (after)
        assert_tree(target, after);
}

static void a_strategic_patch_keeps_the_order_that_it_is_given(void **state)
{
    assert_strategic(
        "spec", "{initContainers: [{name: old}]}",
        "{initContainers: [{name: new}], $setElementOrder/initContainers: [{name: new}, {name: old}]}",
        "{initContainers: [{name: new}, {name: old}]}");
    assert_strategic("containers", "{env: [{name: a}, {name: theirs}, {name: b}]}",
                     "{$setElementOrder/env: [{name: b}, {name: a}]}",
                     "{env: [{name: theirs}, {name: b}, {name: a}]}");
}

static void a_strategic_patch_merges_a_list_by_its_place(void **state)
{
    assert_strategic("spec", "{imagePullSecrets: [{name: a}]}", "{imagePullSecrets: [{name: b}]}",
                     "{imagePullSecrets: [{name: b}, {name: a}]}");
    assert_strategic("ServiceAccount", "{imagePullSecrets: [{name: a}]}", "{imagePullSecrets: [{name: b}]}",
                     "{imagePullSecrets: [{name: b}]}");
    assert_strategic("spec", "{}", "{volumes: [{emptyDir: {}}]}", NULL);
    assert_contains(error.text, "volumes[0] has no name");
}

static void a_strategic_patch_follows_its_directives(void **state)
{
    assert_strategic(
        "spec", "{volumes: [{name: a, emptyDir: {}}, {name: b}]}",
        "{volumes: [{name: a, nfs: {path: x}, $retainKeys: [name, nfs]}, {name: b, $patch: delete}]}",
        "{volumes: [{name: a, nfs: {path: x}}]}");
    assert_strategic("containers", "{env: [{name: a}]}", "{env: [{name: b}, {$patch: replace}]}",
                     "{env: [{name: b}]}");
    assert_strategic("metadata", "{finalizers: [a, b]}",
                     "{finalizers: [c], $deleteFromPrimitiveList/finalizers: [a]}", "{finalizers: [c, b]}");
    assert_strategic("spec", "{}", "{$patch: other}", NULL);
}

/* With no `after`, the operations must be refused. */
static void assert_operates(const char *list, const char *after)
{
    json_auto_t *target = yaml("{l: [1, 2], a/b: {c: 3}}");
    json_auto_t *operations = yaml("%s", list);

    assert_int_equal(patch_operations(target, operations, &error), after != NULL);
    if (after)
        assert_tree(target, after);
}

static void operations_follow_their_rfc(void **state)
{
    assert_operates(
        "[{op: add, path: /l/-, value: 3}, {op: add, path: /l/0, value: 0}, {op: remove, path: /a~1b}]",
        "{l: [0, 1, 2, 3]}");
    assert_operates("[{op: move, from: /l/0, path: /l/1}, {op: copy, from: /l, path: /a~1b/c}]",
                    "{l: [2, 1], a/b: {c: [2, 1]}}");
    assert_operates("[{op: test, path: /l/1, value: 2}, {op: replace, path: /l/1, value: 5}]",
                    "{l: [1, 5], a/b: {c: 3}}");
    assert_operates("[{op: test, path: /l/1, value: 1}]", NULL);
    assert_operates("[{op: replace, path: /none, value: 1}]", NULL);
    assert_operates("[{op: add, path: /l/3, value: 1}]", NULL);
    assert_operates("[{op: add, path: /none/deeper, value: 1}]", NULL);
    assert_operates("[{op: move, from: /a~1b, path: /a~1b/c}]", NULL);
    assert_operates("[{op: other, path: /l, value: 1}]", NULL);
}

static void copies_cannot_grow_an_object_without_bound(void **state)
{
    json_auto_t *target = yaml("{l: [1]}");
    json_auto_t *operations = json_array();

    for (int i = 0; i < 60; i++)
        json_array_append_new(operations, yaml("{op: copy, from: /l, path: /l/-}"));
    assert_false(patch_operations(target, operations, &error));
}

static bool apply(json_t *target, const char *manager, bool force, const char *spec)
{
    json_auto_t *config = yaml("{spec: %s}", spec);

    return patch_apply(target, config, manager, force, &error);
}

static void an_applied_field_stays_while_any_manager_has_it(void **state)
{
    json_auto_t *target = json_object();

    assert_true(apply(target, "one", false, "{a: 1, b: {c: 2}, d: 3}"));
    assert_true(apply(target, "two", false, "{a: 1, e: 4}"));
    assert_false(apply(target, "two", false, "{b: {c: 9}}"));
    assert_contains(error.text, "\"one\": .spec.b.c");
    assert_true(apply(target, "one", false, "{b: {c: 2}}"));
    assert_tree(tree_get(target, "spec"), "{a: 1, b: {c: 2}, e: 4}");
    assert_true(apply(target, "two", true, "{b: {c: 9}}"));
    assert_true(apply(target, "one", false, "{}"));
    assert_tree(tree_get(target, "spec"), "{b: {c: 9}}");
}

static void a_change_that_is_no_apply_takes_its_fields(void **state)
{
    json_auto_t *old = json_object();

    assert_true(apply(old, "one", false, "{containers: [{name: a, image: x}]}"));
    json_auto_t *target = json_deep_copy(old);
    tree_set(json_array_get(tree_get(target, "spec.containers"), 0), "image", json_string("z"));
    patch_record(target, old, "editor");
    assert_false(apply(target, "one", false, "{containers: [{name: a, image: x}]}"));
    assert_contains(error.text, "\"editor\": .spec.containers[name=\"a\"].image");
}

static void an_applier_that_had_a_whole_list_can_drop_its_items(void **state)
{
    json_auto_t *target = yaml("{spec: {env: [{name: a}, {name: b}]}, metadata: {managedFields: "
                               "[{manager: one, operation: Apply, fieldsV1: {'f:spec': {'f:env': {}}}}]}}");

    assert_true(apply(target, "one", false, "{env: [{name: b}]}"));
    assert_tree(tree_get(target, "spec"), "{env: [{name: b}]}");
}

static void an_apply_keeps_items_that_share_a_key(void **state)
{
    json_auto_t *target = json_object();

    assert_true(apply(target, "one", false, "{env: [{name: a, value: x}, {name: a, value: z}]}"));
    assert_tree(tree_get(target, "spec"), "{env: [{name: a, value: x}, {name: a, value: z}]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merge_replaces_lists),
        cmocka_unit_test(a_strategic_patch_keeps_the_order_that_it_is_given),
        cmocka_unit_test(a_strategic_patch_merges_a_list_by_its_place),
        cmocka_unit_test(a_strategic_patch_follows_its_directives),
        cmocka_unit_test(operations_follow_their_rfc),
        cmocka_unit_test(copies_cannot_grow_an_object_without_bound),
        cmocka_unit_test(an_applied_field_stays_while_any_manager_has_it),
        cmocka_unit_test(a_change_that_is_no_apply_takes_its_fields),
        cmocka_unit_test(an_applier_that_had_a_whole_list_can_drop_its_items),
        cmocka_unit_test(an_apply_keeps_items_that_share_a_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
