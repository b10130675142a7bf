/* Keeps each node's record, and marks the nodes that are suspect, left out, cordoned or about to end. The
 * records outlive the operator in its report. */
#pragma once

#include "operator/cache/nodes.h"

struct health *health_watch(struct cache *cache);
/* Takes in the nodes' records from the last report. */
void health_restore(struct health *health, const json_t *report);
/* After the nodes have changed, and have their pools. */
void health_refresh(struct health *health);
void health_blame(struct health *health, const struct blame *blame, const char *namespace);
/* Sets what the pod's node means for it. */
void health_tell_pod(const struct node *node, struct observed_pod *pod, int64_t now);
void health_write(const struct health *health, json_t *report);
