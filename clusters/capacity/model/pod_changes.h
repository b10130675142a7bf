/* A cluster's webhooks and admission plugins change a pod in ways that only a dry run shows. The changes that
 * matter to a fit are kept as a difference, so that they hold for the same template with another pin or
 * profile:
 *
 *   requests, limits    what the whole pod asks for beyond what was foreseen; an amount may be negative
 *   claimed             what its device claims came to beyond that, where a template's edition is not known
 *   nodeSelector        the entries that are added or replaced
 *   tolerations         those that are added
 *   nodeTerms           the required node affinity, if that is changed; an empty list leaves the pod's own
 *   priorityClassName   the class, if that is changed
 *   unproven            "rules" if the pod gains rules about other pods or volumes, or "refused" if a webhook
 *                       refuses the dry run
 */
#pragma once

#include "clusters/capacity/model/snapshot.h"

/* The pod of a dry run is pinned to a node of this name, to show what becomes of a pin. */
#define DRY_RUN_NODE "dry-run.muster.dev"

/* Returns an empty object if the pod was admitted as the snapshot foretells. */
json_t *pod_changes_find(const struct snapshot *snapshot, const json_t *sent, const json_t *admitted);
/* Adds `times` these amounts to that field of the changes. */
void pod_changes_add(json_t *changes, const char *field, const struct resources *amounts, int times);
