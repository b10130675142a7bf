/* KubeRay's RayJob, with a cluster of its own: a head, groups of workers, and a submitter. Ray's status
 * decides.
 */
#pragma once

#include "api/kinds/common/reader.h"

#define RAY_HEAD "head"
/* The role, and the container in its pod or in the head's. */
#define RAY_SUBMITTER "submitter"
#define RAY_SUBMITTER_CONTAINER "ray-job-submitter"
/* The role that asks Ray how the job ended, after a submitter with a command of its own. */
#define RAY_VERDICT "verdict"

/* ray_read.c */
void ray_read(struct reader *reader);
json_t *ray_find_size(json_t *spec, const struct job *job, int role);
