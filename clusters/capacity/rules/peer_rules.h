/* This has a gang's constraints among pods, as counts by domain and rules on those counts. */
#pragma once

#include "clusters/capacity/rules/peers.h"

enum {
    NO_DOMAIN = -1, /* The node lacks the label. */
    OWN_DOMAIN = -2 /* Each node of the group is taken for a domain of its own. */
};

/* A partition divides the nodes by their values of one label. */
struct partition {
    const char *key; /* With NULL each node is alone, and with "" all are together. */
    int *of_group;
    int count;
    struct partition *next;
};

/* A census counts some pods by domain. Past the partition's domains come those of single nodes, by
 * ordinal. */
struct census {
    const struct partition *partition;
    int *before, *now;
    int total_before, total;
    bool *counts_role;
    bool *counts_group; /* If this is NULL, all groups count. */
    bool *known;        /* For spread, this marks the domains that have a node that counts. */
    int known_count, least;
    struct census *next;
};

struct peer_rule {
    enum { AVOIDS, JOINS, SPREADS, SPARES, ATTACHES } verb;
    struct census *census;
    const char *what;
    const struct spread *spread;
    bool matches_itself;
    struct census *spreaders; /* The rule spares these pods' spread. */
    const char *driver;
    struct census **volumes; /* Each of the role's claims with that driver has a census. */
    size_t volume_count;
    int own_volumes;
    struct peer_rule *next;
};

/* Neighbours are the pods of one sort that are there, and will stay. */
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
    struct neighbours *neighbours; /* This table finds them by the address of their sort. */
    struct partition *partitions;
    struct census *censuses;
    struct peer_rule **rules; /* Each role has a list. */
    struct arena arena;
};

static inline size_t census_size(const struct peers *peers, const struct census *census)
{
    return (size_t)census->partition->count + (size_t)peers->most_nodes;
}
