/* Alibaba's 2023 GPU trace, in whole GPUs. */
#pragma once

#include "base/text.h"

enum { TRACE_MOST_MODELS = 16 };

/* A node, or a task. */
struct item {
    int64_t cpu, memory; /* millicores and MiB */
    int gpus;
    unsigned models; /* one bit each: a node's own, or those that a task takes */
};
#define ANY_MODEL (~0U)

struct items {
    struct item *all;
    size_t count;
};

/* Returns false if the file is absent. */
bool trace_read(const char *path, struct items *items);
const char *trace_model(int bit);

/* Each gives the GPUs allocated when the tasks come in order, nothing ends, and what fits nowhere is dropped.
 */
int pack_best_fit(const struct items *nodes, const struct items *tasks);
/* Fragmentation gradient descent. As published, it knows beforehand the popular tasks of the whole `trace`.
 */
int pack_fgd(const struct items *nodes, const struct items *tasks, const struct items *trace);
/* The gateway's own scheduler, with node i in cluster i mod `clusters`. */
int pack_muster(const struct items *nodes, const struct items *tasks, int clusters);
