#include "api/kube/names.h"

#include "base/crypto/crypto.h"

#include <ctype.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"

static const char *const rule_texts[] = {
    [NAME_DNS_1035] = "a DNS-1035 label: at most 63 lower-case letters, digits and '-', starting with a "
                      "letter and ending with a letter or digit",
    [NAME_DNS_LABEL] = "a DNS-1123 label: at most 63 lower-case letters, digits and '-', starting and ending "
                       "with a letter or digit",
    [NAME_SUBDOMAIN] = "a DNS-1123 subdomain: at most 253 lower-case letters, digits, '-' and '.', each part "
                       "starting and ending with a letter or digit",
    [NAME_LABEL_VALUE] = "a label value: at most 63 letters, digits, '-', '_' and '.', starting and ending "
                         "with a letter or digit",
    [NAME_LABEL_KEY] = "a label key: an optional DNS prefix and '/', then at most 63 letters, digits, '-', "
                       "'_' and '.', starting and ending with a letter or digit",
};

static bool is_word(const char *text, size_t length, const char *allowed)
{
    return length && strspn(text, allowed) >= length && isalnum((unsigned char)text[0]) &&
           isalnum((unsigned char)text[length - 1]);
}

static bool is_subdomain(const char *text, size_t length)
{
    for (size_t at = 0, part; at <= length; at += part + 1) {
        part = (size_t)min64((int64_t)strcspn(text + at, "."), (int64_t)(length - at));
        if (!is_word(text + at, part, LOWER "-"))
            return false;
    }
    return length <= name_rule_longest(NAME_SUBDOMAIN);
}

bool name_is_valid(const char *name, enum name_rule rule)
{
    if (!name)
        return false;
    size_t length = strlen(name);
    const char *slash = strchr(name, '/');

    switch (rule) {
    case NAME_DNS_1035:
        return isalpha((unsigned char)*name) && name_is_valid(name, NAME_DNS_LABEL);
    case NAME_DNS_LABEL:
        return length <= NAME_LONGEST_LABEL && is_word(name, length, LOWER "-");
    case NAME_SUBDOMAIN:
        return is_subdomain(name, length);
    case NAME_LABEL_VALUE:
        return !length ||
               (length <= NAME_LONGEST_LABEL && is_word(name, length, LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_."));
    case NAME_LABEL_KEY:
        break;
    }
    const char *last = slash ? slash + 1 : name;
    return *last && name_is_valid(last, NAME_LABEL_VALUE) &&
           (!slash || is_subdomain(name, (size_t)(slash - name)));
}

const char *name_rule_text(enum name_rule rule)
{
    return rule_texts[rule];
}

size_t name_rule_longest(enum name_rule rule)
{
    return rule == NAME_SUBDOMAIN ? 253 : NAME_LONGEST_LABEL;
}

char *name_repair(const char *name, size_t longest, bool unique)
{
    enum { HASH_DIGITS = 10 };
    size_t reserved = unique ? HASH_DIGITS + 1 : 0;
    autofree char *lower = text_lower(name);
    text_auto stem = {0};

    if (longest <= reserved)
        return NULL;
    for (const char *word = lower; *(word += strcspn(word, LOWER)); word += strspn(word, LOWER)) {
        if (!stem.length && isdigit((unsigned char)*word))
            text_printf(&stem, "job");
        text_join(&stem, "-", "%.*s", (int)strspn(word, LOWER), word);
    }
    if (!stem.length)
        text_printf(&stem, "job");
    int length = (int)min64((int64_t)stem.length, (int64_t)(longest - reserved));
    length -= stem.data[length - 1] == '-';
    return unique ? xasprintf("%.*s-%.*s", length, stem.data, HASH_DIGITS, crypto_sha256_text(name).hex)
                  : xstrndup(stem.data, (size_t)length);
}

bool label_names_job(const char *key)
{
    return text_equal(key, "job-name") || text_ends(key, "/job-name") ||
           text_equal(key, "jobset.sigs.k8s.io/jobset-name") || text_equal(key, "ray.io/cluster");
}

bool annotation_is_off(const char *value)
{
    return text_equal(value, "false") || text_equal(value, "disabled");
}
