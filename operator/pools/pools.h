/* Node pools: which one each node is in, and what those that can grow could add. */
#pragma once

#include "operator/cache/cache.h"

struct pools *pools_create(struct cache *cache, struct error *error);
/* False until the cloud has been asked once, where one is configured. */
bool pools_are_known(const struct pools *pools);
bool pools_take_requests(const struct pools *pools);

/* Names each node's pool, and adds to the snapshot a group for the nodes that each pool could add. */
void pools_refresh(struct pools *pools);
/* A node's group or a pool's, by the name of its class. */
struct node_group *pools_find_group(const struct pools *pools, const char *name);
/* Rests the pools that failed to grow, each time for longer, and forgives those that grew. Lists may be NULL.
 */
void pools_record_outcome(struct pools *pools, const json_t *failed, const json_t *grown, int64_t asked_at,
                          int64_t now);

void pools_write(const struct pools *pools, json_t *report);
void pools_restore(struct pools *pools, const json_t *report);
