/* JAX's start-up looks for the batch/v1 Job that its pod's label names, to learn how many processes there
 * are. It can be told its coordinator by a variable, but not that. So pods that may read the API get the
 * variable, and a Job of that name which runs nothing. */
#pragma once

#include "api/kinds/common/reader.h"

/* These do nothing for a role that needs no stand-in. `subdomain` is that of its pods, and may be NULL. */
void stand_in_wire(const struct wiring *wiring, const char *subdomain);
void stand_in_add(const struct render *render, int role, const char *subdomain, json_t *children);
