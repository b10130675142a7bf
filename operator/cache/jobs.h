/* The jobs of the cluster, of every kind that is served, by UID. */
#pragma once

#include "operator/cache/record.h"

void jobs_watch(struct cache *cache, const struct kind *kind);
/* Warns, once each time, of a served kind whose CRD is not installed. */
void jobs_report_absent(struct cache *cache);
/* Frees the record if nothing is left of its job. */
void jobs_release(struct record *record);
