#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

void text_add(struct text *text, const char *bytes, size_t length)
{
    if (!text->data || text->length + length >= text->capacity) {
        text->capacity = (text->length + length) * 3 / 2 + 64;
        text->data = xrealloc(text->data, text->capacity);
    }
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

char *text_vformat(const char *format, va_list args)
{
    char *text;

    return mem_check(vasprintf(&text, format, args) < 0 ? NULL : text);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *piece = text_vformat(format, args);
    va_end(args);
    text_add(text, piece, strlen(piece));
}

void text_join(struct text *text, const char *separator, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *piece = text_vformat(format, args);
    va_end(args);
    text_printf(text, "%s%s", text->length ? separator : "", piece);
}

const char *text_get(const struct text *text)
{
    return text_or(text->data, "");
}

char *text_take(struct text *text)
{
    char *data = text->data ? text->data : xstrdup("");

    *text = (struct text){0};
    return data;
}

void text_clear(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    return text && strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

int text_index(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; word && i < count; i++)
        if (text_equal(word, words[i]))
            return (int)i;
    return -1;
}

bool text_to_int(const char *text, int64_t *value)
{
    char *end;

    if (!text || !*text || isspace((unsigned char)*text))
        return false;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *value = parsed;
    return true;
}

size_t text_distance(const char *a, const char *b)
{
    /* Field names are short; comparing only the start bounds the cost of a long one. */
    enum { LONGEST = 64 };
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
    int64_t row[LONGEST + 1];

    for (size_t j = 0; j <= columns; j++)
        row[j] = (int64_t)j;
    for (size_t i = 1; i <= rows; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            int64_t replaced =
                diagonal + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = min64(replaced, min64(row[j], row[j - 1]) + 1);
        }
    }
    return (size_t)row[columns];
}

void text_replace(char **slot, const char *value)
{
    char *copy = xstrdup(value);

    free(*slot);
    *slot = copy;
}

void text_copy(char *buffer, size_t size, const char *value)
{
    size_t length = strnlen(text_or(value, ""), size - 1);

    memmove(buffer, text_or(value, ""), length);
    buffer[length] = '\0';
}

size_t text_character_start(const char *text, size_t at)
{
    while (at && (text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

void text_vformat_into(char *buffer, size_t size, const char *format, va_list args)
{
    static const char mark[] = "…";

    if ((size_t)vsnprintf(buffer, size, format, args) >= size)
        memcpy(buffer + text_character_start(buffer, size - sizeof mark), mark, sizeof mark);
}

const char *text_format_into(char buffer[TEXT_SHORT], const char *format, ...)
{
    va_list args;

    va_start(args, format);
    text_vformat_into(buffer, TEXT_SHORT, format, args);
    va_end(args);
    return buffer;
}

char *text_lower(const char *text)
{
    char *lower = xstrdup(text);

    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return lower;
}

char *text_printable(const char *text)
{
    char *copy = xstrdup(text_or(text, ""));

    for (unsigned char *c = (unsigned char *)copy; *c; c++)
        if (*c < 0x20 || *c == 0x7f)
            *c = ' ';
        else if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f) /* C1 controls, in UTF-8 */
            c[0] = c[1] = ' ';
        else if (c[0] == 0xe2 && ((c[1] == 0x80 && c[2] >= 0xaa && c[2] <= 0xae) ||
                                  (c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9)))
            c[0] = c[1] = c[2] = ' '; /* These override the direction of writing. */
    return copy;
}

void text_trim_end(char *text)
{
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
}

void text_add_csv(struct text *text, const char *cell)
{
    autofree char *plain = text_printable(cell);
    char first = plain[strspn(plain, " ")];
    bool is_formula = first && strchr("=+-@", first), quoted = is_formula || strpbrk(plain, ",;\"");

    text_printf(text, "%s%s", quoted ? "\"" : "", is_formula ? "'" : "");
    for (const char *at = plain; *at; at++)
        text_printf(text, "%c%s", *at, *at == '"' ? "\"" : "");
    text_printf(text, "%s", quoted ? "\"" : "");
}

void text_mask_nuls(struct text *text)
{
    for (size_t i = 0; i < text->length; i++)
        if (!text->data[i])
            text->data[i] = '?';
}

void text_drop(struct text *text, size_t length)
{
    if (length >= text->length) {
        text_clear(text);
        return;
    }
    text->length -= length;
    memmove(text->data, text->data + length, text->length + 1);
}
