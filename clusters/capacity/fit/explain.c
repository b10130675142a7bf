/* This says why a gang does not fit, by the one fact that decides it, with its numbers. */
#include "clusters/capacity/fit/fit.h"
#include "clusters/capacity/rules/profiles.h"

struct shortage_survey {
    const struct snapshot *snapshot;
    const struct admitted_pod *pod;
    const char *pool;
    const struct node_group **open; /* The pod's rules allow these groups. */
    size_t open_count;
};

static bool in_scope(const struct shortage_survey *survey, const struct node_group *group)
{
    return (!survey->pool || text_equal(group->class->pool, survey->pool)) &&
           (group->count > 0 || !node_state_is_real(group->class->state));
}

/* Of the nodes that are large enough, the one that comes nearest tells most. */
static bool explain_exclusion(const struct shortage_survey *survey, struct refusal *refusal)
{
    const struct node_class *nearest = NULL;
    int furthest = -1;

    for (size_t i = 0; i < survey->snapshot->group_count; i++) {
        const struct node_group *group = survey->snapshot->groups[i];

        if (!in_scope(survey, group) || !admission_slots(&group->class->allocatable, &survey->pod->requests))
            continue;
        int reached = (int)admission_exclusion(survey->snapshot, survey->pod, group->class, NULL);
        if (reached > furthest) {
            furthest = reached;
            nearest = group->class;
        }
    }
    if (!nearest || furthest == NOT_EXCLUDED)
        return false;
    autofree char *why = NULL;
    admission_exclusion(survey->snapshot, survey->pod, nearest, &why);
    refusal_set(refusal, furthest == NOT_AVAILABLE ? "NodesUnavailable" : "NoMatchingNode", "%s", why);
    return true;
}

static bool explain_shortage(const struct shortage_survey *survey, const struct amount *need,
                             struct refusal *refusal)
{
    int64_t most = 0;

    for (size_t i = 0; i < survey->open_count; i++)
        if (survey->open[i]->count > 0)
            most = max64(most, resources_get(&survey->open[i]->free, need->name));
    if (most >= need->value)
        return false;
    autofree char *wanted = resource_describe(need->name, need->value);
    refusal_set(refusal, "NoRoom", "needs %s on one node, the most free is %s", wanted,
                quantity_format(most).text);
    return true;
}

static void explain_no_slot(const struct shortage_survey *survey, struct refusal *refusal)
{
    const struct resources *requests = &survey->pod->requests;
    text_auto all = {0};

    for (int devices = 1; devices >= 0; devices--)
        for (size_t i = 0; i < requests->count; i++) {
            const struct amount *need = &requests->items[i];

            if (resource_is_extended(need->name) != devices || !need->value)
                continue;
            if (explain_shortage(survey, need, refusal))
                return;
            autofree char *part = resource_describe(need->name, need->value);
            if (!text_equal(need->name, "pods"))
                text_join(&all, " and ", "%s", part);
        }
    refusal_set(refusal, "NoRoom", "needs %s on one node, and none has all of that free", text_get(&all));
}

static bool explain_room(const struct shortage_survey *survey, struct refusal *refusal)
{
    const struct gang_role *role = survey->pod->role;
    int64_t free = 0, obtainable = 0, headroom = 0, per_node = 0;

    for (size_t i = 0; i < survey->open_count; i++) {
        const struct node_group *group = survey->open[i];
        int64_t slots = admission_slots(&group->free, &survey->pod->requests),
                nodes = snapshot_own_nodes(survey->open, i);

        if (node_state_is_real(group->class->state)) {
            free += slots * nodes;
        } else if (slots) {
            if (group->class->alone)
                nodes = max64(group->count - headroom, 0);
            obtainable += slots * nodes;
            headroom += nodes;
            per_node = max64(per_node, slots);
        }
    }
    if (free + obtainable >= role->count)
        return false;
    if (per_node) {
        int64_t needed = headroom + (role->count - free - obtainable + per_node - 1) / per_node;
        refusal_set(refusal, "NoRoom", "can grow by %lld node%s, needs %lld", (long long)headroom,
                    text_plural(headroom), (long long)needed);
    } else if (free) {
        refusal_set(refusal, "NoRoom", "has room for %lld of the %d %s pods", (long long)free, role->count,
                    role->name);
    } else {
        explain_no_slot(survey, refusal);
    }
    return true;
}

/* This quick look spares a large gang the survey for nearly all its roles. */
static bool has_free_room(const struct shortage_survey *survey, size_t *start)
{
    const struct snapshot *snapshot = survey->snapshot;
    int64_t slots = 0;

    for (size_t tried = 0; tried < snapshot->group_count;
         tried++, *start = (*start + 1) % snapshot->group_count) {
        const struct node_group *group = snapshot->groups[*start];
        int own = in_scope(survey, group) ? admission_slots(&group->free, &survey->pod->requests) : 0;

        if (own && node_state_is_real(group->class->state) &&
            admission_exclusion(snapshot, survey->pod, group->class, NULL) == NOT_EXCLUDED &&
            (slots += (int64_t)own * group->count) >= survey->pod->role->count)
            return true;
    }
    return false;
}

static bool explain_role(const struct snapshot *snapshot, const struct admitted_pod *pod, const char *pool,
                         struct refusal *refusal)
{
    struct shortage_survey survey = {.snapshot = snapshot, .pod = pod, .pool = pool};
    bool any = false;

    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct node_group *group = snapshot->groups[i];

        any |= in_scope(&survey, group);
        if (in_scope(&survey, group) &&
            admission_exclusion(snapshot, pod, group->class, NULL) == NOT_EXCLUDED)
            *APPEND(survey.open, survey.open_count) = group;
    }
    if (!any)
        refusal_set(refusal, "NoNodes", "has no node, and no pool that can grow");
    bool excluded = any && explain_exclusion(&survey, refusal),
         short_of_room = any && !excluded && explain_room(&survey, refusal),
         explained = !any || excluded || short_of_room;
    for (size_t i = 0; short_of_room && i < pod->volume_count; i++)
        if (pod->volumes[i].reach.term_count)
            refusal_set(refusal, refusal->reason, "%s, where volume %s can be reached", refusal->message,
                        text_or(pod->volumes[i].claim, "(ephemeral)"));
    free(survey.open);
    return explained;
}

static bool spans_models(const struct snapshot *snapshot)
{
    const char *seen = NULL;

    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct node_class *class = snapshot->groups[i]->class;

        if (!node_class_device(class))
            continue;
        if (seen && !text_equal(seen, class->model))
            return true;
        seen = class->model;
    }
    return false;
}

static bool explain_peers(struct refusal *refusal, const struct snapshot *snapshot, const struct gang *gang,
                          const char *pool)
{
    refusal_auto objection = {0};
    fit_auto fit = {0};

    if (!fit_needs_nodes(snapshot, gang) ||
        fit_gang(&fit, snapshot, gang,
                 &(struct fit_options){.grow = true, .pool = pool, .objection = &objection}) ||
        !objection.reason)
        return false;
    refusal_set(refusal, objection.reason, "%s", objection.message);
    return true;
}

static bool explain_topology(struct refusal *refusal, const struct gang *gang, bool keeps_to_model)
{
    const struct gang_role *first = NULL;
    int count = 0;

    ARRAY_EACH(role, gang->roles, gang->role_count)
        if ((role->topology.required || role->slice_hosts) && !count++)
            first = role;
    if (count > 1)
        refusal_set(refusal, "NoRoom",
                    "has too few %s%s with room for the %d roles or groups that each need one",
                    first->topology.required ? "values of " : "TPU slices",
                    text_or(first->topology.required, ""), count);
    else if (first && first->topology.required)
        refusal_set(refusal, "NoRoom", "no one value of %s has room for all the %s pods",
                    first->topology.required, first->name);
    else if (first)
        refusal_set(refusal, "NoRoom", "no TPU slice of %d hosts is wholly free for the %s pods",
                    first->slice_hosts, first->name);
    else if (gang->topology.required)
        refusal_set(refusal, "NoRoom", "no one value of %s has room for the whole gang",
                    gang->topology.required);
    if (keeps_to_model && (first ? first->topology.required : gang->topology.required))
        refusal_set(refusal, "NoRoom", "%s, on one GPU model", refusal->message);
    return first || gang->topology.required;
}

static void explain_as_chosen(struct refusal *refusal, const struct snapshot *snapshot,
                              const struct gang *gang, const char *pool)
{
    struct admitted_pod *pods = admission_pods(snapshot, gang);
    autofree int *counts = xcalloc((size_t)gang->role_count, sizeof *counts);
    bool devices = false;
    size_t start = 0;

    for (int i = 0; i < gang->role_count; i++) {
        counts[i] = gang->roles[i].count;
        devices |= pods[i].wants_device;
    }
    bool explained = !admission_allows(snapshot, gang, pods, counts, refusal);
    int64_t priority = admission_priority(gang, pods);
    snapshot_lend_fillers(snapshot, priority, 1);
    /* Roles with accelerators come first, since those are what people ask about. */
    for (int first = 1; first >= 0; first--)
        for (int i = 0; i < gang->role_count && !explained; i++)
            explained = counts[i] && pods[i].wants_device == first &&
                        !has_free_room(&(struct shortage_survey){snapshot, &pods[i], pool}, &start) &&
                        explain_role(snapshot, &pods[i], pool, refusal);
    snapshot_lend_fillers(snapshot, priority, -1);
    admission_pods_free(pods, gang->role_count);
    if (explained || explain_peers(refusal, snapshot, gang, pool))
        return;
    bool keeps_to_model = devices && !pool && spans_models(snapshot);
    if (!explain_topology(refusal, gang, keeps_to_model))
        refusal_set(refusal, "NoRoom", "has room for each role, but not for the whole gang%s",
                    keeps_to_model ? " on one GPU model" : " at once");
}

/* Returns whether the gang's choice of profiles leaves each role a node that would be large enough without
 * them. */
static bool has_suitable_nodes(const struct snapshot *snapshot, const struct gang *gang, const char *pool)
{
    struct admitted_pod *pods = admission_pods(snapshot, gang);
    bool suitable = true;

    for (int role = 0; role < gang->role_count && suitable; role++) {
        resources_auto bare = {0};

        demand_total(&gang->roles[role].demand, (struct demand_defaults){0}, &bare, NULL);
        suitable = !gang->roles[role].count || !pods[role].profiles.chosen;
        for (size_t i = 0; i < snapshot->group_count && !suitable; i++) {
            const struct node_class *class = snapshot->groups[i]->class;

            suitable = (!pool || text_equal(class->pool, pool)) &&
                       admission_slots(&class->allocatable, &bare) &&
                       admission_exclusion(snapshot, &pods[role], class, NULL) > NOT_SERVED;
        }
    }
    admission_pods_free(pods, gang->role_count);
    return suitable;
}

void fit_explain(struct refusal *refusal, const struct snapshot *snapshot, const struct gang *gang,
                 const char *pool)
{
    json_auto_t *offered = gang->profiles.chosen ? NULL : profiles_offered(snapshot->companions, gang);
    json_auto_t *choices = offered ? profiles_choices(snapshot, gang, offered, pool) : NULL;
    struct gang own = *gang;
    bool found = false;

    own.profiles.offered = offered;
    TREE_EACH(choice, choices) {
        own.profiles.chosen = choice;
        found = has_suitable_nodes(snapshot, &own, pool);
        if (found)
            break;
    }
    /* If no node would do, profiles are not the cause, unless the job asks for one. */
    explain_as_chosen(refusal, snapshot, found || (offered && gang->profiles.asked) ? &own : gang, pool);
    autofree char *names =
        found && json_array_size(own.profiles.chosen) ? profile_names(own.profiles.chosen) : NULL;
    if (names)
        refusal_set(refusal, refusal->reason, "%s, with profile %s", refusal->message, names);
}
