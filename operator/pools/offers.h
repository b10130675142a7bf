/* What nodes that do not exist yet would offer, where no list of resources says it. */
#pragma once

#include "operator/cache/cache.h"

/* Adds to a pool's class the devices that its config counts by DeviceClass. */
void offers_of_devices(const struct cache *cache, const json_t *counts, struct node_class *class);
/* Adds what the admin's limits leave to an autoscaler that makes up its own nodes. */
void offers_of_autoscaler(const struct cache *cache, struct node_class *class, struct resources *free);
