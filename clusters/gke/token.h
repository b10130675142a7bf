/* This asks for a Google access token, from the metadata server or in exchange for a signed assertion. */
#pragma once

#include "base/error.h"
#include "base/http/client.h"
#include "base/json/tree.h"

/* Starts the request that the `gke` config calls for, with the callback of `request`. Returns NULL if the key
 * is bad. */
struct http_call *gke_token_request(struct http_client *http, const json_t *config,
                                    struct http_request request, struct error *error);
/* Returns whether the configured key file, if there is one, holds a key that signs. */
bool gke_token_check(const json_t *config, struct error *error);
