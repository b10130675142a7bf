/* A heap of those who wait for a turn: the queues of one parent, or the submitters of one queue. */
#pragma once

#include "base/mem.h"

/* The lowest key goes first, field by field. */
struct rank_key {
    int64_t urgency;
    double standing;
    int64_t last_turn, seq;
};

struct rank {
    struct rank_key key;
    void *owner;
    size_t position; /* Positions count from 1, and 0 means no ranking. */
};

struct ranking {
    struct rank **ranks;
    size_t count;
};

/* Adds the rank, or moves it. */
void ranking_set(struct ranking *ranking, struct rank *rank, struct rank_key key, void *owner);
/* Does nothing if the rank is not there. An empty ranking holds no memory. */
void ranking_remove(struct ranking *ranking, struct rank *rank);
/* Returns the owner of the first rank, or NULL. */
void *ranking_first(const struct ranking *ranking);
