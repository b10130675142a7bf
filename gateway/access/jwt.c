#include "gateway/access/jwt.h"

#include "base/clock.h"
#include "gateway/access/caller.h"

#include <cjose/cjose.h>
#include <openssl/err.h>

/* How far ahead of ours the issuer's clock may be. */
#define LEEWAY MINUTE

/* Never `none`, nor an HMAC, for which a public key could be passed off as the secret. */
static const char *const algorithms[] = {"RS256", "RS384", "RS512", "PS256", "PS384",
                                         "PS512", "ES256", "ES384", "ES512"};

static bool signs_with(const json_t *key, const char *algorithm, const char *id)
{
    return tree_is(key, "kty", *algorithm == 'E' ? "EC" : "RSA") && (!id || tree_is(key, "kid", id)) &&
           (!tree_get(key, "use") || tree_is(key, "use", "sig")) &&
           (!tree_get(key, "alg") || tree_is(key, "alg", algorithm));
}

static bool is_signed_by(cjose_jws_t *signature, const json_t *key)
{
    autofree char *text = tree_dump(key);
    cjose_jwk_t *imported = cjose_jwk_import(text, strlen(text), NULL);
    bool valid = imported && cjose_jws_verify(signature, imported, NULL);

    if (imported)
        cjose_jwk_release(imported);
    ERR_clear_error();
    return valid;
}

static enum jwt_verdict check_signature(cjose_jws_t *signature, json_t *keys, struct error *error)
{
    cjose_header_t *header = cjose_jws_get_protected(signature);
    const char *algorithm = cjose_header_get(header, CJOSE_HDR_ALG, NULL),
               *id = cjose_header_get(header, CJOSE_HDR_KID, NULL);
    bool known = false;

    if (!algorithm || text_index(algorithm, algorithms, ARRAY_LEN(algorithms)) < 0) {
        error_set(error, "it must be signed with RSA or ECDSA");
        return JWT_REFUSED;
    }
    TREE_EACH(key, keys) {
        if (!signs_with(key, algorithm, id))
            continue;
        if (is_signed_by(signature, key))
            return JWT_VALID;
        known = id != NULL;
    }
    error_set(error, "it is not signed by a key of the issuer's");
    return known ? JWT_REFUSED : JWT_UNKNOWN_KEY;
}

static int64_t moment_of(const json_t *claims, const char *name)
{
    const double latest = 1e12;
    double seconds = json_number_value(tree_get(claims, name));

    return seconds < 0 ? 0 : (int64_t)(seconds < latest ? seconds : latest) * SECOND;
}

static const char *user_of(const json_t *claims, const json_t *config)
{
    return json_string_value(json_object_get(claims, text_or(tree_text(config, "usernameClaim"), "sub")));
}

static bool check_claims(const json_t *claims, const json_t *config, int64_t now, struct error *error)
{
    const char *audience = tree_text(config, "audience");

    if (!tree_is(claims, "iss", tree_text(config, "issuer")))
        return error_set(error, "it is of another issuer");
    if (!tree_is(claims, "aud", audience) && !tree_has_text(tree_get(claims, "aud"), audience))
        return error_set(error, "it is for another audience");
    if (moment_of(claims, "exp") <= now)
        return error_set(error, "it has expired");
    if (moment_of(claims, "nbf") > now + LEEWAY)
        return error_set(error, "it is not valid yet");
    if (tree_is(config, "usernameClaim", "email") && json_is_false(tree_get(claims, "email_verified")))
        return error_set(error, "its email is not verified");
    return *text_or(user_of(claims, config), "") || error_set(error, "it names no user");
}

/* Three parts of unpadded base64url. cjose aborts the process on some other text, such as padding within a
 * part. */
static bool is_well_formed(const char *token)
{
    for (int part = 0; part < 3; part++) {
        size_t length = strspn(token, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");

        if (!length || length % 4 == 1 || token[length] != (part < 2 ? '.' : '\0'))
            return false;
        token += length + 1;
    }
    return true;
}

enum jwt_verdict jwt_verify(const char *token, json_t *keys, const json_t *config, int64_t now,
                            json_t **claims, struct error *error)
{
    cjose_jws_t *signature = is_well_formed(token) ? cjose_jws_import(token, strlen(token), NULL) : NULL;
    uint8_t *payload;
    size_t length;

    if (!signature) {
        error_set(error, "it is no signed JWT");
        return JWT_REFUSED;
    }
    enum jwt_verdict verdict = check_signature(signature, keys, error);
    json_auto_t *read = verdict == JWT_VALID && cjose_jws_get_plaintext(signature, &payload, &length, NULL)
                            ? json_loadb((const char *)payload, length, JSON_REJECT_DUPLICATES, NULL)
                            : NULL;
    cjose_jws_release(signature);
    if (verdict == JWT_VALID && !check_claims(read, config, now, error))
        return JWT_REFUSED;
    *claims = json_incref(read);
    return verdict;
}

/* Of the mapped groups with at least this access; empty if one of them has all. */
static json_t *namespaces_of(json_t *mappings, enum access least)
{
    json_t *namespaces = json_array();

    TREE_EACH(mapping, mappings) {
        if (caller_access(mapping) < least)
            continue;
        if (!caller_namespaces(mapping)) {
            json_array_clear(namespaces);
            break;
        }
        json_array_extend(namespaces, tree_get(mapping, "namespaces"));
    }
    return namespaces;
}

json_t *jwt_caller(const json_t *claims, const json_t *config)
{
    const json_t *groups = json_object_get(claims, text_or(tree_text(config, "groupsClaim"), "groups"));
    json_auto_t *mappings = json_array();
    enum access access = ACCESS_OPEN;

    TREE_EACH(mapping, tree_get(config, "groups")) {
        if (!tree_has_text(groups, tree_text(mapping, "group")) &&
            !tree_is(mapping, "group", text_or(json_string_value(groups), "")))
            continue;
        json_array_append(mappings, mapping);
        access = max_int(access, caller_access(mapping));
    }
    /* No token's name has a colon, so the two kinds of caller cannot be taken for each other. */
    return json_pack("{s:o,s:s*,s:o,s:o,s:I}", "name", tree_format("oidc:%.200s", user_of(claims, config)),
                     "role", access_names[access], "namespaces", namespaces_of(mappings, ACCESS_VIEWER),
                     "writable", namespaces_of(mappings, ACCESS_USER), "expires_at",
                     (json_int_t)moment_of(claims, "exp"));
}
