/* Memory and trees that are all freed at once, so that plain structs can point into them. */
#pragma once

#include "base/json/tree.h"

struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
};
#define arena_auto CLEANUP(arena_clear) struct arena

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* The copy ends in NUL. NULL copies to NULL. */
char *arena_copy(struct arena *arena, const char *bytes, size_t length);
char *arena_text(struct arena *arena, const char *text);
/* Has `clear` called with `object` before the memory goes. */
void arena_defer(struct arena *arena, void (*clear)(void *object), void *object);
/* Takes the reference to `tree`, which may be NULL, and returns it. */
json_t *arena_keep(struct arena *arena, json_t *tree);
/* Returns all that it has, and leaves it empty. */
struct arena arena_take(struct arena *arena);
void arena_clear(struct arena *arena);
