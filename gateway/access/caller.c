#include "gateway/access/caller.h"

#include "base/loop/payer.h"

const char *const access_names[] = {NULL, "metrics", "viewer", "user", "admin"};

enum access access_named(const char *name)
{
    return max_int(text_index(name, access_names, ARRAY_LEN(access_names)), ACCESS_OPEN);
}

struct caller *caller_create(const char *name, enum access access)
{
    struct caller *caller = xcalloc(1, sizeof *caller);

    *caller = (struct caller){xstrdup(name), access, .references = 1};
    return caller;
}

struct caller *caller_retain(struct caller *caller)
{
    caller->references++;
    return caller;
}

void caller_release(struct caller *caller)
{
    if (!caller || --caller->references)
        return;
    string_list_clear(&caller->namespaces);
    string_list_clear(&caller->writable);
    string_list_clear(&caller->teams);
    free(caller->name);
    free(caller);
}

const struct string_list *caller_namespaces(const struct caller *caller)
{
    return caller->namespaces.count ? &caller->namespaces : NULL;
}

bool caller_sees(const struct caller *caller, const char *namespace)
{
    return caller->access >= ACCESS_VIEWER &&
           (!caller->namespaces.count || string_list_has(&caller->namespaces, namespace));
}

const char *caller_home(const struct caller *caller)
{
    return caller->namespaces.count && !caller_sees(caller, "default") ? caller->namespaces.items[0]
                                                                       : "default";
}

struct payer *caller_payer(const struct caller *caller)
{
    text_auto name = {0};

    for (size_t i = 0; i < caller->namespaces.count; i++)
        text_join(&name, ",", "%s", caller->namespaces.items[i]);
    if (!name.length)
        text_printf(&name, "all of %s", caller->name);
    return payer_get(name.data, caller->name, caller->access == ACCESS_ADMIN);
}

bool caller_has_expired(const struct caller *caller, int64_t now)
{
    return caller->expires_at && caller->expires_at <= now;
}

bool caller_is_valid(const struct caller *caller, int64_t now, struct problem *problem)
{
    if (caller->revoked)
        return problem_set(problem, PROBLEM_UNAUTHORIZED, NULL, "the token is not known here");
    return !caller_has_expired(caller, now) ||
           problem_set(problem, PROBLEM_UNAUTHORIZED, NULL,
                       "the token has expired; ask an admin for a new one");
}

bool caller_has_role(const struct caller *caller, enum access access, struct problem *problem)
{
    if (caller->access >= access)
        return true;
    if (caller->access == ACCESS_OPEN)
        return problem_set(problem, PROBLEM_FORBIDDEN, NULL,
                           "none of the token's groups has a role here; an admin maps them in oidc.groups");
    return problem_set(problem, PROBLEM_FORBIDDEN, NULL, "this needs the role %s, and the token has %s",
                       access_names[access], access_names[caller->access]);
}

bool caller_may_change(const struct caller *caller, const char *namespace, struct problem *problem)
{
    return (caller->access >= ACCESS_USER && caller_sees(caller, namespace) &&
            (!caller->writable.count || string_list_has(&caller->writable, namespace))) ||
           problem_set(problem, PROBLEM_FORBIDDEN, "metadata.namespace",
                       "the token may change no job in namespace %.100s; `muster whoami` shows its own",
                       namespace);
}
