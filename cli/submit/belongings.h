/* A job's belongings are the ConfigMaps, Secrets and claim templates that it names, and that its command
 * holds in another file or in an earlier part of its own. They are sent again in the job's request, since the
 * gateway ties a job to what comes with it, and somebody else may have sent others of those names in
 * between. */
#pragma once

#include "cli/submit/inputs.h"

/* Returns the inputs' companions that can be belongings, as lists by name. */
json_t *belongings_index(const struct inputs *inputs);
/* Adds the belongings of the input's job to `found`, under keys that tell them apart. One in the job's own
 * file wins, and is left out unless it comes before position `first`. `namespace` may be NULL. Returns a name
 * about which other files disagree, or else NULL. */
const char *belongings_find(const json_t *index, const struct input *input, size_t first,
                            const char *namespace, json_t *found);
