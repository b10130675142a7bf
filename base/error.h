/* An error is a sentence that gains context on its way up. */
#pragma once

#include "base/mem.h"

struct error {
    char text[640];
};

/* Both return false, so that a failing function can end with `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF(2, 3);
bool error_wrap(struct error *error, const char *format, ...) PRINTF(2, 3);
