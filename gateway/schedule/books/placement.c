/* Room that has been given out, and that a cluster's reports do not show yet. */
#include "gateway/schedule/books/books.h"

#include <utlist.h>

void candidate_forget_coarse(struct candidate *candidate)
{
    struct snapshot *coarse = &candidate->coarse;

    for (size_t i = 0; i < coarse->group_count; i++) {
        resources_clear(&coarse->groups[i]->free);
        free(coarse->groups[i]);
    }
    free(coarse->groups);
    *coarse = (struct snapshot){0};
    resources_clear(&candidate->most_free);
}

void candidate_take_room(struct candidate *candidate, const struct gang *gang, const struct fit *fit,
                         struct allocation *allocation, int first_rank)
{
    for (size_t i = 0; allocation && i < fit->spot_count; i++) {
        allocation->roles[fit->spots[i].role].present += fit->spots[i].pods;
        if (!allocation->beside || fit->pods[fit->spots[i].role].wants_device)
            allocation->beside = fit->spots[i].group->class;
    }
    candidate_forget_coarse(candidate);
    fit_take(&candidate->snapshot, gang, fit,
             allocation && candidate->detailed
                 ? &(struct occupant){.job = allocation->key, .holder = allocation, .rank = first_rank}
                 : NULL);
}

void placement_assume(struct assumed_placement *placement, struct candidate *candidate, struct shape *shape,
                      struct allocation *allocation, const struct fit *fit)
{
    *placement = (struct assumed_placement){.candidate = candidate,
                                            .shape = shape,
                                            .allocation = allocation,
                                            .choice = fit ? report_describe_choice(fit) : NULL};
    shape->users++;
    DL_APPEND(candidate->assumed, placement);
    if (fit)
        candidate_take_room(candidate, &shape->gang, fit, allocation, -1);
    else
        candidate->stale = true;
}

void placement_forget(struct assumed_placement *placement)
{
    struct candidate *candidate = placement->candidate;

    if (!candidate)
        return;
    DL_DELETE(candidate->assumed, placement);
    placement->candidate = NULL;
    text_replace(&placement->choice, NULL);
    shape_release(placement->shape);
    candidate->stale = true;
    candidate_changed(candidate);
}

void placement_set_version(struct assumed_placement *placement, int64_t version)
{
    if (!placement->version)
        placement->version = version;
    if (placement->candidate && placement->version &&
        placement->version <= report_jobs_version(&placement->candidate->report))
        placement_forget(placement);
}
