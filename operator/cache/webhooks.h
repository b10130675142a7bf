/* Tells when the cluster's mutating webhooks for pods change, since dry runs from before then are void. */
#pragma once

#include "operator/cache/cache.h"

void webhooks_watch(struct cache *cache);
/* Brings the cache's `webhooks` up to date. */
void webhooks_refresh(struct cache *cache);
