/* The objects that a job's pods name. */
#pragma once

#include "api/job/job.h"

/* A pod cannot start without one that is `required`. */
typedef void reference_visitor(void *context, const char *kind, const char *name, bool required);

/* One may come more than once. */
void references_each(const struct job *job, reference_visitor *visit, void *context);
/* Changes the job's templates. `names` has a new name for each KIND/NAME that gets one, and may be NULL. */
void references_rename(const struct job *job, const json_t *names);
