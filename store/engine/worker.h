/* A worker is a thread that owns one connection. Calls that queue up while it is busy share the next
 * transaction, and so one sync to disk; none is answered before that has committed. A call whose query fails
 * fails alone. */
#pragma once

#include "store/engine/call.h"

struct worker {
    const struct backend *backend;
    struct database *database;
    struct thread_pool *thread;
    char *failure;            /* This is why the last write failed. */
    struct store_call *group; /* While a group is open, calls join it. */
    struct shares *turns;     /* If this is set, each tenant has one call under way at most. */
    bool deposed;
    void (*committed)(void *context);
    void *context;
};

struct store {
    struct worker writer, reader;
    /* The scanner takes the reads that may go through many rows, so that no other read waits for those. */
    struct worker scanner;
    bool awaits_release;
};

bool worker_start(struct worker *worker, struct event_base *loop, const struct backend *backend,
                  const char *location, bool writer, struct error *error);
/* Takes over the call. */
void worker_submit(struct worker *worker, struct store_call *call);
/* Does a call's work on this thread, while the worker has no other. The call stays the caller's. */
bool worker_run_here(struct worker *worker, struct store_call *call, struct error *error);
void worker_stop(struct worker *worker);
