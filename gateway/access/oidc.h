/* An OIDC issuer's signing keys, kept current. While the issuer is down, the last ones stand. */
#pragma once

#include "api/findings.h"
#include "base/error.h"
#include "base/loop.h"

struct oidc;

/* For an `oidc` section that has passed the schema. */
void oidc_check_config(const json_t *config, struct findings *findings);
/* `ca` is PEM text, or NULL for the system's. */
struct oidc *oidc_start(struct event_base *loop, json_t *config, const char *ca);
json_t *oidc_keys(const struct oidc *oidc);
/* Why the last fetch failed, or NULL. */
const char *oidc_failure(const struct oidc *oidc);
/* For a token with a key that is not known: fetches the keys, and then calls `done`. Returns false, and does
 * neither, if too many wait already. */
bool oidc_refresh(struct oidc *oidc, void (*done)(void *context), void *context);
