/* The operator may create Secrets but not read them. So it makes key pairs without looking at old ones, and
 * learns whether a Secret exists from whether a dry run of creating it meets a conflict. */
#pragma once

#include "operator/cache/record.h"

/* Returns false while it is still finding out whether the job's Secrets exist. */
bool secrets_check(struct record *record, int64_t now);
/* Gives a Secret an SSH key pair, unless it has one. */
void secrets_fill_keys(json_t *secret);
