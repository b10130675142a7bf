/* A spec is all that makes one shape differ from another. Only spec.c writes it as text, and equal specs
 * have equal texts. The store's queries and migrations name some of its keys. */
#pragma once

#include "base/json/tree.h"

/* One role of a flexible job could run this many pods at its present size, and at any size. */
struct reach {
    int most, limit;
};

struct volume_location {
    char *cluster;  /* This is NULL until the job has run with its claims. */
    char *identity; /* The cluster's identity may be unknown. */
};

/* A cluster gave the job back, so the job stops no other while that cluster's nodes are as they were. */
struct preemption_ban {
    char *cluster; /* NULL means that there is no ban. */
    char *digest, *message;
};

/* The terms are what the scheduler knows of a job beside its gang. */
struct shape_terms {
    int priority;
    struct reach *reaches; /* Each role has one, if the job may run more pods than its gang. */
    bool shrinks;          /* The job survives losing those pods. */
    bool turns_over;       /* The job's pods end one by one, and further indexes take their place. */
    bool roams;            /* The job's claims hold the same data in every cluster. */
    int64_t lease, grace;
    struct volume_location home;
    struct preemption_ban ban;
};

struct shape_spec {
    json_t *gang; /* gang_describe makes this tree, and gang_read reads it. */
    char *queue, *submitter, *clusters;
    struct shape_terms terms;
};
#define shape_spec_auto CLEANUP(shape_spec_clear) struct shape_spec

char *shape_spec_encode(const struct shape_spec *spec);
struct shape_spec shape_spec_decode(const char *text);
bool shape_spec_has_claims(const struct shape_spec *spec);
void shape_spec_clear(struct shape_spec *spec);
void shape_terms_clear(struct shape_terms *terms);
