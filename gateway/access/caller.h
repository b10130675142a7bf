/* Who is calling, and what they may see and change. Nothing here does I/O. */
#pragma once

#include "api/schema/problem.h"
#include "base/json/string_list.h"

enum access { ACCESS_OPEN, ACCESS_METRICS, ACCESS_VIEWER, ACCESS_USER, ACCESS_ADMIN };

/* The roles' names; NULL for ACCESS_OPEN, which is no role. */
extern const char *const access_names[ACCESS_ADMIN + 1];
enum access access_named(const char *name);

struct caller {
    char *name;
    enum access access;
    struct string_list namespaces; /* A caller with no namespace here has them all. */
    struct string_list writable;   /* If there are any, a user may change jobs only in these. */
    /* The caller may change jobs in these namespaces only for as long as each is a team's. */
    struct string_list teams;
    int64_t created_at, expires_at;
    bool revoked;
    int references;
};

/* A caller, as the audit log records them. */
struct actor {
    struct caller *caller;
    const char *address;
};

struct caller *caller_create(const char *name, enum access access);
struct caller *caller_retain(struct caller *caller);
/* Takes NULL. */
void caller_release(struct caller *caller);

/* Returns NULL if the caller sees all namespaces. */
const struct string_list *caller_namespaces(const struct caller *caller);
bool caller_sees(const struct caller *caller, const char *namespace);
/* The namespace that it means if it names none: `default` if it may, else its first. */
const char *caller_home(const struct caller *caller);

/* Returns whom the caller's work is charged to. A tenant is a set of namespaces, so tokens that have the same
 * ones are of one. One that has all is a tenant by itself. */
struct payer *caller_payer(const struct caller *caller);

bool caller_has_expired(const struct caller *caller, int64_t now);

/* These fill the problem if the answer is no. */
bool caller_is_valid(const struct caller *caller, int64_t now, struct problem *problem);
bool caller_has_role(const struct caller *caller, enum access access, struct problem *problem);
bool caller_may_change(const struct caller *caller, const char *namespace, struct problem *problem);
