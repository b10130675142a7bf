/* Secrets that a gateway makes for itself, and keeps in files. */
#include "base/crypto/crypto.h"
#include "base/file.h"
#include "base/telemetry/log.h"
#include "gateway/access/access.h"

#include <unistd.h>

enum { SECRET_LENGTH = 40, SHORTEST_SECRET = 16 };

char *secret_make(const char *prefix)
{
    char secret[SECRET_LENGTH + 1];

    crypto_random_text(secret, SECRET_LENGTH);
    return xasprintf("%s%s", prefix, secret);
}

char *secret_read_or_make(const char *path, const char *prefix, const char *what, struct error *error)
{
    if (access(path, F_OK) != 0) {
        autofree char *made = secret_make(prefix);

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
