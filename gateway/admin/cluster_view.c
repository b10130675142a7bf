/* What callers see of a cluster: its accelerators by pool and by model, and whether Muster can work there. */
#include "base/embed.h"
#include "base/json/document.h"
#include "gateway/admin/turn.h"

EMBED(access_yaml, "deploy/gateway-access.yaml");

static struct accelerator_count *count_of(struct node_count *nodes, const char *model, const char *resource)
{
    for (size_t i = 0; i < nodes->accelerator_count; i++)
        if (text_equal(nodes->accelerators[i].model, model) &&
            text_equal(nodes->accelerators[i].resource, resource))
            return &nodes->accelerators[i];
    struct accelerator_count *count = APPEND(nodes->accelerators, nodes->accelerator_count);
    *count = (struct accelerator_count){model, resource};
    return count;
}

/* Idle accelerators that no job can be given are neither used nor free. */
static void count_group(struct node_count *nodes, const struct node_group *group, bool takes_jobs)
{
    const struct node_class *class = group->class;
    bool real = node_state_is_real(class->state), obtainable = class->state == NODE_OBTAINABLE;

    nodes->nodes += real ? group->count : 0;
    nodes->obtainable_nodes += obtainable ? group->count : 0;
    nodes->cost = class->priced ? class->cost : nodes->cost;
    nodes->priced |= class->priced;
    nodes->resting_until = max64(nodes->resting_until, class->resting_until);
    for (size_t i = 0; i < class->allocatable.count; i++) {
        const char *resource = class->allocatable.items[i].name;

        if (!resource_is_accelerator(resource))
            continue;
        struct accelerator_count *count = count_of(nodes, class->model, resource);
        int64_t total = class->allocatable.items[i].value / QUANTITY_ONE * group->count,
                idle = max64(resources_get(&group->free, resource), 0) / QUANTITY_ONE * group->count;
        count->total += real ? total : 0;
        count->used += real ? total - idle : 0;
        count->free += takes_jobs && class->state == NODE_READY ? idle : 0;
        count->obtainable += takes_jobs && obtainable ? idle : 0;
    }
}

static struct node_count *pool_named(struct cluster_view *view, const char *name)
{
    for (size_t i = 0; i < view->pool_count; i++)
        if (text_equal(view->pools[i].pool, name))
            return &view->pools[i];
    struct node_count *pool = APPEND(view->pools, view->pool_count);
    pool->pool = name;
    return pool;
}

struct cluster_view admin_view_cluster(const struct member *member)
{
    const struct snapshot *snapshot = candidate_snapshot(member_candidate(member));
    const struct candidate_facts *facts = candidate_facts(member_candidate(member));
    bool takes_jobs = !facts->draining && !facts->trouble;
    struct cluster_view view = {0};

    for (size_t i = 0; i < snapshot->group_count; i++) {
        struct node_group own = *snapshot->groups[i];

        own.count = snapshot_own_nodes((const struct node_group *const *)snapshot->groups, i);
        count_group(&view.all, &own, takes_jobs);
        count_group(pool_named(&view, own.class->pool), &own, takes_jobs);
    }
    return view;
}

void cluster_view_clear(struct cluster_view *view)
{
    for (size_t i = 0; i < view->pool_count; i++)
        free(view->pools[i].accelerators);
    free(view->pools);
    free(view->all.accelerators);
}

struct member *admin_find_cluster(struct admin *admin, const char *name, struct problem *problem)
{
    struct member *member = members_find(admin->uses.members, name);

    if (!member)
        problem_set(problem, PROBLEM_NOT_FOUND, NULL,
                    "there is no cluster \"%.100s\"; `muster cluster list` shows them", name);
    return member;
}

const struct member *admin_cluster_at(struct admin *admin, size_t index)
{
    const struct candidate *candidate = scheduler_cluster_at(admin->uses.scheduler, index);

    return candidate ? members_find(admin->uses.members, candidate_facts(candidate)->name) : NULL;
}

void admin_check_cluster(const struct member *member, checkup_done *done, void *context)
{
    struct error unused;
    json_auto_t *access = document_parse(access_yaml, strlen(access_yaml), &unused);
    json_auto_t *roles = json_pack("{s:O}", "", tree_get(tree_find(access, "kind", "ClusterRole"), "rules"));
    json_auto_t *checks = json_array();

    json_array_extend(json_object_get(roles, ""), tree_get(tree_find(access, "kind", "Role"), "rules"));
    if (member_kube(member)) {
        checkup_start(member_kube(member), roles, done, context);
        return;
    }
    checkup_add(checks, "reachability",
                "start the gateway with the old --key-file, or run `muster cluster add` again", "%s",
                member_health(member).trouble);
    done(context, checks);
}
