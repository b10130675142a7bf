/* Strings: comparing, building, and making other people's text safe to pass on. */
#pragma once

#include "base/mem.h"

#include <stdarg.h>
#include <string.h>

/* A growing string. `data` is NULL until something is added, and ends in NUL after. */
struct text {
    char *data;
    size_t length, capacity;
};
#define text_auto CLEANUP(text_clear) struct text

void text_add(struct text *text, const char *bytes, size_t length);
void text_printf(struct text *text, const char *format, ...) PRINTF(2, 3);
/* Adds `separator` first unless the text is empty. */
void text_join(struct text *text, const char *separator, const char *format, ...) PRINTF(3, 4);
const char *text_get(const struct text *text);
/* Hands the string to the caller and leaves the text empty. Never NULL. */
char *text_take(struct text *text);
void text_clear(struct text *text);
/* Each NUL becomes a question mark, so that all of the text is one C string. */
void text_mask_nuls(struct text *text);
/* Removes that many bytes from its start. */
void text_drop(struct text *text, size_t length);

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
/* Position of `word` in `words`, or -1. NULL entries match nothing. */
int text_index(const char *word, const char *const *words, size_t count);
/* Whole decimal numbers only. */
bool text_to_int(const char *text, int64_t *value);
/* Edits that turn one word into the other, ignoring case. */
size_t text_distance(const char *a, const char *b);
/* Frees `*slot` and stores a copy of `value`, which may be NULL or point into `*slot`. */
void text_replace(char **slot, const char *value);
/* Copies as much as fits. */
void text_copy(char *buffer, size_t size, const char *value);
char *text_vformat(const char *format, va_list args) PRINTF(1, 0);
/* Text that does not fit ends after a whole character, in an ellipsis. */
void text_vformat_into(char *buffer, size_t size, const char *format, va_list args) PRINTF(3, 0);
/* Formats so on the stack, for the length of the enclosing block. It is for messages, and for keys and paths
 * that are made of Kubernetes's names, which always fit. */
#define FORMAT(...) text_format_into((char[TEXT_SHORT]){0}, __VA_ARGS__)
enum { TEXT_SHORT = 512 };
const char *text_format_into(char buffer[TEXT_SHORT], const char *format, ...) PRINTF(2, 3);
/* Returns where the UTF-8 character begins that has the byte at `at`. */
size_t text_character_start(const char *text, size_t at);
char *text_lower(const char *text);
/* Control characters become spaces, so that the text cannot steer a terminal or forge a log line. */
char *text_printable(const char *text);
void text_trim_end(char *text);
/* Adds one cell of CSV, quoted as needed, that no spreadsheet takes for a formula. */
void text_add_csv(struct text *text, const char *cell);

static inline const char *text_or(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

static inline const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
