/* A node may offer a part of a GPU under the name of a whole one: by time-slicing, as a MIG slice, or through
 * a scheduler such as HAMi's, which fits what a pod asks of each GPU's memory and cores. */
#pragma once

#include "clusters/capacity/model/snapshot.h"

/* Returns how many thousandths of its worth each accelerator has that such a pod asks of such a node. */
int gpu_part_of(const struct node_class *class, const struct resources *requests);
/* Returns whether the class offers parts by itself, whatever a pod asks for. */
bool gpu_is_divided(const struct node_class *class);
/* Returns the labels that make such a class what it is, or NULL for any other. */
json_t *gpu_division_labels(const struct node_class *class);
/* Returns whether the resource tells such a scheduler about each of a pod's GPUs. */
bool gpu_is_sharing_term(const char *resource);
/* Returns the MiB of a Node's first GPU as HAMi has registered it, or 0. */
int64_t gpu_registered_memory(const json_t *node);
