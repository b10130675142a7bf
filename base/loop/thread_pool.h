/* Threads that do tasks for the loop. Each task is answered on the loop, by one thread's thread pool in
 * order. */
#pragma once

#include "base/loop/loop.h"

#include <stddef.h>

struct thread_pool;

/* The first member of whatever is to be done. */
struct task {
    struct task *prev, *next;
    struct payer *payer; /* The task is answered as the work of whoever submitted it. */
    int64_t nanos;       /* The task's work adds the time that it took, which its payer is charged. */
};

struct thread_pool_options {
    int threads;
    int most_at_once; /* A thread takes this many tasks at once, or with 0 all that wait. */
    void (*work)(void *context, struct task *first); /* This runs on a thread, with a list of tasks. */
    void (*answer)(void *context, struct task *task);
    void *context;
};

struct thread_pool *thread_pool_start(struct event_base *loop, const struct thread_pool_options *options);
void thread_pool_submit(struct thread_pool *pool, struct task *task);
/* Tasks that have yet to be answered. */
size_t thread_pool_backlog(const struct thread_pool *pool);
/* Blocks until there is none. */
void thread_pool_drain(struct thread_pool *pool);
/* Drains it first. */
void thread_pool_stop(struct thread_pool *pool);
