/* Short text and URLs. */
#include "base/error.h"
#include "base/url.h"
#include "tests/unit/support.h"

static void long_text_ends_after_a_whole_character(void **state)
{
    for (int padding = 0; padding < 8; padding++) {
        text_auto whole = {0};
        struct error error;

        text_printf(&whole, "%*s", padding, "");
        while (whole.length < 1000)
            text_printf(&whole, "é訓🙂");
        error_set(&error, "%s", whole.data);
        const char *cuts[] = {FORMAT("%s", whole.data), error.text};
        for (size_t i = 0; i < ARRAY_LEN(cuts); i++) {
            json_auto_t *valid = json_string(cuts[i]);

            assert_non_null(valid);
            assert_true(text_ends(cuts[i], "…") && strlen(cuts[i]) > TEXT_SHORT - 8);
            assert_memory_equal(cuts[i], whole.data, strlen(cuts[i]) - strlen("…"));
        }
    }
}

static void text_that_just_fits_is_whole(void **state)
{
    assert_true(text_ends(FORMAT("%*s", TEXT_SHORT - 1, "end"), " end"));
    assert_true(text_ends(FORMAT("%*s", TEXT_SHORT, "end"), " …"));
}

static void a_query_is_escaped(void **state)
{
    text_auto url = {0};

    text_printf(&url, "/jobs");
    url_add_query(&url, "absent", NULL);
    url_add_query(&url, "selector", "a in (b,c)&é/-._~");
    url_add_query(&url, "empty", "");
    assert_string_equal(url.data, "/jobs?selector=a%20in%20%28b%2Cc%29%26%C3%A9%2F-._~&empty=");
}

static void a_split_url_keeps_its_escapes(void **state)
{
    url_auto url = url_split("https://[::1]:6443/a%2Fb/../exec?command=x%20y");

    assert_string_equal(url.host, "[::1]");
    assert_string_equal(url.port, "6443");
    assert_string_equal(url.path, "/a%2Fb/../exec");
    assert_string_equal(url.query, "command=x%20y");
}

static void only_the_host_makes_a_url_loopback(void **state)
{
    static const struct {
        const char *text;
        bool is_http, is_loopback;
    } cases[] = {{"http://localhost", true, true},
                 {"https://127.9.9.9:1/a", true, true},
                 {"http://[::1]:80", true, true},
                 {"http://127.example.org", true, false},
                 {"http://localhost:1@example.org", true, false},
                 {"http://example.org/127.0.0.1", true, false},
                 {"ftp://localhost", false, true},
                 {"localhost:80", false, false},
                 {"https://", false, false},
                 {NULL, false, false}};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        url_auto url = url_split(cases[i].text);

        assert_int_equal(url_is_http(cases[i].text), cases[i].is_http);
        assert_int_equal(url_is_loopback(&url), cases[i].is_loopback);
    }
}

static void only_bytes_that_are_not_utf8_are_replaced(void **state)
{
    json_auto_t *string = tree_string("\xa9t\xc3\xa9 \xe6\x95 \xed\xa0\x80 数\xe6");

    assert_string_equal(json_string_value(string), "?té ?? ??? 数?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(long_text_ends_after_a_whole_character),
                                       cmocka_unit_test(text_that_just_fits_is_whole),
                                       cmocka_unit_test(only_bytes_that_are_not_utf8_are_replaced),
                                       cmocka_unit_test(a_query_is_escaped),
                                       cmocka_unit_test(a_split_url_keeps_its_escapes),
                                       cmocka_unit_test(only_the_host_makes_a_url_loopback)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
