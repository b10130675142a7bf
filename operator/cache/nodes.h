/* Nodes, and the room that pods leave on each. */
#pragma once

#include "operator/cache/cache.h"
#include "operator/cache/node_signs.h"

struct node {
    char *name;
    struct node_class class;
    struct node_group group;
    uint32_t hash;
    struct resources used;
    struct resources fillers;   /* This is the part of the free room that fillers.h tells of. */
    struct resources announced; /* This is the Node's own allocatable. */
    size_t own_labels;          /* The class's labels past this many are added ones. */
    int users;   /* This many pods point here, and the record outlives its Node while there are any. */
    int objects; /* Nodes of this name: 0, 1, or 2 for a moment when a list shows one replaced */
    enum node_state own_state; /* Unlike the class's state, this does not tell of Muster's own cordons. */
    struct node_signs signs;
    struct node_record record;
    const char *standing; /* This is NULL while the node is sound. See health.c. */
    char *digest;
    int64_t created_at, lost_at;
    UT_hash_handle hh;
};

void nodes_watch(struct cache *cache);
struct node *node_acquire(struct cache *cache, const char *name);
void node_release(struct cache *cache, struct node *node);
void node_use(struct node *node, const struct resources *requests, int sign);
void node_set_fillers(struct cache *cache, struct node *node, const struct resources *fillers);
/* If the nodes have changed, makes them the snapshot's only groups, and returns true. */
bool nodes_refresh(struct cache *cache);
/* Gives nodes what other objects say of them: {NAME: {labels?, allocatable?, used?}}, with whole numbers. It
 * takes the reference, and replaces what the source last gave. */
void nodes_add(struct cache *cache, enum addition_source source, json_t *by_node);
