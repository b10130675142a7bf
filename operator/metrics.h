/* The operator's /metrics. */
#pragma once

#include "operator/cache/cache.h"

char *metrics_of_operator(const struct cache *cache, bool ready, bool leads);
