/* A cluster as the API shows it: its health, and its accelerators by pool and by model. */
#include "gateway/dispatch/member.h"
#include "gateway/http/routes.h"

static void add(json_t *object, const char *field, int64_t amount)
{
    tree_set(object, field, json_integer(tree_int(object, field, 0) + amount));
}

static json_t *entry_for(json_t *list, const char *model, const char *resource)
{
    TREE_EACH(entry, list)
        if (tree_is(entry, "model", model) && tree_is(entry, "resource", resource))
            return entry;
    json_t *entry = json_pack("{s:s,s:s,s:i,s:i,s:i,s:i}", "model", model, "resource", resource, "total", 0,
                              "used", 0, "free", 0, "obtainable", 0);
    json_array_append_new(list, entry);
    return entry;
}

/* Idle accelerators on a node that is cordoned or not ready are neither used nor free. */
static void count_accelerators(json_t *list, const struct node_group *group)
{
    const struct node_class *class = group->class;

    for (size_t i = 0; i < class->allocatable.count; i++) {
        const char *resource = class->allocatable.items[i].name;

        if (!resource_is_accelerator(resource))
            continue;
        json_t *entry = entry_for(list, class->model, resource);
        int64_t total = class->allocatable.items[i].value / QUANTITY_ONE * group->count,
                idle = max64(resources_get(&group->free, resource), 0) / QUANTITY_ONE * group->count;
        if (node_state_is_real(class->state)) {
            add(entry, "total", total);
            add(entry, "used", total - idle);
        }
        if (class->state == NODE_READY || class->state == NODE_OBTAINABLE)
            add(entry, class->state == NODE_READY ? "free" : "obtainable", idle);
    }
}

static void count_group(json_t *cluster, const struct node_group *group)
{
    const struct node_class *class = group->class;
    json_t *pool = tree_find(tree_get(cluster, "pools"), "name", class->pool);

    if (!pool) {
        pool = json_pack("{s:s,s:i,s:i,s:[]}", "name", class->pool, "nodes", 0, "obtainableNodes", 0, "gpus");
        json_array_append_new(tree_get(cluster, "pools"), pool);
    }
    if (node_state_is_real(class->state)) {
        add(pool, "nodes", group->count);
        add(cluster, "nodes", group->count);
    }
    if (class->state == NODE_OBTAINABLE)
        add(pool, "obtainableNodes", group->count);
    if (class->cost > 0)
        tree_set(pool, "costPerHour", json_real(class->cost));
    tree_set(pool, "restingUntil", tree_moment(class->resting_until));
    count_accelerators(tree_get(pool, "gpus"), group);
    count_accelerators(tree_get(cluster, "gpus"), group);
}

static void add_cloud_warning(json_t *cluster, const struct candidate *candidate)
{
    json_auto_t *report =
        candidate->report && strstr(candidate->report, "\"failure\"") ? tree_parse(candidate->report) : NULL;
    const char *failure = tree_text(report, "gke.failure");
    int64_t as_of = tree_time(report, "gke.asOf");

    if (failure)
        json_array_append_new(
            tree_get(cluster, "warnings"),
            tree_format("GKE's API fails, so pools are %s: %s",
                        as_of ? FORMAT("as they were %s ago", clock_format_age(clock_now() - as_of).text)
                              : "unknown",
                        failure));
}

json_t *cluster_view(const struct member *member)
{
    const struct candidate *candidate = member->candidate;
    json_t *cluster = json_pack(
        "{s:s,s:b,s:o,s:s?,s:o,s:i,s:b,s:i,s:i,s:o?,s:[],s:[],s:[]}", "name", candidate->name, "ready",
        !candidate->trouble, "message", tree_string(text_or(candidate->trouble, "")), "server",
        member->kube ? kube_server(member->kube) : NULL, "labels", labels_to_json(&candidate->labels),
        "preference", candidate->preference, "draining", candidate->draining, "jobs", member->attempt_count,
        "nodes", 0, "reportedAt", tree_moment(member->heartbeat), "gpus", "pools", "warnings");

    tree_set(cluster, "lost", json_boolean(member->lost));
    scheduler_refresh(member->gateway->scheduler);
    for (size_t i = 0; i < candidate->site.group_count; i++)
        count_group(cluster, candidate->site.groups[i]);
    add_cloud_warning(cluster, candidate);
    return cluster;
}
