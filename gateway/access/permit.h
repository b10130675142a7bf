/* A permit is a caller's turn to make one change. From its grant until the change is committed and has taken
 * effect, no other caller can change the job of that name, or any queue, cluster, token or namespace. So what
 * is checked under a permit still holds when the write commits, and changes come out as in some serial order.
 * Jobs of different names change side by side, and share commits. */
#pragma once

#include "base/loop/lock.h"
#include "gateway/access/caller.h"
#include "store/store.h"

struct permits;

struct permit {
    /* Set these before asking. One of the two functions is called, perhaps at once. */
    struct actor actor;
    void (*granted)(void *context);
    void (*refused)(void *context); /* This is called if the caller's token has gone meanwhile. */
    struct problem *problem;        /* This then says so. */
    void *context;

    struct permits *permits;
    struct name_lock *name;
    struct lock_request request;
    bool held;
};

struct permits *permits_create(void);

void permit_ask_for_job(struct permit *permit, struct permits *permits, const char *namespace,
                        const char *name);
/* This one is held with no other. */
void permit_ask_for_settings(struct permit *permit, struct permits *permits);
/* The record that the change is committed with. The permit must be held. */
struct audit_record permit_audit(const struct permit *permit, const char *action, const char *subject,
                                 const char *detail);
/* Does nothing if it is not held. */
void permit_release(struct permit *permit);
