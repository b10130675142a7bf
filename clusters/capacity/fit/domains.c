#include "clusters/capacity/fit/domains.h"

static void add_key(struct survey *survey, const char *key)
{
    if (key && survey->depth < MOST_LEVELS && text_index(key, survey->keys, (size_t)survey->depth) < 0 &&
        !labels_get(&survey->problem->snapshot->unknown_labels, key))
        survey->keys[survey->depth++] = key;
}

static void choose_keys(struct survey *survey, struct topology topology)
{
    const struct string_list *levels = &survey->problem->snapshot->topology_levels;

    add_key(survey, topology.required);
    survey->least_depth = survey->depth;
    if (!string_list_has(levels, topology.preferred))
        add_key(survey, topology.preferred);
    int first = text_index(topology.required, (const char *const *)levels->items, levels->count) + 1;
    for (size_t i = (size_t)first; i < levels->count; i++)
        add_key(survey, levels->items[i]);
}

static const char **values_of(const struct survey *survey, size_t group)
{
    return survey->values + group * (size_t)survey->depth;
}

static int compare_paths(const struct survey *survey, size_t a, size_t b, int depth)
{
    for (int level = 0; level < depth; level++) {
        const char *left = values_of(survey, a)[level], *right = values_of(survey, b)[level];

        if (text_equal(left, right))
            continue;
        /* A node that lacks the label comes last. */
        if (!left || !right)
            return left ? -1 : 1;
        return strcmp(left, right);
    }
    return 0;
}

static int compare_groups(const void *left, const void *right, void *survey)
{
    size_t a = ((const struct ranked_group *)left)->group, b = ((const struct ranked_group *)right)->group;
    int order = compare_paths(survey, a, b, ((const struct survey *)survey)->depth);

    return order ? order : compare64((int64_t)a, (int64_t)b);
}

static struct region find_usable(const struct pack_problem *problem)
{
    struct region within = problem->within;
    size_t groups = problem->snapshot->group_count, count = within.groups ? within.count : groups;
    struct region usable = {xcalloc(count, sizeof *usable.groups)};
    autofree bool *by_any = xcalloc(groups, sizeof *by_any);

    for (int role = 0; role < problem->role_count; role++)
        if (!role || problem->usable[role] != problem->usable[role - 1])
            for (size_t i = 0; i < groups; i++)
                by_any[i] |= problem->usable[role][i];
    for (size_t i = 0; i < count; i++) {
        size_t group = within.groups ? within.groups[i].group : i;

        if (by_any[group])
            usable.groups[usable.count++].group = group;
    }
    return usable;
}

void survey_begin(struct survey *survey, const struct pack_problem *problem, struct topology topology,
                  int lead)
{
    const struct snapshot *snapshot = problem->snapshot;

    *survey = (struct survey){problem, lead, .sorted = find_usable(problem)};
    choose_keys(survey, topology);
    survey->values =
        xrealloc(NULL, (snapshot->group_count * (size_t)survey->depth + 1) * sizeof *survey->values);
    ARRAY_EACH(each, survey->sorted.groups, survey->sorted.count)
        for (int level = 0; level < survey->depth; level++)
            values_of(survey, each->group)[level] =
                labels_get(&snapshot->groups[each->group]->class->labels, survey->keys[level]);
    qsort_r(survey->sorted.groups, survey->sorted.count, sizeof *survey->sorted.groups, compare_groups,
            survey);
}

void survey_clear(struct survey *survey)
{
    free(survey->values);
    free(survey->sorted.groups);
}

int64_t survey_slots(const struct survey *survey, int role, size_t group)
{
    const struct pack_problem *problem = survey->problem;
    const struct node_group *nodes = problem->snapshot->groups[group];

    if (!problem->usable[role][group] || !(node_state_is_real(nodes->class->state) || problem->options->grow))
        return 0;
    return (int64_t)admission_slots(&nodes->free, &problem->pods[role].requests) * max_int(nodes->count, 0);
}

static struct domain *divide(const struct survey *survey, const struct domain *whole, int depth,
                             size_t *count)
{
    const struct gang_role *lead = survey->problem->pods[survey->lead].role;
    const struct ranked_group *sorted = survey->sorted.groups;
    struct domain *domains = NULL;

    for (size_t at = whole->first; at < whole->end; at++) {
        const struct node_group *group = survey->problem->snapshot->groups[sorted[at].group];

        if (!domains || compare_paths(survey, sorted[at - 1].group, sorted[at].group, depth))
            *APPEND(domains, *count) = (struct domain){at};
        struct domain *domain = &domains[*count - 1];
        domain->end = at + 1;
        if (node_state_is_real(group->class->state))
            domain->free += survey_slots(survey, survey->lead, sorted[at].group);
        for (size_t i = 0; lead->wish_count && i < group->hash_count; i++)
            domain->wished |= group->hashes[i] == lead->wishes[0];
    }
    return domains;
}

/* Of the domains that hold the pods, the one with the least room comes first, so that large domains stay
 * whole. The others follow, from the largest down. */
static int compare_domains(const void *left, const void *right, void *pods)
{
    const struct domain *a = left, *b = right;
    bool a_holds = a->free >= *(const int64_t *)pods, b_holds = b->free >= *(const int64_t *)pods;

    if (a->wished != b->wished || a_holds != b_holds)
        return a->wished != b->wished ? b->wished - a->wished : b_holds - a_holds;
    if (a->free != b->free)
        return a_holds ? compare64(a->free, b->free) : compare64(b->free, a->free);
    return compare64((int64_t)a->first, (int64_t)b->first);
}

struct domain *survey_rank(const struct survey *survey, int depth, size_t *count)
{
    int64_t pods = pack_pods_of(survey->problem, survey->lead);
    struct domain *domains = divide(survey, &(struct domain){0, survey->sorted.count}, depth, count);

    if (domains)
        qsort_r(domains, *count, sizeof *domains, compare_domains, &pods);
    return domains;
}

bool survey_admits(const struct survey *survey, const struct domain *domain, int depth,
                   const struct node_class *beside)
{
    const char **values = values_of(survey, survey->sorted.groups[domain->first].group);

    for (int level = 0; level < depth; level++)
        if (!values[level] ||
            (beside && !text_equal(values[level], labels_get(&beside->labels, survey->keys[level]))))
            return false;
    return true;
}

struct region survey_slice(const struct survey *survey, const struct domain *domain)
{
    return (struct region){survey->sorted.groups + domain->first, domain->end - domain->first};
}

/* Gives the domain's nodes their turns, and returns the next. */
static int give_turns(const struct survey *survey, const struct domain *whole, int depth, int64_t pods,
                      int turn)
{
    size_t count = 0;
    autofree struct domain *parts = depth < survey->depth ? divide(survey, whole, depth + 1, &count) : NULL;

    for (size_t at = whole->first; !parts && at < whole->end; at++)
        survey->sorted.groups[at].turn = turn;
    for (size_t i = 0; parts && i < count; i++) {
        /* The order changes once, when the pods that are left first fit into one part. */
        if (!i || (pods > 0 && pods <= parts[i].free))
            qsort_r(parts + i, count - i, sizeof *parts, compare_domains, &pods);
        turn = give_turns(survey, &parts[i], depth + 1, min64(pods, parts[i].free), turn);
        pods -= min64(pods, parts[i].free);
    }
    return turn + 1;
}

static int compare_turns(const void *left, const void *right, void *snapshot)
{
    const struct ranked_group *a = left, *b = right;
    struct node_group **groups = ((const struct snapshot *)snapshot)->groups;
    const struct node_class *first = groups[a->group]->class, *second = groups[b->group]->class;
    int fresh = node_state_is_real(second->state) - node_state_is_real(first->state);

    if (fresh || first->suspect != second->suspect)
        return fresh ? fresh : first->suspect - second->suspect;
    if (a->turn != b->turn)
        return a->turn - b->turn;
    if (first->priced != second->priced)
        return second->priced - first->priced;
    if (first->cost != second->cost)
        return first->cost > second->cost ? 1 : -1;
    return compare64((int64_t)a->group, (int64_t)b->group);
}

struct region survey_arrange(const struct survey *survey, const struct domain *domain, int depth,
                             struct arena *arena)
{
    struct region region = survey_slice(survey, domain);
    size_t size = region.count * sizeof *region.groups;

    give_turns(survey, domain, depth, pack_pods_of(survey->problem, survey->lead), 0);
    region.groups = memcpy(arena_alloc(arena, size), region.groups, size);
    qsort_r(region.groups, region.count, sizeof *region.groups, compare_turns,
            (void *)survey->problem->snapshot);
    return region;
}

struct topology topology_of_role(const struct pack_problem *problem, int role)
{
    const struct gang_role *own = problem->pods[role].role;

    if (!pack_pods_of(problem, role))
        return (struct topology){0};
    if (!own->slice_hosts || own->topology.required)
        return own->topology;
    return pack_pods_of(problem, role) <= own->slice_hosts ? (struct topology){LABEL_SLICE}
                                                           : (struct topology){.preferred = LABEL_SLICE};
}

bool topology_is_set(struct topology topology)
{
    return topology.required || topology.preferred;
}
