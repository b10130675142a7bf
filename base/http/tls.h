/* A server's certificate: read again when its files change, or made by the server itself. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

#include <openssl/ssl.h>

struct tls {
    const char *certificate_file, *key_file;
    SSL_CTX *context;
    int64_t stamp;
};

bool tls_load(struct tls *tls, struct error *error);
/* Loads the files if they have changed. If they are no good, says so and keeps what it has. */
void tls_refresh(struct tls *tls);

/* Keeps in `folder` a certificate authority, ca.crt, and signs a new server.crt and server.key with it, for
 * these host names and addresses. */
bool tls_make_certificate(const char *folder, json_t *names, struct error *error);
