#include "gateway/access/jwt.h"

#include "base/clock.h"

#include <cjose/cjose.h>
#include <openssl/err.h>

/* The issuer's clock may be this far ahead of ours. */
#define LEEWAY MINUTE

/* Neither `none` nor an HMAC is taken. For an HMAC, a public key could be passed off as the secret. */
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

static const char *user_of(const json_t *claims, const struct oidc_config *config)
{
    return json_string_value(json_object_get(claims, config->username_claim));
}

static bool check_claims(const json_t *claims, const struct oidc_config *config, int64_t now,
                         struct error *error)
{
    const char *audience = config->audience;

    if (!tree_is(claims, "iss", config->issuer))
        return error_set(error, "it is of another issuer");
    if (!tree_is(claims, "aud", audience) && !tree_has_text(tree_get(claims, "aud"), audience))
        return error_set(error, "it is for another audience");
    if (moment_of(claims, "exp") <= now)
        return error_set(error, "it has expired");
    if (moment_of(claims, "nbf") > now + LEEWAY)
        return error_set(error, "it is not valid yet");
    if (text_equal(config->username_claim, "email") && tree_get(claims, "email_verified") &&
        !tree_true(claims, "email_verified") && !tree_is(claims, "email_verified", "true"))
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

enum jwt_verdict jwt_verify(const char *token, json_t *keys, const struct oidc_config *config, int64_t now,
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

static bool is_in(const struct oidc_group *group, const json_t *claimed)
{
    return tree_has_text(claimed, group->name) || text_equal(json_string_value(claimed), group->name);
}

/* Adds the namespaces of the caller's groups that have at least this access, or none if one of them has all.
 */
static void add_namespaces(struct string_list *namespaces, const struct oidc_config *config,
                           const json_t *claimed, enum access least)
{
    for (size_t i = 0; i < config->group_count; i++) {
        const struct oidc_group *group = &config->groups[i];

        if (group->access < least || !is_in(group, claimed))
            continue;
        if (!group->namespaces.count) {
            string_list_clear(namespaces);
            return;
        }
        string_list_extend(namespaces, &group->namespaces);
    }
}

/* A namespace that another of the caller's groups gives outright does not depend on its team. */
static void add_teams(struct string_list *teams, const struct oidc_config *config, const json_t *claimed)
{
    ARRAY_EACH(group, config->groups, config->group_count)
        if (is_in(group, claimed))
            string_list_add(teams, group->team);
    ARRAY_EACH(group, config->groups, config->group_count) {
        if (group->access < ACCESS_USER || !is_in(group, claimed))
            continue;
        if (!group->namespaces.count)
            string_list_clear(teams);
        ARRAY_EACH(namespace, group->namespaces.items, group->namespaces.count)
            if (!text_equal(*namespace, group->team))
                string_list_remove(teams, *namespace);
    }
}

struct caller *jwt_caller(const json_t *claims, const struct oidc_config *config)
{
    const json_t *claimed = json_object_get(claims, config->groups_claim);
    /* No token's name has a colon, so the two kinds of caller cannot be taken for each other. */
    struct caller *caller = caller_create(FORMAT("oidc:%.200s", user_of(claims, config)), ACCESS_OPEN);

    for (size_t i = 0; i < config->group_count; i++)
        if (is_in(&config->groups[i], claimed))
            caller->access = max_int(caller->access, config->groups[i].access);
    add_namespaces(&caller->namespaces, config, claimed, ACCESS_VIEWER);
    add_namespaces(&caller->writable, config, claimed, ACCESS_USER);
    add_teams(&caller->teams, config, claimed);
    caller->expires_at = moment_of(claims, "exp");
    return caller;
}
