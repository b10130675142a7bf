/* These rules say which nodes a pod may run on: selectors, required affinity and taints, as kube-scheduler
 * reads them. */
#pragma once

#include "api/kube/labels.h"

#define LABEL_ZONE "topology.kubernetes.io/zone"
#define LABEL_HOSTNAME "kubernetes.io/hostname"

/* A toleration has the same fields, of which an empty key or effect matches any. */
struct taint {
    char *key, *value, *effect;
    bool any_value;
    int order; /* This is 1 if a toleration takes greater values, and -1 if it takes lesser ones. */
};

struct taints {
    struct taint *items;
    size_t count;
};

/* Adds a list of taints, leaving out those that only express a preference, or a list of tolerations. */
void taints_read(struct taints *taints, const json_t *list);
void taints_add(struct taints *taints, const struct taint *taint);
json_t *taints_to_json(const struct taints *taints);
void taints_clear(struct taints *taints);

struct node_term {
    struct selector labels, fields;
};

struct node_rules {
    struct selector required;
    struct node_term *terms; /* One of these terms of the required affinity must match. */
    size_t term_count;
    char *node_name;
    struct taints tolerations;
};

/* This is a node as the rules see it. What is not known of it is taken to match, and left to the operator. */
struct node_view {
    const char *name; /* The name is NULL if it is unknown. */
    const struct labels *labels;
    const struct labels *unknown; /* The values of these keys are not known. */
    const struct taints *taints;
    bool any_labels; /* The node would be made to suit, and get any label but a host's name. */
};

/* Adds the rules of a pod spec, or of a RuntimeClass's scheduling, which has the same fields. */
void node_rules_read(struct node_rules *rules, const json_t *spec);
void node_rules_read_terms(struct node_rules *rules, json_t *terms);
void node_rules_clear(struct node_rules *rules);
/* If the node is not selected, `why` (unless NULL) gets the first unmet requirement. */
bool node_rules_select(const struct node_rules *rules, const struct node_view *node, char **why);
/* This is node_rules_select, but for the labels and the affinity that `winner` has its own word on. */
bool node_rules_select_beside(const struct node_rules *rules, const struct node_rules *winner,
                              const struct node_view *node, char **why);
/* Returns whether the rules name a node, or use one of these keys. */
bool node_rules_mention(const struct node_rules *rules, const struct labels *keys);
/* Returns the first taint that neither list tolerates, or NULL. `more` may be NULL. */
const struct taint *taints_untolerated(const struct taints *taints, const struct taints *tolerations,
                                       const struct taints *more);
