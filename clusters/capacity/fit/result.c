/* This tells the size of a fit that has been found, and which of two is better. */
#include "clusters/capacity/fit/fit.h"
#include "clusters/capacity/rules/admission.h"

#include <math.h>

void fit_clear(struct fit *fit)
{
    admission_pods_free(fit->pods, fit->role_count);
    free(fit->spots);
    json_decref(fit->profiles);
    *fit = (struct fit){0};
}

int fit_pod_count(const struct fit *fit)
{
    int pods = 0;

    for (size_t i = 0; i < fit->spot_count; i++)
        pods += fit->spots[i].pods;
    return pods;
}

int fit_compare(const struct fit *a, const struct fit *b)
{
    if ((a->new_nodes > 0) != (b->new_nodes > 0))
        return a->new_nodes > 0 ? 1 : -1;
    if (!a->unproven != !b->unproven)
        return a->unproven ? 1 : -1;
    if (a->wishes_met != b->wishes_met)
        return b->wishes_met - a->wishes_met;
    if (fit_pod_count(a) != fit_pod_count(b))
        return fit_pod_count(b) - fit_pod_count(a);
    if (a->displaces != b->displaces)
        return a->displaces - b->displaces;
    if (a->on_suspects != b->on_suspects)
        return a->on_suspects - b->on_suspects;
    if (a->unpriced != b->unpriced)
        return a->unpriced - b->unpriced;
    /* Equal costs can differ in their rounding. */
    if (fabs(a->cost - b->cost) > 1e-9 * a->cost)
        return a->cost > b->cost ? 1 : -1;
    return (a->price > b->price) - (a->price < b->price);
}
