#include "tests/sim/racks.h"

#include "api/kube/names.h"
#include "clusters/capacity/model/gang.h"

json_t *racks_node_size(void)
{
    return json_pack("{s:s,s:s,s:s,s:s}", "cpu", "192", "memory", "2Ti", "pods", "110", "nvidia.com/gpu",
                     "8");
}

bool racks_build(struct snapshot *snapshot, int nodes)
{
    enum { MOST_POOLS = 500, OTHER_JOBS = 100 };
    json_auto_t *whole = racks_node_size();

    snapshot->knows_nodes = snapshot->knows_all_pods = true;
    string_list_add(&snapshot->topology_levels, "block");
    string_list_add(&snapshot->topology_levels, "rack");
    for (int i = 0; i < nodes; i++) {
        struct node_class *class = xcalloc(1, sizeof *class);

        *class = (struct node_class){xasprintf("n%d", i), xasprintf("p%d", i / 8 % MOST_POOLS),
                                     .position = (size_t)i};
        *APPEND(snapshot->classes, snapshot->class_count) = class;
        labels_add(&class->labels, "block", FORMAT("b%d", i / 128));
        labels_add(&class->labels, "rack", FORMAT("r%d", i / 8));
        labels_add(&class->labels, "nvidia.com/gpu.product", i < 8 ? "rare" : "common");
        node_class_find_model(class);
        resources_read(&class->allocatable, whole);
        struct node_group *node = snapshot_add_group(snapshot, class, &class->allocatable, 1);
        *APPEND(node->hashes, node->hash_count) = node_hash(class->name);
        for (int job = 0; job < 2; job++) {
            struct resident *pod = arena_alloc(&snapshot->arena, sizeof *pod);
            const char *sort =
                FORMAT("{\"namespace\":\"default\",\"labels\":{\"job\":\"%d\"}}", (i + job) % OTHER_JOBS);

            *pod = (struct resident){snapshot_acquire_sort(snapshot, sort), 1};
            node_group_add_resident(node, pod);
        }
    }
    return nodes > 0;
}

void racks_occupy(struct snapshot *snapshot, const json_t *job)
{
    if (!snapshot->group_count)
        return;
    const char *key =
        arena_text(&snapshot->arena, FORMAT("%s.%s", tree_entry(job, "metadata.labels", LABEL_JOB_ID),
                                            tree_entry(job, "metadata.labels", LABEL_ATTEMPT)));
    struct node_assignment assignment = {0};

    assignment_read(&assignment, 1, tree_text(job, "spec.orders.nodes"));
    ARRAY_EACH(node, snapshot->groups, snapshot->group_count)
        ARRAY_EACH(hash, assignment.hashes, assignment.count)
            if (*hash == (*node)->hashes[0]) {
                resources_set(&(*node)->free, "nvidia.com/gpu", 0);
                node_group_add_occupant(*node, (struct occupant){key, .pods = 1, .rank = -1});
            }
    free(assignment.hashes);
}
