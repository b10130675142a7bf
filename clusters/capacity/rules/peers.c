/* This holds each pod to the rules as the gang is placed. */
#include "api/kube/names.h"
#include "clusters/capacity/rules/peer_rules.h"
#include "clusters/capacity/rules/volumes.h"

static void find_least(const struct peers *peers, struct census *census)
{
    census->known_count = 0;
    for (size_t i = 0; i < census_size(peers, census); i++)
        if (census->known[i])
            census->least = census->known_count++ ? min_int(census->least, census->now[i]) : census->now[i];
}

void peers_reset(struct peers *peers)
{
    for (struct census *census = peers->censuses; census; census = census->next) {
        memcpy(census->now, census->before, census_size(peers, census) * sizeof(int));
        census->total = census->total_before;
        if (!census->known)
            continue;
        memset(census->known, 0, census_size(peers, census));
        for (size_t i = 0; i < peers->snapshot->group_count; i++)
            if (census->counts_group[i] && census->partition->of_group[i] >= 0 &&
                node_state_is_real(peers->snapshot->groups[i]->class->state))
                census->known[census->partition->of_group[i]] = true;
        find_least(peers, census);
    }
}

/* Returns a negative number if the node has no domain, or one that nothing has been counted in. */
static int domain_of(const struct census *census, struct peer_node node)
{
    int domain = census->partition->of_group[node.group];

    return domain == OWN_DOMAIN && node.ordinal >= 0 ? census->partition->count + node.ordinal : domain;
}

static int pods_at(const struct census *census, struct peer_node node)
{
    int domain = domain_of(census, node);

    return domain < 0 ? 0 : census->now[domain];
}

static int volumes_to_attach(const struct peer_rule *rule, struct peer_node node)
{
    int volumes = rule->own_volumes;

    for (size_t i = 0; i < rule->volume_count; i++)
        volumes += !pods_at(rule->volumes[i], node);
    return volumes;
}

static bool is_within_skew(const struct peer_rule *rule, int there)
{
    int least = rule->census->known_count < max_int(rule->spread->least_domains, 1) ? 0 : rule->census->least;

    return there + rule->matches_itself - least <= rule->spread->most_skew;
}

static bool holds(const struct peers *peers, const struct peer_rule *rule, struct peer_node node)
{
    const struct census *census = rule->census;
    int there = pods_at(census, node);
    int64_t limit;

    switch (rule->verb) {
    case AVOIDS:
        return !there;
    case JOINS:
        return domain_of(census, node) != NO_DOMAIN && (there || (!census->total && rule->matches_itself));
    case SPREADS:
        return domain_of(census, node) != NO_DOMAIN && is_within_skew(rule, there);
    case SPARES:
        return !pods_at(rule->spreaders, node) || is_within_skew(rule, there);
    default:
        return !volumes_to_attach(rule, node) ||
               !text_to_int(labels_get(&peers->snapshot->groups[node.group]->class->labels,
                                       FORMAT(LABEL_ATTACH_LIMIT "%s", rule->driver)),
                            &limit) ||
               there + volumes_to_attach(rule, node) <= limit;
    }
}

bool peers_allow(const struct peers *peers, int role, struct peer_node node)
{
    for (const struct peer_rule *rule = peers->rules[role]; rule; rule = rule->next) {
        if (holds(peers, rule, node))
            continue;
        refusal_set(peers->options->objection, "NoRoom", "%s leaves no room for all the %s pods", rule->what,
                    peers->gang->roles[role].name);
        return false;
    }
    return true;
}

static void count_volumes(struct peers *peers, int role, struct peer_node node, int sign)
{
    for (const struct peer_rule *rule = peers->rules[role]; rule; rule = rule->next)
        if (rule->verb == ATTACHES)
            rule->census->now[domain_of(rule->census, node)] += sign * volumes_to_attach(rule, node);
}

static void count_pod(struct peers *peers, int role, struct peer_node node, int sign)
{
    for (struct census *census = peers->censuses; census; census = census->next) {
        if (!census->counts_role[role] && !census->known)
            continue;
        int domain = domain_of(census, node);
        if (domain < 0 || (census->counts_group && !census->counts_group[node.group]))
            continue;
        census->now[domain] += sign * census->counts_role[role];
        census->total += sign * census->counts_role[role];
        if (!census->known)
            continue;
        census->known[domain] = true;
        find_least(peers, census);
    }
}

void peers_add(struct peers *peers, int role, struct peer_node node)
{
    count_volumes(peers, role, node, 1);
    count_pod(peers, role, node, 1);
}

void peers_remove(struct peers *peers, int role, struct peer_node node)
{
    count_pod(peers, role, node, -1);
    count_volumes(peers, role, node, -1);
}
