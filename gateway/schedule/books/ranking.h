/* A heap of those who wait for a turn: the queues of one parent, or the submitters of one queue. */
#pragma once

#include "base/mem.h"

/* The lowest goes first, field by field. */
struct rank_key {
    int64_t urgency;
    double standing;
    int64_t last_turn, seq;
};

struct rank {
    struct rank_key key;
    void *owner;
    size_t position; /* from 1; 0 if it is in no ranking */
};

struct ranking {
    struct rank **ranks;
    size_t count;
};

/* Adds the rank, or moves it. */
void ranking_set(struct ranking *ranking, struct rank *rank, struct rank_key key, void *owner);
/* Does nothing if it is not there. An empty ranking holds no memory. */
void ranking_remove(struct ranking *ranking, struct rank *rank);
/* The owner of the first, or NULL. */
void *ranking_first(const struct ranking *ranking);
