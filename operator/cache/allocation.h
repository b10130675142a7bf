/* Dynamic resource allocation: gives nodes their devices, and namespaces what their claims and templates come
 * to. */
#pragma once

#include "operator/cache/facts.h"

struct device_ledger *allocation_watch(struct cache *cache, struct facts *facts);
/* Returns whether anything has changed. */
bool allocation_refresh(struct device_ledger *allocation);
/* Returns a digest of what the claims that users write come to. */
const char *allocation_digest(const struct device_ledger *allocation);
