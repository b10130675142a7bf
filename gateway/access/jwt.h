/* OIDC's tokens: cjose checks the signature, and this the claims. Nothing here does I/O. */
#pragma once

#include "base/error.h"
#include "gateway/access/oidc_config.h"

enum jwt_verdict { JWT_VALID, JWT_REFUSED, JWT_UNKNOWN_KEY };

/* `keys` are a JWKS's. If valid, sets `claims`. */
enum jwt_verdict jwt_verify(const char *token, json_t *keys, const struct oidc_config *config, int64_t now,
                            json_t **claims, struct error *error);
/* The caller that the claims' groups make, with no role if none is mapped. */
struct caller *jwt_caller(const json_t *claims, const struct oidc_config *config);
