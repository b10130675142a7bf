/* Follows one GKE cluster's node pools. While the API is down, the last answer stands, with its age. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"
#include "base/loop/loop.h"

struct gke;

/* `config` is the operator's `gke` section. `changed` is called after each try, however it went. */
struct gke *gke_start(struct event_base *loop, const json_t *config, void (*changed)(void *context),
                      void *context, struct error *error);
bool gke_has_tried(const struct gke *gke);
/* See gke_pool_convert. NULL if there has been no answer. */
const json_t *gke_pools(const struct gke *gke);
/* {autopilot, asOf, failure, pools}, for the report; and back, so that the last answer outlives a restart. */
json_t *gke_describe(const struct gke *gke);
void gke_restore(struct gke *gke, const json_t *description);

/* pool.c: a NodePool and its Compute Engine MachineType, as a pool in the form of the operator's config, with
 * a `selector` and, if it autoscales, the most nodes in each of its `zones`, which is one limit for all if it
 * `sharesLimit`. */
json_t *gke_pool_convert(const json_t *node_pool, const json_t *machine_type);
