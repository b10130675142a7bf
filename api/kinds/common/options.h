/* The circumstances in which a manifest is read. */
#pragma once

#include "api/job/allowance.h"
#include "api/job/job.h"

struct manifest_options {
    /* A manifest that names no namespace gets this one, and one that names another is refused. */
    const char *namespace;
    const char *suffix; /* This completes a generateName. */
    bool in_cluster;    /* The manifest was read from an API server, which vouches for its metadata. */
    bool accepted;      /* The job already runs, so its sizes are for the reconciler to take or refuse. */
    const char *converted_name; /* An accepted job was given this name, if any. */
    const json_t *definitions;  /* See definitions.h. This may be NULL. */
    const json_t
        *previous; /* The manifest is an edit of this normal form, and keeps the definitions that it had. */
    bool keeps_roles;       /* The edit is of a job that has been placed. */
    const json_t *original; /* This is a rerun of that normal form, and keeps its runtime. */
    bool offline;           /* A gateway may have definitions that these options lack. */
    /* Optional: the caller's own rules for a valid job. Its findings take the normal form's paths too. */
    void (*admit)(void *context, const struct job *job, struct findings *findings);
    void *context;
    /* The keys are teams, in whose namespaces the default queue is the one of the team's name. */
    const json_t *teams;
    /* If this empty object is given, it gets what later findings need to name the manifest's own fields. */
    json_t *aliases;
    struct allowance *allowance; /* With NULL, a job that is not `accepted` has a whole one to itself. */
};
