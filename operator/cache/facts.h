/* What admission will do to a pod: namespaces, their LimitRanges and quotas, RuntimeClasses, and which of the
 * objects that pods refer to exist. */
#pragma once

#include "operator/cache/cache.h"

struct facts *facts_watch(struct cache *cache);
void facts_refresh(struct facts *facts);
void facts_write(const struct facts *facts, json_t *report);
/* By namespace, in the form of snapshot_namespace. */
void facts_set_device_claims(struct facts *facts, json_t *claims);
