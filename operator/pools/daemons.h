/* What DaemonSets would take of a new node. */
#pragma once

#include "operator/cache/cache.h"

struct watch *daemons_watch(struct cache *cache);
void daemons_subtract(const struct watch *daemons, const struct node_class *class, struct resources *free);
