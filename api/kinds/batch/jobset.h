/* What a JobSet shares with a TrainJob, whose runtime is the template of one. */
#pragma once

#include "api/kinds/common/reader.h"

/* jobset_read.c: reads a JobSet's spec, which has passed the schema and stands at `path` in the manifest. Its
 * annotations are the job's. */
void jobset_read(struct reader *reader, json_t *spec, const char *path);

/* jobset.c */
char *jobset_hostname(const struct job *job, int role, int index);
/* The name by which other pods reach this one. */
char *jobset_address(const struct job *job, int role, int index);
void jobset_label(const struct wiring *wiring);
void jobset_wire(const struct wiring *wiring);
void jobset_add_children(const struct render *render, json_t *children);
void jobset_check(const struct job *job, struct findings *findings);
/* One item for each replicated job, with the counts of its Jobs. */
json_t *jobset_count_jobs(const struct status *status, const struct job *job, bool with_restarts);
/* JobSet's word for why the job failed. */
const char *jobset_failure(const struct status *status);
