/* A place in a tree, which may hold no value yet. */
#pragma once

#include "base/json/tree.h"

struct place {
    json_t *parent;
    char *key;
    size_t index; /* This counts if the parent is a list. */
};

#define place_auto CLEANUP(place_clear) struct place

json_t *place_value(const struct place *place);
void place_clear(struct place *place);
