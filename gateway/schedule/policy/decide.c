/* How every policy tells the driver what it has decided, and when it wants to look again. */
#include "gateway/schedule/policy/policy.h"

enum {
    /* This includes the work that a placement brings the loop afterwards: storing it, sending it and hearing
       of it. */
    EFFORT_OF_A_PLACEMENT = 4000,
    EFFORT_OF_A_ROLE = 50,
};

void schedule_wake_at(struct scheduling_pass *pass, int64_t moment)
{
    struct sweep *sweep = &pass->scheduler->sweep;

    sweep->next = sweep->next ? min64(sweep->next, moment) : moment;
}

void schedule_place(struct scheduling_pass *pass, struct workload *workload, struct candidate *candidate,
                    const struct fit *fit, bool backfills)
{
    struct reservation *reservation = workload->reservation;

    /* Dropping the reservation has the snapshot built again, which the fit must not outlive. */
    workload->reservation = NULL;
    pass->placed = true;
    pass->scheduler->effort += EFFORT_OF_A_PLACEMENT + EFFORT_OF_A_ROLE * fit->role_count;
    workload->shape->share->last_turn = ++workload->shape->queue->books->placements;
    workload_leave(workload);
    pass->decide(pass->context,
                 &(struct decision){.verb = DECIDE_PLACE,
                                    .workload = workload,
                                    .candidate = candidate,
                                    .fit = fit,
                                    .preempted_others = reservation && reservation_preempts(reservation),
                                    .backfills = backfills});
    if (reservation)
        reservation_drop(reservation);
}

void schedule_tell(struct scheduling_pass *pass, enum decision_verb verb, const struct allocation *allocation)
{
    pass->decide(pass->context, &(struct decision){.verb = verb,
                                                   .workload = allocation->workload,
                                                   .candidate = allocation->candidate});
}
