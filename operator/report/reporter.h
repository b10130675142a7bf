/* Publishes the ClusterReport: on change, at a bounded rate, and as a heartbeat. */
#pragma once

#include "operator/cache/facts.h"
#include "operator/pools/pools.h"

struct reporter *reporter_create(struct cache *cache, const struct facts *facts, struct pools *pools);
bool reporter_is_ready(const struct reporter *reporter);
/* Another operator may have written the report, and with it the pools' history. */
void reporter_take_over(struct reporter *reporter);
/* Writes the report if one is due. The snapshot must have all holds taken out. */
void reporter_publish(struct reporter *reporter, bool all_decided);
