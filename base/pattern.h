/* Regular expressions that users write, in Perl's syntax, of which Go's is a part. From PCRE2. */
#pragma once

#include "base/error.h"

bool pattern_is_valid(const char *pattern, struct error *error);
/* Returns whether the pattern matches anywhere in the text. One that is invalid, or takes too many steps,
 * does not. */
bool pattern_matches(const char *pattern, const char *text);
