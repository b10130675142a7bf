#include "clusters/capacity/pack.h"

/* Packing is greedy. When a role is left without room, it is tried again with that role first. */
enum { MOST_ORDERS = 6 };

/* The untouched nodes of a group, or one node that already has pods of the gang. */
struct bin {
    size_t group;
    int node, count;
    bool touched;
    uint32_t mark;
    struct resources free; /* only if touched */
};

struct offer {
    size_t bin;
    int pods;           /* on each of its nodes */
    bool fresh;         /* takes a node that must first be added */
    double cost, price; /* for each pod */
    uint32_t mark;      /* of the node, if it must be that one */
};

struct packing {
    const struct pack_problem *problem;
    struct fit *fit;
    struct bin *bins;
    size_t bin_count;
};

static const struct resources *room_of(const struct packing *packing, const struct bin *bin)
{
    return bin->touched ? &bin->free : &packing->problem->site->groups[bin->group]->free;
}

double fit_best_fit(const void *context, const struct node_group *group, const struct resources *free,
                    const struct resources *requests, int pods)
{
    double left = 0;

    for (size_t i = 0; i < free->count; i++) {
        const struct amount *amount = &free->items[i];
        double after = (double)amount->value - (double)resources_get(requests, amount->name) * pods;

        if (resource_is_accelerator(amount->name))
            left += after / QUANTITY_ONE;
        else if (text_equal(amount->name, "cpu"))
            left += after / QUANTITY_ONE / 1024;
    }
    return left;
}

static int compare_doubles(double a, double b)
{
    return (a > b) - (a < b);
}

static int compare_offers(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;

    if (a->fresh != b->fresh)
        return a->fresh - b->fresh;
    if (a->cost != b->cost)
        return compare_doubles(a->cost, b->cost);
    return a->price != b->price ? compare_doubles(a->price, b->price)
                                : compare64((int64_t)a->bin, (int64_t)b->bin);
}

static struct offer *collect_offers(const struct packing *packing, int role, int wanted, bool may_grow,
                                    size_t *count)
{
    const struct pack_problem *problem = packing->problem;
    const struct resources *requests = &problem->pods[role].requests;
    fit_price *price = problem->options->price ? problem->options->price : fit_best_fit;
    struct offer *offers = NULL;

    for (size_t i = 0; i < packing->bin_count; i++) {
        const struct bin *bin = &packing->bins[i];
        const struct node_group *group = problem->site->groups[bin->group];
        bool real = node_state_is_real(group->class->state), fresh = !real && !bin->touched;

        if (bin->count <= 0 || !problem->usable[(size_t)role * problem->site->group_count + bin->group] ||
            (!real && !may_grow))
            continue;
        int pods = min_int(admission_slots(room_of(packing, bin), requests), wanted);
        if (!pods)
            continue;
        double paid = fresh                            ? 1
                      : real && group->class->cost > 0 ? node_class_share(group->class, requests, pods)
                                                       : 0;
        /* Of new nodes that cost the same, or whose cost is unknown, the one that wastes least is best. */
        double rank = (fresh ? fit_best_fit : price)(problem->options->context, group, room_of(packing, bin),
                                                     requests, pods);
        *APPEND(offers, *count) =
            (struct offer){i, pods, fresh, group->class->cost * paid / pods, rank / pods};
    }
    mem_sort(offers, *count, sizeof *offers, compare_offers);
    return offers;
}

/* The first mark of an untouched bin that no node of the gang has. */
static uint32_t spare_mark(const struct packing *packing, const struct bin *bin)
{
    const struct site *site = packing->problem->site;
    const struct node_group *group = site->groups[bin->group];

    for (size_t i = packing->fit->wishes_met ? 0 : (size_t)bin->node; i < group->mark_count; i++) {
        bool taken = false;

        for (size_t j = site->group_count; packing->fit->wishes_met && j < packing->bin_count; j++)
            taken |= packing->bins[j].mark == group->marks[i];
        if (!taken)
            return group->marks[i];
    }
    return 0;
}

static void accept_offer(struct packing *packing, int role, const struct offer *offer)
{
    struct fit *fit = packing->fit;
    struct bin *bin = &packing->bins[offer->bin];
    struct node_group *group = packing->problem->site->groups[bin->group];

    if (!bin->touched) {
        struct bin one = {.group = bin->group,
                          .node = bin->node,
                          .count = 1,
                          .touched = true,
                          .mark = offer->mark ? offer->mark : spare_mark(packing, bin)};

        bin->node++;
        bin->count--;
        resources_default(&one.free, &group->free);
        bin = APPEND(packing->bins, packing->bin_count);
        *bin = one;
    }
    resources_add(&bin->free, &packing->problem->pods[role].requests, -offer->pods);
    *APPEND(fit->spots, fit->spot_count) = (struct spot){role, offer->pods, group, bin->node, bin->mark};
    fit->new_nodes += offer->fresh;
    fit->cost += offer->cost * offer->pods;
    fit->price += offer->price * offer->pods;
}

/* Returns how many pods are left over. Offers are priced again for a remainder, which may suit another node.
 */
static int place(struct packing *packing, int role, int wanted, bool may_grow)
{
    for (int before = -1; wanted && wanted != before;) {
        size_t count = 0;
        autofree struct offer *offers = collect_offers(packing, role, wanted, may_grow, &count);

        before = wanted;
        for (size_t i = 0; i < count && offers[i].pods <= wanted; i++) {
            int nodes = packing->bins[offers[i].bin].count;

            for (; nodes && offers[i].pods <= wanted; nodes--, wanted -= offers[i].pods)
                accept_offer(packing, role, &offers[i]);
            if (nodes)
                break;
        }
    }
    return wanted;
}

static const struct bin *find_marked(const struct packing *packing, uint32_t mark)
{
    const struct site *site = packing->problem->site;

    for (size_t i = site->group_count; i < packing->bin_count; i++)
        if (packing->bins[i].mark == mark)
            return &packing->bins[i];
    for (size_t i = 0; i < site->group_count; i++)
        for (size_t j = 0; j < site->groups[i]->mark_count; j++)
            if (site->groups[i]->marks[j] == mark)
                return &packing->bins[i];
    return NULL;
}

/* Of `wanted` pods from the role's `first` on, places those whose wishes can be met, and returns how many are
 * left. */
static int meet_wishes(struct packing *packing, int role, int first, int wanted)
{
    const struct pack_problem *problem = packing->problem;
    const struct admitted_pod *pod = &problem->pods[role];

    for (int at = first, end = min_int(first + wanted, pod->role->wish_count), alike; at < end; at += alike) {
        uint32_t mark = pod->role->wishes[at];
        const struct bin *bin = mark ? find_marked(packing, mark) : NULL;

        for (alike = 1; at + alike < end && pod->role->wishes[at + alike] == mark;)
            alike++;
        if (!bin || bin->count <= 0 ||
            !problem->usable[(size_t)role * problem->site->group_count + bin->group])
            continue;
        const struct node_class *class = problem->site->groups[bin->group]->class;
        int pods = min_int(admission_slots(room_of(packing, bin), &pod->requests), alike);
        if (pods)
            accept_offer(packing, role,
                         &(struct offer){(size_t)(bin - packing->bins), pods,
                                         .cost = class->cost * node_class_share(class, &pod->requests, 1),
                                         .mark = mark});
        packing->fit->wishes_met += pods;
        wanted -= pods;
    }
    return wanted;
}

/* Returns the position in `order` of the first role that does not fit, or -1. */
static int try_order(struct fit *fit, const struct pack_problem *problem, const int *order, bool wishful)
{
    struct packing packing = {.problem = problem, .fit = fit};
    autofree int *left = xcalloc((size_t)problem->role_count, sizeof *left);
    int stuck = -1;

    fit_clear(fit);
    for (size_t i = 0; i < problem->site->group_count; i++)
        *APPEND(packing.bins, packing.bin_count) =
            (struct bin){.group = i, .count = problem->site->groups[i]->count};
    for (int role = 0; role < problem->role_count; role++)
        left[role] = wishful ? meet_wishes(&packing, role, 0, problem->counts[role]) : problem->counts[role];
    for (int i = 0; i < problem->role_count && stuck < 0; i++)
        if (place(&packing, order[i], left[order[i]], problem->options->grow) && !problem->options->partial)
            stuck = i;
    for (int i = 0; i < problem->role_count && stuck < 0; i++)
        place(&packing, order[i],
              meet_wishes(&packing, order[i], problem->counts[order[i]], problem->extras[order[i]]), false);
    for (size_t i = 0; i < packing.bin_count; i++)
        resources_clear(&packing.bins[i].free);
    free(packing.bins);
    return stuck;
}

static int compare_sizes(const void *left, const void *right, void *context)
{
    const struct admitted_pod *pods = context, *a = &pods[*(const int *)left],
                              *b = &pods[*(const int *)right];
    int64_t devices = resources_accelerators(&b->requests) - resources_accelerators(&a->requests);
    int64_t cpu = resources_get(&b->requests, "cpu") - resources_get(&a->requests, "cpu");
    int64_t memory = resources_get(&b->requests, "memory") - resources_get(&a->requests, "memory");

    return compare64(devices ? devices : cpu ? cpu : memory ? memory : a - b, 0);
}

bool pack(struct fit *fit, const struct pack_problem *problem)
{
    autofree int *order = xcalloc((size_t)problem->role_count, sizeof *order);

    for (int i = 0; i < problem->role_count; i++)
        order[i] = i;
    qsort_r(order, (size_t)problem->role_count, sizeof *order, compare_sizes, (void *)problem->pods);
    for (int tries = 0; tries < MOST_ORDERS; tries++) {
        int stuck = try_order(fit, problem, order, !tries);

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
