/* The store's parts, for the files that make it up. */
#pragma once

#include "store/worker.h"

enum { SHAPE_HASH_LENGTH = 32 };

struct store {
    int lock;
    struct database *database; /* the writer's */
    struct worker *writer, *reader;
};

/* A tree as a text parameter; NULL for NULL. */
json_t *store_text(const json_t *tree);
/* lists.c: sets the filter's `namespaces`, as JSON text, from its `namespace` and those that are `visible`.
 */
void store_scope(struct database *database, json_t *filter);
