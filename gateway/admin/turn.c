#include "gateway/admin/turn.h"

void turn_ask(struct turn *turn, struct actor actor)
{
    turn->permit = (struct permit){actor, turn->granted, turn_refuse, &turn->problem, turn};
    permit_ask_for_settings(&turn->permit, turn->admin->uses.permits);
}

void turn_finish(struct turn *turn, struct admin_result result)
{
    turn->done(turn->context, &turn->problem, &result);
    permit_release(&turn->permit);
    problem_clear(&turn->problem);
    if (turn->clear)
        turn->clear(turn);
    free(turn);
}

void turn_refuse(void *turn)
{
    turn_finish(turn, (struct admin_result){0});
}
