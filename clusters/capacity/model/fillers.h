/* A filler is another's pod that kube-scheduler would evict for a pod of higher priority. What fillers hold
 * is kept in their node's free room, under names of its own, and so goes wherever that goes. */
#pragma once

#include "api/kube/resources.h"

/* This stands for the priority of a pod that displaces no other. */
#define DISPLACES_NONE INT64_MIN

void fillers_add(struct resources *room, const struct resources *requests, int64_t priority);
/* Adds to `sum` what the fillers below this priority hold. Returns whether that is anything. `sum` may be
 * NULL. */
bool fillers_below(const struct resources *room, int64_t priority, struct resources *sum);
