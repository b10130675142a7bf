/* The mix of pods that the fleet has lately been asked for, and from it the price of taking a node's room.
 *
 * Each sort of pod could use some number of the fleet's free accelerators. A placement is priced by the
 * share of that number which it takes from each sort, weighted by how much that sort asks for. One sum thus
 * keeps scarce models for the pods that need them, avoids stranding GPUs without CPU or memory, and keeps
 * whole nodes whole. */
#pragma once

#include "gateway/schedule/search/search.h"

struct mix *mix_create(void);
void mix_destroy(struct mix *mix);
/* The context is the candidate that the fit is on. */
fit_price mix_price;
