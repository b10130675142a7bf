/* Which of the gateways' jobs are on each node, so that a gateway can tell what stopping one would free. */
#include "operator/cluster.h"

static int compare_places(const void *left, const void *right)
{
    const struct observed_pod *a = (*(struct pod *const *)left)->observed,
                              *b = (*(struct pod *const *)right)->observed;
    int roles = strcmp(text_or(a->role, ""), text_or(b->role, ""));

    return roles ? roles : compare64(a->index, b->index);
}

static void note_job(struct record *record)
{
    const struct job *job = record->job;
    autofree int *ranks = xcalloc((size_t)job->role_count, sizeof *ranks);

    mem_sort(record->pods, record->pod_count, sizeof *record->pods, compare_places);
    for (size_t i = 0; i < record->pod_count; i++) {
        const struct pod *pod = record->pods[i];
        int role = job_role(job, pod->observed->role);

        if (role < 0 || !pod->counted)
            continue;
        int rank = pod->observed->placeholder ? -1 : ranks[role]++;
        node_group_add_tenant(
            &pod->node->group,
            (struct tenant){.job = record->tenant,
                            .role = role,
                            .pods = 1,
                            .rank = rank < role_gang_size(&job->roles[role], JOB_MOST_PODS) ? -1 : rank});
    }
    for (const struct hold *hold = record->plan.holds;
         hold && hold < record->plan.holds + record->plan.hold_count; hold++) {
        struct node_group *group = hold->node ? nodes_find_group(record->cluster, hold->node) : NULL;

        if (!group || !node_state_is_real(group->class->state) || hold->role >= job->role_count)
            continue;
        int rank = ranks[hold->role]++;
        node_group_add_tenant(
            group, (struct tenant){
                       .job = record->tenant,
                       .role = hold->role,
                       .pods = 1,
                       .rank = rank < role_gang_size(&job->roles[hold->role], JOB_MOST_PODS) ? -1 : rank});
    }
}

void tenants_note(struct cluster *cluster)
{
    struct record *record, *next;

    /* A finished job has no `job`. What it leaves running is not the gateway's to stop. */
    HASH_ITER(hh, cluster->records, record, next)
        if (record->tenant && record->job)
            note_job(record);
}

void tenants_forget(struct cluster *cluster)
{
    struct node *node, *next;

    HASH_ITER(hh, cluster->nodes, node, next)
        node_group_forget_tenants(&node->group);
}
