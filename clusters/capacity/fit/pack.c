/* This decides the order in which a gang's roles are packed, and the way for each. */
#include "clusters/capacity/fit/bins.h"

/* Packing is greedy. When a role is left without room, the gang is tried again with that role first. */
enum { MOST_ORDERS = 6, MOST_ORDERS_OF_LARGE_GANG = 2 };
/* Pods that attract each other go where the first one is. If the rest do not fit there, the first is tried
 * elsewhere. */
enum { MOST_SEEDS = 32, MOST_SEEDS_TIMES_ROLES = 128 };

/* A node that refuses a pod may take it once others have theirs, so all are asked again before a new one is.
 */
static int place_among_peers(struct packing *packing, int role, int wanted, bool may_grow)
{
    for (int before = -1; wanted && wanted != before;) {
        size_t count = 0;
        autofree struct offer *offers = offers_collect(packing, role, wanted, may_grow, &count);

        before = wanted;
        for (size_t i = 0; i < count && wanted && !(offers[i].fresh && wanted != before); i++) {
            offers[i].pods = min_int(offers[i].pods, wanted);
            wanted -= offer_accept_allowed(packing, role, offers[i]);
        }
    }
    return wanted;
}

/* Returns how many pods are left over. Offers are priced again for a remainder, which may suit another node.
 */
static int place(struct packing *packing, int role, int wanted, bool may_grow)
{
    if (packing->problem->peers)
        return place_among_peers(packing, role, wanted, may_grow);
    if (gang_is_large(packing->problem->gang))
        return first_fit_place(packing, role, wanted, may_grow);
    for (int before = -1; wanted && wanted != before;) {
        size_t count = 0;
        autofree struct offer *offers = offers_collect(packing, role, wanted, may_grow, &count);

        before = wanted;
        for (size_t i = 0; i < count && offers[i].pods <= wanted; i++) {
            int nodes = packing->bins[offers[i].bin].count;

            for (; nodes && offers[i].pods <= wanted; nodes--, wanted -= offers[i].pods)
                offer_accept(packing, role, &offers[i]);
            if (nodes)
                break;
        }
    }
    return wanted;
}

/* Of `wanted` pods from the role's `first` on, this places those whose wishes can be met, and returns how
 * many are left. */
static int meet_wishes(struct packing *packing, int role, int first, int wanted)
{
    const struct pack_problem *problem = packing->problem;
    const struct admitted_pod *pod = &problem->pods[role];

    for (int at = first, end = min_int(first + wanted, pod->role->wish_count), alike; at < end; at += alike) {
        uint32_t hash = pod->role->wishes[at];
        const struct bin *bin = hash ? bin_of_node(packing, pack_region_of(problem, role), hash) : NULL;

        for (alike = 1; at + alike < end && pod->role->wishes[at + alike] == hash;)
            alike++;
        if (!bin || bin->count <= 0 || !pack_may_use(problem, role, bin->group))
            continue;
        const struct node_class *class = problem->snapshot->groups[bin->group]->class;
        int pods = min_int(admission_slots(bin_room(packing, bin), &pod->requests), alike);
        if (pods)
            pods = offer_accept_allowed(
                packing, role,
                (struct offer){(size_t)(bin - packing->bins), pods,
                               .cost = class->cost * node_class_paid_share(class, &pod->requests, 1),
                               .hash = hash});
        packing->fit->wishes_met += pods;
        wanted -= pods;
    }
    return wanted;
}

void pack_role(struct packing *packing, int role)
{
    const struct pack_problem *problem = packing->problem;

    place(packing, role, meet_wishes(packing, role, 0, problem->counts[role]), problem->options->grow);
}

/* Returns the position in `order` of the first role that does not fit, or -1. */
static int try_order(struct fit *fit, const struct pack_problem *problem, const int *order, bool wishful)
{
    packing_auto packing = packing_begin(fit, problem);
    autofree int *left = xcalloc((size_t)problem->role_count, sizeof *left);
    int stuck = -1;

    for (int role = 0; role < problem->role_count; role++)
        left[role] = wishful ? meet_wishes(&packing, role, 0, problem->counts[role]) : problem->counts[role];
    for (int i = 0; i < problem->role_count && stuck < 0; i++)
        if (place(&packing, order[i], left[order[i]], problem->options->grow) && !problem->options->partial)
            stuck = i;
    for (int i = 0; i < problem->role_count && stuck < 0; i++)
        place(&packing, order[i],
              meet_wishes(&packing, order[i], problem->counts[order[i]], problem->extras[order[i]]),
              problem->gang->grows_for_extras && problem->options->grow_extras);
    return stuck;
}

/* These keys decide a role's place in the order. The least of each comes first. */
struct precedence {
    int64_t keys[6];
};

static int compare_precedences(const void *left, const void *right)
{
    const struct precedence *a = left, *b = right;
    size_t i = 0;

    while (i + 1 < ARRAY_LEN(a->keys) && a->keys[i] == b->keys[i])
        i++;
    return compare64(a->keys[i], b->keys[i]);
}

/* A role that is kept to a domain comes before others, and one that joins others after them. Then the largest
 * pods come first. */
int *pack_order(const struct pack_problem *problem)
{
    size_t count = (size_t)problem->role_count;
    autofree struct precedence *roles = xcalloc(count, sizeof *roles);
    int *order = xcalloc(count, sizeof *order);

    for (int i = 0; i < problem->role_count; i++) {
        const struct admitted_pod *pod = &problem->pods[i];

        roles[i] = (struct precedence){{!pack_has_own_region(problem, i), pod->role->also.attract_count > 0,
                                        -resources_accelerators(&pod->requests),
                                        -resources_get(&pod->requests, "cpu"),
                                        -resources_get(&pod->requests, "memory"), i}};
    }
    mem_sort(roles, count, sizeof *roles, compare_precedences);
    for (size_t i = 0; i < count; i++)
        order[i] = (int)roles[i].keys[ARRAY_LEN(roles->keys) - 1];
    return order;
}

/* `first` gets the class of the first node that was tried, if any. */
static bool try_orders(struct fit *fit, const struct pack_problem *problem, const struct node_class **first)
{
    autofree int *order = pack_order(problem);

    for (int tries = 0; tries < (gang_is_large(problem->gang) ? MOST_ORDERS_OF_LARGE_GANG : MOST_ORDERS);
         tries++) {
        int stuck = try_order(fit, problem, order, !tries);

        if (!*first && fit->spot_count)
            *first = fit->spots[0].group->class;
        /* The wishes that were met may have left no room for the rest. */
        if (stuck >= 0 && !tries && fit->wishes_met)
            continue;

        if (stuck <= 0)
            return stuck < 0;
        int role = order[stuck];
        memmove(order + 1, order, (size_t)stuck * sizeof *order);
        order[0] = role;
    }
    return false;
}

bool pack(struct fit *fit, const struct pack_problem *problem)
{
    const struct snapshot *snapshot = problem->snapshot;
    struct pack_problem narrowed = *problem;
    autofree bool *shunned = NULL;
    const char *key = NULL;

    for (int i = 0; i < problem->role_count && !key; i++)
        key = problem->pods[i].role->also.attract_count ? problem->pods[i].role->also.attracts[0].key : NULL;
    for (int seeds = 0; seeds < MOST_SEEDS && seeds * problem->role_count < MOST_SEEDS_TIMES_ROLES; seeds++) {
        const struct node_class *first = NULL;

        if (try_orders(fit, &narrowed, &first))
            return true;
        if (!key || !first)
            break;
        if (!shunned)
            narrowed.shunned = shunned = xcalloc(snapshot->group_count, sizeof *shunned);
        for (size_t i = 0; i < snapshot->group_count; i++)
            shunned[i] |= text_equal(labels_get(&snapshot->groups[i]->class->labels, key),
                                     labels_get(&first->labels, key));
    }
    return false;
}
