/* The nodes in a ClusterReport: grouped by class and by free room, so that its size follows variety. */
#pragma once

#include "clusters/capacity/fit.h"

#define REPORT_NAME "cluster"
#define REPORT_HEARTBEAT (10 * SECOND)

/* Sets `classes` and `omittedLabels` in a report's status. */
void report_write_nodes(const struct site *site, json_t *status);

/* Told of a tenant that `nodes` nodes of the class have. To have it noted there, gives it a `job` that
 * lasts, and returns true. */
typedef bool report_meeting(void *context, struct tenant *tenant, const struct node_class *class, int nodes);
/* Fills an empty site, which then owns its groups. `meet` may be NULL. */
void report_read(struct site *site, const json_t *status, report_meeting *meet, void *context);

/* Names the groups that a fit has chosen, in a way that holds in the operator and in any report. */
char *report_describe_choice(const struct fit *fit);
/* Best fit, but for the groups of such a choice, which come first. `context` is the choice, or NULL. */
fit_price report_price_choice;
