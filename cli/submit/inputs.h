/* The inputs are the manifests that -f names. */
#pragma once

#include "api/manifest/manifest.h"
#include "cli/submit/kueue.h"
#include "cli/terminal/command.h"

struct input {
    const char *file;
    struct manifest_list *list;
    size_t index;
    const json_t *definitions; /* These are the definitions of all the files. */
};

/* A visitor returns false if the manifest was refused. */
typedef bool input_visitor(const struct input *input, void *context);

/* Every file is read before any is visited, since a job may name a definition that stands in another. */
struct inputs {
    struct input_file *files;
    size_t file_count;
    json_t *definitions, *unreadable;
    bool all_read;
};
#define inputs_auto CLEANUP(inputs_clear) struct inputs

/* A file that cannot be read is reported, and added to `unreadable` as {file, message} unless that is NULL.
 */
void inputs_load(struct inputs *inputs, const struct invocation *invocation, json_t *unreadable);
/* Visits every manifest, whatever becomes of the others, and returns whether none was refused. */
bool inputs_visit(const struct inputs *inputs, input_visitor *visit, void *context);
void inputs_clear(struct inputs *inputs);
/* Loads, visits and clears the inputs, and returns whether all went well. */
bool inputs_each(const struct invocation *invocation, input_visitor *visit, void *context,
                 json_t *unreadable);
/* Visits each file once, at its first manifest. Files with no job come first, since the jobs may need
 * them. */
bool inputs_visit_files(const struct inputs *inputs, input_visitor *visit, void *context);
bool inputs_have_jobs(const struct inputs *inputs);
/* Returns `asked`, or else the namespace that the document names, or else "". */
const char *inputs_namespace(const json_t *document, const char *asked);
/* Adds Kueue's objects, in the order in which they are visited. */
void inputs_collect_kueue(const struct inputs *inputs, struct kueue_batch *batch);
/* Returns whether the document is for `muster queue apply`: a Queue, or one of Kueue's objects. */
bool inputs_is_for_queues(const json_t *document);
/* Takes such documents out of the input's file, and says so. Recipes often have a job's queue beside it. */
void inputs_leave_out_queues(const struct input *input);
/* Prints [{field, message}] as FILE:LINE: LEVEL: FIELD: MESSAGE, to standard error. A finding may name
 * another `document` of the file. */
void inputs_report(const struct input *input, const char *level, json_t *findings);
/* Reads the manifest here, with no gateway. With `only_to_check`, it may name definitions that the files
 * lack. */
struct job *inputs_read(const struct input *input, const struct invocation *invocation, bool only_to_check,
                        struct findings *findings);
void inputs_report_findings(const struct input *input, const struct findings *findings);
/* Reads a manifest that is a companion here, with a Secret's values hidden. */
json_t *inputs_read_companion(const struct input *input, const struct invocation *invocation,
                              struct findings *findings);
