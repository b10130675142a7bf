/* GKE tells the pods of a Job where they stand in their TPU slice, and tells other pods nothing. Muster's
 * pods belong to no Job, so it tells them itself, whatever their kind. */
#pragma once

#include "api/render/wiring.h"

/* Pods that need names and have no subdomain are put under a Service of the job's name and this. */
#define TPU_SERVICE_SUFFIX "-slices"

/* Returns how many such pods make up the slice that a pod's spec selects, or 0 if it selects none. */
int tpu_slice_hosts(const json_t *spec);
/* Returns whether the role's pods must be told each other's names, and have not been by the job itself. */
bool tpu_needs_names(const struct role *role);
/* Returns the host name that the pod's kind or its slice gives it, or NULL. */
char *tpu_hostname(const struct job *job, int role, int index);
/* Sets the variables, and the subdomain that they need. The kind must have wired the pod already. */
void tpu_wire(const struct wiring *wiring);
