/* Locks are taken in one order: a job's name, and then the settings, which jobs' changes share. */
#include "gateway/access/permit.h"

#include <uthash.h>

struct name_lock {
    struct lock lock;
    int users;
    UT_hash_handle hh;
    char key[];
};

struct permits {
    struct lock settings;
    struct name_lock *names;
};

struct permits *permits_create(void)
{
    return xcalloc(1, sizeof(struct permits));
}

static struct name_lock *use_name(struct permits *permits, const char *key)
{
    size_t length = strlen(key);
    struct name_lock *name;

    HASH_FIND(hh, permits->names, key, length, name);
    if (!name) {
        name = xcalloc(1, sizeof *name + length + 1);
        memcpy(name->key, key, length + 1);
        HASH_ADD_KEYPTR(hh, permits->names, name->key, length, name);
    }
    name->users++;
    return name;
}

static void leave_name(struct permits *permits, struct name_lock *name)
{
    if (--name->users)
        return;
    HASH_DEL(permits->names, name);
    free(name);
}

static void on_settings(void *context)
{
    struct permit *permit = context;

    permit->held = true;
    if (caller_is_valid(permit->actor.caller, clock_now(), permit->problem)) {
        permit->granted(permit->context);
        return;
    }
    permit_release(permit);
    permit->refused(permit->context);
}

static void ask_for_settings(void *context)
{
    struct permit *permit = context;

    permit->request = (struct lock_request){!permit->name, on_settings, permit};
    lock_acquire(&permit->permits->settings, &permit->request);
}

void permit_ask_for_job(struct permit *permit, struct permits *permits, const char *namespace,
                        const char *name)
{
    struct name_lock *own = use_name(permits, FORMAT("%s/%s", namespace, name));

    permit->permits = permits;
    permit->name = own;
    permit->request = (struct lock_request){true, ask_for_settings, permit};
    /* The permit may be granted and released before lock_acquire is done with the lock. */
    own->users++;
    lock_acquire(&own->lock, &permit->request);
    leave_name(permits, own);
}

void permit_ask_for_settings(struct permit *permit, struct permits *permits)
{
    permit->permits = permits;
    permit->name = NULL;
    ask_for_settings(permit);
}

struct audit_record permit_audit(const struct permit *permit, const char *action, const char *subject,
                                 const char *detail)
{
    if (!permit->held)
        abort();
    return (struct audit_record){permit->actor.caller->name, permit->actor.address, action, subject, detail};
}

void permit_release(struct permit *permit)
{
    if (!permit->held)
        return;
    permit->held = false;
    lock_release(&permit->permits->settings);
    if (!permit->name)
        return;
    lock_release(&permit->name->lock);
    leave_name(permit->permits, permit->name);
}
