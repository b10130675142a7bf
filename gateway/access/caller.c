#include "gateway/access/caller.h"

#include "base/clock.h"

#include <uthash.h>

#define BURST (2 * SECOND)

const char *const access_names[] = {NULL, "viewer", "user", "admin"};

struct bucket {
    char *name;
    double full_at;
    UT_hash_handle hh;
};

enum access caller_access(const json_t *caller)
{
    return max_int(text_index(tree_text(caller, "role"), access_names, ARRAY_LEN(access_names)), ACCESS_OPEN);
}

const json_t *caller_namespaces(const json_t *caller)
{
    return json_array_size(tree_get(caller, "namespaces")) ? tree_get(caller, "namespaces") : NULL;
}

bool caller_sees(const json_t *caller, const char *namespace)
{
    return caller_access(caller) >= ACCESS_VIEWER &&
           (!caller_namespaces(caller) || tree_has_text(caller_namespaces(caller), namespace));
}

bool caller_may_change(const json_t *caller, const char *namespace)
{
    const json_t *writable = tree_get(caller, "writable");

    return caller_access(caller) >= ACCESS_USER && caller_sees(caller, namespace) &&
           (!json_array_size(writable) || tree_has_text(writable, namespace));
}

bool caller_has_expired(const json_t *caller, int64_t now)
{
    return tree_int(caller, "expires_at", INT64_MAX) <= now;
}

const char *caller_home(const json_t *caller)
{
    return caller_sees(caller, "default")
               ? "default"
               : text_or(json_string_value(json_array_get(caller_namespaces(caller), 0)), "default");
}

bool rates_admit(struct rates *rates, const char *name, int64_t per_second, int64_t now)
{
    struct bucket *bucket;

    HASH_FIND_STR(rates->buckets, name, bucket);
    if (!bucket) {
        bucket = xcalloc(1, sizeof *bucket);
        bucket->name = xstrdup(name);
        HASH_ADD_KEYPTR(hh, rates->buckets, bucket->name, strlen(name), bucket);
    }
    double full_at =
        (bucket->full_at > (double)now ? bucket->full_at : (double)now) + (double)SECOND / (double)per_second;
    if (full_at > (double)(now + BURST))
        return false;
    bucket->full_at = full_at;
    return true;
}

void rates_sweep(struct rates *rates, int64_t now)
{
    struct bucket *bucket, *next;

    HASH_ITER(hh, rates->buckets, bucket, next) {
        if (bucket->full_at > (double)now)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): uthash allows deleting while iterating */
        HASH_DEL(rates->buckets, bucket);
        free(bucket->name);
        free(bucket);
    }
}
