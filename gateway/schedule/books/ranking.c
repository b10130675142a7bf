#include "gateway/schedule/books/ranking.h"

static bool precedes(const struct rank_key *a, const struct rank_key *b)
{
    if (a->urgency != b->urgency)
        return a->urgency < b->urgency;
    if (a->standing != b->standing)
        return a->standing < b->standing;
    return a->last_turn != b->last_turn ? a->last_turn < b->last_turn : a->seq < b->seq;
}

static void put(struct ranking *ranking, struct rank *rank, size_t position)
{
    ranking->ranks[position - 1] = rank;
    rank->position = position;
}

static void settle(struct ranking *ranking, struct rank *rank, size_t position)
{
    struct rank *const *ranks = ranking->ranks;

    for (; position > 1 && precedes(&rank->key, &ranks[position / 2 - 1]->key); position /= 2)
        put(ranking, ranks[position / 2 - 1], position);
    for (size_t child; (child = 2 * position) <= ranking->count; position = child) {
        child += child < ranking->count && precedes(&ranks[child]->key, &ranks[child - 1]->key);
        if (!precedes(&ranks[child - 1]->key, &rank->key))
            break;
        put(ranking, ranks[child - 1], position);
    }
    put(ranking, rank, position);
}

void ranking_set(struct ranking *ranking, struct rank *rank, struct rank_key key, void *owner)
{
    rank->key = key;
    rank->owner = owner;
    if (!rank->position)
        *APPEND(ranking->ranks, ranking->count) = rank;
    settle(ranking, rank, rank->position ? rank->position : ranking->count);
}

void ranking_remove(struct ranking *ranking, struct rank *rank)
{
    if (!rank->position)
        return;
    struct rank *last = ranking->ranks[--ranking->count];
    if (last != rank)
        settle(ranking, last, rank->position);
    rank->position = 0;
    if (ranking->count)
        return;
    free(ranking->ranks);
    ranking->ranks = NULL;
}

void *ranking_first(const struct ranking *ranking)
{
    return ranking->count ? ranking->ranks[0]->owner : NULL;
}
