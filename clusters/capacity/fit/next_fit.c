/* This chooses domains for many roles, such as the slices of a JobSet. The domains are put in order once, and
 * each role takes the first that holds it, from where the last role stopped. So the work is about that of the
 * nodes plus that of the pods. */
#include "clusters/capacity/fit/bins.h"
#include "clusters/capacity/fit/domains.h"

/* A role settles for the first of these terms that can be met. */
enum terms { ON_FREE_NODES, WITH_NEW_NODES, IN_PART, TERMS };

/* A level has the domains of one depth. */
struct level {
    struct domain *domains;
    struct region *regions; /* Only the domains that have been taken have a region. */
    size_t count, next;
    int missed_by[TERMS]; /* This is 1 more than the last role that no domain held, or 0 if there was none. */
};

struct next_fit_position {
    uint32_t hash;
    size_t at; /* This is an index into the survey's sorted groups. */
};

/* A chooser serves the roles that have one topology. */
struct chooser {
    struct packing *packing;
    struct region *regions;
    struct arena *arena;
    struct survey survey;
    struct level levels[MOST_LEVELS + 1];
    struct next_fit_position
        *positions; /* These are in order of hash, and are made once a role has wishes. */
    size_t position_count;
};

static struct level *level_at(struct chooser *chooser, int depth)
{
    struct level *level = &chooser->levels[depth];

    if (!level->regions) {
        level->domains = survey_rank(&chooser->survey, depth, &level->count);
        level->regions = arena_alloc(chooser->arena, level->count * sizeof *level->regions);
    }
    return level;
}

static bool take(struct chooser *chooser, int role, int depth, size_t index, enum terms terms)
{
    const struct pack_problem *problem = chooser->packing->problem;
    struct level *level = &chooser->levels[depth];
    const struct domain *domain = &level->domains[index];
    int least = terms == IN_PART ? 1 : max_int(problem->counts[role], 1);

    if (!survey_admits(&chooser->survey, domain, depth, problem->pods[role].role->beside) ||
        !bins_hold(chooser->packing, survey_slice(&chooser->survey, domain), role, least,
                   terms != ON_FREE_NODES && problem->options->grow))
        return false;
    if (!level->regions[index].groups)
        level->regions[index] = survey_arrange(&chooser->survey, domain, depth, chooser->arena);
    chooser->regions[role] = level->regions[index];
    pack_role(chooser->packing, role);
    return true;
}

static int compare_hashes(const void *left, const void *right)
{
    return compare64(((const struct next_fit_position *)left)->hash,
                     ((const struct next_fit_position *)right)->hash);
}

static const struct next_fit_position *find_node(struct chooser *chooser, uint32_t hash)
{
    const struct region *sorted = &chooser->survey.sorted;

    if (!chooser->positions) {
        /* No node has the hash 0. */
        *APPEND(chooser->positions, chooser->position_count) = (struct next_fit_position){0};
        for (size_t at = 0; at < sorted->count; at++) {
            const struct node_group *group =
                chooser->packing->problem->snapshot->groups[sorted->groups[at].group];

            ARRAY_EACH(each, group->hashes, group->hash_count)
                *APPEND(chooser->positions, chooser->position_count) = (struct next_fit_position){*each, at};
        }
        mem_sort(chooser->positions, chooser->position_count, sizeof *chooser->positions, compare_hashes);
    }
    return bsearch(&(struct next_fit_position){hash}, chooser->positions, chooser->position_count,
                   sizeof *chooser->positions, compare_hashes);
}

/* Takes the narrowest domain that has all the nodes that the role wishes for. */
static bool take_wished(struct chooser *chooser, int role)
{
    const struct pack_problem *problem = chooser->packing->problem;
    const struct gang_role *own = problem->pods[role].role;
    size_t first = SIZE_MAX, last = 0;

    for (int i = 0; i < min_int(own->wish_count, pack_pods_of(problem, role)); i++) {
        const struct next_fit_position *node = own->wishes[i] ? find_node(chooser, own->wishes[i]) : NULL;

        first = node && node->at < first ? node->at : first;
        last = node && node->at > last ? node->at : last;
    }
    for (int depth = chooser->survey.depth; first <= last && depth >= chooser->survey.least_depth; depth--) {
        const struct level *level = level_at(chooser, depth);

        for (size_t i = 0; i < level->count; i++)
            if (level->domains[i].first <= first && last < level->domains[i].end &&
                survey_admits(&chooser->survey, &level->domains[i], depth, NULL))
                return take(chooser, role, depth, i, problem->options->partial ? IN_PART : WITH_NEW_NODES);
    }
    return false;
}

static bool needs_no_less(const struct pack_problem *problem, int role, int other)
{
    return problem->usable[role] == problem->usable[other] &&
           problem->counts[role] >= problem->counts[other] &&
           resources_accelerators(&problem->pods[role].requests) >=
               resources_accelerators(&problem->pods[other].requests) &&
           !problem->pods[other].role->beside;
}

/* Unless it is the role's last chance, a level is passed over if it did not hold a role that was no larger.
 */
static bool take_next(struct chooser *chooser, int role, int depth, enum terms terms, bool is_last_chance)
{
    struct level *level = level_at(chooser, depth);
    int *missed_by = &level->missed_by[terms];

    if (*missed_by && !is_last_chance && needs_no_less(chooser->packing->problem, role, *missed_by - 1))
        return false;
    for (size_t tried = 0; tried < level->count; tried++, level->next = (level->next + 1) % level->count)
        if (take(chooser, role, depth, level->next, terms))
            return true;
    *missed_by = role + 1;
    return false;
}

static bool choose(struct chooser *chooser, int role)
{
    const struct pack_problem *problem = chooser->packing->problem;
    const struct survey *survey = &chooser->survey;
    enum terms worst = problem->options->grow ? WITH_NEW_NODES : ON_FREE_NODES;
    bool may_go_without = problem->options->partial || !problem->counts[role];

    if (take_wished(chooser, role))
        return true;
    for (enum terms terms = ON_FREE_NODES; terms <= worst; terms++)
        for (int depth = survey->depth; depth >= survey->least_depth; depth--)
            if (take_next(chooser, role, depth, terms,
                          terms == worst && depth == survey->least_depth && !may_go_without))
                return true;
    if (may_go_without && !take_next(chooser, role, survey->least_depth, IN_PART, false))
        chooser->regions[role] = (struct region){arena_alloc(chooser->arena, 1), 0};
    return may_go_without;
}

/* Chooses for the first of the roles, and for those after it with the same topology. */
static bool choose_for_alike(struct chooser chooser, const int *roles, int count)
{
    const struct pack_problem *problem = chooser.packing->problem;
    struct topology topology = topology_of_role(problem, roles[0]);
    bool found = true;

    survey_begin(&chooser.survey, problem, topology, roles[0]);
    for (int i = 0; i < count && found; i++) {
        struct topology own = topology_of_role(problem, roles[i]);

        if (text_equal(own.required, topology.required) && text_equal(own.preferred, topology.preferred))
            found = choose(&chooser, roles[i]);
    }
    ARRAY_EACH(level, chooser.levels, ARRAY_LEN(chooser.levels))
        free(level->domains);
    free(chooser.positions);
    survey_clear(&chooser.survey);
    return found;
}

bool next_fit_choose(const struct pack_problem *problem, struct region *regions, struct arena *arena)
{
    autofree int *order = pack_order(problem);
    fit_auto fit = {0};
    packing_auto packing = packing_begin(&fit, problem);

    for (int i = 0; i < problem->role_count; i++)
        if (!regions[order[i]].groups && topology_is_set(topology_of_role(problem, order[i])) &&
            !choose_for_alike((struct chooser){&packing, regions, arena}, order + i, problem->role_count - i))
            return false;
    return true;
}
