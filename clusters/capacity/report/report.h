/* A ClusterReport groups its nodes by class and by free room, so that its size follows their variety. */
#pragma once

#include "clusters/capacity/fit/fit.h"

#define REPORT_NAME "cluster"
#define REPORT_CHANGES_NAME "changes"
#define REPORT_HEARTBEAT (10 * SECOND)

/* Sets `classes`, `omittedLabels` and `detail` in a report's status. They fit in etcd at any size, with less
 * detail if need be, and never show more room than there is. */
void report_write_nodes(const struct snapshot *snapshot, json_t *status);

/* Between whole reports, a large cluster has a second one that tells only of the nodes and the namespaces
 * that differ from the last whole one. Its `base` is the whole one's `serial`, and `gone` has "ALIKE:HASH"
 * for each node there that it replaces. */
struct report_base;

/* This is report_write_nodes, but also returns what later changes are told against, or NULL if they would
 * gain nothing. */
struct report_base *report_write_base(const struct snapshot *snapshot, json_t *status);
/* `status` is a whole report's, but for its nodes. Returns NULL if a whole report is due. The caller adds the
 * `base`. */
json_t *report_write_changes(struct report_base *base, const struct snapshot *snapshot, const json_t *status);
void report_base_destroy(struct report_base *base);

/* This has the last whole report and the last changes, in a form that a snapshot is quickly made from. */
struct cluster_report {
    struct report_part *whole, *changes;
};
#define cluster_report_auto CLEANUP(report_forget) struct cluster_report

/* Takes in the status of either report, and returns whether it tells anything new of the room. */
bool report_take(struct cluster_report *report, const json_t *status);
void report_forget(struct cluster_report *report);
/* Every MusterJob up to this resource version is counted. */
int64_t report_jobs_version(const struct cluster_report *report);

/* This is told of an occupant that `nodes` nodes of the class have. To have the occupant noted there, it
 * gives it a `job` that lasts, and returns true. */
typedef bool report_meeting(void *context, struct occupant *occupant, const struct node_class *class,
                            int nodes);
/* Fills an empty snapshot, which then owns its groups. `meet` may be NULL. */
void report_read(struct snapshot *snapshot, const struct cluster_report *report, report_meeting *meet,
                 void *context);

/* Has a snapshot know its nodes and its storage, if the report tells of those. The snapshot must be just as
 * report_read has left it. `holder_of` is given jobs' keys. */
void report_read_detail(struct snapshot *snapshot, const struct cluster_report *report,
                        const void *(*holder_of)(void *context, const char *job), void *context);
/* Tells of each job that has pods on a node, by the key that occupants have, once or more. */
void report_each_job(const struct cluster_report *report,
                     void (*visit)(void *context, const char *key, size_t length), void *context);

/* The digest changes when a node, a volume or a device comes, goes or changes in itself, and not with what
 * runs on it. */
char *report_digest_nodes(const struct snapshot *snapshot);
/* Names the groups that a fit has chosen, in a way that holds in the operator and in any report. */
char *report_describe_choice(const struct fit *fit);
/* This price is best fit, but the groups of a choice come first. `context` is the choice, or NULL. */
fit_price report_price_choice;
