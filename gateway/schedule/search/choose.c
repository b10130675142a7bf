/* Where one job would best go now. */
#include "gateway/schedule/search/mix.h"
#include "gateway/schedule/search/search.h"

/* Free room comes before fillers' and before new nodes, then sound before suspect ones, then the cluster's
 * preference, then how near an elastic job gets to its size, then cost, then what it leaves for others. */
bool choose_is_better(const struct candidate *candidate, const struct fit *fit, const struct candidate *other,
                      const struct fit *other_fit)
{
    bool alike = (fit->new_nodes > 0) == (other_fit->new_nodes > 0);

    if (alike && fit->displaces != other_fit->displaces)
        return !fit->displaces;
    if (alike && !fit->on_suspects != !other_fit->on_suspects)
        return !fit->on_suspects;
    if (alike && candidate->facts.preference != other->facts.preference)
        return candidate->facts.preference > other->facts.preference;
    if (alike && !fit->unproven == !other_fit->unproven && fit->shortfall != other_fit->shortfall)
        return fit->shortfall < other_fit->shortfall;
    return fit_compare(fit, other_fit) < 0;
}

/* A running job stays on its cluster, so where it starts decides how far it can grow. */
static int count_shortfall(struct scheduler *scheduler, const struct snapshot *snapshot,
                           const struct shape *shape)
{
    struct gang gang = shape->gang;
    fit_auto fit = {0};
    int wanted = 0;

    if (!shape->terms.reaches || scheduler->candidate_count < 2)
        return 0;
    autofree struct gang_role *roles = gang.roles = xcalloc((size_t)gang.role_count, sizeof *roles);
    for (int i = 0; i < gang.role_count; i++) {
        roles[i] = shape->gang.roles[i];
        roles[i].extra = max_int(shape->terms.reaches[i].most - roles[i].count, 0);
        wanted += roles[i].count + roles[i].extra;
    }
    effort_count_fit(scheduler, snapshot, &gang);
    fit_gang(&fit, snapshot, &gang, &(struct fit_options){.grow = true, .grow_extras = true});
    return wanted - fit_pod_count(&fit);
}

/* An entrant is a cluster with the fit on its coarse snapshot. Its real fit is no better in growth or cost.
 */
struct entrant {
    struct candidate *candidate;
    struct fit hope;
};

static int compare_entrants(const void *left, const void *right)
{
    const struct entrant *a = left, *b = right;

    if (choose_is_better(a->candidate, &a->hope, b->candidate, &b->hope))
        return -1;
    if (choose_is_better(b->candidate, &b->hope, a->candidate, &a->hope))
        return 1;
    return strcmp(a->candidate->facts.name, b->candidate->facts.name);
}

/* Tells whether the entrant may win by anything but what it leaves for others. */
static bool may_outdo(const struct entrant *entrant, const struct candidate *chosen, const struct fit *best)
{
    struct fit hope = {.new_nodes = entrant->hope.new_nodes,
                       .shortfall = entrant->hope.shortfall,
                       .unpriced = entrant->hope.unpriced,
                       .cost = entrant->hope.cost};

    return choose_is_better(entrant->candidate, &hope, chosen,
                            &(struct fit){.new_nodes = best->new_nodes,
                                          .displaces = best->displaces,
                                          .on_suspects = best->on_suspects,
                                          .shortfall = best->shortfall,
                                          .unpriced = best->unpriced,
                                          .cost = best->cost});
}

static bool weigh(struct scheduler *scheduler, const struct wish *wish, struct candidate *candidate,
                  const struct candidate *chosen, struct fit *best)
{
    fit_auto fit = {0};

    room_prepare(candidate, wish->shape);
    if (!scheduler_fit(
            &fit, candidate, wish->shape, wish->counting,
            &(struct fit_options){.grow = !wish->only_free, .price = mix_price, .context = candidate}, NULL))
        return false;
    fit.shortfall = wish->only ? 0 : count_shortfall(scheduler, &candidate->snapshot, wish->shape);
    if (chosen && !choose_is_better(candidate, &fit, chosen, best))
        return false;
    fit_swap(best, &fit);
    return true;
}

/* In a large fleet, clusters are weighed in full in the order of their coarse snapshots, until none of the
 * rest can win but by price. */
struct candidate *scheduler_choose(const struct wish *wish, struct fit *best)
{
    enum { FINALISTS = 2 };
    struct scheduler *scheduler = wish->shape->scheduler;
    autofree struct entrant *entrants = NULL;
    struct candidate *chosen = NULL;
    size_t count = 0;

    scheduler_refresh(scheduler);
    scheduler->effort += (int64_t)scheduler->candidate_count / 4;
    bool by_coarse = scheduler->candidate_count > FINALISTS && coarse_is_needed(scheduler);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        struct fit hope = {0};

        if (candidate == wish->except || (wish->only && candidate != wish->only) ||
            candidate->changed <= wish->since ||
            !scheduler_may_use(candidate, wish->shape, wish->now, NULL) ||
            !coarse_has_node_for(candidate, wish->shape))
            continue;
        bool roughly =
            by_coarse && !candidate->expanded && !fit_needs_nodes(&candidate->snapshot, &wish->shape->gang);
        if (roughly)
            effort_count_fit(scheduler, coarse_snapshot(candidate), &wish->shape->gang);
        if (roughly && fit_gang(&hope, coarse_snapshot(candidate), &wish->shape->gang,
                                &(struct fit_options){
                                    .grow = !wish->only_free, .price = mix_price, .context = candidate})) {
            hope.shortfall = count_shortfall(scheduler, coarse_snapshot(candidate), wish->shape);
            *APPEND(entrants, count) = (struct entrant){candidate, hope};
            continue;
        }
        fit_clear(&hope);
        if ((!roughly || coarse_may_hold(candidate, &wish->shape->gang)) &&
            weigh(scheduler, wish, candidate, chosen, best))
            chosen = candidate;
    }
    mem_sort(entrants, count, sizeof *entrants, compare_entrants);
    for (size_t i = 0; i < count; i++) {
        if ((i < FINALISTS || !chosen || may_outdo(&entrants[i], chosen, best)) &&
            weigh(scheduler, wish, entrants[i].candidate, chosen, best))
            chosen = entrants[i].candidate;
        fit_clear(&entrants[i].hope);
    }
    return chosen;
}

static bool needs_are_met_everywhere(const struct workload *workload)
{
    enum { EFFORT_OF_A_NAME = 20 };
    struct scheduler *scheduler = workload->shape->scheduler;

    scheduler_refresh(scheduler);
    for (struct need need = {0}; own_needs_next(workload->needs, &need);)
        for (size_t i = 0; i < scheduler->candidate_count; i++, scheduler->effort += EFFORT_OF_A_NAME)
            if (!admission_has_object(&scheduler->candidates[i]->snapshot, &workload->shape->gang, need.kind,
                                      need.name, NULL))
                return false;
    return true;
}

bool workload_heed_needs(struct workload *workload)
{
    /* A reservation was made where the job had its objects, and would go with the job's shape. */
    if (!workload->needs || workload->reservation || needs_are_met_everywhere(workload))
        return false;
    workload_show_needs(workload);
    return true;
}
