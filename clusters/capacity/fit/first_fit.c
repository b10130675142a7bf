/* Weighing every node for every role of a large gang would take seconds. So its nodes are put in order once,
 * by what does not depend on the pod, the best last. */
#include "clusters/capacity/fit/bins.h"

static void open_bins(struct packing *packing)
{
    const struct pack_problem *problem = packing->problem;
    autofree struct offer *offers = NULL;
    size_t count = 0;

    resources_default(&packing->least, &problem->pods[0].requests);
    for (int role = 1; role < problem->role_count; role++)
        ARRAY_EACH(least, packing->least.items, packing->least.count)
            least->value = min64(least->value, resources_get(&problem->pods[role].requests, least->name));
    BIN_EACH(at, packing, problem->within)
    {
        const struct node_group *group = problem->snapshot->groups[packing->bins[at.bin].group];
        const struct resources *room = bin_room(packing, &packing->bins[at.bin]);

        if (admission_slots(room, &packing->least))
            *APPEND(offers, count) = (struct offer){
                at.bin,
                .fresh = !node_state_is_real(group->class->state),
                .cost = group->class->cost,
                .price = problem->options->price ? problem->options->price(problem->options->context, group,
                                                                           room, &packing->least, 1)
                                                 : fit_best_fit(NULL, group, room, &packing->least, 1),
                .turn = group->class->invented ? INT32_MAX : at.turn,
                .wear = group->class->wear,
                .suspect = group->class->suspect,
                .unpriced = !group->class->priced};
    }
    mem_sort(offers, count, sizeof *offers, offers_compare);
    while (count)
        *APPEND(packing->open, packing->open_count) = offers[--count].bin;
    packing->has_opened = true;
}

/* A role's own region is in order already. */
static int place_in_region(struct packing *packing, int role, int wanted, bool may_grow)
{
    for (struct bin_cursor at = {0}; wanted && bins_next(packing, packing->problem->regions[role], &at);)
        for (struct offer offer; wanted && (offer = offer_make(packing, at.bin, role, wanted, may_grow,
                                                               packing->problem->options->price))
                                               .pods;
             wanted -= offer.pods)
            offer_accept(packing, role, &offer);
    return wanted;
}

/* A node that has pods of the gang comes before all others, until it is full. */
int first_fit_place(struct packing *packing, int role, int wanted, bool may_grow)
{
    if (pack_has_own_region(packing->problem, role))
        return place_in_region(packing, role, wanted, may_grow);
    if (wanted && !packing->has_opened)
        open_bins(packing);
    for (size_t at = packing->open_count; wanted && at > 0; at--) {
        size_t index = packing->open[at - 1];

        for (struct offer offer; wanted && (offer = offer_make(packing, index, role, wanted, may_grow,
                                                               packing->problem->options->price))
                                               .pods;
             wanted -= offer.pods) {
            size_t taken = offer_accept(packing, role, &offer);

            if (taken != index && admission_slots(&packing->bins[taken].free, &packing->least))
                *APPEND(packing->open, packing->open_count) = taken;
        }
        const struct bin *bin = &packing->bins[index];
        if (bin->count <= 0 || (bin->touched && !admission_slots(&bin->free, &packing->least)))
            memmove(packing->open + at - 1, packing->open + at,
                    (packing->open_count-- - at) * sizeof *packing->open);
    }
    return wanted;
}
