/* What would let a job reach beyond its pods: all that Kubernetes's baseline Pod Security Standard forbids,
 * as of 1.34, and what would let it evade preemption. */
#pragma once

#include "api/job/job.h"

/* Adds a finding for each such field: an error, or with `only_warn` a warning. */
void pod_security_check(const struct job *job, bool only_warn, struct findings *findings);
/* Kubernetes's, GKE's and Muster's own. */
bool namespace_is_system(const char *name);
