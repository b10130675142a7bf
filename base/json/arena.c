#include "base/json/arena.h"

#include <stdalign.h>

enum { BLOCK_SIZE = 4000 };

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*clear)(void *object);
    void *object;
};

static void *take(struct arena *arena, size_t size)
{
    struct arena_block **place = &arena->blocks;

    size = (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    if (!*place || (*place)->used + size > (*place)->size) {
        size_t room = size > BLOCK_SIZE / 4 ? size : BLOCK_SIZE;
        struct arena_block *block = xrealloc(NULL, sizeof *block + room);

        /* A large piece has a block to itself, behind the one that is being filled. */
        if (*place && room == size)
            place = &(*place)->next;
        *block = (struct arena_block){*place, 0, room};
        *place = block;
    }
    (*place)->used += size;
    return (*place)->bytes + (*place)->used - size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

char *arena_copy(struct arena *arena, const char *bytes, size_t length)
{
    if (!bytes)
        return NULL;
    char *copy = memcpy(take(arena, length + 1), bytes, length);

    copy[length] = '\0';
    return copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, text ? strlen(text) : 0);
}

void arena_defer(struct arena *arena, void (*clear)(void *object), void *object)
{
    struct arena_cleanup *cleanup = take(arena, sizeof *cleanup);

    *cleanup = (struct arena_cleanup){arena->cleanups, clear, object};
    arena->cleanups = cleanup;
}

static void drop_tree(void *tree)
{
    json_decref(tree);
}

json_t *arena_keep(struct arena *arena, json_t *tree)
{
    if (tree)
        arena_defer(arena, drop_tree, tree);
    return tree;
}

struct arena arena_take(struct arena *arena)
{
    struct arena taken = *arena;

    *arena = (struct arena){0};
    return taken;
}

void arena_clear(struct arena *arena)
{
    for (const struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->clear(cleanup->object);
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
