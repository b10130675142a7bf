#include "base/clock.h"
#include "base/json/document.h"
#include "base/json/yaml.h"
#include "tests/unit/support.h"

static void assert_reads_as(const char *text, const char *json)
{
    struct error error;
    json_auto_t *documents = document_parse(text, strlen(text), &error);
    autofree char *dumped = tree_dump_sorted(documents);

    assert_string_equal(text_or(dumped, error.text), json);
}

static void yaml_is_read_as_kubectl_reads_it(void **state)
{
    assert_reads_as("- [0644, 0x1f, 1_000, 1e3, 0.5, 2.0, -7]", "[[[420,31,1000,1000,0.5,2,-7]]]");
    assert_reads_as("- [yes, Off, ~, '1', \"no\", !!str 2, 1Gi, 1.2.3, 12:30, -]",
                    "[[[true,false,null,\"1\",\"no\",\"2\",\"1Gi\",\"1.2.3\",\"12:30\",\"-\"]]]");
    assert_reads_as("a: &a {x: 1, z: 1}\nb: {z: 2, <<: [*a, {x: 9, w: 3}]}",
                    "[{\"a\":{\"x\":1,\"z\":1},\"b\":{\"w\":3,\"x\":1,\"z\":2}}]");
    assert_reads_as("\xef\xbb\xbf# comment\r\n---\r\na: |\r\n  one\r\n  two\r\n---\r\n---\r\nb: 1\r\n",
                    "[{\"a\":\"one\\ntwo\\n\"},{\"b\":1}]");
    assert_reads_as("\xef\xbb\xbf {\"a\":\t1}\n{\"a\": 2}", "[{\"a\":1},{\"a\":2}]");
}

static void bad_text_is_refused_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"a: 1\na: 2", "line 2: remove one of the two keys named a"},
        {"{\"a\": 1,\n\"a\": 2}", "line 2: not valid JSON: duplicate"},
        {"a:\n\tb: 1", "not tabs"},
        {"```yaml\na: 1\n```", "Markdown fence"},
        {"a:\xc2\xa0x\nb: 1", "no-break spaces"},
        {"a: &a [*a]", "no finished anchor"},
        {"a: \"\\0\"", "NUL"},
        {"a: {{ .Values.x }}", "template"},
        {"a: caf\xe9 x", "save the file as UTF-8"},
        {"a: !Ref x", "has a tag, which is unsupported"},
        {"<<: 1", "takes a mapping"},
    };
    text_auto bomb = {0};
    text_auto deep = {0};
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_null(document_parse(cases[i][0], strlen(cases[i][0]), &error));
        assert_contains(error.text, cases[i][1]);
    }
    text_printf(&bomb, "a0: &a0 x\n");
    for (int i = 0; i < 40; i++)
        text_printf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i + 1, i + 1, i, i);
    assert_null(document_parse(bomb.data, bomb.length, &error));
    assert_contains(error.text, "aliases expand too far");
    for (int i = 0; i < 200; i++)
        text_add(&deep, i < 100 ? "[" : "]", 1);
    assert_null(document_parse(deep.data, deep.length, &error));
    assert_contains(error.text, "deep");
}

static void written_yaml_reads_back_the_same(void **state)
{
    static const char *const pieces[] = {"1", "0", "yes", "null", "~",  " ", "\n",       ":", "#", "-",
                                         "e", ".", "'",   "\"",   "<<", "*", "\xc3\xa9", "x", "_"};
    uint64_t seed = 2;

    for (int i = 0; i < 3000; i++) {
        text_auto value = {0};
        text_auto written = {0};
        struct error error;

        for (int n = draw(&seed, 4); n > 0; n--)
            text_printf(&value, "%s", pieces[draw(&seed, ARRAY_LEN(pieces))]);
        json_auto_t *original = json_pack("{s:[s,i,b]}", text_get(&value), text_get(&value), i, i % 2);
        yaml_write(original, &written);
        json_auto_t *back = document_parse_one(written.data, written.length, &error);
        if (!json_equal(original, back))
            fail_msg("%s", written.data);
    }
}

static void times_and_durations(void **state)
{
    int64_t duration = 0;

    assert_int_equal(clock_parse("2026-01-02T03:04:05.5+01:00"), clock_parse("2026-01-02T02:04:05Z") + 500);
    assert_string_equal(clock_format(clock_parse("2026-01-02T02:04:05.123456Z")).text,
                        "2026-01-02T02:04:05.123Z");
    assert_true(clock_parse_duration("1h30m0.5s", &duration));
    assert_int_equal(duration, 90 * MINUTE + 500);
    assert_false(clock_parse_duration("90", &duration) || clock_parse_duration("-1s", &duration) ||
                 clock_parse_duration("1e9h", &duration));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(yaml_is_read_as_kubectl_reads_it),
                                       cmocka_unit_test(bad_text_is_refused_with_its_line),
                                       cmocka_unit_test(written_yaml_reads_back_the_same),
                                       cmocka_unit_test(times_and_durations)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
