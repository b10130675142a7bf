/* This sees the nodes as a hierarchy of domains. A domain of depth N is the nodes that agree in the first N
 * keys. */
#pragma once

#include "clusters/capacity/fit/pack.h"

/* On GKE, a multi-host TPU slice is one node pool. */
#define LABEL_SLICE "cloud.google.com/gke-nodepool"

enum { MOST_LEVELS = 10 };

/* A domain is the groups from `first` up to `end` of a survey's `sorted`. */
struct domain {
    size_t first, end;
    int64_t free; /* This many of the lead role's pods fit, with no new node. */
    bool wished;
};

struct survey {
    const struct pack_problem *problem;
    int lead; /* Room is measured by this role's pods. */
    const char *keys[MOST_LEVELS];
    int depth, least_depth;
    const char **values; /* This is indexed by group, and then by key. */
    struct region sorted;
};

/* A survey has the nodes that some role may use, within the gang's region. */
void survey_begin(struct survey *survey, const struct pack_problem *problem, struct topology topology,
                  int lead);
void survey_clear(struct survey *survey);
/* Returns how many of the role's pods the group has room for, before the gang takes any. */
int64_t survey_slots(const struct survey *survey, int role, size_t group);
/* Returns the domains of one depth, in the order in which to try them. */
struct domain *survey_rank(const struct survey *survey, int depth, size_t *count);
/* Returns whether the domain's nodes have all the labels, and with `beside` the values of that node. */
bool survey_admits(const struct survey *survey, const struct domain *domain, int depth,
                   const struct node_class *beside);
/* Returns the domain's groups, in no order that matters. */
struct region survey_slice(const struct survey *survey, const struct domain *domain);
/* Returns the domain's groups in turns that fill as few of the domains within as they can, so that
 * neighbouring ranks are neighbours. */
struct region survey_arrange(const struct survey *survey, const struct domain *domain, int depth,
                             struct arena *arena);

/* A role that needs several TPU slices fills one after the other. Both labels are NULL if the role has no pod
 * to place. */
struct topology topology_of_role(const struct pack_problem *problem, int role);
bool topology_is_set(struct topology topology);

/* Gives each role with a topology its region. Returns false if a role finds no domain. */
bool next_fit_choose(const struct pack_problem *problem, struct region *regions, struct arena *arena);
