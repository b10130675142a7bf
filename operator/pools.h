/* Node pools: which one each node is in, and what those that can grow could add. */
#pragma once

#include "operator/cluster.h"

struct pools *pools_create(struct cluster *cluster, struct error *error);
/* False until the cloud has been asked once, where one is configured. */
bool pools_are_known(const struct pools *pools);
bool pools_take_requests(const struct pools *pools);

/* Names each node's pool, and adds to the site a group for the nodes that each pool could add. */
void pools_refresh(struct pools *pools);
struct node_group *pools_find_group(const struct pools *pools, const char *name);
/* Rests the pools that failed to grow, each time for longer, and forgives those that grew. Lists may be NULL.
 */
void pools_record_outcome(struct pools *pools, const json_t *failed, const json_t *grown, int64_t now);

void pools_write(const struct pools *pools, json_t *report);
void pools_restore(struct pools *pools, const json_t *report);

/* pool_signals.c: the autoscaler's Events about placeholders. */
void pool_signals_watch(struct cluster *cluster);

/* daemons.c: what DaemonSets would take of a new node. */
struct watch *daemons_watch(struct cluster *cluster);
void daemons_subtract(const struct watch *daemons, const struct node_class *class, struct resources *free);
