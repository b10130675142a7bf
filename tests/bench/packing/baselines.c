/* Two well-known policies, written from their descriptions, to set beside Muster's. */
#include "tests/bench/packing/trace.h"

struct popular {
    struct item task;
    int count;
};

struct task_mix {
    struct popular *all;
    size_t count;
};

typedef double score(const struct task_mix *mix, const struct item *before, const struct item *after);

static bool fits(const struct item *task, const struct item *node)
{
    return task->gpus <= node->gpus && task->cpu <= node->cpu && task->memory <= node->memory &&
           (task->models & node->models);
}

static bool same(const struct item *a, const struct item *b)
{
    return a->cpu == b->cpu && a->memory == b->memory && a->gpus == b->gpus && a->models == b->models;
}

static int pack(const struct items *nodes, const struct items *tasks, score *rate, const struct task_mix *mix)
{
    autofree struct item *left = xcalloc(nodes->count, sizeof *left);
    int allocated = 0;

    memcpy(left, nodes->all, nodes->count * sizeof *left);
    ARRAY_EACH(task, tasks->all, tasks->count) {
        struct item *best = NULL, best_after = {0};
        double lowest = 0;

        ARRAY_EACH(node, left, nodes->count) {
            if (!fits(task, node) || (best && same(node, best)))
                continue;
            struct item after = {node->cpu - task->cpu, node->memory - task->memory, node->gpus - task->gpus,
                                 node->models};
            double rating = rate(mix, node, &after);
            if (!best || rating < lowest) {
                best = node;
                best_after = after;
                lowest = rating;
            }
        }
        if (best) {
            *best = best_after;
            allocated += task->gpus;
        }
    }
    return allocated;
}

/* CPU and GPUs left, each as a share of the largest node's. */
static double leftover(const struct task_mix *mix, const struct item *before, const struct item *after)
{
    return (double)after->cpu / 128000 + after->gpus / 8.0;
}

int pack_best_fit(const struct items *nodes, const struct items *tasks)
{
    return pack(nodes, tasks, leftover, NULL);
}

/* A node's free GPUs are fragments to a task that cannot run there, or that uses none. */
static double fragmentation_gradient(const struct task_mix *mix, const struct item *before,
                                     const struct item *after)
{
    int64_t gain = 0;

    ARRAY_EACH(sort, mix->all, mix->count)
        gain += (int64_t)sort->count * ((sort->task.gpus && fits(&sort->task, after) ? 0 : after->gpus) -
                                        (sort->task.gpus && fits(&sort->task, before) ? 0 : before->gpus));
    return (double)gain;
}

static int by_popularity(const void *a, const void *b)
{
    return ((const struct popular *)b)->count - ((const struct popular *)a)->count;
}

int pack_fgd(const struct items *nodes, const struct items *tasks, const struct items *trace)
{
    autofree struct popular *all = xcalloc(trace->count, sizeof *all);
    size_t count = 0, kept = 0;

    for (size_t i = 0; i < trace->count; i++) {
        size_t sort = 0;

        while (sort < count && !same(&all[sort].task, &trace->all[i]))
            sort++;
        count += sort == count;
        all[sort] = (struct popular){trace->all[i], all[sort].count + 1};
    }
    mem_sort(all, count, sizeof *all, by_popularity);
    for (size_t covered = 0; covered < trace->count * 95 / 100; kept++)
        covered += (size_t)all[kept].count;
    return pack(nodes, tasks, fragmentation_gradient, &(struct task_mix){all, kept});
}
