/* A flexible job starts as its gang. Each pod beyond that is granted here, within its queue's caps and on
 * room that is free and unclaimed, whoever asked for it. */
#include "gateway/schedule/pass.h"

/* While others ask too, a turn grants this part of what is lacking. */
enum { TURNS = 8 };

bool grow_is_wanted(const struct scheduler *scheduler, const struct run *run)
{
    bool lacks = false;

    if (!run->shape->reaches || run->claim || run->stopping || run->sought == scheduler->version ||
        run->candidate->trouble)
        return false;
    for (const struct seat *seat = run->seats; seat < run->seats + run->shape->gang.role_count; seat++) {
        /* Pods that it gave up must be gone first, or the two could not be told apart. */
        if (seat->held > seat->pods)
            return false;
        lacks |= seat->pods < seat->wanted;
    }
    return lacks;
}

bool grow(struct pass *pass, struct run *run, bool alone)
{
    bool grown = false;

    /* It may have been displaced since it got in line. */
    if (!grow_is_wanted(pass->scheduler, run))
        return false;
    scheduler_refresh(pass->scheduler);
    pass->effort++;
    for (int role = 0; role < run->shape->gang.role_count; role++) {
        const struct seat *seat = &run->seats[role];
        int lacking = seat->wanted - seat->pods;
        resources_auto charge = {0};

        if (lacking <= 0 || seat->unplaced)
            continue;
        charge_add(&charge, &seat->requests, seat->model, 1);
        int allowed = min_int(alone ? lacking : (lacking + TURNS - 1) / TURNS,
                              queue_room(run->shape->queue, &charge, COUNT_ALL, NULL));
        int found = allowed ? room_take_extras(run, role, seat->pods, allowed) : 0;
        if (found)
            run_set_pods(run, role, seat->pods + found);
        grown |= found > 0;
    }
    if (grown)
        pass->decide(pass->context, &(struct decision){DECIDE_RESIZE, run->ticket, run->candidate});
    else
        run->sought = pass->scheduler->version;
    return grown;
}
