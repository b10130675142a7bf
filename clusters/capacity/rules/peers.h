/* These constraints depend on other pods, both those that are there and those of the gang that have been
 * placed so far: affinity, anti-affinity, spread, host ports, claims for one pod, and attach limits. Each is
 * as kube-scheduler has it. */
#pragma once

#include "clusters/capacity/rules/options.h"

struct peers;

/* This is one node of a group. */
struct peer_node {
    size_t group;
    /* This counts among the nodes that have pods of the gang, and is -1 for a node that has none. */
    int ordinal;
};

/* Returns NULL if the gang has no such constraint. */
struct peers *peers_create(const struct snapshot *snapshot, const struct gang *gang,
                           const struct admitted_pod *pods, const struct fit_options *options);
void peers_destroy(struct peers *peers);
/* Forgets the pods of the gang. */
void peers_reset(struct peers *peers);
/* Returns whether the node can take one more pod of the role. If not, the options' objection says why. */
bool peers_allow(const struct peers *peers, int role, struct peer_node node);
void peers_add(struct peers *peers, int role, struct peer_node node);
/* Takes back the last pod that was added. A new node stays a domain for spread, which errs towards no. */
void peers_remove(struct peers *peers, int role, struct peer_node node);
/* Returns whether a pod that is there has anti-affinity for any of the gang's pods. */
bool peers_repel(const struct snapshot *snapshot, const struct gang *gang);
