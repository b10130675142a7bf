/* Who is calling. A caller is {name, role, namespaces, writable?, hash?, expires_at?}: with no namespace it
 * has them all, and `writable`, if there, narrows those in which a user may change jobs. */
#pragma once

#include "base/tree.h"

enum access { ACCESS_OPEN, ACCESS_VIEWER, ACCESS_USER, ACCESS_ADMIN };

/* By enum access, from ACCESS_VIEWER on. */
extern const char *const access_names[ACCESS_ADMIN + 1];

enum access caller_access(const json_t *caller);
/* NULL if it sees all. */
const json_t *caller_namespaces(const json_t *caller);
bool caller_sees(const json_t *caller, const char *namespace);
bool caller_may_change(const json_t *caller, const char *namespace);
bool caller_has_expired(const json_t *caller, int64_t now);
/* The namespace that it means if it names none: `default` if it may, else its first. */
const char *caller_home(const json_t *caller);

/* A bucket for each caller, which holds two seconds' worth of requests. */
struct rates {
    struct bucket *buckets;
};

bool rates_admit(struct rates *rates, const char *name, int64_t per_second, int64_t now);
/* Forgets the buckets that are full again. */
void rates_sweep(struct rates *rates, int64_t now);
