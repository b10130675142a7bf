/* A readers-writer lock for work that spans turns of the loop. It is granted in the order that it was asked
 * for, and blocks no thread. */
#pragma once

#include <stdbool.h>

struct lock_request {
    bool exclusive;
    void (*granted)(void *context);
    void *context;
    struct payer *payer;
    struct lock_request *prev, *next;
};

struct lock {
    struct lock_request *waiting;
    int holders;
    bool exclusive, granting;
};

/* `request` must last until it is granted, which may be before this returns. */
void lock_acquire(struct lock *lock, struct lock_request *request);
void lock_release(struct lock *lock);
