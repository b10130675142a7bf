/* Steering is all in a manifest that can make an image do other than it would by itself: a command,
 * variables, probes, hooks, mounts, and the ways in which other containers reach into it. A field counts
 * unless it is known to be harmless, so that one of a newer Kubernetes does too. */
#pragma once

#include "api/job/job.h"
#include "base/crypto/crypto.h"

/* This remembers what a job's containers share, so that many of them cost no more than their size. Only
 * `job` is to be set. */
struct steering {
    const struct job *job;
    const struct role *role; /* `of_volumes` and `of_pod` are this role's. */
    struct digest of_job, of_volumes, of_pod;
};

/* Returns a digest of what steers this container of the role. Its text is empty if nothing does. */
struct digest steering_of(struct steering *steering, const struct role *role, const json_t *container);
