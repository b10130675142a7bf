#include "base/crypto/seal.h"

#include "base/crypto/crypto.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

/* Sealed text is the base64 of the nonce, the tag and the cipher text. */
enum { NONCE = 12, TAG = 16, HEAD = NONCE + TAG };

static bool run_cipher(const char *secret, const char *subject, bool sealing, unsigned char *head,
                       const unsigned char *in, int length, unsigned char *out)
{
    EVP_CIPHER_CTX *cipher = mem_check(EVP_CIPHER_CTX_new());
    unsigned char key[SHA256_DIGEST_LENGTH];
    int written;

    mem_check(SHA256((const unsigned char *)secret, strlen(secret), key));
    bool ok =
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, head, sealing) &&
        EVP_CipherUpdate(cipher, NULL, &written, (const unsigned char *)subject, (int)strlen(subject)) &&
        EVP_CipherUpdate(cipher, out, &written, in, length) &&
        (sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG, head + NONCE)) &&
        EVP_CipherFinal_ex(cipher, out + written, &written) &&
        (!sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG, head + NONCE));
    EVP_CIPHER_CTX_free(cipher);
    return ok;
}

char *seal_text(const char *secret, const char *subject, const char *text)
{
    size_t length = strlen(text);
    autofree unsigned char *sealed = xcalloc(HEAD + length, 1);

    if (RAND_bytes(sealed, NONCE) != 1 ||
        !run_cipher(secret, subject, true, sealed, (const unsigned char *)text, (int)length, sealed + HEAD))
        abort();
    return crypto_base64(sealed, HEAD + length);
}

char *seal_open(const char *secret, const char *subject, const char *sealed)
{
    autofree unsigned char *bytes = xcalloc(strlen(sealed) + 1, 1);
    int length = EVP_DecodeBlock(bytes, (const unsigned char *)sealed, (int)strlen(sealed)) -
                 text_ends(sealed, "=") - text_ends(sealed, "==") - HEAD;
    char *text = xcalloc((size_t)max_int(length, 0) + 1, 1);

    if (length >= 0 && run_cipher(secret, subject, false, bytes, bytes + HEAD, length, (unsigned char *)text))
        return text;
    free(text);
    return NULL;
}
