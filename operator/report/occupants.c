#include "operator/report/occupants.h"

#include "operator/cache/nodes.h"
#include "operator/cache/record.h"

static int compare_places(const void *left, const void *right)
{
    const struct observed_pod *a = (*(struct pod *const *)left)->observed,
                              *b = (*(struct pod *const *)right)->observed;
    int roles = strcmp(text_or(a->role, ""), text_or(b->role, ""));

    return roles ? roles : compare64(a->index, b->index);
}

static void note_job(struct record *record, const struct pools *pools)
{
    autofree int *ranks = xcalloc((size_t)record->parsed.role_count, sizeof *ranks);

    mem_sort(record->observed.pods, record->observed.pod_count, sizeof *record->observed.pods,
             compare_places);
    for (size_t i = 0; i < record->observed.pod_count; i++) {
        struct pod *pod = record->observed.pods[i];
        int role = record_role(record, pod->observed->role);

        /* Stopping a job frees no room that a stuck pod has. */
        if (role < 0 || !pod->counted || pod_is_stuck(pod->observed, clock_now()))
            continue;
        pod->resident.job = record->observed.report_key;
        int rank = pod->observed->placeholder ? -1 : ranks[role]++;
        node_group_add_occupant(
            &pod->node->group,
            (struct occupant){.job = record->observed.report_key,
                              .role = role,
                              .pods = 1,
                              .rank = rank < record->parsed.roles[role].least ? -1 : rank});
    }
    ARRAY_EACH(hold, record->in_flight.plan.holds, record->in_flight.plan.hold_count) {
        struct node_group *group = hold->node ? pools_find_group(pools, hold->node) : NULL;

        if (!group || !node_state_is_real(group->class->state) || hold->role >= record->parsed.role_count)
            continue;
        int rank = ranks[hold->role]++;
        node_group_add_occupant(
            group, (struct occupant){.job = record->observed.report_key,
                                     .role = hold->role,
                                     .pods = 1,
                                     .rank = rank < record->parsed.roles[hold->role].least ? -1 : rank});
    }
}

void occupants_note(struct cache *cache, const struct pools *pools)
{
    struct record *record, *next;

    HASH_ITER(hh, cache->records, record, next)
        if (record->observed.report_key && record->parsed.roles)
            note_job(record, pools);
}

void occupants_write_stuck(const struct cache *cache, json_t *report)
{
    enum { MOST = 100 };

    for (const struct record *record = cache->records; record; record = record->hh.next)
        for (size_t i = 0; i < record->observed.pod_count && record->in_flight.plan.stuck_pods; i++) {
            const struct pod *pod = record->observed.pods[i];

            if (pod_is_stuck(pod->observed, clock_now()) &&
                json_array_size(tree_get(report, "stuckPods")) < MOST)
                json_array_append_new(tree_array(report, "stuckPods"),
                                      json_pack("{s:s,s:s,s:s*}", "namespace", pod->observed->namespace,
                                                "name", pod->observed->name, "node",
                                                pod->node ? pod->node->name : NULL));
        }
}

void occupants_forget(struct cache *cache)
{
    struct node *node, *next;

    HASH_ITER(hh, cache->nodes, node, next) {
        node_group_forget_occupants(&node->group);
        for (size_t i = 0; i < node->group.resident_count; i++)
            node->group.residents[i]->job = NULL;
    }
}
