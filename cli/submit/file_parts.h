/* A file that is too large for one request is sent in parts. What a gateway would have checked and arranged
 * across the whole file is then done here. */
#pragma once

#include "cli/submit/inputs.h"

/* Puts each document after those that it needs: companions first, and a job after those that it waits for.
 * Returns the jobs' positions by NAMESPACE/NAME, or NULL once it has reported a fault. */
json_t *file_parts_arrange(const struct input *input, const char *namespace);
/* A dry run leaves no job for a later part to find. So this returns the document without the jobs before
 * `first` that it waits for, and notes those in `waits`. */
json_t *file_parts_stand_alone(json_t *document, const json_t *positions, size_t first, const char *namespace,
                               json_t *waits);
/* Has the jobs of a dry run's reply say what they would wait for. */
void file_parts_add_waits(json_t *jobs, const json_t *waits);
