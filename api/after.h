/* The annotation muster.dev/after: the jobs that one waits for. */
#pragma once

#include "base/tree.h"

enum { AFTER_MOST = 100 };

/* By name or id, whether any end will do. NULL if the text is NULL, names no job, or is not such a list. */
json_t *after_parse(const char *text);
