/* A cluster whose nodes are reported singly, in blocks of 128 and racks of 8. Each node has two pods of
 * others, which take no room. There is a pool for each rack, as for TPU slices, up to 500. */
#pragma once

#include "clusters/capacity/model/snapshot.h"

json_t *racks_node_size(void);
/* Returns false if that is no node. */
bool racks_build(struct snapshot *snapshot, int nodes);
/* Gives a MusterJob of one role the nodes that its gateway meant for it, whole. */
void racks_occupy(struct snapshot *snapshot, const json_t *job);
