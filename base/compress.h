/* zstd, for what fits in memory. */
#pragma once

#include "base/text.h"

/* Adds one frame, with a checksum, to `out`. */
void compress_bytes(const char *bytes, size_t length, struct text *out);
/* Adds what one frame holds. Returns false if that is damaged, or more than `most`. */
bool decompress_bytes(const char *frame, size_t length, size_t most, struct text *out);
