/* A cluster's outline: its nodes grouped only by class and free accelerators, each group with the most that
 * any of its nodes has of the rest. Its size does not grow with the nodes, and what has no room there has
 * none in the cluster. */
#include "gateway/schedule/pass.h"

/* Up to here, a fit on every cluster takes a millisecond or two. */
enum { MOST_GROUPS_IN_SMALL_FLEET = 2048 };

bool outlines_are_needed(const struct scheduler *scheduler)
{
    size_t groups = 0;

    for (size_t i = 0; i < scheduler->candidate_count; i++)
        groups += scheduler->candidates[i]->site.group_count;
    return groups > MOST_GROUPS_IN_SMALL_FLEET;
}

void outline_forget(struct candidate *candidate)
{
    struct site *outline = &candidate->outline;

    for (size_t i = 0; i < outline->group_count; i++) {
        resources_clear(&outline->groups[i]->free);
        free(outline->groups[i]);
    }
    free(outline->groups);
    *outline = (struct site){0};
}

/* Groups of one class are side by side, so the search ends at another class's. */
static struct node_group *find_like(const struct site *outline, const struct node_group *group)
{
    int64_t devices = resources_accelerators(&group->free);

    for (size_t i = outline->group_count; i-- > 0 && outline->groups[i]->class == group->class;)
        if (resources_accelerators(&outline->groups[i]->free) == devices)
            return outline->groups[i];
    return NULL;
}

const struct site *outline_of(struct candidate *candidate)
{
    struct site *outline = &candidate->outline;

    if (outline->groups)
        return outline;
    *outline = candidate->site;
    outline->groups = NULL;
    outline->group_count = 0;
    for (size_t i = 0; i < candidate->site.group_count; i++) {
        const struct node_group *group = candidate->site.groups[i];
        struct node_group *like = group->count > 0 ? find_like(outline, group) : NULL;

        if (like) {
            resources_raise_to(&like->free, &group->free);
            like->count = (int)min64((int64_t)like->count + group->count, INT32_MAX);
        } else if (group->count > 0) {
            site_add_group(outline, group->class, &group->free, group->count);
        }
    }
    return outline;
}

bool outline_may_hold(struct candidate *candidate, const struct gang *gang)
{
    const struct site *outline = outline_of(candidate);
    struct gang alone = *gang;
    bool holds = true;

    /* Packing one role finds room if there is any. Packing several may not, so that would prove nothing. */
    alone.role_count = 1;
    for (int i = 0; i < gang->role_count && holds; i++) {
        fit_auto fit = {0};

        alone.roles = &gang->roles[i];
        holds = fit_gang(&fit, outline, &alone, &(struct fit_options){.grow = true});
    }
    return holds;
}
