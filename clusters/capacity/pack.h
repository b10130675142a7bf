/* Bin packing for fit.c: places a gang on the nodes that each of its roles may use. */
#pragma once

#include "clusters/capacity/fit.h"

struct pack_problem {
    const struct site *site;
    const struct fit_options *options;
    const struct admitted_pod *pods;
    const int *counts, *extras; /* by role */
    int role_count;
    const bool *usable; /* by role, then by group */
};

/* Fills the fit's spots and totals. Returns false if some role's count does not fit. */
bool pack(struct fit *fit, const struct pack_problem *problem);
