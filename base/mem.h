/* This folder has what any program needs, and knows nothing of Muster. The files at its root are for memory,
 * text, errors, time, files and URLs.
 *
 * Allocation that cannot return NULL, growing arrays, and variables that free themselves. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(string, first) __attribute__((format(printf, string, first)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define autofree CLEANUP(mem_free_pointer)

/* Declares `item` and points it at each element in turn. An empty array may be NULL, to which C lets nothing
 * be added. */
#define ARRAY_EACH(item, items, count) \
    for (__typeof__(&*(items)) item = (items); item && item < (items) + (count); item++)

/* Adds a zeroed element to an array that began as NULL, and yields its address. */
#define APPEND(items, count) ((items) = mem_grow((items), (count), sizeof *(items)), &(items)[(count)++])

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
/* NULL copies to NULL. */
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
/* Ends the process if a library could not allocate. */
void *mem_check(void *memory) __attribute__((returns_nonnull));

/* Room for this many elements, in an array that APPEND can go on with. */
void *mem_reserve(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void mem_free_pointer(void *address_of_pointer);
/* This is qsort, but takes an empty array, which may be NULL. */
void mem_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int min_int(int a, int b)
{
    return a < b ? a : b;
}

static inline int max_int(int a, int b)
{
    return a > b ? a : b;
}

static inline int compare64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}
