/* This folder wraps OpenSSL's hashes, random numbers and encryption, and has no algorithm of its own.
 *
 * Hashes, random text and base64, from OpenSSL. */
#pragma once

#include "base/text.h"

struct digest {
    char hex[65];
};

struct digest crypto_sha256(const void *bytes, size_t length);
struct digest crypto_sha256_text(const char *text);
/* This is only for names that another project derives with it. */
struct digest crypto_sha1_text(const char *text);
/* Writes `length` characters of CRYPTO_ALPHABET, then a NUL. */
void crypto_random_text(char *out, size_t length);
char *crypto_base64(const void *bytes, size_t length);
/* Decodes text such as PEM, or returns NULL if `encoded` is no base64. */
char *crypto_unbase64(const char *encoded);
bool crypto_unbase64_bytes(const char *encoded, struct text *out);

/* Crockford's base 32: in sorting order, and valid in any Kubernetes name. */
#define CRYPTO_ALPHABET "0123456789abcdefghjkmnpqrstvwxyz"
