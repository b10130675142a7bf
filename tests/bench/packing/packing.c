/* Usage: packing FOLDER [TRACE [SEEDS]]. Prints the share of GPUs that each policy allocates. */
#include "clusters/capacity/report/report.h"
#include "gateway/schedule/search/mix.h"
#include "tests/bench/packing/trace.h"

#include <stdio.h>

#define MODEL_LABEL "nvidia.com/gpu.product"

static json_t *amounts(const struct item *item)
{
    return json_pack("{s:o,s:o,s:o}", "cpu", tree_format("%lldm", (long long)item->cpu), "memory",
                     tree_format("%lldMi", (long long)item->memory), "nvidia.com/gpu",
                     tree_format("%d", item->gpus));
}

/* Through the operator's own writer, so that the scheduler gets what it would from a cluster. */
static json_t *report_on(const struct items *nodes, size_t first, size_t step)
{
    json_t *report = json_pack("{s:{s:{}}}", "namespaces", "default");
    struct snapshot snapshot = {0};

    for (size_t i = first; i < nodes->count; i += step) {
        struct node_class *class = *APPEND(snapshot.classes, snapshot.class_count) =
            xcalloc(1, sizeof *class);
        json_auto_t *offered = amounts(&nodes->all[i]);

        class->pool = xstrdup("default");
        labels_add(&class->labels, MODEL_LABEL, trace_model(__builtin_ctz(nodes->all[i].models)));
        resources_read(&class->allocatable, offered);
        resources_set(&class->allocatable, "pods", 110 * QUANTITY_ONE);
        snapshot_add_group(&snapshot, class, &class->allocatable, 1);
    }
    report_write_nodes(&snapshot, report);
    snapshot_clear(&snapshot);
    return report;
}

static char *shape_of(const struct item *task)
{
    json_t *pod = json_pack("{s:[{s:{s:o}}]}", "containers", "resources", "limits", amounts(task));
    json_auto_t *shape = json_pack("{s:s,s:[{s:s,s:i,s:o}]}", "namespace", "default", "roles", "name", "task",
                                   "count", 1, "pod", pod);
    json_auto_t *models = json_array();

    for (int bit = 0; task->models != ANY_MODEL && bit < TRACE_MOST_MODELS; bit++)
        if (task->models >> bit & 1)
            json_array_append_new(models, json_string(trace_model(bit)));
    if (json_array_size(models))
        tree_set(pod,
                 "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms",
                 json_pack("[{s:[{s:s,s:s,s:O}]}]", "matchExpressions", "key", MODEL_LABEL, "operator", "In",
                           "values", models));
    return tree_dump(shape);
}

static void decide(void *placement, const struct decision *decision)
{
    placement_assume(placement, decision->candidate, decision->workload->shape, NULL, decision->fit);
}

int pack_muster(const struct items *nodes, const struct items *tasks, int clusters)
{
    struct scheduler *scheduler = scheduler_create();
    autofree struct assumed_placement *assumed = xcalloc(tasks->count, sizeof *assumed);
    int allocated = 0;

    for (int i = 0; i < clusters; i++) {
        json_auto_t *report = report_on(nodes, (size_t)i, (size_t)clusters);
        candidate_set_report(scheduler_add_cluster(scheduler, FORMAT("c%d", i)), report);
    }
    for (size_t i = 0; i < tasks->count; i++) {
        autofree char *shape = shape_of(&tasks->all[i]);
        struct workload workload = {.seq = (int64_t)i};

        workload_set_shape(scheduler, &workload, shape);
        workload_expect_more(&workload);
        workload_wait(&workload);
        /* An equal task may have been dropped before, and this one is a try of its own. */
        workload.shape->tried.no_place_at = 0;
        scheduler_pass(scheduler, 1, decide, &assumed[i]);
        allocated += assumed[i].candidate ? tasks->all[i].gpus : 0;
        workload_set_shape(scheduler, &workload, NULL);
    }
    scheduler_destroy(scheduler);
    return allocated;
}

/* With replacement, until the GPUs asked for equal those that exist. A task that would overshoot is put back.
 */
static struct items draw_tasks(const struct items *trace, int gpus, unsigned short seed)
{
    unsigned short state[3] = {0x330e, seed, 0};
    struct items tasks = {0};

    while (gpus > 0) {
        const struct item *task = &trace->all[(size_t)nrand48(state) % trace->count];

        if (task->gpus <= gpus)
            gpus -= (*APPEND(tasks.all, tasks.count) = *task).gpus;
    }
    return tasks;
}

static void measure(const struct items *nodes, const struct items *trace, const char *name, int seeds)
{
    enum { POLICIES = 4 };
    int gpus = 0, totals[POLICIES] = {0}, lowest[POLICIES] = {0};

    for (size_t i = 0; i < nodes->count; i++)
        gpus += nodes->all[i].gpus;
    for (int seed = 1; seed <= seeds; seed++) {
        struct items tasks = draw_tasks(trace, gpus, (unsigned short)seed);
        int results[POLICIES] = {pack_best_fit(nodes, &tasks), pack_fgd(nodes, &tasks, trace),
                                 pack_muster(nodes, &tasks, 1), pack_muster(nodes, &tasks, 8)};

        for (int i = 0; i < POLICIES; i++) {
            totals[i] += results[i];
            lowest[i] = seed == 1 ? results[i] : min_int(lowest[i], results[i]);
        }
        free(tasks.all);
    }
    printf("%-11s", name);
    for (int i = 0; i < POLICIES; i++)
        printf("   %6.2f%% (%6.2f%%)", 100.0 * totals[i] / seeds / gpus, 100.0 * lowest[i] / gpus);
    printf("\n");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"gpuspec33", "default", "multigpu50"};
    const char *folder = argc > 1 ? argv[1] : ".";
    struct items nodes = {0};
    int64_t seeds = 10;

    if (argc > 3 && (!text_to_int(argv[3], &seeds) || seeds < 1))
        return 2;
    if (!trace_read(FORMAT("%s/openb_node_list_gpu_node.csv", folder), &nodes))
        return printf("packing: skipped, since %s has no trace\n", folder) < 0;
    printf("GPUs allocated: mean of %d seeds (lowest)\n%-11s   %17s   %17s   %17s   %17s\n", (int)seeds,
           "trace", "best fit", "FGD", "Muster, 1 cluster", "Muster, 8");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct items trace = {0};

        if ((argc < 3 || text_equal(argv[2], names[i])) &&
            trace_read(FORMAT("%s/openb_pod_list_%s.csv", folder, names[i]), &trace))
            measure(&nodes, &trace, names[i], (int)seeds);
        free(trace.all);
    }
    free(nodes.all);
    return 0;
}
