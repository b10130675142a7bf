/* One try at packing a gang: the room that is left, and what each node offers a role. */
#pragma once

#include "clusters/capacity/fit/pack.h"

/* The untouched nodes of a group, or one node that already has pods of the gang. */
struct bin {
    size_t group;
    size_t next; /* of a group's bins, in a ring: the untouched one, whose index is the group's, then the
                    others from the newest */
    int node, count;
    bool touched;
    uint32_t hash;
    struct resources free; /* only if touched */
};

struct offer {
    size_t bin;
    int pods;           /* on each of its nodes */
    bool fresh;         /* takes a node that must first be added */
    double cost, price; /* for each pod */
    uint32_t hash;      /* of the node, if it must be that one */
    int turn, wear;
    bool suspect, unpriced;
};

struct packing {
    const struct pack_problem *problem;
    struct fit *fit;
    struct bin *bins;
    size_t bin_count;
    /* For first fit: the least that any pod asks of each resource, and the bins that may still hold that. */
    struct resources least;
    size_t *open;
    size_t open_count;
    bool has_opened;
};
#define packing_auto CLEANUP(packing_clear) struct packing

/* It starts as zeros. */
struct bin_cursor {
    size_t bin, steps;
    int turn;
};

/* Steps over the bins of a region, a group's touched ones before its others. */
static inline bool bins_next(const struct packing *packing, struct region region, struct bin_cursor *at)
{
    if (!region.groups)
        return (at->bin = at->steps++) < packing->bin_count;
    if (!at->steps || !packing->bins[at->bin].touched) {
        if (at->steps == region.count)
            return false;
        at->turn = region.groups[at->steps].turn;
        at->bin = region.groups[at->steps++].group;
    }
    at->bin = packing->bins[at->bin].next;
    return true;
}
#define BIN_EACH(at, packing, region) for (struct bin_cursor at = {0}; bins_next((packing), (region), &(at));)

/* Empties the fit, and has the problem's peers forget the gang. */
struct packing packing_begin(struct fit *fit, const struct pack_problem *problem);
void packing_clear(struct packing *packing);
const struct resources *bin_room(const struct packing *packing, const struct bin *bin);
int offers_compare(const void *left, const void *right);
/* It has no pods if the bin takes none. */
struct offer offer_make(const struct packing *packing, size_t index, int role, int wanted, bool may_grow,
                        fit_price *price);
struct offer *offers_collect(const struct packing *packing, int role, int wanted, bool may_grow,
                             size_t *count);
/* Returns the bin that then has the pods. */
size_t offer_accept(struct packing *packing, int role, const struct offer *offer);
/* Takes as many of the offer's pods, on one node, as the other pods allow, and returns how many that is. */
int offer_accept_allowed(struct packing *packing, int role, struct offer offer);
/* Whether the region has room for so many more pods of the role. It leaves the packing as it was. */
bool bins_hold(const struct packing *packing, struct region region, int role, int pods, bool may_grow);
/* NULL unless the node is in the region. */
const struct bin *bin_of_node(const struct packing *packing, struct region region, uint32_t hash);

/* pack.c. Places what it can of the role's count, on the nodes that it wishes for if it can. */
void pack_role(struct packing *packing, int role);
/* first_fit.c. Returns how many pods are left over. */
int first_fit_place(struct packing *packing, int role, int wanted, bool may_grow);
