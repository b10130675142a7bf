/* This tells what a fit depends on, and whether its snapshot knows that. */
#include "clusters/capacity/fit/fit.h"
#include "clusters/capacity/rules/peers.h"

static bool is_unknown(const struct snapshot *snapshot, const char *key)
{
    return key && labels_get(&snapshot->unknown_labels, key);
}

static bool has_rules_on_nodes(const struct snapshot *snapshot, const struct gang *gang)
{
    ARRAY_EACH(role, gang->roles, gang->role_count)
        if (pod_sort_is_assertive(role->sort) || role->also.attract_count || role->also.spread_count ||
            role->also.ephemeral_classes || node_rules_mention(&role->rules, &snapshot->unknown_labels) ||
            is_unknown(snapshot, role->topology.required))
            return true;
    return is_unknown(snapshot, gang->topology.required) || peers_repel(snapshot, gang);
}

bool fit_needs_nodes(const struct snapshot *snapshot, const struct gang *gang)
{
    ARRAY_EACH(role, gang->roles, gang->role_count)
        if (role->topology.required || role->topology.preferred || role->slice_hosts)
            return true;
    return gang->topology.required || gang->topology.preferred || has_rules_on_nodes(snapshot, gang);
}

static const char *doubt_term(const struct snapshot *snapshot, const struct pod_term *term)
{
    if (term->vague)
        return "it selects pods by their index, or by their namespaces' labels";
    if (!term->by_job && !snapshot->knows_all_pods)
        return "its cluster has too many pods to report them all";
    return NULL;
}

const char *fit_doubt(const struct snapshot *snapshot, const struct gang *gang,
                      const struct admitted_pod *pods)
{
    const char *doubt = !snapshot->knows_nodes && has_rules_on_nodes(snapshot, gang)
                            ? "its cluster does not report single nodes"
                            : NULL;

    for (int i = 0; i < gang->role_count && !doubt; i++) {
        const struct gang_role *role = &gang->roles[i];

        doubt = role->unmodelled ? "it has constraints that are not modelled" : pods[i].unproven;
        for (size_t j = 0; j < role->sort->repel_count && !doubt; j++)
            doubt = doubt_term(snapshot, &role->sort->repels[j]);
        for (size_t j = 0; j < role->also.attract_count && !doubt; j++)
            doubt = doubt_term(snapshot, &role->also.attracts[j]);
        for (size_t j = 0; j < role->also.spread_count && !doubt; j++)
            doubt = role->unpinnable ? "its spread needs a number of domains"
                                     : doubt_term(snapshot, &role->also.spreads[j].counted);
    }
    return doubt;
}
