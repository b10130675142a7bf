/* How fast jobs are admitted. All at once, a burst of jobs would share the API server and queue up at
 * kube-scheduler, and every gang would run out its time to be bound. */
#pragma once

#include "operator/cache/cache.h"

/* `object` is NULL once the pod is gone, or no longer a job's. */
void pace_note_pod(struct cache *cache, struct observed_pod *pod, const json_t *object);
bool pace_scheduler_is_behind(struct cache *cache);
/* Returns whether a job that holds no room may have its turn now. If not, a later tick is sure to come. */
bool pace_admits(struct cache *cache);
