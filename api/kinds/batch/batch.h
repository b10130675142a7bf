/* This folder has Kubernetes's own kinds: the Job, the JobSet and the bare Pod.
 *
 * What a batch/v1 Job and the Jobs of a JobSet share. */
#pragma once

#include "api/kinds/common/reader.h"

/* Adds a role with a batch policy for a Job's spec, which stands at `path` in the manifest. */
json_t *batch_add_role(struct reader *reader, const char *name, json_t *spec, const char *path);
/* The labels that the Job controller gives a pod of the Job of this name. */
void batch_label(const struct wiring *wiring, const char *name);
/* The labels and annotations of an Indexed Job's pod. */
void batch_note_index(const struct wiring *wiring);
