/* A checkup asks a cluster whether Muster can work there. Each finding is {name, ok, message, fix?}. */
#pragma once

#include "clusters/kube/client.h"

/* `checks` is borrowed. */
typedef void checkup_done(void *context, json_t *checks);

/* `roles` maps each account's name in Muster's namespace to its RBAC rules. The name "" stands for the
 * caller. */
void checkup_start(struct kube *kube, const json_t *roles, checkup_done *done, void *context);
/* A check with no `fix` has passed. */
void checkup_add(json_t *checks, const char *name, const char *fix, const char *format, ...) PRINTF(4, 5);
/* A skipped check has `checked: false`, and fails nothing. */
void checkup_skip(json_t *checks, const char *name, const char *why);
/* A warning is about what the admin may have meant, and fails nothing. */
void checkup_warn(json_t *checks, const char *name, const char *format, ...) PRINTF(3, 4);
