#include "base/http/tls.h"

#include "base/file.h"
#include "base/telemetry/log.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

/* Some clients refuse a server's certificate that lasts longer than this. */
enum { SERVER_DAYS = 825, AUTHORITY_DAYS = 20 * 365, DAY_SECONDS = 24 * 60 * 60 };

static int64_t stamp_of(const char *path)
{
    struct stat status;

    return stat(path, &status) ? 0
                               : status.st_mtim.tv_sec * 1000003 + status.st_mtim.tv_nsec +
                                     (int64_t)status.st_ino + status.st_size;
}

bool tls_load(struct tls *tls, struct error *error)
{
    SSL_CTX *context = mem_check(SSL_CTX_new(TLS_server_method()));
    bool ok = true;

    tls->stamp = stamp_of(tls->certificate_file) * 3 + stamp_of(tls->key_file);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    if (SSL_CTX_use_certificate_chain_file(context, tls->certificate_file) != 1)
        ok = error_set(error, "cannot read a PEM certificate from %s", tls->certificate_file);
    else if (SSL_CTX_use_PrivateKey_file(context, tls->key_file, SSL_FILETYPE_PEM) != 1 ||
             SSL_CTX_check_private_key(context) != 1)
        ok = error_set(error, "%s is not the PEM key of %s", tls->key_file, tls->certificate_file);
    /* What is left on the queue would be taken for the next connection's fault. */
    ERR_clear_error();
    SSL_CTX_free(ok ? tls->context : context);
    if (ok)
        tls->context = context;
    return ok;
}

void tls_refresh(struct tls *tls)
{
    struct error error;

    if (tls->stamp == stamp_of(tls->certificate_file) * 3 + stamp_of(tls->key_file))
        return;
    if (tls_load(tls, &error))
        log_info("loaded the new certificate in %s", tls->certificate_file);
    else
        log_warn("%s; the last good certificate stays in use", error.text);
}

static bool extend(X509 *certificate, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool ok = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return ok;
}

/* With no `authority`, it is its own. */
static X509 *issue(EVP_PKEY *key, X509 *authority, EVP_PKEY *signer, const char *names)
{
    X509 *certificate = mem_check(X509_new()), *issuer = authority ? authority : certificate;
    BIGNUM *serial = mem_check(BN_new());
    bool ok = X509_set_version(certificate, X509_VERSION_3) &&
              BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
              BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
              X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
              X509_time_adj_ex(X509_getm_notAfter(certificate), authority ? SERVER_DAYS - 1 : AUTHORITY_DAYS,
                               0, NULL) &&
              X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                         (const unsigned char *)(authority ? "Muster gateway" : "Muster CA"),
                                         -1, -1, 0) &&
              X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
              X509_set_pubkey(certificate, key) &&
              extend(certificate, issuer, NID_subject_key_identifier, "hash") &&
              extend(certificate, issuer, NID_authority_key_identifier, "keyid:always") &&
              extend(certificate, issuer, NID_basic_constraints,
                     authority ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0") &&
              extend(certificate, issuer, NID_key_usage,
                     authority ? "critical,digitalSignature" : "critical,keyCertSign") &&
              (!authority || (extend(certificate, issuer, NID_ext_key_usage, "serverAuth") &&
                              extend(certificate, issuer, NID_subject_alt_name, names))) &&
              X509_sign(certificate, signer, EVP_sha256());

    BN_free(serial);
    if (!ok)
        X509_free(certificate);
    return ok ? certificate : NULL;
}

static bool save(const char *folder, const char *name, X509 *certificate, EVP_PKEY *key, struct error *error)
{
    autofree char *path = xasprintf("%s/%s", folder, name);
    BIO *pem = mem_check(BIO_new(BIO_s_mem()));
    char *text;

    if (certificate)
        PEM_write_bio_X509(pem, certificate);
    else
        PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL);
    BIO_write(pem, "", 1);
    BIO_get_mem_data(pem, &text);
    bool ok = file_write_secret(path, text, error);
    BIO_free(pem);
    return ok;
}

static bool make_pair(const char *folder, const char *name, X509 *authority, EVP_PKEY *signer,
                      const char *names, struct error *error)
{
    EVP_PKEY *key = mem_check(EVP_EC_gen("P-256"));
    X509 *certificate = issue(key, authority, signer ? signer : key, names);
    bool ok = certificate ? save(folder, FORMAT("%s.key", name), NULL, key, error) &&
                                save(folder, FORMAT("%s.crt", name), certificate, NULL, error)
                          : error_set(error, "cannot make a certificate for %s", text_or(names, name));

    X509_free(certificate);
    EVP_PKEY_free(key);
    return ok;
}

bool tls_make_certificate(const char *folder, json_t *names, struct error *error)
{
    autofree char *certificate_file = xasprintf("%s/ca.crt", folder);
    autofree char *key_file = xasprintf("%s/ca.key", folder);
    struct tls authority = {certificate_file, key_file};
    text_auto list = {0};
    struct in6_addr address;

    TREE_EACH(item, names) {
        const char *name = json_string_value(item);

        text_join(&list, ",", "%s:%s",
                  inet_pton(AF_INET, name, &address) || inet_pton(AF_INET6, name, &address) ? "IP" : "DNS",
                  name);
    }
    bool ok = (access(certificate_file, F_OK) == 0 || make_pair(folder, "ca", NULL, NULL, NULL, error)) &&
              tls_load(&authority, error) &&
              make_pair(folder, "server", SSL_CTX_get0_certificate(authority.context),
                        SSL_CTX_get0_privatekey(authority.context), list.data, error);
    SSL_CTX_free(authority.context);
    return ok;
}
