/* The ways that Kubernetes's clients change an object. Each changes `target` in place. */
#pragma once

#include "base/error.h"
#include "base/tree.h"

/* RFC 7386. If `strategic`, the lists of a pod that Kubernetes merges by key are merged so. */
void patch_merge(json_t *target, const json_t *patch, bool strategic);
/* RFC 6902. On failure `target` may be partly changed. */
bool patch_operations(json_t *target, json_t *operations, struct error *error);
/* Server-side apply, with every list owned whole, and only appliers as owners. Unless `force`, fails where
 * another manager has applied another value. */
bool patch_apply(json_t *target, const json_t *config, const char *manager, bool force, struct error *error);
