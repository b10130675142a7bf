/* The objects besides pods that jobs own. Only their metadata is read, but for a ProvisioningRequest's
 * verdict. */
#pragma once

#include "operator/cache/record.h"

void children_watch(struct cache *cache);
/* The claims of a gateway's job outlive its MusterJobs, so they are the children of a record that has no job.
 * NULL if it has none. */
const struct record *children_claims_of(const struct cache *cache, const json_t *job);
/* Notes a child that no watch will show. */
void children_remember(struct record *record, enum child_type type, const char *name);
void children_free(struct observed_child *child);
