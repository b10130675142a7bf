/* This folder gives each job its turn with the reconciler, and carries out the plan. The status is stored
 * before anything is done.
 *
 * One job's turn: gathers what the reconciler needs from the caches, runs it, and has its plan carried out.
 */
#pragma once

#include "operator/cache/record.h"
#include "operator/pools/pools.h"

bool turn_sees_own_writes(const struct record *record);
/* Returns false if the job must be looked at again once something that it waits for has happened. */
bool turn_take(struct record *record, struct pools *pools);
