/* Reads what people write, JSON or YAML, as kubectl reads it, within bounds on depth and alias expansion. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

enum { DOCUMENT_MAX_DEPTH = 64 };

/* Returns the most that the trees of this text can weigh, without reading it. See tree_weight. */
int64_t document_most_weight(const char *text, size_t length);
/* Returns whether the text may have aliases, with which a short one can make large trees. */
bool document_may_expand(const char *text, size_t length);
/* An array of the documents in `text`, without the empty ones. NULL on failure. */
json_t *document_parse(const char *text, size_t length, struct error *error);
/* The one mapping that `text` must hold. No document at all reads as an empty mapping. */
json_t *document_parse_one(const char *text, size_t length, struct error *error);
json_t *document_read_one(const char *path, struct error *error);

/* For each document, an object from path (as in `spec.tasks[0].name`) to line. This parses the text
 * again, so that only input with something to report pays for it. NULL if lines are unknown. */
json_t *document_lines(const char *text, size_t length);
/* The line of `path`, or else of its nearest parent; 0 if unknown. */
int document_line(const json_t *lines, const char *path);
