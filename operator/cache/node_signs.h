/* What a Node shows of its own health. */
#pragma once

#include "operator/config/config.h"

struct node_signs {
    char *ailment, *detail; /* a condition's type, or DevicesMissing; NULL if it shows none */
    bool bars;              /* no pod is likely to work there */
    char *notice;           /* the taint, label or condition by which it announces its end; or NULL */
    int64_t devices;        /* accelerators that it offers */
    int64_t most_devices;   /* that it has offered, since it last was not ready */
    bool has_been_ready;
};

/* Returns whether they have changed. */
bool node_signs_read(struct node_signs *signs, const json_t *node, const struct operator_config *config);
void node_signs_clear(struct node_signs *signs);
