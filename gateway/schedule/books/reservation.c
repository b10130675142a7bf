/* A reservation keeps room and quota for one waiting job: what its victims are leaving, or what running jobs
 * will leave when they end. Nothing else is placed on what a reservation keeps. */
#include "gateway/schedule/books/books.h"

#include <utlist.h>

bool reservation_is_outranked_by(const struct reservation *reservation, const struct shape *shape)
{
    const struct shape *holder = reservation->allocation->shape;

    if (reservation_preempts(reservation))
        return false;
    return shape->queue == holder->queue
               ? shape->terms.priority > holder->terms.priority
               : queue_borrows_from(holder->queue, shape->queue, &shape->demand.total, &holder->demand.total,
                                    COUNT_ALL);
}

void reservation_set_force(struct reservation *reservation, enum reservation_force force)
{
    enum reservation_force old = reservation->force;

    reservation->force = force;
    reservation->allocation->candidate->stale |= (old == KEEPS_NOTHING) != (force == KEEPS_NOTHING);
    if ((old == KEEPS_ROOM_AND_QUOTA) != (force == KEEPS_ROOM_AND_QUOTA))
        allocation_recount(reservation->allocation);
}

void reservations_set_force(struct reservation *first, enum reservation_force force)
{
    for (struct reservation *each = first; each; each = each->next)
        reservation_set_force(each, force);
}

void reservation_set_quota(struct reservation *reservation, bool has_quota)
{
    reservation->state = has_quota ? RESERVATION_AWAITS_ROOM : RESERVATION_AWAITS_QUOTA;
    reservation->allocation->candidate->stale = true;
    candidate_changed(reservation->allocation->candidate);
}

void reservation_time_quota(struct reservation *reservation)
{
    const struct scheduler *scheduler = reservation->scheduler;

    if (!reservation_has_quota(reservation))
        reservation->ready_at =
            scheduler->timed ? ends_quota_at(scheduler, reservation->allocation->shape) : NEVER;
}

static enum reservation_state first_state(const struct shape *shape, bool preempts)
{
    if (preempts)
        return RESERVATION_PREEMPTS;
    return queue_room(shape->queue, &shape->demand.total, COUNT_ALL, NULL) ? RESERVATION_AWAITS_ROOM
                                                                           : RESERVATION_AWAITS_QUOTA;
}

struct reservation *reservation_make(struct workload *workload, struct candidate *candidate,
                                     const struct fit *fit, bool preempts)
{
    struct scheduler *scheduler = candidate->scheduler;
    struct reservation *reservation = workload->reservation = xcalloc(1, sizeof *reservation),
                       *later = scheduler->reservations;

    *reservation = (struct reservation){
        .scheduler = scheduler,
        .allocation = allocation_create(workload, candidate, FORMAT("%p", (void *)reservation), fit),
        .state = first_state(workload->shape, preempts),
        .room = ROOM_CONTESTED,
        .ready_at = NEVER};
    reservation->allocation->reservation = reservation;
    scheduler->reservations_made++;
    reservation_time_quota(reservation);
    while (later && (reservation_preempts(later) ||
                     !(preempts || reservation_is_outranked_by(later, workload->shape))))
        later = later->next;
    DL_PREPEND_ELEM(scheduler->reservations, later, reservation);
    reservation_set_force(reservation, KEEPS_ROOM_AND_QUOTA);
    line_update(workload->shape);
    return reservation;
}

void allocation_restore_yield(struct allocation *allocation, struct workload *beneficiary,
                              struct candidate *candidate)
{
    if (!beneficiary->reservation)
        reservation_make(beneficiary, candidate, NULL, true);
    allocation_yield_to(allocation, beneficiary->reservation);
}

void reservation_drop(struct reservation *reservation)
{
    struct scheduler *scheduler = reservation->scheduler;
    struct candidate *candidate = reservation->allocation->candidate;

    for (size_t i = 0; i < scheduler->candidate_count && reservation->victims; i++)
        for (struct allocation *allocation = scheduler->candidates[i]->allocations; allocation;
             allocation = allocation->hh.next)
            if (allocation->yields_to == reservation)
                allocation_yield_to(allocation, NULL);
    reservation->allocation->workload->reservation = NULL;
    line_update(reservation->allocation->workload->shape);
    DL_DELETE(scheduler->reservations, reservation);
    allocation_destroy(reservation->allocation);
    free(reservation);
    candidate->stale = true;
    candidate_changed(candidate);
    scheduler->eased = scheduler->version;
}

int64_t reservation_ready_at(const struct reservation *reservation)
{
    return reservation_preempts(reservation) || reservation->force == KEEPS_NOTHING ? NEVER
                                                                                    : reservation->ready_at;
}

/* A reservation that has its quota lends only its room: without that quota, it would let go of the room. */
bool reservations_lend(struct scheduler *scheduler, int64_t until)
{
    bool lends_quota = false;

    for (struct reservation *each = scheduler->reservations; each; each = each->next) {
        bool lent = reservation_ready_at(each) != NEVER && reservation_ready_at(each) >= until;

        if (!reservation_has_quota(each) && lent != each->lent)
            reservation_set_force(each, lent ? KEEPS_ONLY_ROOM : KEEPS_ROOM_AND_QUOTA);
        each->lent = lent;
        lends_quota |= lent && !reservation_has_quota(each);
    }
    return lends_quota;
}

bool reservations_are_outranked(const struct scheduler *scheduler, const struct shape *shape)
{
    for (const struct reservation *each = scheduler->reservations; each; each = each->next)
        if (reservation_is_outranked_by(each, shape))
            return true;
    return false;
}

void reservations_set_aside(struct scheduler *scheduler, const struct shape *shape)
{
    /* The last goes first, so that a queue keeps as many reservations as its guarantee covers. */
    for (struct reservation *reservation = scheduler->reservations ? scheduler->reservations->prev : NULL;
         reservation; reservation = reservation == scheduler->reservations ? NULL : reservation->prev)
        if (reservation_is_outranked_by(reservation, shape))
            reservation_set_force(reservation, KEEPS_NOTHING);
}

void reservations_resolve(struct scheduler *scheduler, bool drop)
{
    struct reservation *reservation, *next;

    DL_FOREACH_SAFE(scheduler->reservations, reservation, next)
        if (reservation->force != KEEPS_ROOM_AND_QUOTA && drop)
            reservation_drop(reservation);
        else
            reservation_set_force(reservation, KEEPS_ROOM_AND_QUOTA);
}
