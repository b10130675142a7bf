/* The ways that Kubernetes's clients change an object. Each changes `target` in place, and may leave it
 * partly changed if it fails. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

#define MANAGED_FIELDS "metadata.managedFields"
#define ANNOTATION_LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

/* patch.c: RFC 7386, and RFC 6902. */
void patch_merge(json_t *target, const json_t *patch);
bool patch_operations(json_t *target, json_t *operations, struct error *error);

/* patch_strategic.c. `name` is the target's kind, or else the field that it stands in. */
bool patch_strategic(json_t *target, const char *name, const json_t *patch, struct error *error);

/* patch_apply.c: does a server-side apply. Unless `force`, it fails where it would change another manager's
 * field. */
bool patch_apply(json_t *target, const json_t *config, const char *manager, bool force, struct error *error);
/* Every other change must be recorded with this, which gives `manager` the fields in which `target` differs
 * from `old`. That is NULL for a new object. */
void patch_record(json_t *target, const json_t *old, const char *manager);
