/* How long a pool, or one zone of it, is left alone after it has failed to grow. It is kept in the pool's
 * history, as `failures`, `restingUntil`, `askedAt` and `failedAt`, with the first two also under `zones`. */
#pragma once

#include "operator/cache/cache.h"

/* `zone` may be NULL. Returns the rest's length, or 0 if one is under way. */
int64_t rests_begin(const struct cache *cache, json_t *history, const char *zone, int64_t asked_at,
                    int64_t now);
void rests_forgive(json_t *history);
/* `histories` has each pool's. */
int64_t rests_until(const struct cache *cache, const json_t *histories, const struct node_class *class,
                    int64_t now);
