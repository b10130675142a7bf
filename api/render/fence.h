/* A job that holds a lease must stop when that ends, even if its cluster's API server and operator are down.
 * So each of its containers gets a liveness probe that compares the node's clock with an annotation of the
 * pod's, which the operator moves on with the lease. The kubelet needs nobody's help to act on that. */
#pragma once

#include "api/render/wiring.h"
#include "base/clock.h"

/* The operator has this long after a lease's end to stop the pods in good order. */
#define FENCE_SLACK (5 * SECOND)
/* The probe leaves this as the container's termination message, so that its exit is never taken for its own.
 */
#define FENCE_MESSAGE "stopped at the end of its Muster lease"

/* The moment at which a pod under this lease stops itself. It is a whole second. */
int64_t fence_moment(int64_t leased_until);
void fence_set(json_t *pod, int64_t moment);
/* Returns 0 if the pod has no fence. */
int64_t fence_of(const json_t *pod);
void fence_wire(const struct wiring *wiring);
