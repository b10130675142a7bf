/* This folder reads and checks the objects that users store beside jobs, which are companions and queues.
 *
 * Companions: the objects that a job may bring with it. Nothing here does I/O. */
#pragma once

#include "api/job/companion_kinds.h"
#include "api/job/job.h"

/* Such a Secret belongs to whoever made it, and goes with its last job. */
bool companion_is_temporary(const json_t *object);

/* The object as it is stored, or NULL if `findings` gained an error. `asked` is the request's namespace,
 * which may be NULL, and `home` the one for a document that has none then. No finding quotes a Secret's
 * value. */
json_t *companion_read(const json_t *document, const char *asked, const char *home,
                       struct findings *findings);
/* Reports what would reach beyond the namespace, or give its jobs a right that they lack. */
void companion_check_rights(const json_t *object, bool only_warn, struct findings *findings);
/* Takes a Secret's values from `old`, which may be NULL, where they are as companion_hide left them; and
 * reports what Kubernetes would not let change. */
void companion_check_change(json_t *object, const json_t *old, struct findings *findings);
/* Helm keeps each revision of a release in a Secret, with the chart's values and all that it rendered. It
 * belongs to whoever made it. */
bool companion_is_release(const json_t *object);
/* Puts a placeholder in place of each of a Secret's values, and takes the namespace from a kind that has
 * none. */
void companion_hide(json_t *object);
/* Of a Secret that has been hidden, marks the values in which `whole`, its unhidden form, differs from `old`.
 */
void companion_mark_changed(json_t *hidden, const json_t *whole, const json_t *old);
/* Hides only the values that `old` has too, so that the object can be compared with what a caller sees of
 * that. */
void companion_hide_unchanged(json_t *object, const json_t *old);

/* companion_content.c: companion_read and companion_check_change call these. The first needs a Secret's real
 * values. */
void companion_check_secret(const json_t *secret, struct findings *findings);
void companion_check_ports(const json_t *spec, struct findings *findings);

/* Returns what companions_of_job needs to know of a companion. */
json_t *companion_facts(const json_t *object);
/* Of `known`, which has facts by KIND/NAME, the key of the one that gives a cluster that claim template: the
 * template itself, or a ComputeDomain whose controller makes it. NULL if there is none. */
const char *companion_for_claim_template(const json_t *known, const char *name);
/* Of `known`, the keys of those that the job uses, as an object. */
json_t *companions_of_job(const struct job *job, const json_t *known);
/* Returns what is to stay for as long as the job does, as an object whose keys are KIND/NAME and code/DIGEST.
 * A value says whether the job came with that companion, which is so if it uses one of `brought`. That has
 * facts by KIND/NAME, and may be NULL. */
json_t *companions_held_by(const struct job *job, const json_t *brought);
/* A copy has this name in a cluster where the companion's own is in use for other content. */
char *companion_edition_name(const char *name, int64_t version);
bool companion_is_edition_name(const char *name);
/* The object as a member is to have it. */
json_t *companion_copy(const json_t *object, const char *gateway);
