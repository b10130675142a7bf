/* This keeps a gang, or a role, to the narrowest domain that holds it, by packing it into each of the
 * likeliest. */
#include "clusters/capacity/fit/domains.h"

#define TPU "google.com/tpu"

enum {
    MOST_TRIES = 64,
    /* Each try for a role packs the earlier ones again, so more roles than this go by next fit. */
    MOST_SEARCHED_ROLES = 4,
};

typedef bool packer(struct fit *fit, const struct pack_problem *problem);

/* A search is for some roles that are to share a domain. */
struct domain_search {
    const struct pack_problem *problem;
    int first_role, role_count;
    struct region *region; /* The roles keep to this region of the problem's. */
    const struct node_class *beside;
    packer *pack;
    struct arena *arena;
    bool takes_first; /* The first domain that holds the roles is taken, since each try takes long. */

    struct survey survey;
    struct resources total; /* The roles' pods ask for this much in all. */
    struct fit *best;
    struct region best_region;
    int64_t best_free;
    int best_depth;
};

static bool has_total(const struct domain_search *search, struct region nodes)
{
    ARRAY_EACH(need, search->total.items, search->total.count) {
        int64_t room = 0;

        for (size_t i = 0; i < nodes.count && room < need->value; i++) {
            const struct node_group *group = search->problem->snapshot->groups[nodes.groups[i].group];

            room = quantity_add(room, quantity_times(max64(resources_get(&group->free, need->name), 0),
                                                     max_int(group->count, 0)));
        }
        if (room < need->value)
            return false;
    }
    return true;
}

static bool may_hold(const struct domain_search *search, struct region nodes)
{
    if (search->role_count > 1 && !has_total(search, nodes))
        return false;
    for (int role = search->first_role; role < search->first_role + search->role_count; role++) {
        int64_t slots = 0;

        for (size_t i = 0; i < nodes.count && slots < search->problem->counts[role]; i++)
            slots += survey_slots(&search->survey, role, nodes.groups[i].group);
        if (slots < search->problem->counts[role])
            return false;
    }
    return true;
}

static bool is_better(const struct domain_search *search, const struct fit *fit, const struct domain *domain,
                      int depth)
{
    struct fit priceless = *fit;

    if (depth != search->best_depth || domain->free != search->best_free)
        priceless.price = search->best->price;
    return !search->best->ok || fit_compare(&priceless, search->best) < 0;
}

/* Once a search is satisfied, a wider domain can be better only in cost. */
static bool is_satisfied(const struct domain_search *search)
{
    const struct pack_problem *problem = search->problem;
    const struct fit *fit = search->best;
    int pods = 0, wishes = 0;

    for (int i = 0; i < problem->role_count; i++) {
        pods += pack_pods_of(problem, i);
        wishes += min_int(pack_pods_of(problem, i), problem->pods[i].role->wish_count);
    }
    return fit->ok && !fit->new_nodes && fit_pod_count(fit) == pods && fit->wishes_met >= wishes;
}

static void try_depth(struct domain_search *search, int depth)
{
    const struct survey *survey = &search->survey;
    size_t count = 0, tries = 0;
    autofree struct domain *domains = survey_rank(survey, depth, &count);

    ARRAY_EACH(domain, domains, count) {
        fit_auto fit = {0};

        if (!survey_admits(survey, domain, depth, search->beside) ||
            !(search->problem->options->partial || may_hold(search, survey_slice(survey, domain))))
            continue;
        if (tries++ == MOST_TRIES || (search->takes_first && is_satisfied(search)))
            break;
        *search->region = survey_arrange(survey, domain, depth, search->arena);
        fit.ok = search->pack(&fit, search->problem);
        if (!fit.ok || !is_better(search, &fit, domain, depth))
            continue;
        struct fit worse = *search->best;
        *search->best = fit;
        fit = worse;
        search->best_region = *search->region;
        search->best_free = domain->free;
        search->best_depth = depth;
    }
}

static int64_t accelerators_of(const struct pack_problem *problem, int role)
{
    return resources_accelerators(&problem->pods[role].requests) * pack_pods_of(problem, role);
}

/* The roles are left kept to the domain that the search chooses. */
static bool search_for(struct fit *fit, struct domain_search search, struct topology topology)
{
    const struct pack_problem *problem = search.problem;
    int lead = search.first_role;

    fit_clear(search.best = fit);
    for (int role = search.first_role; role < search.first_role + search.role_count; role++) {
        resources_add(&search.total, &problem->pods[role].requests, problem->counts[role]);
        if (accelerators_of(problem, role) > accelerators_of(problem, lead))
            lead = role;
    }
    survey_begin(&search.survey, problem, topology, lead);
    for (int depth = search.survey.depth; depth >= search.survey.least_depth && !is_satisfied(&search);
         depth--)
        try_depth(&search, depth);
    *search.region = search.best_region;
    survey_clear(&search.survey);
    resources_clear(&search.total);
    return fit->ok;
}

/* Each role with a topology of its own gets its domain in turn, beside the roles that have theirs. */
static bool search_for_roles(const struct pack_problem *whole, struct region *regions, struct arena *arena)
{
    struct pack_problem problem = *whole;
    autofree int *counts = xcalloc((size_t)whole->role_count, sizeof *counts);
    autofree int *extras = xcalloc((size_t)whole->role_count, sizeof *extras);
    fit_auto fit = {0};

    problem.counts = counts;
    problem.extras = extras;
    for (int i = 0; i < whole->role_count; i++) {
        struct topology topology = topology_of_role(whole, i);

        if (!topology_is_set(topology))
            continue;
        counts[i] = whole->counts[i];
        extras[i] = whole->extras[i];
        if (!search_for(&fit,
                        (struct domain_search){.problem = &problem,
                                               .first_role = i,
                                               .role_count = 1,
                                               .region = &regions[i],
                                               .beside = whole->pods[i].role->beside,
                                               .pack = pack,
                                               .arena = arena},
                        topology))
            return false;
    }
    return true;
}

static int count_roles_with_topology(const struct pack_problem *problem)
{
    int count = 0;

    for (int i = 0; i < problem->role_count; i++)
        count += topology_is_set(topology_of_role(problem, i));
    return count;
}

static bool pack_roles(struct fit *fit, const struct pack_problem *given)
{
    struct pack_problem problem = *given;
    int count = count_roles_with_topology(given);
    arena_auto arena = {0};

    if (!count)
        return pack(fit, given);
    struct region *regions = arena_alloc(&arena, (size_t)given->role_count * sizeof *regions);
    problem.regions = regions;
    return (count > MOST_SEARCHED_ROLES ? next_fit_choose : search_for_roles)(&problem, regions, &arena) &&
           pack(fit, &problem);
}

/* A slice of which any chip is in use serves no other job. */
static const bool *without_used_slices(const struct snapshot *snapshot, const bool *usable,
                                       struct arena *arena)
{
    bool *row = arena_alloc(arena, snapshot->group_count);
    json_auto_t *used = json_object();

    ARRAY_EACH(each, snapshot->groups, snapshot->group_count) {
        const char *slice = labels_get(&(*each)->class->labels, LABEL_SLICE);

        if (slice && (*each)->count > 0 &&
            resources_get(&(*each)->free, TPU) < resources_get(&(*each)->class->allocatable, TPU))
            json_object_set_new(used, slice, json_true());
    }
    for (size_t i = 0; i < snapshot->group_count; i++)
        row[i] =
            usable[i] && !json_object_get(used, labels_get(&snapshot->groups[i]->class->labels, LABEL_SLICE));
    return row;
}

bool topology_pack(struct fit *fit, const struct pack_problem *given)
{
    struct pack_problem problem = *given;
    const struct gang *gang = given->gang;
    autofree const bool **usable = xcalloc((size_t)given->role_count, sizeof *usable);
    arena_auto arena = {0};

    problem.usable = usable;
    for (int i = 0, last = -1; i < given->role_count; i++) {
        usable[i] = given->usable[i];
        if (!gang->roles[i].slice_hosts || gang->roles[i].beside || given->options->partial)
            continue;
        usable[i] = last >= 0 && given->usable[last] == usable[i]
                        ? usable[last]
                        : without_used_slices(given->snapshot, usable[i], &arena);
        last = i;
    }
    if (!topology_is_set(gang->topology))
        return pack_roles(fit, &problem);
    return search_for(
        fit,
        (struct domain_search){.problem = &problem,
                               .first_role = 0,
                               .role_count = problem.role_count,
                               .region = &problem.within,
                               .beside = problem.options->beside,
                               .pack = pack_roles,
                               .arena = &arena,
                               .takes_first = gang_is_large(gang) ||
                                              count_roles_with_topology(given) > MOST_SEARCHED_ROLES},
        gang->topology);
}
