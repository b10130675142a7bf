/* Before a gateway stops any job for another, it asks whether this cluster would take that other. It asks
 * with a MusterJob that never runs. The answer comes from all that needs no room: the objects that the job
 * names, the nodes' labels and taints, and a dry run of what it would create. */
#pragma once

#include "operator/cache/record.h"

/* Puts the answer in the status. Returns false while it is still finding out. */
bool check_answer(struct record *record, const json_t *object, const struct orders *orders,
                  struct status *status, int64_t now);
