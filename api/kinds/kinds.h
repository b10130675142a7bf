/* The kinds of job that Muster takes. A kind's file says how to read it and what its pods need;
 * its row in kinds.c makes it known. */
#pragma once

#include "api/job/status.h"
#include "api/manifest/manifest.h"
#include "api/render/wiring.h"

/* The value of `managedBy` that hands a job to Muster's operator. */
#define MANAGED_BY_MUSTER "muster.dev/operator"

/* One manifest on its way to the normal form. Its fields have passed the schema, but any may be missing. */
struct reader {
    const struct kind *kind;
    const struct manifest_options *options;
    json_t *manifest;
    json_t *from, *to; /* the manifest's spec, and the MusterJob's */
    json_t *aliases;
    struct findings *findings;
    json_t *metadata; /* of the MusterJob */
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

/* What a job's pods need in order to find each other. Any function may be NULL. */
struct framework {
    const char *name, *options_type;
    int port;
    const char *why_fixed; /* completes "<role> cannot be resized: " */
    bool is_one_batch;     /* the job as a whole is a batch/v1 Job */
    bool is_one_pod;       /* which has the job's own name */
    bool needs_groups;     /* see job_needs_groups */
    bool adds_volumes;     /* which the user's containers may mount */
    void (*check)(const struct job *job, struct findings *findings);
    /* Whether the role's pods only serve the others, and so are meant to be stopped at the end. */
    bool (*serves)(const struct job *job, int role);
    char *(*hostname)(const struct job *job, int role, int index); /* may return NULL */
    void (*wire)(const struct wiring *wiring);
    void (*add_children)(const struct render *render, json_t *children);
};

/* The status's present condition, under another type and, unless that is NULL, another reason. */
json_t *kinds_condition(const struct status *status, const char *type, const char *reason);
/* Whether `managedBy` is unset, or names Muster or the controller that it stands in for. */
bool kinds_is_managed(const json_t *object, const char *controller);

/* What the kinds of one upstream project share. */
struct family {
    void (*label)(const struct wiring *wiring);
    /* The status in the kind's own shape. `job` is NULL if the manifest was refused. */
    json_t *(*write_status)(const struct status *status, const struct job *job, const char *uid);
    /* Whether an object that has no state of Muster's is for `--serve` to take. */
    bool (*is_ours)(const json_t *object);
};

struct kind {
    const char *api_version, *name, *plural, *spec_type;
    const char *roles_field; /* of kinds shaped like Kubeflow's */
    const struct family *family;
    const struct framework *framework;
    void (*read)(struct reader *reader);
    /* Optional: the object within the manifest's spec that has a role's size, or NULL if none has. */
    json_t *(*find_size)(json_t *spec, const struct job *job, int role);
    const char *size_field; /* of that object; NULL for "replicas" */
};

extern const struct kind kind_musterjob, kind_volcano, kind_batch, kind_pod, kind_trainjob;
extern const struct kind *const kinds[];
extern const size_t kind_count;

const struct kind *kinds_find(const char *api_version, const char *name);
/* The document's kind. If it is no job, an error says what it is. */
const struct kind *kinds_identify(const json_t *document, struct findings *findings);
/* By resource name, such as pytorchjobs.kubeflow.org: the first version after `previous`, which may be NULL.
 */
const struct kind *kinds_by_resource(const char *resource, const struct kind *previous);
char *kinds_resource_name(const struct kind *kind);
/* Never NULL: an unknown name is reported, and read as no framework. */
const struct framework *kinds_framework(const char *name, struct findings *findings);
