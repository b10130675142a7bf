/* Reads what a pod's status says of its fate, and whose fault that is. */
#pragma once

#include "operator/reconcile/reconcile.h"

void pod_status_read(struct observed_pod *pod, const json_t *object, int64_t stuck_after);
void pod_status_clear(struct observed_pod *pod);
