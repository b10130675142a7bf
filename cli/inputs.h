/* The manifests that -f names. */
#pragma once

#include "api/manifest.h"
#include "cli/command.h"

struct input {
    const char *file;
    struct manifest_list *list;
    size_t index;
};

/* Returns false if the manifest was refused. */
typedef bool input_visitor(const struct input *input, void *context);

/* Visits every manifest, whatever becomes of the others, and returns whether all went well. A file that
 * cannot be read is reported, and added to `unreadable` as {file, message} unless that is NULL. */
bool inputs_each(const struct invocation *invocation, input_visitor *visit, void *context,
                 json_t *unreadable);
/* Prints [{field, message}] as FILE:LINE: LEVEL: FIELD: MESSAGE, to standard error. */
void inputs_report(const struct input *input, const char *level, json_t *findings);
/* Reads the manifest here, with no gateway. */
struct job *inputs_read(const struct input *input, const struct invocation *invocation,
                        struct findings *findings);
void inputs_report_findings(const struct input *input, const struct findings *findings);
