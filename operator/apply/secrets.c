#include "operator/apply/secrets.h"

#include "api/render/wiring.h"
#include "base/crypto/crypto.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>

#define FRESH_FOR (4 * SECOND)

struct secret_question {
    struct record *record;
    char *name;
};

static void on_probe(void *context, const struct kube_reply *reply)
{
    struct secret_question *probe = context;

    /* Any refusal leaves the question open, and the job goes ahead. */
    if (reply->ok)
        text_replace(&probe->record->in_flight.missing_secret, probe->name);
    probe->record->in_flight.secrets_checked_at = clock_now();
    record_request_ended(probe->record);
    free(probe->name);
    free(probe);
}

bool secrets_check(struct record *record, int64_t now)
{
    const struct labels *needs = &record->parsed.gang.needs;

    if (!labels_get(needs, "Secret") || now - record->in_flight.secrets_checked_at >= FRESH_FOR)
        text_replace(&record->in_flight.missing_secret, NULL);
    for (size_t i = 0; i < needs->count && now - record->in_flight.secrets_checked_at >= FRESH_FOR; i++) {
        if (!text_equal(needs->items[i].key, "Secret"))
            continue;
        struct secret_question *probe = xcalloc(1, sizeof *probe);
        json_auto_t *secret = json_pack("{s:{s:s}}", "metadata", "name", needs->items[i].value);
        autofree char *path = kube_path("v1", "secrets", record->parsed.gang.namespace, NULL);

        *probe = (struct secret_question){record, xstrdup(needs->items[i].value)};
        record->in_flight.requests++;
        kube_start(record->cache->kube, &(struct kube_request){.method = "POST",
                                                               .path = FORMAT("%s?dryRun=All", path),
                                                               .body = secret,
                                                               .on_done = on_probe,
                                                               .context = probe});
    }
    return !record->in_flight.requests;
}

static void add_ssh_string(struct text *blob, const void *bytes, size_t length)
{
    text_add(blob, (char[]){0, 0, 0, (char)length}, 4);
    text_add(blob, bytes, length);
}

/* ECDSA, because every OpenSSH since 2011 reads it as PEM, and making a key takes no time from the loop. */
void secrets_fill_keys(json_t *secret)
{
    static const char type[] = "ecdsa-sha2-nistp256", curve[] = "nistp256";

    if (tree_entry(secret, "stringData", SSH_PRIVATE_KEY))
        return;
    EVP_PKEY *key = mem_check(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"));
    BIO *pem = mem_check(BIO_new(BIO_s_mem()));
    unsigned char point[65];
    size_t point_length = 0;
    char *private_key = NULL;
    text_auto blob = {0};

    if (!PEM_write_bio_PrivateKey_traditional(pem, key, NULL, NULL, 0, NULL, NULL) ||
        !EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_PUB_KEY, point, sizeof point, &point_length))
        abort();
    size_t length = (size_t)BIO_get_mem_data(pem, &private_key);
    add_ssh_string(&blob, type, strlen(type));
    add_ssh_string(&blob, curve, strlen(curve));
    add_ssh_string(&blob, point, point_length);
    autofree char *public_key = crypto_base64(blob.data, blob.length);
    json_object_set_new(tree_object(secret, "stringData"), SSH_PRIVATE_KEY,
                        json_stringn(private_key, length));
    json_object_set_new(tree_object(secret, "stringData"), SSH_PUBLIC_KEY,
                        tree_format("%s %s\n", type, public_key));
    BIO_free(pem);
    EVP_PKEY_free(key);
}
