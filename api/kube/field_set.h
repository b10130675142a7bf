/* Objects and sets of their fields, both as trees with the keys that managedFields has: f:NAME for a field,
 * and k:KEYS or v:VALUE for an item of a list. In a folded object, a value that is not looked into stands
 * alone in an array. In a set, each member has the key ".", and no branch is empty. */
#pragma once

#include "base/json/tree.h"

/* A list whose items cannot be told apart is folded as one value. */
json_t *fields_fold(const json_t *object);
json_t *fields_unfold(const json_t *folded);
/* Lays `config` over `live`, which may be NULL. */
json_t *fields_merge(const json_t *live, const json_t *config);
/* Removes what the set `dropped` has and the set `kept` lacks. */
void fields_prune(json_t *folded, const json_t *dropped, const json_t *kept);

/* The set that an applier of this folded object owns. */
json_t *field_set_of(const json_t *config);
/* The set of what `new` has, and `old` lacks or has another value for. */
json_t *field_set_of_changes(const json_t *old, const json_t *new);
void field_set_add(json_t *set, const json_t *other);
/* Returns the set of what it has removed. */
json_t *field_set_remove(json_t *set, const json_t *other);
/* Adds the paths of the first `most` members, as in .spec.env[name="A"].value. Returns how many it has in
 * all. */
size_t field_set_describe(const json_t *set, json_t *paths, size_t most);

/* These are from and to the form of fieldsV1. An applier that has a list of the folded `applied` as a whole
 * is given all that is in it; that may be NULL. */
json_t *field_set_read(const json_t *written, const json_t *applied);
json_t *field_set_write(const json_t *set);
