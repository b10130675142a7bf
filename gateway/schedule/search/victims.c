#include "gateway/schedule/search/victims.h"

enum {
    MOST_IN_FULL = 24, /* Of more cuts than this, only the cheapest that suffice are searched. */
    /* Once every cut has been weighed, this many more fits are made, or fewer if they take long. */
    MOST_SECOND_THOUGHTS = 200,
};

struct victim_search {
    struct victims *best;
    struct shape *shape;
    struct candidate *candidate;
    struct cut *cuts;
    bool *made;
    size_t count;
    int64_t fits_left;
};

static void make(const struct cut *cut, bool made)
{
    if (cut->role == CUT_WHOLE)
        cut->allocation->cut = made;
    else
        cut->allocation->roles[cut->role].cut += made ? 1 : -1;
    allocation_recount(cut->allocation);
}

static void set(struct victim_search *search, size_t index, bool made)
{
    if (search->made[index] != made)
        make(&search->cuts[index], made);
    search->made[index] = made;
}

static void make_first(struct victim_search *search, size_t count)
{
    for (size_t i = 0; i < search->count; i++)
        set(search, i, i < count);
}

static bool fits(struct victim_search *search, struct fit *fit)
{
    search->fits_left--;
    return queue_room(search->shape->queue, &search->shape->demand.total, COUNT_STAYING, NULL) &&
           room_foresee(fit, search->candidate, search->shape, ONCE_LEFT, COUNT_STAYING) && !fit->unproven;
}

static bool suffices(struct victim_search *search)
{
    fit_auto fit = {0};

    return fits(search, &fit);
}

/* A queue loses nothing more once it is down to its guarantee. */
static bool is_allowed(const struct victim_search *search, const struct cut *cut)
{
    const struct queue *queue = cut->allocation->shape->queue;

    return cut->outstayed || queue == search->shape->queue ||
           queue_may_reclaim(search->shape->queue, &search->shape->demand.total, queue,
                             &cut->allocation->charge);
}

static void consider(struct victim_search *search, double cost)
{
    struct victims found = {.candidate = search->candidate, .cost = cost};
    bool allowed = true;

    for (size_t i = 0; i < search->count; i++)
        if (search->made[i])
            make(&search->cuts[i], false);
    for (size_t i = 0; i < search->count; i++) {
        if (!search->made[i])
            continue;
        allowed &= is_allowed(search, &search->cuts[i]);
        make(&search->cuts[i], true);
        *APPEND(found.cuts, found.count) = search->cuts[i];
    }
    free(allowed ? search->best->cuts : found.cuts);
    if (allowed)
        *search->best = found;
}

/* The cuts below `open` are made and undecided. The dearest is spared if the rest suffice. */
static void descend(struct victim_search *search, size_t open, double cost)
{
    if (search->best->candidate && cost >= search->best->cost)
        return;
    if (!open) {
        consider(search, cost);
        return;
    }
    const struct cut *cut = &search->cuts[open - 1];
    bool whole = cut->role == CUT_WHOLE;
    if (search->fits_left <= 0)
        return;
    if (whole ||
        cut->allocation->roles[cut->role].pods - cut->allocation->roles[cut->role].cut == cut->rank) {
        set(search, open - 1, false);
        if ((!whole && cut->allocation->cut) || suffices(search))
            descend(search, open - 1, cost);
        set(search, open - 1, true);
    }
    descend(search, open - 1, cost + cut->cost);
}

/* Keeps only the cuts that are made. */
static void narrow(struct victim_search *search)
{
    size_t kept = 0;

    for (size_t i = 0; i < search->count; i++)
        if (search->made[i])
            search->cuts[kept++] = search->cuts[i];
    for (size_t i = 0; i < kept; i++)
        search->made[i] = true;
    search->count = kept;
}

static bool is_in_the_way(const struct fit *fit, const struct allocation *allocation)
{
    for (size_t i = 0; i < fit->spot_count; i++)
        for (size_t j = 0; j < fit->spots[i].group->occupant_count; j++)
            if (fit->spots[i].group->occupants[j].holder == allocation)
                return true;
    return false;
}

static void shorten(struct victim_search *search)
{
    size_t low = 0;
    fit_auto fit = {0};

    for (size_t high = search->count; low < high;) {
        size_t middle = (low + high) / 2;

        make_first(search, middle);
        if (suffices(search))
            high = middle;
        else
            low = middle + 1;
    }
    make_first(search, low);
    narrow(search);
    fits(search, &fit);
    for (size_t i = 0; i < search->count; i++)
        set(search, i, is_in_the_way(&fit, search->cuts[i].allocation));
    /* Victims on other nodes may be needed for their quota. */
    if (!suffices(search))
        make_first(search, search->count);
    narrow(search);
}

static void explore(struct victim_search *search)
{
    const struct scheduler *scheduler = search->candidate->scheduler;
    int64_t before = scheduler->effort;

    if (suffices(search)) {
        int64_t affordable = 2 * (int64_t)EFFORT_OF_A_PASS / max64(scheduler->effort - before, 1);
        bool large = gang_is_large(&search->shape->gang);
        double cost = 0;

        if (search->count > MOST_IN_FULL || large)
            shorten(search);
        /* A fit of a large gang takes too long to weigh each cut by itself. */
        for (size_t i = 0; large && i < search->count; i++)
            cost += search->cuts[i].cost;
        search->fits_left = (int64_t)search->count + min64(MOST_SECOND_THOUGHTS, affordable);
        descend(search, large ? 0 : search->count, cost);
    }
    make_first(search, 0);
}

void victims_improve(struct victims *best, struct shape *shape, struct candidate *candidate,
                     const struct cut *cuts, size_t count)
{
    autofree struct cut *own = xcalloc(count, sizeof *own);
    autofree bool *made = xcalloc(count, sizeof *made);
    bool for_quota = !queue_room(shape->queue, &shape->demand.total, COUNT_STAYING, NULL) ||
                     queue_has_model_caps(shape->queue),
         limited = false;

    /* The first search has only the cheapest cuts that take no queue below its guarantee, of which any set
     * will do. The second has all. */
    for (int all = 0; all <= limited; all++) {
        struct victim_search search = {
            .best = best, .shape = shape, .candidate = candidate, .cuts = own, .made = made};

        for (size_t i = 0; i < count; i++)
            if (for_quota || cuts[i].allocation->candidate == candidate)
                own[search.count++] = cuts[i];
        if (!search.count)
            return;
        room_detail(candidate);
        room_prepare(candidate, shape);
        for (size_t i = 0; i < search.count; i++) {
            set(&search, i, all || is_allowed(&search, &own[i]));
            limited |= !made[i];
        }
        narrow(&search);
        explore(&search);
        memset(made, 0, count * sizeof *made);
    }
}

void victims_fit(struct fit *fit, const struct victims *victims, struct shape *shape)
{
    for (size_t i = 0; i < victims->count; i++)
        make(&victims->cuts[i], true);
    room_foresee(fit, victims->candidate, shape, ONCE_LEFT, COUNT_STAYING);
    for (size_t i = 0; i < victims->count; i++)
        make(&victims->cuts[i], false);
}
