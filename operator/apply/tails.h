/* Evidence first: the last lines of a gateway's pods are saved in the cluster before the pods go, whether or
 * not that gateway is up. A tail is a ConfigMap in Muster's own namespace, which the gateway reads and
 * deletes. */
#pragma once

#include "operator/cache/record.h"

/* Starts saving for the pods that the record's plan deletes, that are being deleted, or that ended a while
 * ago. Returns how many times `saved` will be called, each within a few seconds; the deletions must wait for
 * those. */
int tails_save(struct record *record, const json_t *job, void (*saved)(void *context), void *context);
