#include "clusters/kube/list_reader.h"
#include "tests/unit/support.h"

enum { LISTS = 2000 };

static json_t *random_value(uint64_t *seed, int depth, bool is_object)
{
    static const char *const strings[] = {"", "]", "}", "[{", "\"", "\\", "\\\"}", "items", "é\n"};

    if (!is_object && (depth > 3 || draw(seed, 2)))
        return json_string(strings[draw(seed, ARRAY_LEN(strings))]);
    json_t *value = is_object || draw(seed, 2) ? json_object() : json_array();
    for (int left = draw(seed, 4); left; left--) {
        json_t *inner = random_value(seed, depth + 1, false);

        if (json_is_array(value))
            json_array_append_new(value, inner);
        else
            json_object_set_new(value, strings[draw(seed, ARRAY_LEN(strings))], inner);
    }
    return value;
}

static void a_list_in_any_pieces_gives_its_items_and_its_envelope(void **state)
{
    for (uint64_t number = 1; number <= LISTS; number++) {
        uint64_t seed = number;
        json_auto_t *list =
            json_pack("{s:s,s:[],s:o}", "kind", "PodList", "items", "metadata", random_value(&seed, 0, true));
        json_auto_t *items = json_array();
        CLEANUP(list_reader_clear) struct list_reader reader = {0};

        for (int left = draw(&seed, 5); left; left--)
            json_array_append_new(tree_get(list, "items"), random_value(&seed, 0, true));
        autofree char *text = json_dumps(list, JSON_INDENT(draw(&seed, 2)) | JSON_SORT_KEYS * draw(&seed, 2));
        for (size_t at = 0, piece, length; text[at]; at += piece) {
            piece = 1 + (size_t)draw(&seed, draw(&seed, 2) ? 1 : (int)strlen(text + at));
            text_add(&reader.input, text + at, piece);
            for (const char *item; (item = list_reader_next(&reader, &length));)
                json_array_append_new(items, json_loadb(item, length, 0, NULL));
        }
        json_auto_t *envelope = tree_parse(reader.envelope.data);
        assert_true(json_equal(items, tree_get(list, "items")));
        json_array_clear(tree_get(list, "items"));
        assert_true(json_equal(envelope, list));
        assert_int_equal(reader.input.length, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_in_any_pieces_gives_its_items_and_its_envelope)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
