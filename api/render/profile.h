/* A profile is what an admin knows of a sort of node and a researcher should not need to. In memory it is its
 * spec, with its `name` beside the other fields.
 *
 * It is the last thing that a pod is given. So nothing that a job's owner steers, such as a volume that its
 * kind mounts in every container, reaches the profile's own containers, which may have privileges that the
 * owner lacks. */
#pragma once

#include "api/job/job.h"

#define PROFILE_NONE "none"

/* Returns whether a pod with this spec has accelerators, or device claims that may be some. */
bool profile_pod_has_accelerators(const json_t *spec);
/* Returns whether the job's own templates have a container of this name. */
bool profile_job_has_container(const struct job *job, const char *name);
/* Such a profile opens its nodes to all of a job's pods, and keeps none of them there unless it is asked for.
 */
bool profile_only_tolerates(const json_t *profile);
/* Returns whether the profile keeps to its nodes a job that asks for `asked`, which may be NULL. */
bool profile_binds(const json_t *profile, const char *asked);
/* Returns the names, with commas. */
char *profile_names(const json_t *profiles);
/* Gives the pod the job's profiles. If it has no accelerators where others have, it gets those that only
 * tolerate. */
void profile_wire(const struct job *job, int role, json_t *pod);
