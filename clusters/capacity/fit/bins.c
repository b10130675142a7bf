#include "clusters/capacity/fit/bins.h"

#include "clusters/capacity/model/fillers.h"

struct packing packing_begin(struct fit *fit, const struct pack_problem *problem)
{
    const struct snapshot *snapshot = problem->snapshot;
    struct packing packing = {.problem = problem,
                              .fit = fit,
                              .bins = mem_reserve(snapshot->group_count, sizeof *packing.bins),
                              .bin_count = snapshot->group_count};

    fit_clear(fit);
    if (problem->peers)
        peers_reset(problem->peers);
    for (size_t i = 0; i < snapshot->group_count; i++)
        packing.bins[i] = (struct bin){i, i, .count = snapshot->groups[i]->count};
    return packing;
}

void packing_clear(struct packing *packing)
{
    for (size_t i = packing->problem->snapshot->group_count; i < packing->bin_count; i++)
        resources_clear(&packing->bins[i].free);
    free(packing->bins);
    free(packing->open);
    resources_clear(&packing->least);
}

const struct resources *bin_room(const struct packing *packing, const struct bin *bin)
{
    return bin->touched ? &bin->free : &packing->problem->snapshot->groups[bin->group]->free;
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

int offers_compare(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;

    if (a->fresh != b->fresh)
        return a->fresh - b->fresh;
    if (a->displaces != b->displaces)
        return a->displaces - b->displaces;
    if (a->suspect != b->suspect)
        return a->suspect - b->suspect;
    if (a->turn != b->turn)
        return compare64(a->turn, b->turn);
    if (a->unpriced != b->unpriced)
        return a->unpriced - b->unpriced;
    if (a->cost != b->cost)
        return compare_doubles(a->cost, b->cost);
    if (a->price != b->price)
        return compare_doubles(a->price, b->price);
    return a->wear != b->wear ? a->wear - b->wear : compare64((int64_t)a->bin, (int64_t)b->bin);
}

static int slots_beside_fillers(const struct resources *room, const struct resources *requests,
                                int64_t priority)
{
    resources_auto held = {0};
    resources_auto free = {0};

    fillers_below(room, priority, &held);
    resources_default(&free, room);
    resources_add(&free, &held, -1);
    return admission_slots(&free, requests);
}

struct offer offer_make(const struct packing *packing, size_t index, int role, int wanted, bool may_grow,
                        fit_price *price)
{
    const struct pack_problem *problem = packing->problem;
    const struct resources *requests = &problem->pods[role].requests;
    const struct bin *bin = &packing->bins[index];

    if (bin->count <= 0 || !pack_may_use(problem, role, bin->group))
        return (struct offer){0};
    const struct node_group *group = problem->snapshot->groups[bin->group];
    bool real = node_state_is_real(group->class->state), fresh = !real && !bin->touched;
    int pods = real || may_grow ? min_int(admission_slots(bin_room(packing, bin), requests), wanted) : 0;
    if (!pods ||
        (fresh && group->class->alone && !problem->options->partial && (int64_t)pods * bin->count < wanted))
        return (struct offer){0};
    int beside = problem->lent_below
                     ? slots_beside_fillers(bin_room(packing, bin), requests, *problem->lent_below)
                     : pods;
    pods = beside ? min_int(pods, beside) : pods;
    /* A new node is paid for whole, by the first offer that takes it. */
    double paid = fresh ? 1 : 0;
    if (real && group->class->cost > 0)
        paid = node_class_paid_share(group->class, requests, pods);
    /* Of new nodes that cost the same, or whose cost is unknown, the one that wastes least is best. */
    double rank = (fresh || !price ? fit_best_fit : price)(problem->options->context, group,
                                                           bin_room(packing, bin), requests, pods);
    return (struct offer){.bin = index,
                          .pods = pods,
                          .fresh = fresh,
                          .displaces = !beside,
                          .cost = group->class->cost * paid / pods,
                          .price = rank / pods,
                          .wear = group->class->wear,
                          .suspect = group->class->suspect,
                          .unpriced = !group->class->priced,
                          .turn = group->class->invented ? INT32_MAX : 0};
}

/* Returns the offers, the best first. Unless other pods may object, each offer takes a pod at least, so no
 * more than `wanted` are needed. */
struct offer *offers_collect(const struct packing *packing, int role, int wanted, bool may_grow,
                             size_t *count)
{
    enum { MOST_TO_INSERT = 32 };
    bool inserts = wanted <= MOST_TO_INSERT && !packing->problem->peers;
    struct region region = pack_region_of(packing->problem, role);
    size_t most =
        packing->bin_count - (region.groups ? packing->problem->snapshot->group_count - region.count : 0);
    struct offer *offers = xrealloc(NULL, ((inserts ? (size_t)wanted : most) + 1) * sizeof *offers);

    BIN_EACH(at, packing, region)
    {
        struct offer offer =
            offer_make(packing, at.bin, role, wanted, may_grow, packing->problem->options->price);
        size_t place = *count;

        if (!offer.pods)
            continue;
        offer.turn = max_int(offer.turn, at.turn);
        for (; inserts && place && offers_compare(&offer, &offers[place - 1]) < 0; place--)
            offers[place] = offers[place - 1];
        offers[place] = offer;
        *count += !inserts || *count < (size_t)wanted;
    }
    mem_sort(offers, inserts ? 0 : *count, sizeof *offers, offers_compare);
    return offers;
}

/* Returns the first hash of an untouched bin that no node of the gang has. */
static uint32_t spare_hash(const struct packing *packing, const struct bin *bin)
{
    const struct snapshot *snapshot = packing->problem->snapshot;
    const struct node_group *group = snapshot->groups[bin->group];

    for (size_t i = packing->fit->wishes_met ? 0 : (size_t)bin->node; i < group->hash_count; i++) {
        bool taken = false;

        for (size_t j = bin->next; packing->fit->wishes_met && j != bin->group; j = packing->bins[j].next)
            taken |= packing->bins[j].hash == group->hashes[i];
        if (!taken)
            return group->hashes[i];
    }
    return 0;
}

static void take_from_other_zones(struct packing *packing, const struct node_class *class)
{
    for (size_t i = 0; i < packing->problem->snapshot->group_count; i++) {
        const struct node_class *other = packing->problem->snapshot->groups[i]->class;

        if (other == class || node_state_is_real(other->state))
            continue;
        if (class->alone || other->alone)
            packing->bins[i].count = 0;
        else
            packing->bins[i].count -=
                class->shares_limit && other->shares_limit && text_equal(other->pool, class->pool);
    }
}

size_t offer_accept(struct packing *packing, int role, const struct offer *offer)
{
    struct fit *fit = packing->fit;
    struct bin *bin = &packing->bins[offer->bin];
    struct node_group *group = packing->problem->snapshot->groups[bin->group];

    if (!bin->touched) {
        struct bin one = {.group = bin->group,
                          .next = bin->next,
                          .node = bin->node,
                          .count = 1,
                          .touched = true,
                          .hash = offer->hash ? offer->hash : spare_hash(packing, bin)};

        bin->next = packing->bin_count;
        bin->node++;
        bin->count--;
        if (!node_state_is_real(group->class->state))
            take_from_other_zones(packing, group->class);
        resources_default(&one.free, &group->free);
        bin = APPEND(packing->bins, packing->bin_count);
        *bin = one;
    }
    resources_add(&bin->free, &packing->problem->pods[role].requests, -offer->pods);
    struct spot *last = fit->spot_count ? &fit->spots[fit->spot_count - 1] : NULL;
    if (last && last->role == role && last->group == group && last->node == bin->node)
        last->pods += offer->pods;
    else
        *APPEND(fit->spots, fit->spot_count) = (struct spot){
            .role = role, .pods = offer->pods, .group = group, .node = bin->node, .hash = bin->hash};
    fit->new_nodes += group->class->invented ? offer->pods : offer->fresh;
    fit->cost += offer->cost * offer->pods;
    fit->unpriced += group->class->priced ? 0 : offer->pods;
    fit->on_suspects += group->class->suspect * offer->pods;
    fit->price += offer->price * offer->pods;
    return (size_t)(bin - packing->bins);
}

static struct peer_node node_of(const struct packing *packing, size_t bin)
{
    size_t groups = packing->problem->snapshot->group_count;

    return (struct peer_node){packing->bins[bin].group, bin < groups ? -1 : (int)(bin - groups)};
}

int offer_accept_allowed(struct packing *packing, int role, struct offer offer)
{
    const struct node_class *class =
        packing->problem->snapshot->groups[packing->bins[offer.bin].group]->class;
    struct peers *peers = packing->problem->peers;
    int offered = offer.pods, taken = 0;

    if (!peers || class->invented) {
        offer_accept(packing, role, &offer);
        return offered;
    }
    offer.pods = 1;
    offer.cost *= offer.fresh ? offered : 1;
    for (; taken < offered && peers_allow(peers, role, node_of(packing, offer.bin)); taken++) {
        offer.bin = offer_accept(packing, role, &offer);
        peers_add(peers, role, node_of(packing, offer.bin));
        offer.cost = offer.fresh ? 0 : offer.cost;
        offer.fresh = false;
    }
    return taken;
}

bool bins_hold(const struct packing *packing, struct region region, int role, int pods, bool may_grow)
{
    struct peers *peers = packing->problem->peers;
    int ordinal = (int)(packing->bin_count - packing->problem->snapshot->group_count);
    autofree struct peer_node *added = NULL;
    size_t count = 0;

    for (struct bin_cursor at = {0}; pods > 0 && bins_next(packing, region, &at);) {
        const struct bin *bin = &packing->bins[at.bin];
        /* An offer leaves out the fillers' room while the node has other room. */
        int each =
            offer_make(packing, at.bin, role, pods, may_grow, NULL).pods
                ? min_int(admission_slots(bin_room(packing, bin), &packing->problem->pods[role].requests),
                          pods)
                : 0;

        for (int nodes = bin->count, taken = each; nodes > 0 && taken && pods > 0; nodes--, pods -= taken) {
            struct peer_node node =
                bin->touched ? node_of(packing, at.bin) : (struct peer_node){bin->group, ordinal};

            if (!peers || packing->problem->snapshot->groups[bin->group]->class->invented)
                continue;
            for (taken = 0; taken < min_int(each, pods) && peers_allow(peers, role, node); taken++)
                peers_add(peers, role, *APPEND(added, count) = node);
            ordinal += taken && !bin->touched;
        }
    }
    while (count)
        peers_remove(peers, role, added[--count]);
    return pods <= 0;
}

static bool has_node(const struct node_group *group, uint32_t hash)
{
    ARRAY_EACH(each, group->hashes, group->hash_count)
        if (*each == hash)
            return true;
    return false;
}

const struct bin *bin_of_node(const struct packing *packing, struct region region, uint32_t hash)
{
    const struct snapshot *snapshot = packing->problem->snapshot;

    for (size_t i = 0; i < (region.groups ? region.count : snapshot->group_count); i++) {
        size_t group = region.groups ? region.groups[i].group : i;

        if (!has_node(snapshot->groups[group], hash))
            continue;
        const struct bin *bin = &packing->bins[packing->bins[group].next];
        while (bin->touched && bin->hash != hash)
            bin = &packing->bins[bin->next];
        return bin;
    }
    return NULL;
}
