/* Which of the gateways' jobs are on each node, so that a gateway can tell what stopping one would free. */
#pragma once

#include "operator/pools/pools.h"

/* Notes them on each node's group, and takes that back. */
void occupants_note(struct cache *cache, const struct pools *pools);
void occupants_forget(struct cache *cache);
void occupants_write_stuck(const struct cache *cache, json_t *report);
