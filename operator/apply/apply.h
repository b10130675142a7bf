/* Carries out a plan in stages, each only if the last went well: the status, so that no decision is acted on
 * before it is stored; then everything but new pods, so that no pod lacks its Service or files; then pods. */
#pragma once

#include "operator/cache/record.h"

void apply_plan(struct record *record, const json_t *object, const struct orders *orders,
                const json_t *old_status, const struct status *status);
