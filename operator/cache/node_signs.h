/* What a Node shows of its own health. */
#pragma once

#include "operator/config/config.h"

#define DEVICES_MISSING "DevicesMissing"

struct node_signs {
    /* The ailment is a condition's type or DevicesMissing, and NULL if the node shows none. */
    char *ailment, *detail;
    bool bars;       /* No pod is likely to work on the node. */
    char *notice;    /* The node announces its end by this taint, label or condition, unless this is NULL. */
    int64_t devices; /* The node offers this many accelerators. */
    int64_t most_devices; /* The node has offered this many since it last was not ready. */
    int64_t emptied_at;   /* The node last began to offer no accelerator at this time, unless this is 0. */
    bool has_been_ready;
};

/* Returns whether they have changed. */
bool node_signs_read(struct node_signs *signs, const json_t *node, const struct operator_config *config);
void node_signs_clear(struct node_signs *signs);
