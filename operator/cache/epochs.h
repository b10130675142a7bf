/* The epoch of each gateway's leader, as that leader has written it into this cluster. */
#pragma once

#include "operator/cache/cache.h"

void epochs_watch(struct cache *cache);
/* Returns whether a later leader of that gateway is known. The gateway may be NULL, and the epoch 0. */
bool epochs_is_stale(const struct cache *cache, const char *gateway, int64_t epoch);
