/* This folder takes a file to its jobs: it finds each document's kind, has the kind read it, and checks the
 * result.
 *
 * manifest → job | errors. Everything that takes a job comes through here, and nothing here does I/O. */
#pragma once

#include "api/job/job.h"
#include "api/kinds/common/options.h"
#include "api/kinds/kinds.h"

static inline bool manifest_is_job(const json_t *document)
{
    return kinds_find(tree_text(document, "apiVersion"), tree_text(document, "kind")) != NULL;
}

/* The document's kind. If it is no job, an error says what it is. */
const struct kind *manifest_identify(const json_t *document, struct findings *findings);
/* Does the same for a document that stands beside a job, so that taking it out is a remedy. */
const struct kind *manifest_identify_beside_job(const json_t *document, struct findings *findings);
/* Returns NULL if `findings` gained an error. The document is left as it is. */
struct job *manifest_read(const json_t *document, const struct manifest_options *options,
                          struct findings *findings);

/* overlay.c: writes into the user's own text the two things that change in a job without a new manifest. */
/* The object in the manifest that has this role's size, or NULL if its kind has none. */
json_t *manifest_role(const json_t *manifest, const struct job *job, int role);
/* The key of that size. */
const char *manifest_size_field(const json_t *manifest);
/* Returns whether the manifest's kind has a field for suspending. If not, manifest_set_suspend does nothing.
 */
bool manifest_can_suspend(const json_t *manifest);
void manifest_set_suspend(json_t *manifest, const struct job *job, bool suspend);

struct reader;

/* kueue.c */
/* Gives a job the queue and the priority that its Kueue labels stand for. */
void manifest_apply_kueue(struct reader *reader);
/* Returns whether the job came through a LocalQueue, so that its manifest's `suspend` was meant for Kueue. */
bool manifest_suspend_is_kueues(const json_t *normal);

/* appwrapper.c */
#define APPWRAPPER "AppWrapper"
#define APPWRAPPER_API_VERSION "workload.codeflare.dev/v1beta2"
bool appwrapper_is(const json_t *document);
/* Returns the objects within it, or NULL if `findings` gained an error. */
json_t *appwrapper_open(const json_t *document, struct findings *findings);

struct manifest_entry {
    json_t *document;
    size_t position; /* This is the position of the entry's document in the input. */
    char *prefix;    /* This is the entry's path in that document: "" or "items[3]". */
};

struct manifest_list {
    struct manifest_entry *items;
    size_t count;
    bool has_job;
    /* These warn of what was in the text and is in no item. */
    struct findings left_out;
    json_t *lines;
    const char *text;
    size_t length;
};
#define manifest_list_auto CLEANUP(manifest_list_clear) struct manifest_list

struct error;
/* The manifests in JSON or YAML text, with Lists and AppWrappers opened, and without the Namespaces and
 * PodGroups that stand beside a job. The text must outlive the list. */
bool manifest_list_parse(struct manifest_list *list, const char *text, size_t length, struct error *error);
/* Does as manifest_identify, with advice that suits the rest of the file. */
const struct kind *manifest_list_identify(const struct manifest_list *list, size_t index,
                                          struct findings *findings);
/* Adds the warnings of `left_out`. */
void manifest_list_warn(const struct manifest_list *list, struct findings *findings);
/* Does as manifest_read, and gives each finding its line. */
struct job *manifest_list_read(struct manifest_list *list, size_t index,
                               const struct manifest_options *options, struct findings *findings);
/* Gives each finding about one manifest its line. */
void manifest_list_locate(struct manifest_list *list, size_t index, struct findings *findings);
/* The line of a field of one manifest, or 0. */
int manifest_list_line(struct manifest_list *list, size_t index, const char *field);
void manifest_list_clear(struct manifest_list *list);
