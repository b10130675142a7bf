#include "api/job/log_lines.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#define CUT " [muster: line cut]"

enum { TIME_DIGITS = 19, LONGEST_TIMESTAMP = 40, LONGEST_LAST_LINE = 400 };
enum { MOST_LAST_BYTES = LOG_LAST_LINES * (TIME_DIGITS + LONGEST_LAST_LINE + 2) };

bool log_line_read(struct log_line *line, const char *bytes, size_t length)
{
    const char *end =
        length > TIME_DIGITS + 1 ? memchr(bytes + TIME_DIGITS + 1, '\n', length - TIME_DIGITS - 1) : NULL;

    if (end)
        *line = (struct log_line){strtoll(bytes, NULL, 10), bytes + TIME_DIGITS + 1,
                                  (size_t)(end - bytes) - TIME_DIGITS - 1, bytes[TIME_DIGITS] == '+',
                                  (size_t)(end - bytes) + 1};
    return end != NULL;
}

void log_line_write(const struct log_line *line, struct text *out)
{
    char head[TIME_DIGITS + 1];
    int64_t rest = line->at;

    for (int i = TIME_DIGITS; i-- > 0; rest /= 10)
        head[i] = (char)('0' + rest % 10);
    head[TIME_DIGITS] = line->unended ? '+' : ' ';
    text_add(out, head, sizeof head);
    text_add(out, line->text, line->length);
    text_add(out, "\n", 1);
}

size_t log_lines_find_last(const char *bytes, size_t length, int count)
{
    const char *newline = bytes + length;

    for (int i = 0; i <= count && newline; i++)
        newline = memrchr(bytes, '\n', (size_t)(newline - bytes));
    return newline ? (size_t)(newline + 1 - bytes) : 0;
}

void log_lines_keep_last(struct text *last, const char *bytes, size_t length, int count)
{
    struct log_line line;

    for (size_t at = log_lines_find_last(bytes, length, count); log_line_read(&line, bytes + at, length - at);
         at += line.size) {
        text_auto shortened = {0};

        if (line.length > LONGEST_LAST_LINE) {
            text_add(&shortened, line.text, text_character_start(line.text, LONGEST_LAST_LINE - strlen(CUT)));
            text_add(&shortened, CUT, strlen(CUT));
            line.text = shortened.data;
            line.length = shortened.length;
        }
        log_line_write(&line, last);
    }
    text_mask_nuls(last);
    size_t start = log_lines_find_last(text_get(last), last->length, count);
    while (last->length - start > MOST_LAST_BYTES &&
           log_line_read(&line, last->data + start, last->length - start))
        start += line.size;
    text_drop(last, start);
}

void log_splitter_begin(struct log_splitter *splitter, bool cut)
{
    text_clear(&splitter->rest);
    *splitter = (struct log_splitter){splitter->last_at, splitter->ties, .ties_to_skip = splitter->ties,
                                      .resuming = true, .has_gap = cut || splitter->last_at};
}

static int emit(struct log_splitter *splitter, struct log_line line, struct text *out)
{
    static const char gap[] = "[muster: lines before this one were lost]";
    bool marks = splitter->has_gap && line.at > splitter->last_at;

    splitter->has_error = !line.at;
    if (!line.at)
        return 0;
    splitter->has_gap = false;
    if (splitter->resuming &&
        (line.at < splitter->last_at || (line.at == splitter->last_at && splitter->ties_to_skip-- > 0)))
        return 0;
    splitter->resuming = false;
    splitter->ties = line.at == splitter->last_at ? splitter->ties + 1 : 1;
    splitter->last_at = line.at;
    if (marks)
        log_line_write(&(struct log_line){line.at - 1, gap, sizeof gap - 1}, out);
    log_line_write(&line, out);
    return 1 + marks;
}

/* The text that is left from `at` on, with its time. */
static struct log_line next_line(const struct log_splitter *splitter, size_t at)
{
    const char *start = splitter->rest.data + at;
    size_t left = splitter->rest.length - at, stamp = 0;
    char time[LONGEST_TIMESTAMP] = "";

    if (splitter->continued_at)
        return (struct log_line){max64(splitter->continued_at, 0), start, left};
    for (; stamp < left && stamp < sizeof time - 1 && start[stamp] != ' ' && start[stamp] != '\n'; stamp++)
        time[stamp] = start[stamp];
    stamp += stamp < left && start[stamp] == ' ';
    return (struct log_line){clock_parse_nanos(time), start + stamp, left - stamp};
}

int64_t log_splitter_feed(struct log_splitter *splitter, const char *bytes, size_t length, struct text *out)
{
    int64_t lines = 0;
    size_t at = 0;

    text_add(&splitter->rest, bytes, length);
    while (at < splitter->rest.length) {
        struct log_line line = next_line(splitter, at);
        const char *newline =
            memchr(line.text, '\n', line.length > LONGEST_LOG_LINE ? LONGEST_LOG_LINE + 1 : line.length);

        if (!newline && line.length <= LONGEST_LOG_LINE)
            break;
        line.unended = !newline;
        line.length = newline ? (size_t)(newline - line.text) : LONGEST_LOG_LINE;
        splitter->continued_at = newline ? 0 : line.at ? line.at : -1;
        at = (size_t)(line.text - splitter->rest.data) + line.length + !line.unended;
        lines += emit(splitter, line, out);
    }
    text_drop(&splitter->rest, at);
    return lines;
}

int64_t log_splitter_end(struct log_splitter *splitter, bool for_good, struct text *out)
{
    if (!splitter->rest.length)
        return 0;
    struct log_line line = next_line(splitter, 0);
    line.unended = true;
    int lines = for_good || !line.at ? emit(splitter, line, out) : 0;
    text_clear(&splitter->rest);
    return lines;
}
