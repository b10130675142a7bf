#include "clusters/gke/token.h"

#include "base/crypto/crypto.h"
#include "base/json/document.h"

#include <openssl/pem.h>

#define DEFAULT_METADATA "http://metadata.google.internal"
#define DEFAULT_TOKEN_ENDPOINT "https://oauth2.googleapis.com/token"
/* GKE's API takes no narrower scope; the account's roles are what limit it. */
#define SCOPE "https://www.googleapis.com/auth/cloud-platform"
enum { ASSERTION_SECONDS = 3600 };

static void add_part(struct text *jwt, const void *bytes, size_t length)
{
    autofree char *encoded = crypto_base64(bytes, length);

    for (char *c = encoded; *c; c++)
        *c = (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c);
    text_join(jwt, ".", "%.*s", (int)strcspn(encoded, "="), encoded);
}

static void add_json_part(struct text *jwt, json_t *object)
{
    autofree char *text = tree_dump(object);

    add_part(jwt, text, strlen(text));
    json_decref(object);
}

static bool add_signature(struct text *jwt, const char *pem)
{
    BIO *input = mem_check(BIO_new_mem_buf(pem, -1));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    EVP_MD_CTX *context = mem_check(EVP_MD_CTX_new());
    unsigned char signature[1024];
    size_t length = sizeof signature;
    bool ok = key && EVP_PKEY_is_a(key, "RSA") &&
              EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
              EVP_DigestSign(context, signature, &length, (const unsigned char *)jwt->data, jwt->length) == 1;

    if (ok)
        add_part(jwt, signature, length);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(input);
    return ok;
}

/* The file is read each time, so a rotated key is picked up. */
static char *make_assertion(const json_t *config, char **endpoint, struct error *error)
{
    const char *path = tree_text(config, "keyFile");
    json_auto_t *key = document_read_one(path, error);
    json_int_t now = clock_now() / SECOND;
    text_auto jwt = {0};

    if (!key)
        return NULL;
    *endpoint = xstrdup(text_or(tree_text(config, "tokenEndpoint"),
                                text_or(tree_text(key, "token_uri"), DEFAULT_TOKEN_ENDPOINT)));
    add_json_part(&jwt, json_pack("{s:s,s:s,s:s*}", "alg", "RS256", "typ", "JWT", "kid",
                                  tree_text(key, "private_key_id")));
    add_json_part(&jwt, json_pack("{s:s*,s:s,s:s,s:I,s:I}", "iss", tree_text(key, "client_email"), "scope",
                                  SCOPE, "aud", *endpoint, "iat", now, "exp", now + ASSERTION_SECONDS));
    if (tree_text(key, "client_email") && add_signature(&jwt, text_or(tree_text(key, "private_key"), "")))
        return text_take(&jwt);
    error_set(error, "%s is no service-account key: it needs client_email and an RSA private_key", path);
    return NULL;
}

bool gke_token_check(const json_t *config, struct error *error)
{
    autofree char *endpoint = NULL;
    autofree char *assertion =
        tree_get(config, "keyFile") ? make_assertion(config, &endpoint, error) : xstrdup("");

    return assertion != NULL;
}

struct http_call *gke_token_request(struct http_client *http, const json_t *config,
                                    struct http_request request, struct error *error)
{
    autofree char *url = NULL;
    autofree char *body = NULL;

    if (tree_get(config, "keyFile")) {
        autofree char *assertion = make_assertion(config, &url, error);

        if (!assertion)
            return NULL;
        body = xasprintf("grant_type=urn%%3Aietf%%3Aparams%%3Aoauth%%3Agrant-type%%3Ajwt-bearer&assertion=%s",
                         assertion);
        request.body = body;
        request.method = "POST";
        request.content_type = "application/x-www-form-urlencoded";
    } else {
        url = xasprintf("%s/computeMetadata/v1/instance/service-accounts/default/token",
                        text_or(tree_text(config, "metadataEndpoint"), DEFAULT_METADATA));
        request.header = "Metadata-Flavor: Google";
        request.route.proxy = "";
    }
    request.url = url;
    return http_start(http, &request);
}
