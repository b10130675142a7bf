#include "gateway/access/secrets.h"

#include "base/crypto.h"
#include "base/file.h"
#include "base/log.h"

#include <unistd.h>

enum { SECRET_LENGTH = 40, SHORTEST_SECRET = 16 };

char *secrets_make(const char *prefix)
{
    char secret[SECRET_LENGTH + 1];

    crypto_random_text(secret, SECRET_LENGTH);
    return xasprintf("%s%s", prefix, secret);
}

static char *read_or_make(const char *path, const char *prefix, const char *what, struct error *error)
{
    if (access(path, F_OK) != 0) {
        autofree char *made = secrets_make(prefix);

        if (!file_write_secret(path, FORMAT("%s\n", made), error))
            return NULL;
        log_info("wrote %s to %s", what, path);
    }
    char *secret = file_read_text(path, error);
    if (secret)
        text_trim_end(secret);
    if (!secret || strlen(secret) >= SHORTEST_SECRET)
        return secret;
    error_set(error, "%s is too short to be %s; remove it to get a new one", path, what);
    free(secret);
    return NULL;
}

bool secrets_settle_tokens(struct gateway *gateway, json_t *stored, struct error *error)
{
    autofree char *path = xasprintf("%s/" ADMIN_TOKEN_FILE, gateway->folder);
    autofree char *token = read_or_make(path, TOKEN_PREFIX, "the admin's token", error);

    if (!token)
        return false;
    struct digest hash = crypto_sha256_text(token);
    TREE_EACH(row, stored)
        if (!tree_is(row, "name", "admin") || tree_is(row, "hash", hash.hex))
            json_object_set(gateway->tokens, tree_text(row, "hash"), row);
    if (json_object_get(gateway->tokens, hash.hex))
        return true;
    json_t *admin = json_pack("{s:s,s:s,s:s,s:[],s:I}", "name", "admin", "hash", hash.hex, "role", "admin",
                              "namespaces", "created_at", (json_int_t)clock_now());
    json_object_set_new(gateway->tokens, hash.hex, admin);
    return store_save_first_token(gateway->store, admin, error);
}

bool secrets_settle_key(struct gateway *gateway, const char *path, struct error *error)
{
    autofree char *own = xasprintf("%s/store.key", gateway->folder);

    gateway->key = read_or_make(text_or(path, own), "", "the key to clusters' credentials", error);
    return gateway->key != NULL;
}
