/* The named types of api/schema/types/, loaded on first use. */
#pragma once

#include "base/json/tree.h"

/* Returns {"fields": {name: type}, "required": [name], "open": bool}, or NULL if `name` names no such type.
 */
const json_t *schema_type(const char *name);
/* The words of `enum(a|b)`, as the keys of an object. */
json_t *schema_enum_words(const char *type);
/* The bounds of `int` or `int(a..b)`. */
void schema_int_bounds(const char *type, int64_t *low, int64_t *high);
