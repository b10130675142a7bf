/* OIDC's tokens: cjose checks the signature, and this the claims. Nothing here does I/O. */
#pragma once

#include "base/error.h"
#include "base/tree.h"

enum jwt_verdict { JWT_VALID, JWT_REFUSED, JWT_UNKNOWN_KEY };

/* `keys` are a JWKS's; `config` is the gateway's `oidc` section. If valid, sets `claims`. */
enum jwt_verdict jwt_verify(const char *token, json_t *keys, const json_t *config, int64_t now,
                            json_t **claims, struct error *error);
/* The caller that the claims' groups make, with no role if none is mapped. */
json_t *jwt_caller(const json_t *claims, const json_t *config);
