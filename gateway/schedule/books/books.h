/* The books say who holds and who waits: the queues, the shapes and their lines, the clusters, the
 * allocations and the reservations. Nothing here makes a fit or a decision. Every change goes through a
 * function that keeps the queues' charges and their order right, and marks the snapshots that it has made
 * stale. */
#pragma once

#include "gateway/schedule/books/fleet.h"
#include "gateway/schedule/books/holdings.h"
#include "gateway/schedule/books/queues.h"
#include "gateway/schedule/books/shapes.h"

/* Effort is counted in about tenths of a microsecond. */
enum { EFFORT_OF_A_PASS = 100000 };

/* A sweep is one walk through all the lines, which may take several passes. */
struct sweep {
    uint64_t as_of; /* The sweep began at this state of things. 0 has another begin. */
    int64_t next;   /* Another is due then though nothing changes. 0 means never. */
    uint64_t number;
    int64_t passes, passed_over;
    int fruitless; /* This many sweeps in a row were given up with nothing placed. */
    bool in_pass;
    bool done;
    bool in_doubt;    /* A job that was passed over might fit by now. */
    bool for_placing; /* The sweep was begun for that doubt, which then holds up no job again. */
    struct resources fleet;
    struct shape *overtaken;  /* These were passed over, with a first job that has waited long enough. */
    struct shape *latecomers; /* These got in line where the sweep had been already. */
};

struct scheduler {
    int64_t reserve_after, min_run_time;
    struct scheduler_driver driver;
    const json_t *companions;

    struct candidate **candidates; /* The clusters are in the order of their names. */
    size_t candidate_count;
    struct queues queues;
    struct shape *shapes;
    json_t *shape_weights;            /* This has what scheduler_weight_of returns, by namespace. */
    struct share *lines;              /* These shares have a shape in line. */
    struct reservation *reservations; /* The first has the first pick. */
    struct sweep sweep;
    struct mix *mix;

    uint64_t version; /* The fleet's version rises whenever a waiting job may have gained room or quota. */
    uint64_t eased;   /* A queue last gained quota at this version. */
    uint64_t reservations_made;
    int64_t effort;
    /* These count the allocations that have a run time, that are flexible, and that turn their pods over. */
    int timed, flexible, turning_over;

    bool has_divided_gpus; /* Some node has offered parts of GPUs since the start. */

    /* explain/ keeps these between calls. */
    int64_t glanced_at, glance_effort;
    struct estimate *estimates;
    size_t estimate_count;
    int64_t estimated_at;
};

/* Returns a number that changes with the fleet's version, and with each new reservation. */
static inline uint64_t state_of_things(const struct scheduler *scheduler)
{
    return scheduler->version + scheduler->reservations_made;
}

/* Has the shapes that found no place there try the cluster again. */
static inline void candidate_changed(struct candidate *candidate)
{
    candidate->changed = ++candidate->scheduler->version;
}
