/* The nodes in a ClusterReport: grouped by class and by free room, so that its size follows variety. */
#pragma once

#include "clusters/capacity/site.h"

#define REPORT_NAME "cluster"
#define REPORT_HEARTBEAT (10 * SECOND)

/* Sets `classes` and `omittedLabels` in a report's status. */
void report_write_nodes(const struct site *site, json_t *status);
/* Fills an empty site, which then owns its groups. */
void report_read(struct site *site, const json_t *status);
/* The same for a group here and in any report of it, whichever labels that omits. */
uint64_t report_group_key(const struct node_group *group);
