/* Claims, their volumes and classes, and nodes' attach limits, as the snapshot's `storage`. */
#pragma once

#include "operator/cache/cache.h"

struct storage *storage_watch(struct cache *cache);
/* Returns whether anything has changed. */
bool storage_refresh(struct storage *storage);
/* The digest does not change with claims that come and go with a pod. */
const char *storage_digest(const struct storage *storage);
