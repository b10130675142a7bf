/* The two secrets that a gateway keeps in files: the admin's token, and the key to clusters' credentials. */
#pragma once

#include "gateway/gateway.h"

/* Fills the gateway's tokens from the store's. The file says what the admin's is, so removing it and
 * restarting replaces that token. */
bool secrets_settle_tokens(struct gateway *gateway, json_t *stored, struct error *error);
/* Makes the file if there is none. */
bool secrets_settle_key(struct gateway *gateway, const char *path, struct error *error);
/* 200 random bits. */
char *secrets_make(const char *prefix);
