/* This folder checks a document against a list of fields, and collects what it finds at the paths of the
 * user's own text.
 *
 * Checks input against the field lists in api/schema/types/, whose README gives the notation. */
#pragma once

#include "api/schema/findings.h"

/* Reports what is unknown, missing or mistyped in the object `value`, which stands at `path`. It also
 * tidies it, so that later code meets only well-typed values: nulls and faulty fields go, and numbers
 * that stand for quantities become strings. */
void schema_check(json_t *value, const char *type, const char *path, struct findings *findings);
/* The type as a structural schema, for a CustomResourceDefinition. */
json_t *schema_to_openapi(const char *type);
/* `; did you mean "x"?` for the key of `known` nearest to `word`, or the choices if none is near. */
char *schema_suggest(const char *word, const json_t *known);
