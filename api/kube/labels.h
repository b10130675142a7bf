/* Labels and the selectors that match them. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

struct label {
    char *key, *value;
};

struct labels {
    struct label *items;
    size_t count;
};
#define labels_auto CLEANUP(labels_clear) struct labels

/* Returns NULL if there is no such label. */
const char *labels_get(const struct labels *labels, const char *key);
/* Returns whether the labels have every entry of the object, which may be NULL. */
bool labels_include(const struct labels *labels, const json_t *wanted);
void labels_add(struct labels *labels, const char *key, const char *value);
void labels_read(struct labels *labels, const json_t *object);
json_t *labels_to_json(const struct labels *labels);
/* Keeps the first `count`. */
void labels_truncate(struct labels *labels, size_t count);
void labels_clear(struct labels *labels);

enum match { MATCH_IN, MATCH_NOT_IN, MATCH_EXISTS, MATCH_ABSENT, MATCH_ABOVE, MATCH_BELOW };

struct requirement {
    char *key;
    enum match match;
    char **values;
    size_t value_count;
};

/* Matches when all its requirements do. */
struct selector {
    struct requirement *items;
    size_t count;
};
#define selector_auto CLEANUP(selector_clear) struct selector

/* Each of these adds requirements: from a map of labels; from a list of {<key_field>, operator, values};
 * and from kubectl's syntax, such as `region=eu,tier in (a,b),!spot`. */
void selector_read_labels(struct selector *selector, const json_t *object);
void selector_read_expressions(struct selector *selector, const json_t *expressions, const char *key_field);
bool selector_parse(struct selector *selector, const char *text, struct error *error);
void selector_clear(struct selector *selector);

/* `value` is NULL if the label is absent. */
bool requirement_accepts(const struct requirement *requirement, const char *value);
/* The first requirement that the labels fail, or NULL if they match. */
const struct requirement *selector_mismatch(const struct selector *selector, const struct labels *labels);
/* Returns the requirement in kubectl's syntax. */
char *requirement_describe(const struct requirement *requirement);
