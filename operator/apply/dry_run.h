/* Learns what admission makes of a job's pods before the gang is fitted. Jobs with the same template in the
 * same namespace share one dry run. */
#pragma once

#include "operator/cache/record.h"

/* Brings each role's `pod_changes` up to date. Returns false while the job is to wait for that. */
bool dry_run_learn(struct record *record, const json_t *object, struct status *status);
void dry_run_end_turn(struct record *record, const struct status *status);
/* Returns how to render the job's objects for a dry run. `sizes` is borrowed. */
struct render dry_run_render(const struct record *record, const json_t *object, const int *sizes);
/* Returns a pod of the role that can be admitted before any of the job's other children exists. */
json_t *dry_run_pod(const struct render *render, int role, const struct pod_place *place);
