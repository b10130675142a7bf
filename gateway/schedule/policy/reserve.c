/* Which waiting job gets a reservation and where, when it starts on that, and when it is given up. */
#include "gateway/schedule/policy/policy.h"

#include <utlist.h>

/* A report can lag behind a victim's end, and a ResourceQuota behind both. */
#define PATIENCE (10 * SECOND)

/* Each reservation costs a fit whenever its cluster reports. */
enum { MOST_RESERVATIONS = 16 };
/* One queue may have this many reservations whose times are known. More would fill the GPUs a little better,
 * and keep every job that is too long to borrow waiting for much longer. */
enum { MOST_TIMED = 4 };

/* The job may start only where it displaces no earlier reservation, and there only if its own room is free.
 */
static bool try_to_place(struct scheduling_pass *pass, struct reservation *reservation)
{
    struct scheduler *scheduler = pass->scheduler;
    struct allocation *allocation = reservation->allocation;
    struct reservation *later = reservation->next;
    struct wish wish = {.shape = allocation->shape,
                        .now = pass->now,
                        .counting = reservation_preempts(reservation) ? COUNT_USED : COUNT_ALL};
    fit_auto fit = {0};
    struct candidate *candidate = NULL;

    reservations_set_force(reservation, KEEPS_ONLY_ROOM);
    bool has_quota =
        queue_room(allocation->shape->queue, &allocation->shape->demand.total, wish.counting, NULL);
    if (!reservation_preempts(reservation) && has_quota != reservation_has_quota(reservation)) {
        reservation_set_quota(reservation, has_quota);
        reservations_set_force(reservation, KEEPS_ROOM_AND_QUOTA);
        scheduler_refresh(scheduler);
        return has_quota && try_to_place(pass, reservation);
    }
    if (has_quota && reservation->room == ROOM_FREE) {
        for (struct reservation *other = reservation; other; other = other->next)
            if (other->allocation->candidate == allocation->candidate)
                reservation_set_force(other, other != reservation && reservation_preempts(other)
                                                 ? KEEPS_ONLY_ROOM
                                                 : KEEPS_NOTHING);
        wish.only = allocation->candidate;
        scheduler_refresh(scheduler);
        allocation_wish(allocation, reservation_preempts(reservation));
        candidate = scheduler_choose(&wish, &fit);
        allocation_wish(allocation, false);
    }
    /* Victims were stopped for this very room, so it is waited for. */
    if (has_quota && !candidate && !reservation_preempts(reservation)) {
        wish = (struct wish){.shape = allocation->shape,
                             .now = pass->now,
                             .except = allocation->candidate,
                             .since = allocation->shape->tried.capped ? 0 : reservation->tried};
        candidate = scheduler_choose(&wish, &fit);
        reservation->tried = scheduler->version;
    }
    if (candidate)
        schedule_place(pass, allocation->workload, candidate, &fit, false);
    reservations_set_force(candidate ? later : reservation, KEEPS_ROOM_AND_QUOTA);
    return candidate != NULL;
}

/* Victims may take their whole grace period, or never stop. After a while, room that has come free meanwhile
 * will do. */
static bool try_other_room(struct scheduling_pass *pass, struct reservation *reservation)
{
    struct scheduler *scheduler = pass->scheduler;
    struct allocation *allocation = reservation->allocation;
    fit_auto fit = {0};

    if (!reservation->waits_for_victims_since)
        reservation->waits_for_victims_since = pass->now;
    if (pass->now < reservation->waits_for_victims_since + PATIENCE) {
        schedule_wake_at(pass, reservation->waits_for_victims_since + PATIENCE);
        return false;
    }
    if (reservation->tried == scheduler->version)
        return false;
    reservation->tried = scheduler->version;
    reservation_set_force(reservation, KEEPS_NOTHING);
    struct candidate *candidate = scheduler_choose(
        &(struct wish){.shape = allocation->shape, .now = pass->now, .only_free = true}, &fit);
    if (candidate)
        schedule_place(pass, allocation->workload, candidate, &fit, false);
    else
        reservation_set_force(reservation, KEEPS_ROOM_AND_QUOTA);
    return candidate != NULL;
}

static bool is_lost(struct scheduling_pass *pass, struct reservation *reservation)
{
    struct allocation *allocation = reservation->allocation;
    enum counting counting = COUNT_NOTHING;

    if (reservation_preempts(reservation))
        counting = reservation->victims ? COUNT_USED_STAYING : COUNT_USED;
    bool within_caps = queue_room(allocation->shape->queue, &allocation->shape->demand.total, counting, NULL);

    if (reservation->room != ROOM_GONE && within_caps &&
        scheduler_may_use(allocation->candidate, allocation->shape, pass->now, NULL)) {
        reservation->doubted_at = 0;
        return false;
    }
    if (!reservation->doubted_at)
        reservation->doubted_at = pass->now;
    if (reservation_preempts(reservation) && pass->now < reservation->doubted_at + PATIENCE) {
        schedule_wake_at(pass, reservation->doubted_at + PATIENCE);
        return false;
    }
    return true;
}

/* Within its queue the highest priority decides, and only a queue with a guarantee outranks another. */
static bool is_outranked(const struct scheduling_pass *pass, const struct reservation *reservation)
{
    if (reservation_preempts(reservation))
        return false;
    /* A shape that the sweep has yet to reach may outrank the reservation. */
    if (pass->resumed)
        return true;
    for (const struct share *share = pass->scheduler->lines; share; share = share->next) {
        const struct queue *queue = share->line[0]->queue;
        size_t count = queue_has_guarantee(queue) ? share->length : 0;

        if (queue == reservation->allocation->shape->queue)
            count = 1;
        for (size_t i = 0; i < count; i++)
            if (reservation_is_outranked_by(reservation, share->line[i]))
                return true;
    }
    return false;
}

/* Returns whether the reservation has been replaced by one that preempts the jobs that have outstayed their
 * run times. */
static bool reclaim(struct scheduling_pass *pass, struct reservation *reservation,
                    struct allocation **overdue, size_t count)
{
    struct scheduler *scheduler = pass->scheduler;
    const struct queue *queue = reservation->allocation->shape->queue;
    int64_t ready_at = reservation_ready_at(reservation);

    if (count && ready_at > pass->now && ready_at != NEVER)
        schedule_wake_at(pass, ready_at);
    if (!count || ready_at > pass->now ||
        (reservation->room == ROOM_FREE && reservation_has_quota(reservation)) ||
        queue->books->check.pending || reservation->reclaimed == scheduler->version + count)
        return false;
    reservations_set_force(reservation, KEEPS_NOTHING);
    bool replaced = preempt_overdue(pass, reservation, overdue, count);
    if (!replaced && !queue->books->check.pending)
        reservation->reclaimed = scheduler->version + count;
    reservations_set_force(scheduler->reservations, KEEPS_ROOM_AND_QUOTA);
    return replaced;
}

bool reservations_advance(struct scheduling_pass *pass, bool deferring)
{
    struct reservation *reservation, *next;
    size_t overdue_count;
    autofree struct allocation **overdue = backfill_find_overdue(pass, &overdue_count);
    bool changed = false;

    DL_FOREACH_SAFE(pass->scheduler->reservations, reservation, next) {
        scheduler_refresh(pass->scheduler);
        reservation_time_quota(reservation);
        if (is_lost(pass, reservation)) {
            reservation_drop(reservation);
            changed = true;
        } else if (!reservation->allocation->workload->frozen &&
                   !(deferring && is_outranked(pass, reservation)))
            changed |= reservation->victims ? try_other_room(pass, reservation)
                                            : try_to_place(pass, reservation) ||
                                                  reclaim(pass, reservation, overdue, overdue_count);
    }
    return changed;
}

/* Behind a reservation that is short of room, another would keep nothing. */
static bool takes_reservations(const struct scheduler *scheduler, const struct candidate *candidate,
                               const struct shape *shape)
{
    int count = 0, timed = 0;

    for (const struct reservation *each = scheduler->reservations; each; each = each->next) {
        const struct shape *holder = each->allocation->shape;

        if (each->allocation->candidate != candidate || reservation_preempts(each) ||
            reservation_is_outranked_by(each, shape))
            continue;
        count += holder == shape && each->room < ROOM_COMING ? MOST_RESERVATIONS : 1;
        timed += holder->queue == shape->queue && each->ready_at != NEVER;
    }
    return count < MOST_RESERVATIONS && timed < MOST_TIMED;
}

/* A cluster could reserve room on these terms. */
struct reservation_offer {
    bool whole; /* No earlier reservation needs any of the room. */
    int64_t ready_at;
    double price;
};

static bool is_better(const struct reservation_offer *offer, const struct reservation_offer *other)
{
    if (offer->whole != other->whole)
        return offer->whole;
    return offer->ready_at != other->ready_at ? offer->ready_at < other->ready_at
                                              : offer->price < other->price;
}

bool reservations_reserve(struct scheduling_pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;
    struct candidate *chosen = NULL;
    fit_auto best = {0};
    struct reservation_offer best_offer = {0};

    if (shape->tried.no_reservation_at == scheduler->version ||
        !queue_room(shape->queue, &shape->demand.total, COUNT_RESERVED, NULL))
        return false;
    scheduler->effort += (int64_t)scheduler->candidate_count;
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        fit_auto fit = {0};

        if (!scheduler_may_use(candidate, shape, pass->now, NULL))
            continue;
        room_detail(candidate);
        room_prepare(candidate, shape);
        if (!takes_reservations(scheduler, candidate, shape))
            continue;
        bool whole = room_foresee(&fit, candidate, shape, ONCE_ENDED, COUNT_RESERVED);
        if (!whole && !room_foresee(&fit, candidate, shape, ONCE_BARE, COUNT_RESERVED))
            continue;
        int64_t ready_at = whole && candidate->first_end ? room_ready_at(&fit, ONCE_ENDED) : NEVER;
        struct reservation_offer offer = {.whole = whole, .ready_at = ready_at, .price = fit.price};
        if (chosen && !is_better(&offer, &best_offer))
            continue;
        fit_swap(&best, &fit);
        best_offer = offer;
        chosen = candidate;
    }
    if (chosen)
        reservation_make(shape_first(shape), chosen, &best, false);
    else
        shape->tried.no_reservation_at = scheduler->version;
    return chosen != NULL;
}
