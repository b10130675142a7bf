/* What reading a manifest turned up: errors and warnings, each at a path in the user's own text. */
#pragma once

#include "base/json/tree.h"

struct finding {
    bool is_error;
    bool is_missing; /* The error is that the field is absent. */
    char *field, *message;
    int line;     /* This is 0 if unknown. */
    int document; /* This counts from 1 if there are several documents, and is else 0. */
};

struct findings {
    struct finding *items;
    size_t count, errors;
    /* Normal-form path to manifest path. While set, the longest matching prefix of a field is replaced. */
    const json_t *aliases;
};
#define findings_auto CLEANUP(findings_clear) struct findings

/* A field's leading dot is dropped, so a path can be built on an empty one.
 * An error at or under a field that already has one is left out, since it follows from the first. */
void findings_error(struct findings *findings, const char *field, const char *format, ...) PRINTF(3, 4);
/* An error that reads "is required", and then `rest`. */
void findings_missing(struct findings *findings, const char *field, const char *rest);
void findings_warn(struct findings *findings, const char *field, const char *format, ...) PRINTF(3, 4);

/* The errors, or the warnings, as [{field, message, line}]. */
json_t *findings_to_json(const struct findings *findings, bool errors);
/* The errors as one sentence. */
char *findings_summary(const struct findings *findings);
void findings_clear(struct findings *findings);
