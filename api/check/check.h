/* This folder says what is refused or warned of in a job. It checks the very objects that will be made.
 *
 * What must hold of a job before anything is stored or made. Paths are those of the normal form. */
#pragma once

#include "api/job/job.h"
#include "base/error.h"

/* Roles, dependencies, annotations and pod templates. */
void check_job(const struct job *job, struct findings *findings);
void check_template(const struct role *role, const char *path, struct findings *findings);
/* A mount may name a volume that the job's kind adds. Unless `may_render`, such a kind gets the benefit of
 * the doubt. */
void check_mounts(const struct job *job, int role, bool may_render, struct findings *findings);
/* Reports where what the kind adds to a pod clashes with what is there. The job must have no errors. */
void check_additions(const struct job *job, int role, struct findings *findings);
/* Checks what Kubernetes asks of `resources` for a pod as a whole. */
void check_pod_resources(const json_t *spec, const char *path, struct findings *findings);
/* Checks a config file's key `accelerators`. */
void check_accelerators(const json_t *config, struct findings *findings);
void check_labels(const json_t *labels, const char *path, bool with_values, struct findings *findings);
enum keys_place { KEYS_OF_JOB = 1, KEYS_OF_GROUP = 2, KEYS_OF_POD = 4 };
/* Warns of other projects' annotations and labels that have no effect in the metadata of a job, of the
 * template of a JobSet's Job, or of a pod template. For the second, which the normal form lacks, `job` is
 * NULL. */
void check_foreign_keys(const struct job *job, const json_t *metadata, enum keys_place place,
                        const char *path, struct findings *findings);
void check_provisioning_parameters(const struct job *job, struct findings *findings);
/* Every role's size against its bounds. */
void check_sizes(const struct job *job, struct findings *findings);
/* Warns of what will not do what its author meant. For a job that has no errors. */
void check_intent(const struct job *job, struct findings *findings);

/* Returns whether every name derived from the job is valid at these sizes, or with NULL at the largest that
 * it declares. If not, `error` names the first bad one and its rule. */
bool check_names(const struct job *job, const int *sizes, struct error *error);
/* The longest name under which the job's derived names would all fit. */
size_t check_longest_name(const struct job *job);

/* Returns whether a job whose roles now have `sizes` may have `replicas` of `role`. If not, `error` says why.
 */
bool check_resize(const struct job *job, const int *sizes, int role, int replicas, struct error *error);
