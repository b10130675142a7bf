/* The annotation muster.dev/after: the jobs that one waits for. */
#pragma once

#include "base/json/tree.h"
#include "base/text.h"

enum { AFTER_MOST = 100 };

/* By name or id, whether any end will do. NULL if the text is NULL, names no job, or is not such a list. */
json_t *after_parse(const char *text);
/* Adds one of them to a sentence that goes on from "waits". */
void after_describe(struct text *text, const char *name, bool any_end);

#define AFTER_CYCLE "makes a cycle, since %s waits for this job in turn; remove one of the two"

struct after_entry {
    const char *namespace, *name; /* With no name, no other waits for it. */
    json_t *after;                /* This is from after_parse, and may be NULL. */
    json_t *outside;              /* If it is set, those that are among the entries are taken out of it. */
    const char *cycle; /* This gets the name of a job that waits for this entry in turn, if any does. */
};

/* Returns the entries' positions in a new array, each after those that it waits for, and else as they were.
 */
size_t *after_order(struct after_entry *entries, size_t count);
