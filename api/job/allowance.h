/* A short manifest can stand for a great deal, through groups, a runtime or aliases. So what reading would
 * build is taken from an allowance first, in bytes of memory. The documents of one request share one. */
#pragma once

#include "api/schema/findings.h"

/* A change to a document holds several copies of it at once, so one alone may have less than the whole. */
enum { LARGEST_ALLOWANCE = 48 << 20, HEAVIEST_DOCUMENT = 28 << 20 };

struct allowance {
    int64_t left;
    bool exceeded;
};

/* Returns false, with an error at `field`, if less than that is left. It takes NULL, which has no limit. */
bool allowance_take(struct allowance *allowance, int64_t bytes, const char *field, struct findings *findings);
/* Takes the weight of a document as it was parsed, which is also held to HEAVIEST_DOCUMENT. */
bool allowance_take_document(struct allowance *allowance, const json_t *document, struct findings *findings);
/* Returns what the groups of a normal form will weigh, beyond the first of each role. */
int64_t allowance_weigh_groups(const json_t *normal);
