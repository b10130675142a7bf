/* An OIDC issuer's signing keys, kept current. While the issuer is down, the last ones stand. */
#pragma once

#include "base/http/client.h"
#include "gateway/access/oidc_config.h"

struct oidc;

struct oidc *oidc_create(struct event_base *loop);
/* The config, which may be NULL, must last. */
void oidc_configure(struct oidc *oidc, const struct oidc_config *config);
const struct oidc_config *oidc_config_of(const struct oidc *oidc);
/* Returns NULL until the document has been fetched. */
const json_t *oidc_discovery(const struct oidc *oidc);
struct http_client *oidc_http(const struct oidc *oidc);
json_t *oidc_keys(const struct oidc *oidc);
/* Returns why the last fetch failed, or NULL. */
const char *oidc_failure(const struct oidc *oidc);
/* For a token with a key that is not known: fetches the keys, and then calls `done`. Returns false, and does
 * neither, if too many wait already. */
bool oidc_refresh(struct oidc *oidc, void (*done)(void *context), void *context);
