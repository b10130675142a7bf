#include "base/pattern.h"

#include "base/mem.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MOST_STEPS = 100000 };

static pcre2_code *compile(const char *pattern, int *fault)
{
    PCRE2_SIZE offset;

    return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, fault, &offset, NULL);
}

bool pattern_is_valid(const char *pattern, struct error *error)
{
    PCRE2_UCHAR message[256];
    int fault;
    pcre2_code *code = compile(pattern, &fault);

    if (code) {
        pcre2_code_free(code);
        return true;
    }
    pcre2_get_error_message(fault, message, sizeof message);
    return error_set(error, "%s", (const char *)message);
}

bool pattern_matches(const char *pattern, const char *text)
{
    int fault;
    pcre2_code *code = compile(pattern, &fault);
    pcre2_match_data *match = mem_check(pcre2_match_data_create(1, NULL));
    pcre2_match_context *limits = mem_check(pcre2_match_context_create(NULL));

    pcre2_set_match_limit(limits, MOST_STEPS);
    bool matches =
        code && pcre2_match(code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, match, limits) >= 0;
    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return matches;
}
