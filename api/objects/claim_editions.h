/* A job is fitted with the edition of a claim template that it keeps, and the scheduler cannot ask the store
 * which that is. So a job notes what each template held at its submission, and a template's facts remember
 * whom each change left behind, by the same rules as the store's holds. */
#pragma once

#include "api/job/job.h"

/* Gives a template's new facts the editions of those before, which may be NULL. With an `editor`, the change
 * leaves behind only the jobs that others sent together with the template. */
void claim_editions_inherit(json_t *facts, const json_t *before, bool came_with_jobs, const char *editor);
/* Enters what the template now holds among the definitions. With no facts, it is removed. */
void claim_editions_define(json_t *definitions, const char *namespace, const char *name, const json_t *facts);

struct claim_sources {
    const json_t *brought; /* This has, by KIND/NAME, the facts of the companions that came with the job. */
    const char *submitter;
    const json_t *earlier; /* The job is an edit or a rerun of this normal form. */
    const json_t *definitions;
};

/* Writes the job's notes, in place of any that its manifest has. Each source may be NULL. */
void claim_editions_note(struct job *job, struct claim_sources sources);
/* Returns the devices that a job with this note gets, or NULL if those are forgotten. Either may be NULL. */
const json_t *claim_editions_devices(const json_t *facts, const json_t *note);
