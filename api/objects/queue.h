/* A queue's settings, from Muster's Queue, from Volcano's, or bare. */
#pragma once

#include "api/schema/findings.h"

#define VOLCANO_QUEUE_API_VERSION "scheduling.volcano.sh/v1beta1"
/* Volcano's name for the top of the tree, which need not exist as a queue. */
#define ROOT_QUEUE "root"

bool queue_is_manifest(const json_t *document);
/* Returns {name, cap, modelCaps, guarantee, weight, reclaimable, state, namespaces, parent?, maxPriority?},
 * or NULL if `findings` gained an error. */
json_t *queue_read(const json_t *document, struct findings *findings);
