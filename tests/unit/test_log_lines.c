#include "api/job/log_lines.h"
#include "base/clock.h"
#include "tests/unit/support.h"

enum { LINES = 60, HISTORIES = 2000 };

#define START ((int64_t)1700000000 * SECOND * NANOS_A_MILLISECOND)

static void read_back(const struct text *kept, struct text *out)
{
    struct log_line line;

    for (size_t at = 0; log_line_read(&line, text_get(kept) + at, kept->length - at); at += line.size)
        text_printf(out, "%.*s%s", (int)line.length, line.text, line.unended ? "" : "\n");
}

static void feed_in_pieces(struct log_splitter *splitter, const char *bytes, size_t length, struct text *kept)
{
    for (size_t piece; length; bytes += piece, length -= piece) {
        piece = 1 + (size_t)random() % length;
        log_splitter_feed(splitter, bytes, piece, kept);
    }
}

/* As a kubelet does, each reply starts at the whole second of the last line that is known. */
static void replies_that_overlap_and_break_off_give_each_line_once(void **state)
{
    for (unsigned seed = 0; seed < HISTORIES; seed++) {
        const int64_t second = SECOND * NANOS_A_MILLISECOND;
        struct log_splitter splitter = {0};
        text_auto kept = {0};
        text_auto expected = {0};
        text_auto read = {0};
        int64_t times[LINES];

        srandom(seed);
        for (int i = 0; i < LINES; i++) {
            times[i] = (i ? times[i - 1] : START) + random() % 3 * second / 5;
            text_printf(&expected, "line %d\n", i);
        }
        for (bool whole = false; !whole;) {
            text_auto reply = {0};

            for (int i = 0; i < LINES; i++)
                if (times[i] >= splitter.last_at / second * second)
                    text_printf(&reply, "%s line %d\n", clock_format_nanos(times[i]).text, i);
            whole = random() % 5 == 0;
            log_splitter_begin(&splitter, false);
            feed_in_pieces(&splitter, reply.data,
                           whole ? reply.length : (size_t)random() % (reply.length / 2), &kept);
            log_splitter_end(&splitter, whole, &kept);
        }
        read_back(&kept, &read);
        assert_string_equal(read.data, expected.data);
        text_clear(&splitter.rest);
    }
}

static void a_very_long_line_and_an_unended_one_read_back_as_written(void **state)
{
    struct log_splitter splitter = {0};
    text_auto reply = {0};
    text_auto kept = {0};
    text_auto expected = {0};
    text_auto read = {0};

    text_printf(&expected, "%0*d\n50%%\r100%%", 3 * LONGEST_LOG_LINE + 7, 1);
    text_printf(&reply, "%s %0*d\n", clock_format_nanos(START).text, 3 * LONGEST_LOG_LINE + 7, 1);
    text_printf(&reply, "%s 50%%\r100%%", clock_format_nanos(START + 1).text);
    log_splitter_begin(&splitter, false);
    for (size_t at = 0; at < reply.length; at += 1000)
        log_splitter_feed(&splitter, reply.data + at, (size_t)min64(1000, (int64_t)(reply.length - at)),
                          &kept);
    assert_true(kept.length > (size_t)2 * LONGEST_LOG_LINE);
    log_splitter_end(&splitter, true, &kept);
    read_back(&kept, &read);
    assert_string_equal(read.data, expected.data);
    text_clear(&splitter.rest);
}

static void a_last_line_that_is_shortened_says_so(void **state)
{
    text_auto kept = {0};
    text_auto last = {0};
    text_auto read = {0};

    log_line_write(&(struct log_line){START, FORMAT("%0400d", 1), 400}, &kept);
    log_line_write(&(struct log_line){START, FORMAT("%0401d", 2), 401}, &kept);
    log_lines_keep_last(&last, kept.data, kept.length, LOG_LAST_LINES);
    read_back(&last, &read);
    autofree char *expected = xasprintf("%0400d\n%0381d [muster: line cut]\n", 1, 0);
    assert_string_equal(read.data, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_that_overlap_and_break_off_give_each_line_once),
        cmocka_unit_test(a_last_line_that_is_shortened_says_so),
        cmocka_unit_test(a_very_long_line_and_an_unended_one_read_back_as_written)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
