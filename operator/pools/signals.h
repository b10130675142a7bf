/* The cluster autoscaler tells a pod whether it will get a node only by an Event. */
#pragma once

#include "operator/cache/cache.h"

void pool_signals_watch(struct cache *cache);
