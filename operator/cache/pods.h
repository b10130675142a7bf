/* What every pod takes of its node, and the state of those that belong to jobs. */
#pragma once

#include "operator/cache/record.h"

void pods_watch(struct cache *cache);
/* Drops the deleted pods whose ends the status now has. */
void pods_forget_gone(struct record *record);
/* Finds the fillers anew if the priorities that a job can have are not as they were. No hold may be taken. */
void pods_follow_priorities(struct cache *cache);
