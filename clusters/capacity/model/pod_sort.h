/* A sort is what a pod means to the scheduling of others: its labels, its anti-affinity, its host ports and
 * its claims. Pods that are alike in those are of one sort. */
#pragma once

#include "api/kube/labels.h"
#include "base/json/string_list.h"

#include <uthash.h>

/* This is a term of required affinity or anti-affinity, or what a spread constraint counts. */
struct pod_term {
    char *key; /* The node label with this key makes a domain. */
    struct selector labels;
    bool selects_none;
    struct string_list namespaces;
    struct selector of_namespaces;
    bool selects_namespaces;
    bool vague;  /* The term asks for what is not known here, and is taken to match. */
    bool by_job; /* The term selects by a job's name. */
};

struct pod_sort {
    char *text; /* Only a sort in a snapshot's table has its description here. */
    char *namespace;
    struct labels labels;
    struct pod_term *repels;
    size_t repel_count;
    struct string_list ports, claims;
    bool terminating;
    int users;
    UT_hash_handle hh;
};

/* `owner` is the pod that has the term. */
void pod_term_read(struct pod_term *term, const json_t *object, const struct pod_sort *owner);
void pod_term_clear(struct pod_term *term);
bool pod_term_selects(const struct pod_term *term, const struct pod_sort *sort);

/* Labels that differ from one pod of a role to the next are left out. */
json_t *pod_sort_describe(const json_t *pod);
/* `namespace` is for a description that has none. */
struct pod_sort *pod_sort_read(const json_t *description, const char *namespace);
void pod_sort_destroy(struct pod_sort *sort);
/* An assertive sort matters even to pods that select no other. */
bool pod_sort_is_assertive(const struct pod_sort *sort);
