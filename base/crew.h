/* Threads that do chores for the loop. Each chore is answered on the loop, by one thread's crew in order. */
#pragma once

#include "base/loop.h"

#include <stddef.h>

struct crew;

/* The first member of whatever is to be done. */
struct chore {
    struct chore *prev, *next;
};

struct crew_options {
    int threads;
    int most_at_once;                                 /* that a thread takes; 0 for all that wait */
    void (*work)(void *context, struct chore *first); /* on a thread, with a list of chores */
    void (*answer)(void *context, struct chore *chore);
    void *context;
};

struct crew *crew_start(struct event_base *loop, const struct crew_options *options);
void crew_submit(struct crew *crew, struct chore *chore);
/* Chores that have yet to be answered. */
size_t crew_backlog(const struct crew *crew);
/* Blocks until there is none. */
void crew_drain(struct crew *crew);
/* Drains it first. */
void crew_stop(struct crew *crew);
