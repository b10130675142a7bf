/* The explanations are what `muster why`, lists and dry runs say. They come from the same fit that places
 * jobs, so they cannot disagree with it, and the effort of each is bounded. Only a dry run takes room here,
 * and it gives that back within the same turn of the loop. */
#pragma once

#include "gateway/schedule/policy/policy.h"

/* A one-line answer tells of about this many clusters. */
enum { MOST_IN_SUMMARY = 4 };

/* Returns whether the shape fits the cluster, or with `pool` that pool, and either way fills the refusal. */
bool verdict_judge(const struct candidate *candidate, struct shape *shape, const char *pool,
                   enum counting counting, struct refusal *refusal);
