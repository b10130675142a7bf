#include "clusters/capacity/rules/peer_rules.h"

#include "api/kube/names.h"
#include "clusters/capacity/rules/volumes.h"

typedef bool sort_test(const void *context, const struct pod_sort *sort);

static int domain_of_group(const struct peers *peers, const struct node_group *group, const char *key,
                           json_t *values)
{
    bool real = node_state_is_real(group->class->state);
    int next = (int)json_object_size(values);
    bool is_one_node = !key && real && group->count == 1;
    const char *value = is_one_node ? FORMAT("%d", next) : NULL;

    if (key)
        value = *key ? labels_get(&group->class->labels, key) : "";
    if (!value)
        return key && real && !labels_get(&peers->snapshot->unknown_labels, key) ? NO_DOMAIN : OWN_DOMAIN;
    if (!json_object_get(values, value))
        json_object_set_new(values, value, json_integer(next));
    return (int)json_integer_value(json_object_get(values, value));
}

static const struct partition *partition_by(struct peers *peers, const char *key)
{
    struct partition *partition = peers->partitions;

    while (partition && !text_equal(partition->key, key))
        partition = partition->next;
    if (partition)
        return partition;
    json_auto_t *values = json_object();
    partition = arena_alloc(&peers->arena, sizeof *partition);
    *partition =
        (struct partition){key, arena_alloc(&peers->arena, peers->snapshot->group_count * sizeof(int)),
                           .next = peers->partitions};
    for (size_t i = 0; i < peers->snapshot->group_count; i++)
        partition->of_group[i] = domain_of_group(peers, peers->snapshot->groups[i], key, values);
    partition->count = (int)json_object_size(values);
    return peers->partitions = partition;
}

static struct census *add_census(struct peers *peers, const char *key)
{
    struct census *census = arena_alloc(&peers->arena, sizeof *census);

    *census = (struct census){partition_by(peers, key),
                              .counts_role = arena_alloc(&peers->arena, (size_t)peers->gang->role_count),
                              .next = peers->censuses};
    census->before = arena_alloc(&peers->arena, census_size(peers, census) * sizeof(int));
    census->now = arena_alloc(&peers->arena, census_size(peers, census) * sizeof(int));
    return peers->censuses = census;
}

static bool stays(const struct peers *peers, const struct resident *resident)
{
    return !peers->options->is_gone || !peers->options->is_gone(peers->options->gone_context, resident);
}

static void add_neighbour(struct peers *peers, size_t group, const struct resident *resident)
{
    struct presence *presence = arena_alloc(&peers->arena, sizeof *presence);
    struct neighbours *alike;

    HASH_FIND_PTR(peers->neighbours, &resident->sort, alike);
    if (!alike) {
        alike = arena_alloc(&peers->arena, sizeof *alike);
        alike->sort = resident->sort;
        HASH_ADD_PTR(peers->neighbours, sort, alike);
    }
    *presence = (struct presence){group, resident->pods, alike->first};
    alike->first = presence;
}

static struct census *count(struct peers *peers, struct census *census, sort_test *test, const void *context)
{
    for (const struct neighbours *alike = peers->neighbours; alike; alike = alike->hh.next)
        for (const struct presence *at = test(context, alike->sort) ? alike->first : NULL; at;
             at = at->next) {
            int domain = census->partition->of_group[at->group];

            if (domain < 0 || (census->counts_group && !census->counts_group[at->group]))
                continue;
            census->before[domain] += at->pods;
            census->total_before += at->pods;
        }
    for (int i = 0; i < peers->gang->role_count; i++)
        census->counts_role[i] = test(context, peers->gang->roles[i].sort);
    return census;
}

static struct peer_rule *add_rule(struct peers *peers, int role, struct peer_rule wanted)
{
    struct peer_rule *rule = arena_alloc(&peers->arena, sizeof *rule);

    *rule = wanted;
    rule->what = arena_text(&peers->arena, wanted.what);
    rule->next = peers->rules[role];
    return peers->rules[role] = rule;
}

static void avoid(struct peers *peers, int role, const char *key, sort_test *test, const void *context,
                  const char *what)
{
    add_rule(peers, role,
             (struct peer_rule){AVOIDS, count(peers, add_census(peers, key), test, context), what});
}

static bool is_selected(const void *term, const struct pod_sort *sort)
{
    return pod_term_selects(term, sort);
}

static bool is_counted(const void *term, const struct pod_sort *sort)
{
    return !sort->terminating && pod_term_selects(term, sort);
}

/* A pod counts for affinity only if it matches every term. */
static bool attracts(const void *role, const struct pod_sort *sort)
{
    const struct intricacies *also = &((const struct gang_role *)role)->also;

    for (size_t i = 0; i < also->attract_count; i++)
        if (!pod_term_selects(&also->attracts[i], sort))
            return false;
    return true;
}

static bool takes_port(const void *port, const struct pod_sort *sort)
{
    return string_list_has(&sort->ports, port);
}

/* A subject is a pod, and one label's key or one claim's name. */
struct subject {
    const struct pod_sort *sort;
    const char *word, *other_word;
};

static bool repels(const void *context, const struct pod_sort *sort)
{
    const struct subject *subject = context;

    for (size_t i = 0; i < sort->repel_count; i++)
        if ((!subject->word || text_equal(sort->repels[i].key, subject->word)) &&
            pod_term_selects(&sort->repels[i], subject->sort))
            return true;
    return false;
}

/* A gang's own claim can have another name in its cluster than in its spec. */
static bool uses_claim(const void *context, const struct pod_sort *sort)
{
    const struct subject *subject = context;

    return text_equal(sort->namespace, subject->sort->namespace) &&
           string_list_has(&sort->claims, sort->text ? subject->word : subject->other_word);
}

bool peers_repel(const struct snapshot *snapshot, const struct gang *gang)
{
    for (size_t i = 0; i < snapshot->repeller_count; i++)
        for (int role = 0; role < gang->role_count; role++)
            if (repels(&(struct subject){gang->roles[role].sort}, snapshot->repellers[i]))
                return true;
    return snapshot->has_unlisted_repellers;
}

static void note_repelling_keys(struct string_list *keys, const struct pod_sort *other,
                                const struct pod_sort *own)
{
    for (size_t i = 0; i < other->repel_count; i++)
        if (pod_term_selects(&other->repels[i], own))
            string_list_add(keys, other->repels[i].key);
}

static void add_anti_affinity(struct peers *peers, int role)
{
    const struct pod_sort *sort = peers->gang->roles[role].sort;
    string_list_auto keys = {0};

    for (const struct neighbours *alike = peers->neighbours; alike; alike = alike->hh.next)
        note_repelling_keys(&keys, alike->sort, sort);
    for (int i = 0; i < peers->gang->role_count; i++)
        note_repelling_keys(&keys, peers->gang->roles[i].sort, sort);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = arena_text(&peers->arena, keys.items[i]);

        avoid(peers, role, key, repels, &(struct subject){sort, key},
              FORMAT("other pods' anti-affinity on %s", key));
    }
    for (size_t i = 0; i < sort->repel_count; i++)
        avoid(peers, role, sort->repels[i].key, is_selected, &sort->repels[i],
              FORMAT("its pod anti-affinity on %s", sort->repels[i].key));
}

static bool counts_for_spread(const struct peers *peers, int role, const struct spread *spread, size_t group)
{
    const struct admitted_pod *pod = &peers->pods[role];
    const struct node_class *class = peers->snapshot->groups[group]->class;

    return (!spread->honours_affinity || admission_selects(peers->snapshot, pod, class, NULL)) &&
           (!spread->honours_taints ||
            !taints_untolerated(&class->taints, &pod->role->rules.tolerations, &pod->added.tolerations));
}

/* A gang's pods are bound in any order. So a pod that another role's spread counts must not tip that spread,
 * even by coming later. */
static void spare_spread(struct peers *peers, int role, const struct peer_rule *rule)
{
    struct census *spreaders = add_census(peers, rule->spread->counted.key);

    spreaders->counts_role[role] = true;
    for (int other = 0; other < peers->gang->role_count; other++)
        if (other != role && rule->census->counts_role[other])
            add_rule(peers, other,
                     (struct peer_rule){.verb = SPARES,
                                        .census = rule->census,
                                        .what = rule->what,
                                        .spread = rule->spread,
                                        .matches_itself = true,
                                        .spreaders = spreaders});
}

static void add_spread(struct peers *peers, int role, const struct spread *spread)
{
    const struct intricacies *also = &peers->gang->roles[role].also;
    struct census *census = add_census(peers, spread->counted.key);

    census->counts_group = arena_alloc(&peers->arena, peers->snapshot->group_count);
    census->known = arena_alloc(&peers->arena, census_size(peers, census));
    for (size_t i = 0; i < peers->snapshot->group_count; i++) {
        census->counts_group[i] = counts_for_spread(peers, role, spread, i);
        for (size_t j = 0; j < also->spread_count; j++)
            census->counts_group[i] &=
                partition_by(peers, also->spreads[j].counted.key)->of_group[i] != NO_DOMAIN;
    }
    count(peers, census, is_counted, &spread->counted);
    const struct peer_rule *rule =
        add_rule(peers, role,
                 (struct peer_rule){.verb = SPREADS,
                                    .census = census,
                                    .what = FORMAT("its spread over %s", spread->counted.key),
                                    .spread = spread,
                                    .matches_itself = census->counts_role[role]});
    /* A spread that honours affinity has kube-scheduler see only the domain of the node that a pod is pinned
     * to. */
    if (!spread->honours_affinity)
        spare_spread(peers, role, rule);
}

/* A volume counts once on a node, however many pods use it there. */
static struct census *count_attached(struct peers *peers, const char *driver)
{
    for (int role = 0; role < peers->gang->role_count; role++)
        for (const struct peer_rule *rule = peers->rules[role]; rule; rule = rule->next)
            if (text_equal(rule->driver, driver))
                return rule->census;
    struct census *census = add_census(peers, NULL);
    for (size_t i = 0; i < peers->snapshot->group_count; i++) {
        const struct node_group *group = peers->snapshot->groups[i];
        string_list_auto attached = {0};

        ARRAY_EACH(each, group->residents, group->resident_count)
            for (size_t j = 0; j < (*each)->sort->claims.count && stays(peers, *each); j++) {
                const char *namespace = (*each)->sort->namespace, *claim = (*each)->sort->claims.items[j];

                if (text_equal(volumes_driver(peers->snapshot,
                                              volumes_find_claim(peers->snapshot, namespace, claim)),
                               driver))
                    string_list_add(&attached, FORMAT("%s/%s", namespace, claim));
            }
        if (census->partition->of_group[i] >= 0)
            census->before[census->partition->of_group[i]] = (int)attached.count;
    }
    return census;
}

static void add_volume(struct peers *peers, int role, const struct admitted_volume *volume)
{
    const struct admitted_pod *pod = &peers->pods[role];
    struct subject user = {pod->role->sort, volume->claim, volume->claim};
    struct peer_rule *rule = peers->rules[role];

    for (size_t i = 0; volume->claim && peers->gang->claim_suffix && i < user.sort->claims.count; i++)
        if (text_equal(FORMAT("%s-%s", user.sort->claims.items[i], peers->gang->claim_suffix), volume->claim))
            user.other_word = user.sort->claims.items[i];
    if (volume->one_pod)
        avoid(peers, role, "", uses_claim, &user,
              FORMAT("the claim %s, which one pod may use at a time,", volume->claim));
    if (!volume->driver)
        return;
    while (rule && !text_equal(rule->driver, volume->driver))
        rule = rule->next;
    if (!rule)
        rule =
            add_rule(peers, role,
                     (struct peer_rule){
                         ATTACHES, count_attached(peers, volume->driver),
                         FORMAT("the attach limit of %s", volume->driver), .driver = volume->driver,
                         .volumes = arena_alloc(&peers->arena, pod->volume_count * sizeof *rule->volumes)});
    if (volume->claim)
        rule->volumes[rule->volume_count++] = count(peers, add_census(peers, NULL), uses_claim, &user);
    else
        rule->own_volumes++;
}

/* The first of pods that attract only each other may go anywhere. That cannot be counted on if a pod that
 * attracts them, and is free to be elsewhere, may be bound first. */
static bool may_be_first(const struct gang *gang, const struct gang_role *role)
{
    ARRAY_EACH(other, gang->roles, gang->role_count)
        if (other->count + other->extra && attracts(role, other->sort) &&
            !json_equal(other->also.written_attracts, role->also.written_attracts))
            return false;
    return attracts(role, role->sort);
}

static void add_role(struct peers *peers, int index)
{
    const struct gang_role *role = &peers->gang->roles[index];

    add_anti_affinity(peers, index);
    for (size_t i = 0; i < role->also.attract_count; i++) {
        const char *key = role->also.attracts[i].key;

        add_rule(peers, index,
                 (struct peer_rule){JOINS, count(peers, add_census(peers, key), attracts, role),
                                    FORMAT("its pod affinity on %s", key),
                                    .matches_itself = may_be_first(peers->gang, role)});
    }
    for (size_t i = 0; i < role->also.spread_count; i++)
        add_spread(peers, index, &role->also.spreads[i]);
    for (size_t i = 0; i < role->sort->ports.count; i++)
        avoid(peers, index, NULL, takes_port, role->sort->ports.items[i],
              FORMAT("the host port %s", role->sort->ports.items[i]));
    for (size_t i = 0; i < peers->pods[index].volume_count; i++)
        add_volume(peers, index, &peers->pods[index].volumes[i]);
}

struct peers *peers_create(const struct snapshot *snapshot, const struct gang *gang,
                           const struct admitted_pod *pods, const struct fit_options *options)
{
    bool any = false;
    int most_nodes = 0;

    ARRAY_EACH(role, gang->roles, gang->role_count) {
        any |= pod_sort_is_assertive(role->sort) || role->also.attract_count || role->also.spread_count ||
               role->also.ephemeral_classes;
        most_nodes += role->count + role->extra;
    }
    if (!any && !(snapshot->knows_nodes && peers_repel(snapshot, gang)))
        return NULL;
    struct peers *peers = xcalloc(1, sizeof *peers);
    *peers = (struct peers){
        .snapshot = snapshot, .gang = gang, .pods = pods, .options = options, .most_nodes = most_nodes};
    peers->rules = arena_alloc(&peers->arena, (size_t)gang->role_count * sizeof *peers->rules);
    for (size_t i = 0; i < snapshot->group_count; i++)
        ARRAY_EACH(resident, snapshot->groups[i]->residents, snapshot->groups[i]->resident_count)
            if (stays(peers, *resident))
                add_neighbour(peers, i, *resident);
    for (int i = 0; i < gang->role_count; i++)
        add_role(peers, i);
    return peers;
}

void peers_destroy(struct peers *peers)
{
    if (!peers)
        return;
    HASH_CLEAR(hh, peers->neighbours);
    arena_clear(&peers->arena);
    free(peers);
}
