/* Of a cluster's operators, only the holder of one Lease acts. Each times the Lease by its own clock: the
 * holder from before it sent its renewal, and the others from when they saw it. The holder stops writing
 * after two thirds of the duration, and the others wait for all of it. */
#pragma once

#include "clusters/kube/client.h"

struct election;

/* `changed` is called when what the next two say has. */
struct election *election_start(struct kube *kube, int64_t duration, void (*changed)(void *context),
                                void *context);
bool election_leads(const struct election *election);
/* Returns why the operator neither leads nor knows who does, or NULL. */
const char *election_trouble(const struct election *election);
/* Stops acting, and runs the loop for a moment to hand the Lease on. */
void election_resign(struct election *election);
