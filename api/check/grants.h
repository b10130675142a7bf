/* A grant lets a namespace's own manifests use one named thing that is beyond the baseline Pod Security
 * Standard. It is the text KIND or KIND=VALUE, where KIND is a flag of `muster namespace allow`. Each thing
 * has one spelling, and no grant has a character that means anything to a shell. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

#define GRANT_CAPABILITY "capability"
#define GRANT_HOST_PATH "host-path"
#define GRANT_HOST_NETWORK "host-network"
#define GRANT_HOST_PORT "host-port"
#define GRANT_HOST_IPC "host-ipc"
#define GRANT_HOST_PID "host-pid"
#define GRANT_IMAGE "privileged-image"
#define GRANT_PRIVILEGED "privileged"
#define GRANT_SYSCTL "sysctl"
#define GRANT_LIFT "lift"
#define GRANT_COMPANIONS GRANT_LIFT "=companions"
/* A host path may end in this. */
#define GRANT_READ_ONLY ":ro"
/* This stands for `podSecurity: privileged`, and covers every grant. No text is read as it. */
#define GRANT_EVERYTHING "*"

/* An image may be followed by a plus sign and this many digits, a digest of the one way to run it. */
enum { GRANT_DIGEST_LENGTH = 32, MOST_GRANTS = 200 };

/* Returns the grant in its one spelling, or NULL. */
char *grant_read(const char *text, struct error *error);
/* `grants` is an array of grants, and may be NULL. Only GRANT_EVERYTHING covers a `needed` of NULL. */
bool grants_cover(const json_t *grants, const char *needed);
/* Returns what would amount to control of a node if a namespace that has `held` got `added` too: an object
 * that says why, for each such grant. */
json_t *grants_dangers(const json_t *held, const json_t *added);
/* Returns the grants as the flags of a command. */
char *grants_as_flags(const json_t *grants);
