/* What every kind is built from. A kind's folder says how to read it into the normal form, what its pods
 * need, and how its status looks. It calls nothing of the table in kinds.c, which stands above it. */
#pragma once

#include "api/job/kind.h"
#include "api/job/status.h"
#include "api/kinds/common/options.h"
#include "api/render/wiring.h"

/* The value of `managedBy` that hands a job to Muster's operator. */
#define MANAGED_BY_MUSTER "muster.dev/operator"

/* One manifest on its way to the normal form. Its fields have passed the schema, but any may be missing. */
struct reader {
    const struct kind *kind;
    const struct manifest_options *options;
    json_t *manifest;
    json_t *from, *to; /* These are the manifest's spec, and the MusterJob's. */
    json_t *aliases;
    struct findings *findings;
    json_t *metadata; /* This is the MusterJob's. */
    struct allowance *allowance;
};

/* Notes that findings at `normal_path` belong at `path` in the manifest. */
void reader_alias(struct reader *reader, const char *normal_path, const char *path);
/* Copies a field from spec to spec, if it is there, with its alias. */
void reader_copy(struct reader *reader, const char *to_path, const char *from_path);
/* Adds a role, which stands at `path` in the manifest. */
json_t *reader_add_role(struct reader *reader, const char *name, const char *path, json_t *template);
json_t *reader_role(const struct reader *reader, const char *name);
json_t *reader_add_rule(struct reader *reader, const char *role, const char *event, const char *action);
/* Warns of a `managedBy` that the gateway cannot honour. */
void reader_check_managed_by(struct reader *reader, const char *from_path);

/* family.c */
/* The status's present condition, under another type and, unless that is NULL, another reason. */
json_t *family_condition(const struct status *status, const char *type, const char *reason);
/* Returns whether `managedBy` is unset, or names Muster or the controller that it stands in for. */
bool family_is_managed(const json_t *object, const char *controller);
