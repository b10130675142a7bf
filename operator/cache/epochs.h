/* The epoch of each gateway's leader, as that leader has written it into this cluster. */
#pragma once

#include "operator/cache/cache.h"

void epochs_watch(struct cache *cache);
/* Whether it is a MusterJob that has yet to be looked at, and that an earlier leader has sent. */
bool epochs_is_stale(const struct cache *cache, const json_t *object);
