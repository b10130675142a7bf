#include "cli/code/personal.h"

#include "base/crypto/crypto.h"
#include "base/embed.h"
#include "base/file.h"

#include <unistd.h>

EMBED(personal_patterns, "cli/code/personal.ignore");

enum { LARGEST_KEY_FILE = 16 << 10, SHORTEST_KEY_LINE = 40 };

void personal_add_rules(struct ignore_rules *rules, const char *folder)
{
    ignore_add(rules, folder, personal_patterns);
}

static bool has_entry(const char *folder, const char *name)
{
    autofree char *path = xasprintf("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

/* A cloud's key file, a kubeconfig or a saved token can have any name. Each has a mark and then a long run of
 * letters and digits, which code that only mentions the mark lacks. */
static bool holds_credential(const char *path)
{
    static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    static const struct {
        const char *mark, *alphabet;
    } kinds[] = {{"PRIVATE KEY-----", base64}, {"client-key-data:", base64}, {"muster_", CRYPTO_ALPHABET}};
    autofree char *text = file_read_text(path, &(struct error){0});

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        for (const char *at = text; at && (at = strstr(at, kinds[i].mark));) {
            at += strlen(kinds[i].mark);
            if (strspn(at + strspn(at, "\r\n\\ "), kinds[i].alphabet) >= SHORTEST_KEY_LINE)
                return true;
        }
    return false;
}

bool personal_matches(const struct ignore_rules *rules, const char *path, const struct stat *status)
{
    if (ignore_judge(rules, path, S_ISDIR(status->st_mode)) == IGNORE_LEFT_OUT)
        return true;
    if (S_ISDIR(status->st_mode))
        return has_entry(path, "pyvenv.cfg") || has_entry(path, "conda-meta");
    return S_ISREG(status->st_mode) && status->st_size <= LARGEST_KEY_FILE && holds_credential(path);
}
