/* The books of the clusters, and of the placements that their reports do not show yet. */
#pragma once

#include "gateway/schedule/scheduler.h"

/* Room that is given to a job is taken out of its cluster's reports, until one shows that the operator has
 * seen the job. */
struct assumed_placement {
    struct candidate
        *candidate; /* This is NULL once a report shows the job, or the placement is forgotten. */
    struct shape *shape;
    struct allocation *allocation; /* A job that has yet to leave another cluster has none. */
    char *choice;                  /* The fit took these node groups. It may be NULL. */
    int64_t version;               /* The MusterJob was made at this version. It is 0 until then. */
    struct assumed_placement *prev, *next;
};

struct admitted_memory {
    json_t *changes, *told_at; /* Both are by the roles' keys. */
    int64_t now;               /* The last heartbeat serves as the clock. */
    char *webhooks;
    int64_t ask_after; /* The cluster is not asked for another dry run before this. */
};

struct candidate {
    struct scheduler *scheduler;
    struct candidate_facts facts;
    struct cluster_report report;
    struct admitted_memory admitted;
    struct assumed_placement *assumed;
    struct allocation *allocations;
    uint64_t changed; /* The cluster last may have gained room at this version of the fleet. */
    int64_t
        first_end; /* By their run times, the first of its jobs ends about then. It is 0 if none has one. */

    /* search/ works out the rest from the fields above. */
    bool stale;
    bool detailed; /* The snapshot tells who is on each node, which makes a fit dearer. */
    bool expanded; /* The snapshot has each node by itself, which makes a fit dearer still. */
    struct snapshot snapshot;
    struct snapshot coarse; /* The coarse snapshot borrows all but its groups. */
    /* These have the most of each resource that any one node has free, and that any has or could have. */
    struct resources most_free, largest;
    struct resources total;
    char *digest;
    uint64_t *suits, suits_as_of; /* For each class of nodes, the mix notes which of its rules that suits. */
};

/* admitted.c */
void admitted_remember(struct candidate *candidate, const struct gang_role *role, const json_t *changes);
/* Remembers that a role's pods have asked for this, though no dry run showed it. */
void admitted_remember_requests(struct candidate *candidate, const struct gang *gang, int role,
                                const struct resources *requests);
/* Returns whether the cluster has lately told of the gang's pods, or been asked to. */
bool admitted_is_known(const struct candidate *candidate, const struct gang *gang);
void admitted_note_asking(struct candidate *candidate, const struct gang *gang);

/* fleet.c */
/* Has waiting jobs tried on the cluster again, with its room worked out anew. */
void candidate_reconsider(struct candidate *candidate);

/* placement.c */
/* Call this after any lasting change to the snapshot. */
void candidate_forget_coarse(struct candidate *candidate);
/* Takes a fit out of the snapshot. `allocation` may be NULL. */
void candidate_take_room(struct candidate *candidate, const struct gang *gang, const struct fit *fit,
                         struct allocation *allocation, int first_rank);
/* With a fit, this takes just that room now. Without, the next refresh finds the room. `allocation` may be
 * NULL. */
void placement_assume(struct assumed_placement *placement, struct candidate *candidate, struct shape *shape,
                      struct allocation *allocation, const struct fit *fit);
void placement_set_version(struct assumed_placement *placement, int64_t version);
void placement_forget(struct assumed_placement *placement);

/* fleet.c */
/* Returns NULL if no cluster has the name. */
struct candidate *candidate_find(const struct scheduler *scheduler, const char *name);
