#include "base/crypto/crypto.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

static struct digest in_hex(const unsigned char *raw, size_t length)
{
    struct digest digest = {0};

    for (size_t i = 0; i < length; i++) {
        digest.hex[2 * i] = CRYPTO_ALPHABET[raw[i] >> 4];
        digest.hex[2 * i + 1] = CRYPTO_ALPHABET[raw[i] & 15];
    }
    return digest;
}

struct digest crypto_sha256(const void *bytes, size_t length)
{
    unsigned char raw[SHA256_DIGEST_LENGTH];

    return in_hex(mem_check(SHA256(bytes, length, raw)), sizeof raw);
}

struct digest crypto_sha1_text(const char *text)
{
    unsigned char raw[SHA_DIGEST_LENGTH];

    return in_hex(mem_check(SHA1((const unsigned char *)text, strlen(text), raw)), sizeof raw);
}

struct digest crypto_sha256_text(const char *text)
{
    return crypto_sha256(text, strlen(text));
}

void crypto_random_text(char *out, size_t length)
{
    /* A call costs the same for one byte as for hundreds. */
    static _Thread_local unsigned char drawn[512];
    static _Thread_local size_t left;

    for (size_t i = 0; i < length; i++) {
        if (!left && RAND_bytes(drawn, (int)(left = sizeof drawn)) != 1)
            abort();
        out[i] = CRYPTO_ALPHABET[drawn[--left] & 31];
        drawn[left] = 0;
    }
    out[length] = '\0';
}

char *crypto_base64(const void *bytes, size_t length)
{
    char *encoded = xcalloc(length / 3 + 2, 4);

    EVP_EncodeBlock((unsigned char *)encoded, bytes, (int)length);
    return encoded;
}

bool crypto_unbase64_bytes(const char *encoded, struct text *out)
{
    EVP_ENCODE_CTX *context = mem_check(EVP_ENCODE_CTX_new());
    autofree unsigned char *bytes = xcalloc(strlen(encoded) + 4, 1);
    int length = 0, tail = 0;

    EVP_DecodeInit(context);
    bool ok = EVP_DecodeUpdate(context, bytes, &length, (const unsigned char *)encoded,
                               (int)strlen(encoded)) >= 0 &&
              EVP_DecodeFinal(context, bytes + length, &tail) >= 0;
    EVP_ENCODE_CTX_free(context);
    if (ok)
        text_add(out, (char *)bytes, (size_t)length + (size_t)tail);
    return ok;
}

char *crypto_unbase64(const char *encoded)
{
    text_auto text = {0};

    return crypto_unbase64_bytes(encoded, &text) ? text_take(&text) : NULL;
}
