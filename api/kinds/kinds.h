/* The table of the kinds of job that Muster takes, and jobs with their kinds looked up in it. Each family of
 * kinds has a folder here, and a row in kinds.c makes a kind known. */
#pragma once

#include "api/job/kind.h"

extern const struct kind kind_musterjob, kind_volcano, kind_batch, kind_pod, kind_trainjob;
extern const struct kind *const kinds[];
extern const size_t kind_count;

const struct kind *kinds_find(const char *api_version, const char *name);
/* By resource name, such as pytorchjobs.kubeflow.org: the first version after `previous`, which may be NULL.
 */
const struct kind *kinds_by_resource(const char *resource, const struct kind *previous);
char *kinds_resource_name(const struct kind *kind);

/* Takes a MusterJob whose spec has passed the schema, and reports references that lead nowhere. */
struct job *job_create(json_t *object, struct findings *findings);
/* Reads a normal form that was checked before it was stored, or returns NULL if it is unreadable. */
struct job *job_load(const char *text);
