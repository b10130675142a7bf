/* The books of who waits. Jobs with equal demand share a shape, and so one fit: a pass costs what has
 * changed, and not what waits. */
#pragma once

#include "gateway/schedule/books/spec.h"
#include "gateway/schedule/scheduler.h"

/* The mix of pods learns this from one role, and has it worked out once for all the shape's jobs. */
struct sample {
    char *rules;
    double devices, cpu, memory;
    int count;
};

/* The gang asks for this before any cluster's defaults. */
struct shape_demand {
    struct resources total;   /* shape_weigh may change its accelerators. */
    bool depends_on_cluster;  /* The pods have device claims, or may ask for parts of GPUs. */
    uint64_t weighed_at;      /* shape_weigh last ran at this version of the fleet. */
    struct resources largest; /* This has the most of each resource that one pod asks for. */
    int64_t *accelerators;    /* One pod of each role has this many thousandths. */
    struct sample *samples;
    size_t sample_count;
};

struct shape_line {
    struct workload *waiting;
    int count;
    bool is_in;          /* The shape is in its share's line. */
    int64_t seq;         /* The shape's first job had this seq when the shape got in line. */
    struct shape **list; /* The shape is in this one of the sweep's lists, or with NULL in none. */
    struct shape *prev, *next;
};

/* What was tried in vain for the first job in line is not tried again until something has changed. */
struct shape_tries {
    /* The job last got none of each at these versions of the fleet. */
    uint64_t no_place_at, no_victims_at, no_reservation_at;
    uint64_t no_place_aside_at; /* The job got none even with the reservations that it outranks set aside. */
    bool capped;                /* A cap kept the job from some nodes. */
    int64_t seek_after;         /* Victims are not sought before this. */
    int64_t seek_at;            /* Victims are sought again then, though nothing changes. */
    int64_t ask_after;          /* No cluster is asked for a dry run before this. */
    int64_t backfill_horizon;   /* A job that ends later finds nothing to borrow. */
    uint64_t backfill_as_of;
};

/* A cluster did not take the job, and is not offered it again for a while. */
struct cluster_backoff {
    char *cluster, *reason, *message, *digest;
    int64_t until;
    int count;
};

struct shape {
    struct scheduler *scheduler;
    char *text;  /* This is the encoded spec, by which equal jobs find the shape. */
    bool shared; /* A shape with backoffs is one job's own. */
    int users, jobs;

    struct gang gang;
    struct shape_terms terms;
    struct shape_demand demand;
    struct selector clusters;
    bool stays_with_volumes; /* Once the job has run in a cluster, it can run only there. */
    struct queue *queue;
    struct share *share;

    struct shape_line line;
    struct shape_tries tried;
    struct cluster_backoff *backoffs;
    size_t backoff_count;
    struct refusal summary;
    uint64_t summarized; /* The summary is of this version of the fleet. */
    UT_hash_handle hh;
};

/* shape.c. A new shape has no user yet. */
/* Returns the shared shape of this spec, which is made if need be. The spec is then only fit to be cleared.
 */
struct shape *shape_get(struct scheduler *scheduler, struct shape_spec *spec);
/* Makes a shape for one job alone, and leaves the spec as shape_get does. */
struct shape *shape_create_own(struct scheduler *scheduler, struct shape_spec *spec);
/* Returns the shared shape that has just this text, or NULL. */
struct shape *shape_find(const struct scheduler *scheduler, const char *text);
void shape_release(struct shape *shape);
/* Returns the name of the only cluster that the job may run in, or NULL. */
const char *shape_home(const struct shape *shape);
bool shape_is_at_home(const struct shape *shape, const struct candidate *candidate);

/* needs.c */
struct need {
    const char *kind, *name;
};
/* Takes the names that are the job's own out of the spec. Returns NULL if it takes none. */
struct own_needs *own_needs_take(struct shape_spec *spec);
void own_needs_restore(const struct own_needs *needs, struct shape_spec *spec);
struct own_needs *own_needs_copy(const struct own_needs *needs);
/* Moves `need`, which begins zeroed, to the next one. Returns false after the last. `needs` may be NULL. */
bool own_needs_next(const struct own_needs *needs, struct need *need);

/* workload.c */
/* Returns the spec of the job's shape, with the job's own needs. */
struct shape_spec workload_spec(const struct workload *workload);
/* Gives the job a shape that has its own needs in it. */
void workload_show_needs(struct workload *workload);
