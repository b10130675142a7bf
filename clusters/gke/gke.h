/* This follows one GKE cluster's node pools. While the API is down, the last answer stands, with its age. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"
#include "base/loop/loop.h"

struct gke;

/* `config` is the operator's `gke` section. `changed` is called after each try, however it went. */
struct gke *gke_start(struct event_base *loop, const json_t *config, void (*changed)(void *context),
                      void *context, struct error *error);
bool gke_has_tried(const struct gke *gke);
/* Returns the pools as gke_pool_convert makes them, or NULL if there has been no answer. */
const json_t *gke_pools(const struct gke *gke);
/* A description is {autopilot, asOf, failure, pools}. It goes into the report and is restored from there, so
 * that the last answer outlives a restart. */
json_t *gke_describe(const struct gke *gke);
void gke_restore(struct gke *gke, const json_t *description);

/* Turns a NodePool and its Compute Engine MachineType into a pool in the form of the operator's config. The
 * pool has a `selector` and, if it autoscales, the most nodes in each of its `zones`, which is one limit for
 * all if it `sharesLimit`. */
json_t *gke_pool_convert(const json_t *node_pool, const json_t *machine_type);
