/* A packing is one try at placing a gang. It has the room that is left, and says what each node offers a
 * role. */
#pragma once

#include "clusters/capacity/fit/pack.h"

/* A bin is the untouched nodes of a group, or one node that already has pods of the gang. */
struct bin {
    size_t group;
    /* A group's bins form a ring: the untouched one, whose index is the group's, and then the others from the
     * newest. */
    size_t next;
    int node, count;
    bool touched;
    uint32_t hash;
    struct resources free; /* Only a touched bin has this. */
};

struct offer {
    size_t bin;
    int pods;           /* Each of the bin's nodes takes this many pods. */
    bool fresh;         /* The offer takes a node that must first be added. */
    double cost, price; /* Both are for one pod. */
    uint32_t hash;      /* If the pods must go to one node, this is its hash. */
    int turn, wear;
    bool displaces, suspect, unpriced;
};

struct packing {
    const struct pack_problem *problem;
    struct fit *fit;
    struct bin *bins;
    size_t bin_count;
    /* First fit keeps the least that any pod asks of each resource, and the bins that may still hold that. */
    struct resources least;
    size_t *open;
    size_t open_count;
    bool has_opened;
};
#define packing_auto CLEANUP(packing_clear) struct packing

/* A cursor starts as zeros. */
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
/* The offer has no pods if the bin takes none. */
struct offer offer_make(const struct packing *packing, size_t index, int role, int wanted, bool may_grow,
                        fit_price *price);
struct offer *offers_collect(const struct packing *packing, int role, int wanted, bool may_grow,
                             size_t *count);
/* Returns the bin that then has the pods. */
size_t offer_accept(struct packing *packing, int role, const struct offer *offer);
/* Takes as many of the offer's pods, on one node, as the other pods allow, and returns how many it took. */
int offer_accept_allowed(struct packing *packing, int role, struct offer offer);
/* Returns whether the region has room for so many more pods of the role. The packing is left as it was. */
bool bins_hold(const struct packing *packing, struct region region, int role, int pods, bool may_grow);
/* Returns NULL unless the node is in the region. */
const struct bin *bin_of_node(const struct packing *packing, struct region region, uint32_t hash);

/* Places as many of the role's pods as fit, on the nodes that the role wishes for where it can. */
void pack_role(struct packing *packing, int role);
/* Returns how many pods are left over. */
int first_fit_place(struct packing *packing, int role, int wanted, bool may_grow);
