#include "base/loop/lock.h"

#include "base/loop/payer.h"

#include <stddef.h>
#include <utlist.h>

/* A holder that lets go at once comes back here. The outer loop then goes on for it, so that a long line of
 * such holders does not deepen the stack. */
static void grant(struct lock *lock)
{
    if (lock->granting)
        return;
    lock->granting = true;
    while (lock->waiting && (!lock->holders || !(lock->exclusive || lock->waiting->exclusive))) {
        struct lock_request *request = lock->waiting;

        DL_DELETE(lock->waiting, request);
        lock->holders++;
        lock->exclusive = request->exclusive;
        ON_BEHALF_OF(request->payer);
        request->granted(request->context);
    }
    lock->granting = false;
}

void lock_acquire(struct lock *lock, struct lock_request *request)
{
    request->payer = payer_current();
    DL_APPEND(lock->waiting, request);
    grant(lock);
}

void lock_release(struct lock *lock)
{
    lock->holders--;
    grant(lock);
}
