#include "gateway/server/lanes.h"

#include "gateway/server/state.h"

#include <utlist.h>

enum { MOST_RUNNING = 2, MOST_KEPT = 32 << 20 };

struct lane {
    struct server *server;
    char *key;
    struct lane_turn *waiting;
    int turns, running;
    size_t kept;
    bool starting; /* a turn that ends at once then does not deepen the stack */
    UT_hash_handle hh;
};

static void advance(struct lane *lane)
{
    if (lane->starting)
        return;
    lane->starting = true;
    while (lane->waiting && lane->running < MOST_RUNNING && lane->kept < MOST_KEPT) {
        struct lane_turn *turn = lane->waiting;

        DL_DELETE(lane->waiting, turn);
        turn->state = TURN_RUNNING;
        lane->running++;
        turn->start(turn->context);
    }
    lane->starting = false;
    if (lane->turns)
        return;
    HASH_DEL(lane->server->lanes, lane);
    free(lane->key);
    free(lane);
}

void lane_join(struct server *server, enum lane_kind kind, const char *caller, struct lane_turn *turn)
{
    autofree char *key = xasprintf("%d %s", (int)kind, caller);
    struct lane *lane;

    HASH_FIND_STR(server->lanes, key, lane);
    if (!lane) {
        lane = xcalloc(1, sizeof *lane);
        *lane = (struct lane){server, xstrdup(key)};
        HASH_ADD_KEYPTR(hh, server->lanes, lane->key, strlen(key), lane);
    }
    *turn = (struct lane_turn){turn->start, turn->context, lane, TURN_WAITING};
    lane->turns++;
    DL_APPEND(lane->waiting, turn);
    advance(lane);
}

void lane_keep(struct lane_turn *turn, size_t bytes)
{
    turn->state = TURN_KEEPING;
    turn->kept = bytes;
    turn->lane->kept += bytes;
    turn->lane->running--;
    advance(turn->lane);
}

void lane_leave(struct lane_turn *turn)
{
    struct lane *lane = turn->lane;

    if (!lane)
        return;
    if (turn->state == TURN_WAITING)
        DL_DELETE(lane->waiting, turn);
    lane->running -= turn->state == TURN_RUNNING;
    lane->kept -= turn->kept;
    lane->turns--;
    turn->lane = NULL;
    advance(lane);
}
