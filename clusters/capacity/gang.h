/* A gang is all that placement needs to know of a job. Jobs that differ in nothing else have equal ones. */
#pragma once

#include "api/demand.h"
#include "api/job.h"
#include "clusters/capacity/node_rules.h"

struct gang_role {
    char *name;
    int count; /* pods that must all fit */
    int extra; /* more, wherever there is room */
    const uint32_t *wishes;
    int wish_count; /* marks of the nodes for its first pods, where they fit; 0 for any */
    struct demand demand;
    struct node_rules rules;
    char *runtime_class, *priority_class;
    bool terminating; /* has a deadline, which quota scopes tell apart */
    bool unmodelled;  /* has constraints that only the scheduler knows, so it is not pinned */
};

struct gang {
    char *namespace;
    char *topology; /* a node label whose value all pods must share, or NULL */
    struct gang_role *roles;
    int role_count;
    struct resources objects; /* Services and the like, as quotas count them */
    struct labels needs;      /* kind and name of each object that the pods cannot start without */
};
#define gang_auto CLEANUP(gang_clear) struct gang

/* The job's gang at these sizes, as a small tree that can be stored and compared. */
json_t *gang_describe(const struct job *job, const int *sizes);
void gang_read(struct gang *gang, const json_t *description);
void gang_clear(struct gang *gang);

/* The marks of the nodes that one role's pods are meant for, by rank. */
struct seating {
    uint32_t *marks;
    int count;
};

void seating_set(struct seating *seating, int rank, int pods, uint32_t mark);
/* Adds a role's to text that has "MARK*PODS,..." for each role, with ";" after it. */
void seating_write(const struct seating *seating, struct text *text);
/* Fills one for each role. `text` may be NULL. */
void seating_read(struct seating *seatings, int role_count, const char *text);
