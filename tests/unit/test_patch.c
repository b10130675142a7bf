#include "base/patch.h"
#include "tests/unit/support.h"

static struct error error;

static void assert_merges(const char *before, const char *change, bool strategic, const char *after)
{
    json_auto_t *target = yaml("%s", before);
    json_auto_t *patch = yaml("%s", change);

    patch_merge(target, patch, strategic);
    assert_tree(target, after);
}

static void a_merge_replaces_lists_unless_it_is_strategic(void **state)
{
    assert_merges("{a: 1, b: {c: 2, d: 3}}", "{a: {x: null, z: 1}, b: {c: null}}", false,
                  "{a: {z: 1}, b: {d: 3}}");
    assert_merges("{env: [{name: a}]}", "{env: [{name: b}]}", false, "{env: [{name: b}]}");
    assert_merges("{env: [{name: a, value: x}, {name: b}], args: [a]}",
                  "{env: [{name: a, value: z}, {name: b, $patch: delete}, {name: c}], args: [b], "
                  "$setElementOrder/env: []}",
                  true, "{env: [{name: a, value: z}, {name: c}], args: [b]}");
}

/* NULL `after` means that they are refused. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merge_replaces_lists_unless_it_is_strategic),
        cmocka_unit_test(operations_follow_their_rfc),
        cmocka_unit_test(copies_cannot_grow_an_object_without_bound),
        cmocka_unit_test(an_applied_field_stays_while_any_manager_has_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
