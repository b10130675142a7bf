/* A reservation keeps room and quota for one waiting job: what its victims are leaving, or what running jobs
 * will leave when they end. Nothing else is placed on what a reservation keeps. */
#include "gateway/schedule/policy/pass.h"

#include <utlist.h>

/* A report can lag behind a victim's end, and a ResourceQuota behind both. */
#define PATIENCE (10 * SECOND)

/* Each costs a fit whenever its cluster reports. */
enum { MOST_RESERVATIONS = 16 };
/* Of one queue, whose times are known. More would fill the GPUs a little better, and keep every job that is
 * too long to borrow waiting for much longer. */
enum { MOST_TIMED = 4 };

static bool outranks(const struct shape *shape, const struct reservation *reservation)
{
    const struct shape *holder = reservation->allocation->shape;

    if (reservation->preempts)
        return false;
    return shape->queue == holder->queue
               ? shape->priority > holder->priority
               : queue_borrows_from(holder->queue, shape->queue, &shape->demand, &holder->demand, COUNT_ALL);
}

static void set_in_force(struct reservation *reservation, bool counted, bool applied)
{
    reservation->allocation->candidate->stale |= reservation->applied != applied;
    reservation->applied = applied;
    if (reservation->counted == counted)
        return;
    reservation->counted = counted;
    allocation_recount(reservation->allocation);
}

/* The time of its room is worked out with its cluster's snapshot. */
static void time_quota(struct reservation *reservation)
{
    const struct scheduler *scheduler = reservation->scheduler;

    if (!reservation->has_quota)
        reservation->ready_at =
            scheduler->timed ? ends_quota_at(scheduler, reservation->allocation->shape) : NEVER;
}

struct reservation *reservation_make(struct scheduler *scheduler, struct workload *workload,
                                     struct candidate *candidate, const struct fit *fit, bool preempts)
{
    struct reservation *reservation = workload->reservation = xcalloc(1, sizeof *reservation),
                       *later = scheduler->reservations;

    *reservation = (struct reservation){
        .scheduler = scheduler,
        .allocation = allocation_create(workload, candidate, FORMAT("%p", (void *)reservation), fit),
        .preempts = preempts,
        .room_exists = true,
        .ready_at = NEVER,
        .has_quota =
            preempts || queue_room(workload->shape->queue, &workload->shape->demand, COUNT_ALL, NULL)};
    reservation->allocation->reservation = reservation;
    scheduler->reservations_made++;
    time_quota(reservation);
    while (later && (later->preempts || !(preempts || outranks(workload->shape, later))))
        later = later->next;
    DL_PREPEND_ELEM(scheduler->reservations, later, reservation);
    set_in_force(reservation, true, true);
    line_update(workload->shape);
    return reservation;
}

void reservation_restore(struct scheduler *scheduler, struct workload *workload, struct candidate *candidate,
                         struct allocation *victim)
{
    allocation_yield_to(victim, workload->reservation
                                    ? workload->reservation
                                    : reservation_make(scheduler, workload, candidate, NULL, true));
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
    allocation_destroy(scheduler, reservation->allocation);
    free(reservation);
    candidate->stale = true;
    scheduler_cluster_changed(scheduler, candidate);
    scheduler->eased = scheduler->version;
}

static void count_from(struct reservation *first, bool counted)
{
    for (struct reservation *reservation = first; reservation; reservation = reservation->next)
        set_in_force(reservation, counted, true);
}

/* It may start only where it displaces no earlier reservation, and there only if its own room is free. */
static bool try_to_place(struct pass *pass, struct reservation *reservation)
{
    struct scheduler *scheduler = pass->scheduler;
    struct allocation *allocation = reservation->allocation;
    struct reservation *later = reservation->next;
    struct wish wish = {allocation->shape, pass->now,
                        .counting = reservation->preempts ? COUNT_USED : COUNT_ALL};
    fit_auto fit = {0};
    struct candidate *candidate = NULL;

    count_from(reservation, false);
    bool has_quota = queue_room(allocation->shape->queue, &allocation->shape->demand, wish.counting, NULL);
    if (!reservation->preempts && has_quota != reservation->has_quota) {
        reservation->has_quota = has_quota;
        allocation->candidate->stale = true;
        scheduler_cluster_changed(scheduler, allocation->candidate);
        count_from(reservation, true);
        scheduler_refresh(scheduler);
        return has_quota && try_to_place(pass, reservation);
    }
    if (has_quota && reservation->room_is_free) {
        for (struct reservation *other = reservation; other; other = other->next)
            if (other->allocation->candidate == allocation->candidate)
                set_in_force(other, false, other != reservation && other->preempts);
        wish.only = allocation->candidate;
        scheduler_refresh(scheduler);
        allocation_wish(allocation, reservation->preempts);
        candidate = scheduler_choose(scheduler, &wish, &fit);
        allocation_wish(allocation, false);
    }
    /* Victims were stopped for this very room, so it is waited for. */
    if (has_quota && !candidate && !reservation->preempts) {
        wish = (struct wish){allocation->shape, pass->now, .except = allocation->candidate,
                             .since = allocation->shape->capped ? 0 : reservation->tried};
        candidate = scheduler_choose(scheduler, &wish, &fit);
        reservation->tried = scheduler->version;
    }
    if (candidate)
        schedule_place(pass, allocation->workload, candidate, &fit);
    count_from(candidate ? later : reservation, true);
    return candidate != NULL;
}

/* Victims may take their whole grace period, or never stop. After a while, room that has come free meanwhile
 * will do. */
static bool try_other_room(struct pass *pass, struct reservation *reservation)
{
    struct scheduler *scheduler = pass->scheduler;
    struct allocation *allocation = reservation->allocation;
    fit_auto fit = {0};

    if (!reservation->waits_since)
        reservation->waits_since = pass->now;
    if (pass->now < reservation->waits_since + PATIENCE) {
        schedule_wake_at(pass, reservation->waits_since + PATIENCE);
        return false;
    }
    if (reservation->tried == scheduler->version)
        return false;
    reservation->tried = scheduler->version;
    set_in_force(reservation, false, false);
    struct candidate *candidate =
        scheduler_choose(scheduler, &(struct wish){allocation->shape, pass->now, .only_free = true}, &fit);
    if (candidate)
        schedule_place(pass, allocation->workload, candidate, &fit);
    else
        set_in_force(reservation, true, true);
    return candidate != NULL;
}

static bool is_lost(struct pass *pass, struct reservation *reservation)
{
    struct allocation *allocation = reservation->allocation;
    enum counting counting = !reservation->preempts ? COUNT_NOTHING
                             : reservation->victims ? COUNT_USED_STAYING
                                                    : COUNT_USED;
    bool within_caps = queue_room(allocation->shape->queue, &allocation->shape->demand, counting, NULL);

    if (reservation->room_exists && within_caps &&
        scheduler_may_use(allocation->candidate, allocation->shape, pass->now, NULL)) {
        reservation->doubted_at = 0;
        return false;
    }
    if (!reservation->doubted_at)
        reservation->doubted_at = pass->now;
    if (reservation->preempts && pass->now < reservation->doubted_at + PATIENCE) {
        schedule_wake_at(pass, reservation->doubted_at + PATIENCE);
        return false;
    }
    return true;
}

/* Within its queue the highest priority decides, and only a queue with a guarantee outranks another. */
static bool is_outranked(const struct pass *pass, const struct reservation *reservation)
{
    if (reservation->preempts)
        return false;
    /* What the sweep has yet to reach may. */
    if (pass->resumed)
        return true;
    for (const struct share *share = pass->scheduler->lines; share; share = share->next) {
        const struct queue *queue = share->line[0]->queue;
        size_t count = queue == reservation->allocation->shape->queue ? 1
                       : queue_has_guarantee(queue)                   ? share->length
                                                                      : 0;

        for (size_t i = 0; i < count; i++)
            if (outranks(share->line[i], reservation))
                return true;
    }
    return false;
}

/* Returns whether it has been replaced by one that preempts the jobs that have outstayed their run times. */
static bool reclaim(struct pass *pass, struct reservation *reservation, struct allocation **overdue,
                    size_t count)
{
    struct scheduler *scheduler = pass->scheduler;
    const struct queue *queue = reservation->allocation->shape->queue;
    int64_t ready_at = reservation_ready_at(reservation);

    if (count && ready_at > pass->now && ready_at != NEVER)
        schedule_wake_at(pass, ready_at);
    if (!count || ready_at > pass->now || (reservation->room_is_free && reservation->has_quota) ||
        queue->check.pending || reservation->reclaimed == scheduler->version + count)
        return false;
    for (struct reservation *other = reservation; other; other = other->next)
        set_in_force(other, false, false);
    bool replaced = preempt_overdue(pass, reservation, overdue, count);
    if (!replaced && !queue->check.pending)
        reservation->reclaimed = scheduler->version + count;
    count_from(scheduler->reservations, true);
    return replaced;
}

bool reservations_advance(struct pass *pass, bool deferring)
{
    struct reservation *reservation, *next;
    size_t overdue_count;
    autofree struct allocation **overdue = backfill_find_overdue(pass, &overdue_count);
    bool changed = false;

    DL_FOREACH_SAFE(pass->scheduler->reservations, reservation, next) {
        scheduler_refresh(pass->scheduler);
        time_quota(reservation);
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

int64_t reservation_ready_at(const struct reservation *reservation)
{
    return reservation->preempts || !reservation->applied ? NEVER : reservation->ready_at;
}

/* One that has its quota lends only its room: without that quota, it would let go of the room. */
bool reservations_lend(struct scheduler *scheduler, int64_t until)
{
    bool lends_quota = false;

    for (struct reservation *each = scheduler->reservations; each; each = each->next) {
        bool lent = reservation_ready_at(each) != NEVER && reservation_ready_at(each) >= until;

        if (!each->has_quota && lent != each->lent)
            set_in_force(each, !lent, true);
        each->lent = lent;
        lends_quota |= lent && !each->has_quota;
    }
    return lends_quota;
}

/* Behind a reservation that is short of room, another would keep nothing. */
static bool takes_reservations(const struct scheduler *scheduler, const struct candidate *candidate,
                               const struct shape *shape)
{
    int count = 0, timed = 0;

    for (const struct reservation *each = scheduler->reservations; each; each = each->next) {
        const struct shape *holder = each->allocation->shape;

        if (each->allocation->candidate != candidate || each->preempts || outranks(shape, each))
            continue;
        count += holder == shape && !each->room_is_uncontested ? MOST_RESERVATIONS : 1;
        timed += holder->queue == shape->queue && each->ready_at != NEVER;
    }
    return count < MOST_RESERVATIONS && timed < MOST_TIMED;
}

bool reservations_reserve(struct pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;
    struct candidate *chosen = NULL;
    fit_auto best = {0};
    bool best_is_whole = false;
    int64_t soonest = NEVER;

    if (shape->no_reservation_at == scheduler->version ||
        !queue_room(shape->queue, &shape->demand, COUNT_RESERVED, NULL))
        return false;
    scheduler->effort += (int64_t)scheduler->candidate_count;
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        fit_auto fit = {0};

        if (!scheduler_may_use(candidate, shape, pass->now, NULL))
            continue;
        room_detail(scheduler, candidate);
        room_prepare(scheduler, candidate, shape);
        if (!takes_reservations(scheduler, candidate, shape))
            continue;
        bool whole = room_foresee(&fit, candidate, shape, ONCE_ENDED, COUNT_RESERVED);
        if (!whole && !room_foresee(&fit, candidate, shape, ONCE_BARE, COUNT_RESERVED))
            continue;
        int64_t ready_at = whole && candidate->first_end ? ends_ready_at(&fit, ONCE_ENDED) : NEVER;
        if (chosen && (whole != best_is_whole ? best_is_whole
                       : ready_at != soonest  ? ready_at > soonest
                                              : fit.price >= best.price))
            continue;
        soonest = ready_at;
        struct fit worse = best;
        best = fit;
        fit = worse;
        chosen = candidate;
        best_is_whole = whole;
    }
    if (chosen)
        reservation_make(scheduler, shape_first(shape), chosen, &best, false);
    else
        shape->no_reservation_at = scheduler->version;
    return chosen != NULL;
}

bool reservation_is_outranked_by(const struct reservation *reservation, const struct shape *shape)
{
    return outranks(shape, reservation);
}

bool reservations_are_outranked(const struct scheduler *scheduler, const struct shape *shape)
{
    for (const struct reservation *each = scheduler->reservations; each; each = each->next)
        if (outranks(shape, each))
            return true;
    return false;
}

void reservations_set_aside(struct scheduler *scheduler, const struct shape *shape)
{
    /* From the last, so that a queue keeps as many as its guarantee covers. */
    for (struct reservation *reservation = scheduler->reservations ? scheduler->reservations->prev : NULL;
         reservation; reservation = reservation == scheduler->reservations ? NULL : reservation->prev)
        if (outranks(shape, reservation))
            set_in_force(reservation, false, false);
}

void reservations_resolve(struct scheduler *scheduler, bool drop)
{
    struct reservation *reservation, *next;

    DL_FOREACH_SAFE(scheduler->reservations, reservation, next)
        if (!reservation->counted && drop)
            reservation_drop(reservation);
        else
            set_in_force(reservation, true, true);
}
