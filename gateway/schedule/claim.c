/* Claims keep room and quota for one waiting job: what its victims are leaving, or, as a reservation, what
 * running jobs will leave when they end. Nothing else is placed on what a claim keeps. */
#include "gateway/schedule/pass.h"

#include <utlist.h>

/* A report can lag behind a victim's end, and a ResourceQuota behind both. */
#define PATIENCE (10 * SECOND)

/* Each costs a fit whenever its cluster reports. */
enum { MOST_RESERVATIONS = 16 };

static bool outranks(const struct shape *shape, const struct claim *claim)
{
    const struct shape *holder = claim->run->shape;

    if (claim->preempts)
        return false;
    return shape->queue == holder->queue
               ? shape->priority > holder->priority
               : queue_borrows_from(holder->queue, shape->queue, &shape->demand, &holder->demand, COUNT_ALL);
}

static void set_in_force(struct claim *claim, bool counted, bool applied)
{
    claim->run->candidate->stale |= claim->applied != applied;
    claim->applied = applied;
    if (claim->counted == counted)
        return;
    claim->counted = counted;
    run_recount(claim->run);
}

struct claim *claim_make(struct scheduler *scheduler, struct ticket *ticket, struct candidate *candidate,
                         const struct fit *fit, bool preempts)
{
    struct claim *claim = ticket->claim = xcalloc(1, sizeof *claim), *later = scheduler->claims;

    *claim = (struct claim){
        .scheduler = scheduler,
        .run = run_create(ticket, candidate, FORMAT("%p", (void *)claim), fit),
        .preempts = preempts,
        .sound = true,
        .has_quota = preempts || queue_room(ticket->shape->queue, &ticket->shape->demand, COUNT_ALL, NULL)};
    claim->run->claim = claim;
    while (later && (later->preempts || !(preempts || outranks(ticket->shape, later))))
        later = later->next;
    DL_PREPEND_ELEM(scheduler->claims, later, claim);
    set_in_force(claim, true, true);
    return claim;
}

void claim_restore(struct scheduler *scheduler, struct ticket *ticket, struct candidate *candidate,
                   struct run *victim)
{
    run_yield_to(victim,
                 ticket->claim ? ticket->claim : claim_make(scheduler, ticket, candidate, NULL, true));
}

void claim_drop(struct claim *claim)
{
    struct scheduler *scheduler = claim->scheduler;
    struct candidate *candidate = claim->run->candidate;

    for (size_t i = 0; i < scheduler->candidate_count && claim->victims; i++)
        for (struct run *run = scheduler->candidates[i]->runs; run; run = run->hh.next)
            if (run->yields_to == claim)
                run_yield_to(run, NULL);
    claim->run->ticket->claim = NULL;
    DL_DELETE(scheduler->claims, claim);
    run_destroy(scheduler, claim->run);
    free(claim);
    candidate->stale = true;
    scheduler_cluster_changed(scheduler, candidate);
    scheduler->eased = scheduler->version;
}

static void count_from(struct claim *first, bool counted)
{
    for (struct claim *claim = first; claim; claim = claim->next)
        set_in_force(claim, counted, true);
}

/* It may start only where it displaces no earlier claim, and there only if its own room is free. */
static bool try_to_place(struct pass *pass, struct claim *claim)
{
    struct scheduler *scheduler = pass->scheduler;
    struct run *run = claim->run;
    struct claim *later = claim->next;
    struct wish wish = {run->shape, pass->now, .counting = claim->preempts ? COUNT_USED : COUNT_ALL};
    fit_auto fit = {0};
    struct candidate *candidate = NULL;

    count_from(claim, false);
    bool has_quota = queue_room(run->shape->queue, &run->shape->demand, wish.counting, NULL);
    if (!claim->preempts && has_quota != claim->has_quota) {
        claim->has_quota = has_quota;
        run->candidate->stale = true;
        scheduler_cluster_changed(scheduler, run->candidate);
        count_from(claim, true);
        scheduler_refresh(scheduler);
        return has_quota && try_to_place(pass, claim);
    }
    if (has_quota && claim->met) {
        for (struct claim *other = claim; other; other = other->next)
            if (other->run->candidate == run->candidate)
                set_in_force(other, false, other != claim && other->preempts);
        wish.only = run->candidate;
        scheduler_refresh(scheduler);
        run_wish(run, claim->preempts);
        candidate = scheduler_choose(scheduler, &wish, &fit);
        run_wish(run, false);
    }
    /* Victims were stopped for this very room, so it is waited for. */
    if (has_quota && !candidate && !claim->preempts) {
        wish = (struct wish){run->shape, pass->now, .except = run->candidate,
                             .since = run->shape->capped ? 0 : claim->tried};
        candidate = scheduler_choose(scheduler, &wish, &fit);
        claim->tried = scheduler->version;
    }
    if (candidate)
        schedule_place(pass, run->ticket, candidate, &fit);
    count_from(candidate ? later : claim, true);
    return candidate != NULL;
}

static bool is_lost(struct pass *pass, struct claim *claim)
{
    struct run *run = claim->run;
    enum counting counting = !claim->preempts ? COUNT_NOTHING
                             : claim->victims ? COUNT_USED_STAYING
                                              : COUNT_USED;
    bool within_caps = queue_room(run->shape->queue, &run->shape->demand, counting, NULL);

    if (claim->sound && within_caps && scheduler_may_use(run->candidate, run->shape, pass->now, NULL)) {
        claim->doubted_at = 0;
        return false;
    }
    if (!claim->doubted_at)
        claim->doubted_at = pass->now;
    if (claim->preempts && pass->now < claim->doubted_at + PATIENCE) {
        schedule_wake_at(pass, claim->doubted_at + PATIENCE);
        return false;
    }
    return true;
}

static bool is_outranked(const struct scheduler *scheduler, const struct claim *claim)
{
    for (const struct shape *shape = scheduler->shapes; shape; shape = shape->hh.next)
        if (shape_first(shape) && outranks(shape, claim))
            return true;
    return false;
}

bool claims_advance(struct pass *pass, bool deferring)
{
    struct claim *claim, *next;
    bool changed = false;

    DL_FOREACH_SAFE(pass->scheduler->claims, claim, next) {
        scheduler_refresh(pass->scheduler);
        if (is_lost(pass, claim)) {
            claim_drop(claim);
            changed = true;
        } else if (!claim->victims && !(deferring && is_outranked(pass->scheduler, claim)))
            changed |= try_to_place(pass, claim);
    }
    return changed;
}

/* Behind a reservation that is short of room, another would keep nothing. */
static bool takes_reservations(const struct scheduler *scheduler, const struct candidate *candidate,
                               const struct shape *shape)
{
    const struct claim *claim;
    int count = 0;

    DL_FOREACH(scheduler->claims, claim)
        if (claim->run->candidate == candidate && !claim->preempts && !outranks(shape, claim))
            count += claim->run->shape == shape && !claim->whole ? MOST_RESERVATIONS : 1;
    return count < MOST_RESERVATIONS;
}

bool claims_reserve(struct pass *pass, struct shape *shape)
{
    struct scheduler *scheduler = pass->scheduler;
    struct candidate *chosen = NULL;
    fit_auto best = {0};
    bool best_is_whole = false;

    if (shape->unreserved == scheduler->version ||
        !queue_room(shape->queue, &shape->demand, COUNT_RESERVED, NULL))
        return false;
    pass->effort++;
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        fit_auto fit = {0};

        if (!scheduler_may_use(candidate, shape, pass->now, NULL))
            continue;
        room_detail(scheduler, candidate);
        if (!takes_reservations(scheduler, candidate, shape))
            continue;
        bool whole = room_foresee(&fit, candidate, shape, ONCE_ENDED, COUNT_RESERVED);
        if (!whole && !room_foresee(&fit, candidate, shape, ONCE_BARE, COUNT_RESERVED))
            continue;
        if (chosen && (whole != best_is_whole ? best_is_whole : fit.price >= best.price))
            continue;
        struct fit worse = best;
        best = fit;
        fit = worse;
        chosen = candidate;
        best_is_whole = whole;
    }
    if (chosen)
        claim_make(scheduler, shape_first(shape), chosen, &best, false);
    else
        shape->unreserved = scheduler->version;
    return chosen != NULL;
}

bool claims_set_aside(struct scheduler *scheduler, const struct shape *shape)
{
    bool any = false;

    /* From the last, so that a queue keeps as many as its guarantee covers. */
    for (struct claim *claim = scheduler->claims ? scheduler->claims->prev : NULL; claim;
         claim = claim == scheduler->claims ? NULL : claim->prev) {
        if (!outranks(shape, claim))
            continue;
        set_in_force(claim, false, false);
        any = true;
    }
    return any;
}

void claims_resolve(struct scheduler *scheduler, bool drop)
{
    struct claim *claim, *next;

    DL_FOREACH_SAFE(scheduler->claims, claim, next)
        if (!claim->counted && drop)
            claim_drop(claim);
        else
            set_in_force(claim, true, true);
}
