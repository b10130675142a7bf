/* A world is a toy cluster around the pure reconciler, for one job, on a virtual clock. The job is reconciled
 * only when something of its own has changed or it has asked to be, and its status passes through JSON each
 * time, so every pass is also a restart. */
#pragma once

#include "operator/reconcile/reconcile.h"

enum { WORLD_NODES = 4, WORLD_NODE_GPUS = 2, WORLD_MOST = 64 };

struct world_pod {
    struct observed_pod observed;
    int node;
    json_t *object; /* This is the pod as it was made. */
};

struct world {
    uint64_t seed;
    int64_t now;
    struct job *job;
    struct gang gang;
    struct reconcile_settings settings;
    json_t *stored;
    struct status status; /* This is the status as the last pass left it. */
    bool changed, hungry;
    int64_t wake_at;
    int flakiness; /* One action in this many is lost, or none with 0. */
    struct obstacle obstacle;
    /* This may be NULL. It sees each action once the status is stored, and returns whether to carry it out.
     */
    bool (*admits)(struct world *world, const struct child_action *action);

    struct node_class classes[WORLD_NODES];
    struct node_group groups[WORLD_NODES];
    int64_t lost_at[WORLD_NODES];
    struct snapshot snapshot;
    struct resources one_gpu;
    struct world_pod pods[WORLD_MOST];
    int pod_count;
    struct observed_child children[WORLD_MOST];
    int child_count;
    int uids;
};

/* Takes over the job, each of whose pods must ask for one GPU or none. */
void world_start(struct world *world, uint64_t seed, struct job *job);
void world_clear(struct world *world);
/* Reconciles if that is due, checks what must hold of every pass, and carries out the plan. */
void world_reconcile(struct world *world);
/* Does what the scheduler and the kubelet would next do to this pod. */
void world_advance_pod(struct world *world, int pod);
void world_remove_pod(struct world *world, int pod);
void world_end_pod(struct world *world, int pod, int exit_code);
void world_set_node(struct world *world, int node, bool up);
/* Lets everything that is under way happen, for this long. */
void world_settle(struct world *world, int64_t duration);
