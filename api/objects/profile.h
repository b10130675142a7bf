/* Profiles as an admin stores them. api/render/profile.h says what one is, and gives it to a pod. */
#pragma once

#include "api/render/profile.h"

/* companion_read calls this for a Profile. */
void profile_check(const json_t *object, struct findings *findings);
/* Returns the form in memory of a Profile, or NULL for any other object. */
json_t *profile_of(const json_t *object);
/* Returns all that a catalog of companions has, in the order of their names, or NULL if it has none. */
json_t *profiles_all(const json_t *catalog);
/* Returns those of these names, which have commas between them, that are still there. `names` may be NULL. */
json_t *profiles_named(const json_t *catalog, const char *names);
bool profile_is_for_namespace(const json_t *profile, const char *namespace);
/* Returns false, with the reason in `why`, if a job of the namespace cannot ask for a profile by this name.
 * Both `name` and `why` may be NULL. */
bool profile_may_be_asked_for(const json_t *catalog, const char *namespace, const char *name, char **why);
