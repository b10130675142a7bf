/* A gang's constraints among pods, as counts by domain and rules on those counts. */
#pragma once

#include "clusters/capacity/rules/peers.h"

enum {
    NO_DOMAIN = -1, /* the node lacks the label */
    OWN_DOMAIN = -2 /* each node of the group is taken for a domain of its own */
};

/* The nodes, divided by their values of one label. */
struct partition {
    const char *key; /* NULL for each node alone, and "" for all together */
    int *of_group;
    int count;
    struct partition *next;
};

/* Some pods, counted by domain. Past the partition's domains come those of single nodes, by ordinal. */
struct census {
    const struct partition *partition;
    int *before, *now;
    int total_before, total;
    bool *counts_role;
    bool *counts_group; /* NULL for all */
    bool *known;        /* for spread: the domains that have a node that counts */
    int known_count, least;
    struct census *next;
};

struct peer_rule {
    enum { AVOIDS, JOINS, SPREADS, SPARES, ATTACHES } verb;
    struct census *census;
    const char *what;
    const struct spread *spread;
    bool matches_itself;
    struct census *spreaders; /* the pods whose spread it spares */
    const char *driver;
    struct census **volumes; /* of its claims with that driver */
    size_t volume_count;
    int own_volumes;
    struct peer_rule *next;
};

/* The pods of one sort that are there, and will stay. */
struct neighbours {
    const struct pod_sort *sort;
    struct presence {
        size_t group;
        int pods;
        struct presence *next;
    } * first;
    UT_hash_handle hh;
};

struct peers {
    const struct snapshot *snapshot;
    const struct gang *gang;
    const struct admitted_pod *pods;
    const struct fit_options *options;
    int most_nodes;
    struct neighbours *neighbours; /* by the address of their sort */
    struct partition *partitions;
    struct census *censuses;
    struct peer_rule **rules; /* by role */
    struct arena arena;
};

static inline size_t census_size(const struct peers *peers, const struct census *census)
{
    return (size_t)census->partition->count + (size_t)peers->most_nodes;
}
