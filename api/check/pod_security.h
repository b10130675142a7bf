/* What would let a job reach beyond its pods: all that Kubernetes's baseline Pod Security Standard forbids,
 * as of 1.34, and what would let it evade preemption. Nearly each such thing has a grant that allows it. */
#pragma once

#include "api/check/grants.h"
#include "api/job/job.h"

/* Adds an error for each such field that `grants` do not cover, with the command that would allow them all.
 */
void pod_security_enforce(const struct job *job, const json_t *grants, struct findings *findings);
/* Does the same for a namespace that has no grant. With `only_warn`, the findings are warnings. */
void pod_security_check(const struct job *job, bool only_warn, struct findings *findings);
/* Adds the narrowest grants that the job needs beside `grants` to the array `needs`, which stops growing once
 * it has over MOST_GRANTS. Returns whether `grants` leave any field uncovered. */
bool pod_security_needs(const struct job *job, const json_t *grants, json_t *needs);
/* Kubernetes's, GKE's and Muster's own. */
bool namespace_is_system(const char *name);
