/* Only gangs with constraints on single nodes need a report's `detail`. Its large parts are texts, so
 * that they cost next to nothing until then.
 *
 *   nodes    a line for each: "NAME ALIKE VALUE,... SORT:PODS[:JOB] ...". ALIKE counts through the `nodes` of
 * all classes. The values are those of `omittedLabels`, with = for the node's name and ! for none. sorts    a
 * line for each, its description. Without `allPods`, only the assertive ones are there. storage  see
 * volumes.h */
#pragma once

#include "clusters/capacity/model/snapshot.h"

/* `alike` has each group's number, or -1 for a group that was left out. The texts take `budget` bytes at
 * most. */
json_t *detail_write(const struct snapshot *snapshot, const int *alike, const json_t *omitted, size_t budget);
/* Reads the parts of the detail that every fit needs. */
void detail_read(struct snapshot *snapshot, const json_t *detail);
