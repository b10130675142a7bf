/* A job's list of incidents, oldest first, as its status has it. deploy/crds.yaml names an entry's fields.
 * Each function takes NULL for a list. */
#pragma once

#include "base/json/tree.h"

/* Numbers the entry and takes its reference. */
void incidents_add(json_t **list, json_t *entry);
/* The entry explains what happened to this pod, which may be NULL. */
void incidents_name_pod(json_t *entry, const char *pod);
/* Drops all but the latest entries. Unless `recovered_at` is 0, the job has got over those that are left. */
void incidents_settle(json_t *list, int64_t recovered_at);

json_t *incidents_last(const json_t *list);
json_t *incidents_find(const json_t *list, int number);
/* Counts the entries of this reason at the list's end that are of one attempt. A failure of the job's own
 * that comes soon after one does not break the row. */
int incidents_count_in_a_row(json_t *list, const char *reason);
/* Counts the entries that had this pod or a pod on this node made again, since the job last had some quiet.
 * With no pod, it counts those that had any pod made again. */
int incidents_count_tries(const json_t *list, const char *pod, const char *node);
