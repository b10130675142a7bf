/* The circumstances in which a manifest is read. */
#pragma once

#include "api/job/allowance.h"
#include "api/job/job.h"

struct manifest_options {
    const char *namespace;      /* for a manifest that names none; one that names another is refused */
    const char *suffix;         /* completes a generateName */
    bool in_cluster;            /* read from an API server, which vouches for its metadata */
    bool accepted;              /* it already runs, so sizes are for the reconciler to take or refuse */
    const char *converted_name; /* the one that an accepted job was given, if any */
    const json_t *definitions;  /* see definitions.h; may be NULL */
    const json_t
        *previous;    /* the normal form that this is an edit of, which keeps the definitions that it had */
    bool keeps_roles; /* The edit is of a job that has been placed. */
    const json_t *original; /* This is a rerun of that normal form, and keeps its runtime. */
    bool offline;           /* a gateway may have definitions that these lack */
    /* Optional: the caller's own rules for a valid job. Its findings take the normal form's paths too. */
    void (*admit)(void *context, const struct job *job, struct findings *findings);
    void *context;
    const json_t *teams; /* as keys; in their namespaces, the default queue is the one of that name */
    json_t *aliases;     /* optional: an empty object, which gets what findings need to do that later */
    struct allowance *allowance; /* With NULL, a job that is not `accepted` has a whole one to itself. */
};
