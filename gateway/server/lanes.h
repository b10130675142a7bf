/* Each caller's costly work waits in lanes of that caller's own, and only a little of it is under way at a
 * time. So however much one caller asks for, it takes little memory, and other callers' work goes on in
 * between. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct server;

enum lane_kind { LANE_FEEDS, LANE_LISTS, LANE_PODS };

struct lane_turn {
    void (*start)(void *context);
    void *context;
    struct lane *lane; /* NULL unless it waits, runs or keeps bytes */
    enum { TURN_WAITING, TURN_RUNNING, TURN_KEEPING } state;
    size_t kept;
    struct lane_turn *prev, *next;
};

/* `start` may be called before this returns. */
void lane_join(struct server *server, enum lane_kind kind, const char *caller, struct lane_turn *turn);
/* Ends a turn that leaves these bytes in memory until lane_leave. A lane that keeps too many starts no turn.
 */
void lane_keep(struct lane_turn *turn, size_t bytes);
/* Does nothing if it is in no lane. */
void lane_leave(struct lane_turn *turn);
