/* The operator's config file. */
#pragma once

#include "base/error.h"
#include "clusters/capacity/model/node_record.h"
#include "operator/reconcile/reconcile.h"

struct operator_config {
    json_t *document; /* The strings and trees here point into the document. */
    struct reconcile_settings settings;
    int64_t node_lost_after, pool_rest, lease_duration;
    struct health_settings health;
    int64_t devices_missing_after; /* A node may offer no accelerator for this long, and have no fault. */
    /* These are for nodes, beside those that are built in. */
    json_t *bad_conditions, *conditions_bad_when_false, *ending_taints;
    const char *pool_label;
    json_t *pools, *gke, *auto_provisioning, *topology_levels;
    const json_t *device_toleration; /* This is true, false, or NULL to tell from the nodes. */
};

/* With no `path`, the defaults. */
bool operator_config_load(struct operator_config *config, const char *path, struct error *error);
