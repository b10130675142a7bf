/* This works out what a pod's claims ask of its node. A snapshot's `storage` is
 *
 *   claims: {"NAMESPACE/NAME": {terms?, driver?, onePod?, unbound?, class?, reused?}}
 *   classes: {NAME: {terms?, driver, provisions?}}
 *   defaultClass: NAME
 *
 * where `terms` are those of a node affinity. A class `provisions` if it makes a volume for whichever node is
 * chosen within its terms. A claim is `reused` if a later job of its maker's name has made its own beside it.
 */
#pragma once

#include "clusters/capacity/rules/admission.h"

/* Fills the pod's `volumes`, and its `unproven` if need be. */
void volumes_admit(const struct snapshot *snapshot, const struct gang *gang, struct admitted_pod *pod);
void volumes_clear(struct admitted_pod *pod);
/* Returns NULL if the claim is not known. */
const json_t *volumes_find_claim(const struct snapshot *snapshot, const char *namespace, const char *name);
/* Returns the CSI driver that the claim counts against, or NULL. */
const char *volumes_driver(const struct snapshot *snapshot, const json_t *claim);
